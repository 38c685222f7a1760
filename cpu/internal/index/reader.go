// Package index reads and checks the index of a kernel, and the offsets of its bags.
//
// A kernel walks the entries in blocks (see package grid). One routine checks a block's
// values and turns them into offsets in the table, and another moves or combines the rows
// at those offsets. Neither sees a shape. Dense runs of single elements and plain sums of
// bags have routines that do both in one pass.
package index

import (
	"sync"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/device"
)

// elementBlock is the limit for entries that move little, where reading the index
// is much of the work. Short blocks let that overlap with the rest.
const elementBlock = 384

// A Reader reads the index of one kernel by blocks, and is shared by all its workers.
// It is pooled, so that a small kernel allocates nothing.
type Reader struct {
	*engine.Engine
	grid.Grid
	Own engine.Worker // for work that stays on the caller

	Source          *device.Index
	Values, Weights unsafe.Pointer
	ValueSize       int
	By              *routine.ValueRoutines
	Rules           [device.MaxRank]routine.Rule

	// These are set by Prepare. The ramp of the values is nil if they are dense.
	tableRamp, valueRamp, weightRamp []int
}

var readers = sync.Pool{New: func() any { return new(Reader) }}

// Open returns a Reader with no loops, for a table whose elements have the given size.
func Open(e *engine.Engine, x *device.Index, size int) *Reader {
	r := readers.Get().(*Reader)
	r.Engine, r.Depth = e, 0
	r.By, r.ValueSize = ValueRoutines(e, x)
	r.Source, r.Values, r.Weights = x, memory.Start(&x.Values), memory.Start(&x.Weights)
	for i, coord := range x.Coords {
		rule := &r.Rules[i]
		rule.Bound, rule.Stride, rule.Wrap, rule.Skip, rule.HasSkip = coord.Bound, coord.Stride*size, 0, x.Skip, x.HasSkip
		if x.FromEnd {
			rule.Wrap = coord.Bound
		}
	}
	return r
}

// ValueRoutines returns the routines that read x, and the size of its values.
func ValueRoutines(e *engine.Engine, x *device.Index) (by *routine.ValueRoutines, size int) {
	if x.Values.DType == device.Int32 {
		return &e.Routines.By32, 4
	}
	return &e.Routines.By64, 8
}

// UseRowNumbers makes the places of an index with one coordinate the numbers of rows,
// and not their offsets.
func (r *Reader) UseRowNumbers() { r.Rules[0].Stride = 1 }

// Close ends the use of r.
func (r *Reader) Close() {
	r.Engine, r.Source, r.Values, r.Weights = nil, nil, nil, nil
	readers.Put(r)
}

// Result returns the error of the index, if a task has met one.
func (r *Reader) Result(ok bool) error {
	if ok {
		return nil
	}
	return FirstBad(r.Source)
}

// Step returns the steps of an axis of Entries, given those in the table and the data.
func (r *Reader) Step(a *device.Axis, table, data int) grid.Position {
	return grid.Position{table, data, a.Index * r.ValueSize, a.Weight * r.Source.Weights.DType.Size()}
}

// BlockLimit returns the most entries for a block whose rows should fit the given bytes.
func (r *Reader) BlockLimit(bytes, width int) int {
	limit := r.RowsIn(bytes, width)
	if width > engine.EntryCost {
		return limit
	}
	// If a longer block has the whole of an index that repeats, it is resolved only once.
	for i, n := r.Depth-1, 1; i >= 0 && n <= limit; i-- {
		if r.Loops[i].Step[grid.InValues] == 0 && n > 1 {
			return max(n, min(limit, elementBlock))
		}
		n *= r.Loops[i].Len
	}
	return min(limit, elementBlock)
}

// Prepare cuts the loops into blocks of at most limit entries.
func (r *Reader) Prepare(limit int) {
	r.Divide(limit)
	r.tableRamp, r.valueRamp = r.Ramp(grid.InTable), nil
	if !r.Even(grid.InValues, r.ValueSize) {
		r.valueRamp = r.Ramp(grid.InValues)
	}
	if r.Weights != nil {
		r.weightRamp = r.Ramp(grid.InWeights)
	}
}

// Resolve finds the places of the entries of the block whose values are at the
// given offset. They count from the block's own position in the table.
func (r *Reader) Resolve(w *engine.Worker, places []int, at int) (found routine.Finding) {
	starts := r.tableRamp
	for i := range r.Source.Coords {
		found |= r.By.Resolve(places, starts, r.denseValues(w, len(places), at, i), &r.Rules[i])
		starts = places
	}
	return found
}

// denseValues returns one coordinate of the n entries of such a block, in the staging area if it has gaps.
func (r *Reader) denseValues(w *engine.Worker, n, at, coord int) unsafe.Pointer {
	values := unsafe.Add(r.Values, at+coord*r.Source.CoordStride*r.ValueSize)
	if r.valueRamp == nil {
		return values
	}
	// Each coordinate's pass prefetches its share of the block that follows.
	ahead := (len(r.Source.Coords) + coord) * n * r.ValueSize
	r.Routines.Pick[r.ValueSize](w.Staging(), values, r.valueRamp[:n], ahead, routine.PickGroup*r.ValueSize)
	return w.Staging()
}

// ResolveBlock resolves b into the worker's places, unless they are there already,
// as happens where the index repeats. Then it finds nothing.
func (r *Reader) ResolveBlock(w *engine.Worker, b *grid.Cursor) routine.Finding {
	if b.At[grid.InValues] == w.Held && b.Len == w.HeldLen {
		return 0
	}
	w.Held, w.HeldLen = b.At[grid.InValues], b.Len
	return r.Resolve(w, w.Places[:b.Len], w.Held)
}

// Complete drops the skipped entries of a resolved block, and fetches the weights of
// the others from the given offset. It returns their places and their part of rows.
func (r *Reader) Complete(w *engine.Worker, places, rows []int, found routine.Finding, at int) (_, _ []int, weights unsafe.Pointer) {
	factors := r.weightRamp
	if found&routine.Skipped != 0 {
		if r.Weights != nil {
			factors = keep(w.Spare[:], factors, places)
		}
		rows = keep(w.Rows[:], rows, places)
		places = keep(places, places, places)
	}
	if r.Weights == nil || len(places) == 0 {
		return places, rows[:len(places)], nil
	}
	dtype := r.Source.Weights.DType
	weights = unsafe.Pointer(&w.Weights)
	picked := weights
	if dtype != dtype.Wide() {
		picked = w.Staging()
	}
	r.Routines.Pick[dtype.Size()](picked, unsafe.Add(r.Weights, at), factors[:len(places)], 0, 0)
	if picked != weights {
		rowio.NewCodec(r.Engine, dtype, dtype.Wide()).Decode(weights, picked, len(places)*dtype.Size())
	}
	return places, rows[:len(places)], weights
}

// keep copies to dst the items whose place is not Nowhere. The lists may be the same.
func keep(dst, items, places []int) []int {
	n := 0
	items = items[:len(places)]
	for i, place := range places {
		dst[n] = items[i]
		if place != routine.Nowhere {
			n++
		}
	}
	return dst[:n]
}

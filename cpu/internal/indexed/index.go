package indexed

import (
	"errors"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/cpu/internal/walk"
	"github.com/sheaf/sheaf/device"
)

// An index is a device.Index made ready for reading by blocks.
type index struct {
	source          *device.Index
	values, weights unsafe.Pointer
	valueSize       int
	by              *routine.ValueRoutines
	rules           [device.MaxRank]routine.Rule

	// These are set by call.prepare. The ramp of the values is nil if they are dense.
	tableRamp, valueRamp, weightRamp []int
}

func (x *index) init(source *device.Index, size int) {
	x.source, x.values, x.weights = source, memory.Start(&source.Values), memory.Start(&source.Weights)
	for i, c := range source.Coords {
		r := &x.rules[i]
		r.Bound, r.Stride, r.Wrap, r.Skip, r.HasSkip = c.Bound, c.Stride*size, 0, source.Skip, source.HasSkip
		if source.FromEnd {
			r.Wrap = c.Bound
		}
	}
}

// step returns the steps of an axis of Entries, given those in the table and the data.
func (x *index) step(a *device.Axis, table, data int) position {
	return position{table, data, a.Index * x.valueSize, a.Weight * x.source.Weights.DType.Size()}
}

// blockLimit returns the most entries for a block whose rows should fit the given bytes.
func (c *call) blockLimit(bytes, width int) int {
	limit := c.rowsIn(bytes, width)
	if width > entryCost {
		return limit
	}
	// If a longer block has the whole of an index that repeats, it is resolved only once.
	for i, n := c.depth-1, 1; i >= 0 && n <= limit; i-- {
		if c.loops[i].step[inValues] == 0 && n > 1 {
			return max(n, min(limit, elementBlock))
		}
		n *= c.loops[i].len
	}
	return min(limit, elementBlock)
}

// prepare cuts the call's loops into blocks of at most limit entries.
func (c *call) prepare(limit int) {
	c.divide(limit)
	c.tableRamp, c.valueRamp = c.ramp(inTable), nil
	if !c.even(inValues, c.valueSize) {
		c.valueRamp = c.ramp(inValues)
	}
	if c.weights != nil {
		c.weightRamp = c.ramp(inWeights)
	}
}

// resolve finds the places of the entries of the block whose values are at the
// given offset. They count from the block's own position in the table.
func (c *call) resolve(w *worker, places []int, at int) (found routine.Finding) {
	starts, coords := c.tableRamp, len(c.source.Coords)
	for i := range coords {
		values := unsafe.Add(c.values, at+i*c.source.CoordStride*c.valueSize)
		if c.valueRamp != nil {
			// Each coordinate's pass prefetches its share of the block that follows.
			span := len(places) * coords * c.valueSize
			c.Routines.Pick[c.valueSize](w.staging(), values, c.valueRamp[:len(places)],
				span+i*len(places)*c.valueSize, routine.PickGroup*c.valueSize)
			values = w.staging()
		}
		found |= c.by.Resolve(places, starts, values, &c.rules[i])
		starts = places
	}
	return found
}

// resolveBlock resolves b into the worker's places, unless they are there already,
// as happens where the index repeats. Then it finds nothing.
func (c *call) resolveBlock(w *worker, b *cursor) routine.Finding {
	if b.at[inValues] == w.held && b.len == w.heldLen {
		return 0
	}
	w.held, w.heldLen = b.at[inValues], b.len
	return c.resolve(w, w.places[:b.len], w.held)
}

// A batch is a list of rows to combine, in order.
type batch struct {
	dst, src int // offsets that are added to all of to, and of from
	to, from []int
	weights  unsafe.Pointer
}

// complete drops the skipped entries of a resolved block, and fetches the weights of
// the others from the given offset. It returns their places and their part of rows.
func (c *call) complete(w *worker, places, rows []int, found routine.Finding, at int) (_, _ []int, weights unsafe.Pointer) {
	factors := c.weightRamp
	if found&routine.Skipped != 0 {
		if c.weights != nil {
			factors = keep(w.kept[:], factors, places)
		}
		rows = keep(w.rows[:], rows, places)
		places = keep(places, places, places)
	}
	if c.weights == nil || len(places) == 0 {
		return places, rows[:len(places)], nil
	}
	dtype := c.source.Weights.DType
	weights = unsafe.Pointer(&w.weights)
	picked := weights
	if dtype != dtype.Wide() {
		picked = w.staging()
	}
	c.Routines.Pick[dtype.Size()](picked, unsafe.Add(c.weights, at), factors[:len(places)], 0, 0)
	if picked != weights {
		c.widen(dtype, weights, picked, len(places))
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

// check returns the error of x, if it has one.
func (e *Engine) check(x *device.Index) error {
	c := e.begin(x, 0)
	defer c.release()
	for i := range x.Entries {
		if a := &x.Entries[i]; a.Index != 0 {
			c.add(a.Len, position{inValues: a.Index * c.valueSize})
		}
	}
	c.sortBy(inValues)
	c.prepare(c.blockLimit(e.Task, 0))
	if load := traffic(c.entries(0), 0); !e.small(load) {
		return c.result(c.spreadRange(c.blocks, load, c.checkBlocks))
	}
	return c.result(c.checkBlocks(&c.own, 0, c.blocks))
}

func (c *call) checkBlocks(w *worker, first, end int) bool {
	b := &w.cursor
	b.seek(&c.grid, first)
	for range end - first {
		if c.resolve(w, w.places[:b.len], b.at[inValues])&routine.Bad != 0 {
			return false
		}
		b.next(&c.grid)
	}
	return true
}

var errIndexChanged = errors.New("cpu: an index changed while a kernel was reading it")

// firstBad returns the error for the first value of x that is out of range.
// Workers meet values in any order, and only say that there is one.
func firstBad(x *device.Index) error {
	values, size := memory.Start(&x.Values), x.Values.DType.Size()
	var entry walk.Odometer
	entry.Seek(x.Entries, 0)
	for e := range walk.Count(x.Entries) {
		for i, c := range x.Coords {
			v := integer(unsafe.Add(values, (entry.Index+i*x.CoordStride)*size), size)
			if x.HasSkip && v == x.Skip || v < int64(c.Bound) && (v >= 0 || x.FromEnd && v >= -int64(c.Bound)) {
				continue
			}
			return &device.IndexError{Op: x.Op, Position: e*len(x.Coords) + i, Value: v, Bound: c.Bound, FromEnd: x.FromEnd}
		}
		entry.Next()
	}
	return errIndexChanged
}

// integer returns the int32 or int64 at p.
func integer(p unsafe.Pointer, size int) int64 {
	if size == 4 {
		return int64(scalar.Load[int32](p))
	}
	return scalar.Load[int64](p)
}

// Package scatter runs the Scatter kernel on the CPU.
package scatter

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/device"
)

// A scatter's outer loops are those that lead to tables of their own: batch axes,
// and the axes of the slice other than its row. A part is a run of blocks that
// covers one or more such tables whole. Workers take whole parts where there are
// enough; otherwise the entries are partitioned by place.
//
// Take an index [B, K] into axis 1 of a table [B, N, W]. The row has W columns, and
// the loops are B, which is outer, and K. An inner table is [N, W]. If K is longer
// than a block, it is the cut, and a part is the blocks of one position of B. If it
// is shorter, B is the cut, and a part is one block with several tables.
type scatter struct {
	*index.Reader
	table   unsafe.Pointer
	dtype   device.DType // of the table
	updates rowio.Source
	columns int         // elements in a row
	codec   rowio.Codec // between the table and its accumulators
	inPlace bool        // a failure must leave the table as it was
	stream  bool
	quick   bool // rows are combined faster than a core reads them from memory

	// With ExcludeSelf, rows start from the identity of this combiner.
	restart device.Combiner

	// With fused, each task clears the range of the table that it owns.
	fused     bool
	tableSize int  // from its first byte to its last
	innerSize int  // the same, for one position of the outer loops
	dense     bool // see measure

	runner   routine.Runner // takes whole blocks of single elements, if they suit one
	halves   device.DType   // of the updates, if they must be widened for it
	outer    int            // the number of outer loops
	partLen  int            // in blocks
	dataRamp []int          // nil in a small scatter with a runner, which makes no ramps

	// With bags, the rows of Src belong to runs of entries, and lie bagStep apart.
	bags     index.Bags
	bagStep  int
	byColumn bool // this is one of a series of scatters, one for each column
}

// Run runs k.
func Run(e *engine.Engine, k *device.Scatter) error { return RunBags(e, k, index.Bags{}, 0) }

// RunBags also takes float32 updates for a table of halves. With bags, k has one
// axis of entries and no outer loops.
func RunBags(e *engine.Engine, k *device.Scatter, bags index.Bags, bagStride int) error {
	s := scatter{bags: bags, bagStep: bagStride * k.Src.DType.Size(), byColumn: bags.Ragged() && k.Slice == nil}
	s.init(e, k)
	defer s.Close()
	if s.shadowPays() {
		return s.shadowed(k)
	}
	return s.run(k)
}

func (s *scatter) run(k *device.Scatter) error {
	e := s.Engine
	if k.Clear && !s.fused {
		s.clearTable(k)
	}
	load := s.load()
	small := e.Small(load)
	s.stream = s.fused && !small && s.tableSize >= e.Stream
	if !small && s.needsPartition(load) {
		return s.partitioned()
	}
	if s.inPlace && (s.Blocks > 1 || s.runner != nil) { // otherwise the one block is checked before it is applied
		if err := index.Check(e, &k.Index); err != nil {
			return err
		}
	}
	if !small {
		return s.Result(s.parallel(load))
	}
	return s.Result(s.runParts(&s.Own, 0, s.Blocks/s.partLen))
}

func (s *scatter) width() int { return s.columns * s.dtype.Size() }

// load returns the traffic of the whole scatter.
func (s *scatter) load() float64 {
	load := engine.Traffic(s.Entries(0), s.width())
	if s.fused {
		load += float64(s.tableSize)
	}
	return load
}

// needsPartition reports whether partitioning the entries beats taking whole parts.
func (s *scatter) needsPartition(load float64) bool {
	const (
		// With so many parts for each worker, few stand idle at the end.
		partsPerWorker = 2
		// Setting up a partition costs about as much as so many tasks.
		fixedCost = 2
		// Partitioning an entry costs about as much as combining so many bytes in the cache.
		dealCost = 128
		// A table of so many of the largest tiles still stays in a last-level cache.
		lastLevel = 8
	)
	cached := s.innerSize <= s.codec.Stored(s.MaxTile)
	switch parts, workers := s.Blocks/s.partLen, s.Pool.Workers(); {
	case s.fused && !cached:
		return true
	case s.byColumn && s.inPlace:
		return false // no scratch space, whose lack would leave earlier columns changed
	case (s.codec.Converts() || s.restart != 0) && !s.fused && engine.Traffic(s.partLen*s.BlockLen(), s.width()) > float64(s.MaxTile):
		return true // to bound the slots
	case parts%workers == 0 || parts >= partsPerWorker*workers || s.Small(load/fixedCost):
		return false
	case cached || s.innerSize/lastLevel <= s.MaxTile:
		return float64(parts)*(float64(s.width())+dealCost) < engine.Traffic(workers, s.width())
	}
	return true
}

// parallel has a copy for its receiver, so that a small scatter's stays on the stack.
func (s scatter) parallel(load float64) bool {
	return s.RunRanges(s.Blocks/s.partLen, load, s.runParts)
}

// runParts applies a range of parts. Short ones share a target.
func (s *scatter) runParts(w *engine.Worker, first, end int) bool {
	each := s.partLen
	if s.fused && s.Blocks > s.partLen {
		each *= max(1, s.codec.Stored(s.Stage)/(s.tableSize/(s.Blocks/s.partLen)))
	}
	b := &w.Cursor
	b.Seek(&s.Grid, first*s.partLen)
	w.HeldLen = 0
	for block, stop := first*s.partLen, end*s.partLen; block < stop; block += each {
		n, start, size := min(each, stop-block), b.At[grid.InTable], 0
		if s.fused {
			size = s.tableAt(block+n) - start
		}
		t := s.open(w, start, size, engine.Strip{Len: s.columns})
		for range n {
			if !s.runBlock(w, &t, b) {
				w.DropTile()
				return false
			}
			b.Next(&s.Grid)
		}
		s.close(w, &t)
	}
	return true
}

func (s *scatter) runBlock(w *engine.Worker, t *target, b *grid.Cursor) bool {
	if s.runner != nil && !s.onePlace(b) {
		return s.runElements(w, t, b)
	}
	found := s.ResolveBlock(w, b)
	if found&routine.Bad != 0 {
		return false
	}
	if found != 0 || s.codec.Converts() || t.slots != nil {
		w.HeldLen = 0 // the places are about to be overwritten
	}
	rows := s.batch(w, b, w.Places[:b.Len], found)
	s.apply(w, t, &rows)
	return true
}

// tableAt returns where the part that begins with the given block lies in a fused table.
func (s *scatter) tableAt(block int) int {
	if block == s.Blocks {
		return s.tableSize
	}
	if s.Cut < s.outer {
		pieces := grid.CeilDiv(s.Loops[s.Cut].Len, s.Piece)
		return (block/pieces*s.Loops[s.Cut].Len + block%pieces*s.Piece) * s.Loops[s.Cut].Step[grid.InTable]
	}
	return block / s.partLen * s.innerSize
}

// batch returns the rows of a resolved block.
func (s *scatter) batch(w *engine.Worker, b *grid.Cursor, places []int, found routine.Finding) rowio.Batch {
	from := s.dataRamp
	if s.bags.Ragged() {
		from = w.Rows[:len(places)]
		s.bags.Number(from, b.Digits[0], s.bags.Find(b.Digits[0]), 0, s.bagStep)
	}
	to, from, weights := s.Complete(w, places, from, found, b.At[grid.InWeights])
	return rowio.Batch{Dst: b.At[grid.InTable], Src: b.At[grid.InData], To: to, From: from, Weights: weights}
}

package indexed

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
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
	*call
	table   unsafe.Pointer
	dtype   device.DType // of the table
	updates source
	columns int  // elements in a row
	growth  int  // an accumulator is so many times as wide as an element: 2 for halves, or 1
	inPlace bool // a failure must leave the table as it was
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
	bags     bounds
	bagStep  int
	byColumn bool // this is one of a series of scatters, one for each column
}

// Scatter runs k.
func (e *Engine) Scatter(k *device.Scatter) error { return e.scatter(k, bounds{}, 0) }

// scatter also takes float32 updates for a table of halves. With bags, k has one
// axis of entries and no outer loops.
func (e *Engine) scatter(k *device.Scatter, bags bounds, bagStride int) error {
	s := scatter{bags: bags, bagStep: bagStride * k.Src.DType.Size(), byColumn: bags.offsets != nil && k.Slice == nil}
	s.init(e, k)
	defer s.release()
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
	small := e.small(load)
	s.stream = s.fused && !small && s.tableSize >= e.Stream
	if !small && s.needsPartition(load) {
		return s.partitioned()
	}
	if s.inPlace && (s.blocks > 1 || s.runner != nil) { // otherwise the one block is checked before it is applied
		if err := e.check(&k.Index); err != nil {
			return err
		}
	}
	if !small {
		return s.result(s.parallel(load))
	}
	return s.result(s.runParts(&s.own, 0, s.blocks/s.partLen))
}

func (s *scatter) width() int { return s.columns * s.dtype.Size() }

// load returns the traffic of the whole scatter.
func (s *scatter) load() float64 {
	load := traffic(s.entries(0), s.width())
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
	cached := s.innerSize <= s.MaxTile/s.growth
	switch parts, workers := s.blocks/s.partLen, s.Pool.Workers(); {
	case s.fused && !cached:
		return true
	case s.byColumn && s.inPlace:
		return false // no scratch space, whose lack would leave earlier columns changed
	case (s.growth > 1 || s.restart != 0) && !s.fused && traffic(s.partLen*s.blockLen(), s.width()) > float64(s.MaxTile):
		return true // to bound the slots
	case parts%workers == 0 || parts >= partsPerWorker*workers || s.small(load/fixedCost):
		return false
	case cached || s.innerSize/lastLevel <= s.MaxTile:
		return float64(parts)*(float64(s.width())+dealCost) < traffic(workers, s.width())
	}
	return true
}

// parallel has a copy for its receiver, so that a small scatter's stays on the stack.
func (s scatter) parallel(load float64) bool {
	return s.spreadRange(s.blocks/s.partLen, load, s.runParts)
}

// runParts applies a range of parts. Short ones share a target.
func (s *scatter) runParts(w *worker, first, end int) bool {
	each := s.partLen
	if s.fused && s.blocks > s.partLen {
		each *= max(1, s.Stage/s.growth/(s.tableSize/(s.blocks/s.partLen)))
	}
	b := &w.cursor
	b.seek(&s.grid, first*s.partLen)
	w.heldLen = 0
	for block, stop := first*s.partLen, end*s.partLen; block < stop; block += each {
		n, start, size := min(each, stop-block), b.at[inTable], 0
		if s.fused {
			size = s.tableAt(block+n) - start
		}
		t := s.open(w, start, size, strip{0, s.columns})
		for range n {
			if !s.runBlock(w, &t, b) {
				w.zeroed = nil
				return false
			}
			b.next(&s.grid)
		}
		s.close(w, &t)
	}
	return true
}

func (s *scatter) runBlock(w *worker, t *target, b *cursor) bool {
	if s.runner != nil && !s.onePlace(b) {
		return s.runElements(w, t, b)
	}
	found := s.resolveBlock(w, b)
	if found&routine.Bad != 0 {
		return false
	}
	if found != 0 || s.growth > 1 || t.slots != nil {
		w.heldLen = 0 // the places are about to be overwritten
	}
	rows := s.batch(w, b, w.places[:b.len], found)
	s.apply(w, t, &rows)
	return true
}

// tableAt returns where the part that begins with the given block lies in a fused table.
func (s *scatter) tableAt(block int) int {
	if block == s.blocks {
		return s.tableSize
	}
	if s.cut < s.outer {
		pieces := ceilDiv(s.loops[s.cut].len, s.piece)
		return (block/pieces*s.loops[s.cut].len + block%pieces*s.piece) * s.loops[s.cut].step[inTable]
	}
	return block / s.partLen * s.innerSize
}

// batch returns the rows of a resolved block.
func (s *scatter) batch(w *worker, b *cursor, places []int, found routine.Finding) batch {
	from := s.dataRamp
	if s.bags.offsets != nil {
		from = w.rows[:len(places)]
		s.bags.number(from, b.digits[0], s.bags.find(b.digits[0]), 0, s.bagStep)
	}
	to, from, weights := s.complete(w, places, from, found, b.at[inWeights])
	return batch{b.at[inTable], b.at[inData], to, from, weights}
}

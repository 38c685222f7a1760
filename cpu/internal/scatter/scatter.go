// Package scatter runs the Scatter kernel on the CPU.
//
// Each element of the table must meet its entries in the index's order, so the methods differ
// in how they give it one owner. The first row that fits is chosen:
//
//	Work                                   Method        What it does
//	Mean; bags with tables, a window or    sorted        sorts the entries by place, and takes a few
//	gaps between columns                                 rows at a time from first entry to last
//	many entries for a dense table         private copy  works on a copy, in the dtype of the sums,
//	                                                     and copies that back if the index was good
//	at most one task of traffic            serial        takes the entries in order, on the caller
//	batch axes that give every worker      by parts      gives each worker whole parts, whose
//	parts, or rows too narrow to share                   entries it takes in order
//	ExcludeSelf; halves, unless they       sorted
//	clear a dense table
//	wide rows that repeat, or a prepared   sorted
//	index; but no hot row
//	anything else                          bucketed      puts the entries in buckets by place, in one
//	                                                     pass, and gives each bucket to a worker
//
// Every method allocates before it writes in place, so that running out of memory changes nothing.
package scatter

import (
	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/cpu/internal/segment"
	"github.com/sheaf/sheaf/device"
)

// A scatter's outer loops are those that lead to tables of their own: batch axes,
// and the axes of the slice other than its row. A part is a run of blocks that
// covers one or more such tables whole.
//
// Take an index [B, K] into axis 1 of a table [B, N, W]. The row has W columns, and
// the loops are B, which is outer, and K. An inner table is [N, W]. If K is longer
// than a block, it is the cut, and a part is the blocks of one position of B. If it
// is shorter, B is the cut, and a part is one block with several tables.
type scatter struct {
	*index.Reader
	table       rowio.Matrix
	dtype       device.DType // of the table
	updates     rowio.Source
	columns     int // elements in a row
	combiner    device.Combiner
	excludeSelf bool
	inPlace     bool // a failure must leave the table as it was
	copied      bool // the table is a private copy, or one has been ruled out
	stream      bool // the table is written past the cache
	vectorAdd   bool // rows are added faster than a core reads them from memory

	// With fused, clearing is part of the scatter: each task clears the range of the table that it owns.
	fused     bool
	tableSize int  // from its first byte to its last
	innerSize int  // the same, for one position of the outer loops
	dense     bool // the table is one run of rows, with a range for each position of the outer loops

	runner   routine.Runner // takes whole blocks of single elements, if they suit one
	halves   device.DType   // of the updates, if they must be widened for it
	outer    int            // the number of outer loops
	partLen  int            // in blocks
	dataRamp []int          // nil in a small scatter with a runner, which makes no ramps

	// If there are any bags, the rows of Src belong to them and not to single entries.
	bags    index.Bags
	bagRows segment.BagRows
}

// Run runs k.
func Run(e *engine.Engine, k *device.Scatter) error {
	var s scatter
	s.init(e, k)
	defer s.Close()
	return s.run(k)
}

// RunBags runs k, whose entries take their bag's row of Src. Its Slice is one axis.
func RunBags(e *engine.Engine, k *device.Scatter, bags *index.Bags, rows segment.BagRows) error {
	s := scatter{bags: *bags, bagRows: rows}
	s.init(e, k)
	defer s.Close()
	return s.run(k)
}

func (s *scatter) run(k *device.Scatter) error {
	m := s.choose()
	if m == privateCopy {
		return s.runOnCopy(k)
	}
	if m == bucketed && s.cutsParts() {
		s.fused = false // a later round must find the sums of the earlier ones
	}
	if k.Clear && !s.fused {
		s.clearTable(k)
	}
	s.stream = s.fused && m != serial && s.tableSize >= s.Stream
	switch m {
	case bucketed:
		return s.runBucketed()
	case sorted:
		return s.runSorted()
	}
	if s.Blocks > 1 || s.runner != nil { // otherwise the one block is checked before it is applied
		if err := s.check(); err != nil {
			return err
		}
	}
	if m == byParts {
		return s.Result(s.parallel())
	}
	return s.Result(s.runParts(&s.Own, 0, s.Blocks/s.partLen))
}

// check is for a method that writes before it has seen the whole index. It returns the
// index's error if that must leave the table as it was.
func (s *scatter) check() error {
	if !s.inPlace || s.Source.Prepared.Buffer != nil {
		return nil
	}
	return index.Check(s.Engine, s.Source)
}

// largestOffset bounds the offsets of rows, in the table and in the updates.
func (s *scatter) largestOffset() int {
	last := s.bagRows.Step * s.bags.Len
	for _, l := range s.Loops[:s.Depth] {
		last += (l.Len - 1) * l.Step[grid.InData]
	}
	return max(s.tableSize, last)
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

// parallel has a copy for its receiver, so that a small scatter's stays on the stack.
func (s scatter) parallel() bool {
	return s.RunRanges(s.Blocks/s.partLen, s.load(), s.runParts)
}

// runParts applies a range of parts. Short ones share a target.
func (s *scatter) runParts(w *engine.Worker, first, end int) bool {
	each := s.partLen
	if s.fused && s.Blocks > s.partLen {
		each *= max(1, s.table.Stored(s.Stage)/(s.tableSize/(s.Blocks/s.partLen)))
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
	if found != 0 || s.table.Converts() || t.slots != nil {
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
		s.bags.Number(from, b.Digits[0], s.bags.Find(b.Digits[0]), 0, s.bagRows.Step)
	}
	to, from, weights := s.Complete(w, places, from, found, b.At[grid.InWeights])
	return rowio.Batch{Dst: b.At[grid.InTable], Src: b.At[grid.InData], To: to, From: from, Weights: weights}
}

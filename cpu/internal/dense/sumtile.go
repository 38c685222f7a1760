package dense

import (
	"math/bits"
	"sync"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
)

// A tiling cuts a summer's results into tiles.
type tiling struct {
	summer

	width, height int // the most columns and batches in a tile
	across, down  int // tiles along the columns, and along the batches
	leaf          int // the most terms that are summed level by level; a power of two

	// The batches of a tile lie this many apart, and those between belong to the next
	// tiles, which with it form a band. That makes long streams of short batches.
	interleave int

	// This many tiles of a band may be merged: each makes its own pass over the terms,
	// and they share the levels above, which are too short by themselves.
	passes int
}

func (e *Engine) sumTiles(s *summer) error {
	t := tiling{summer: *s}
	t.plan()
	tiles := count(t.outer.list()) * t.down * t.across
	perChunk := max(routine.ChunkBytes/(t.height*t.width*t.size)/t.termCount, 1)
	if tiles < 2*perChunk {
		return e.sumRange(&t, 0, tiles)
	}
	perChunk = ceilDiv(perChunk, t.interleave) * t.interleave
	shared := t // only this copy escapes
	return e.forChunks(tiles, perChunk, func(first, end int) error { return e.sumRange(&shared, first, end) })
}

func (t *tiling) plan() {
	t.across, t.width = ceilDiv(t.columns.len*t.wide, sumRowBytes), t.columns.len
	if t.across > 1 {
		// Ranges are about equal, and whole lines of the source.
		t.width = ceilDiv(t.columns.len, t.across*routine.Line) * routine.Line
		t.across = ceilDiv(t.columns.len, t.width)
	}
	rowBytes := t.width * t.wide
	batchBytes := rowBytes * min(t.termCount, leafBytes)
	// Only a fold writes no surplus lanes over the sums of other passes.
	folds := t.adder.Fold != nil && t.width*t.parts == 1 && len(t.terms) <= 1 && t.termStep == t.size && t.batchTerms == 0
	batchSrcBytes := batchBytes / t.wide * t.size
	long := batchSrcBytes >= minStream || folds && batchSrcBytes >= minFoldedStream && t.batches.len >= manyBatches

	t.height, t.interleave, t.passes = 1, 1, 1
	switch {
	case t.byRuns():
		t.height = max(min(leafBytes/batchBytes, sumRowBytes/rowBytes), 1)
	case long && t.batches.len < streams:
		// Too few to fill a vector, so each fills its own.
	case t.narrow() && long:
		t.height = streams
		// Streams run best when long, but one worker takes all the tiles of a band.
		t.interleave = max(min(leafBytes/batchBytes, t.batches.len/streams/chunksPerWorker), 1)
		if folds {
			t.passes = max(min(2*sumRowBytes/batchBytes, t.interleave), 1)
		}
	case batchBytes <= tileBytes:
		// Each group of terms makes a pass over the tile, so it must stay in the cache.
		if t.height = min(2*tileBytes/batchBytes, sumRowBytes/rowBytes); t.height > streams {
			t.height &^= streams - 1
		}
	}
	t.height = min(t.height, t.batches.len)
	t.down = ceilDiv(t.batches.len, t.height)
	t.leaf = 1 << (bits.Len(uint(leafBytes/(t.height*rowBytes))) - 1)
}

// A tile is the state of one worker.
type tile struct {
	tiling
	mover

	now struct {
		passes, batches, columns int // how many; the batches are those of one pass
		dst, src                 int // the offsets of the first column and batch, at term 0
		apart                    int // from one batch to the next, as an index
		firstTerm                int // of the first batch
	}
	block routine.Block
	box   box

	// Scratch, with slack after each.
	stage  unsafe.Pointer    // the terms of a leaf
	levels [2]unsafe.Pointer // what one level leaves of a leaf, and the next
	stack  unsafe.Pointer    // the result, then Fan rows for each level above the leaves
}

// Adders take their Block by reference, which puts a tile on the heap.
var idleTiles = sync.Pool{New: func() any { return new(tile) }}

// sumRange computes the tiles from first up to end.
func (e *Engine) sumRange(plan *tiling, first, end int) error {
	rowBytes := plan.passes * plan.height * plan.width * plan.wide
	leaf := min(plan.leaf, plan.termCount)
	depth := (bits.Len(uint((plan.termCount-1)/leaf)) + 2) / 3
	space := func(rows int) int { return (rows*rowBytes + 2*slack) &^ (routine.Line - 1) }
	stageBytes, levelBytes := space(leaf), space(ceilDiv(leaf, routine.Fan))
	scratch, err := e.Heap.Alloc(2*levelBytes + space(1+depth*routine.Fan) + stageBytes)
	if err != nil {
		return err
	}
	defer scratch.Free()
	at := func(offset int) unsafe.Pointer { return unsafe.Add(scratch.Pointer(), offset) }

	t := idleTiles.Get().(*tile)
	t.tiling, t.routines = *plan, e.Routines
	t.stream = count(t.outer.list())*t.batches.len*t.columns.len*t.dstSize >= e.StreamBytes
	t.levels, t.stack, t.stage = [...]unsafe.Pointer{at(0), at(levelBytes)}, at(2*levelBytes), at(scratch.Len()-stageBytes)
	for i := first; i < end; i += t.now.passes {
		t.seek(i, end)
		t.reduce(t.stack, unsafe.Add(t.stack, rowBytes), t.now.firstTerm, t.termCount)
		t.store()
	}
	if t.stream {
		t.routines.Fence()
	}
	t.dst, t.src, t.terms, t.block.Src = nil, nil, nil, nil // keep nothing of the caller's
	idleTiles.Put(t)
	return nil
}

// seek moves to tile i, merged with as many before end as it may be.
func (t *tile) seek(i, end int) {
	column, row := i%t.across*t.width, i/t.across%t.down
	dst, src := locate(t.outer.list(), i/t.across/t.down)
	now := &t.now
	batch, apart := row*t.height, 1
	now.passes = 1
	if band := row / t.interleave * t.interleave; (band+t.interleave)*t.height <= t.batches.len {
		batch, apart = band*t.height+row-band, t.interleave
		now.passes = min(t.passes, band+t.interleave-row, end-i)
	}
	now.batches, now.columns = min(t.height, t.batches.len-batch), min(t.width, t.columns.len-column)
	now.dst = dst + batch*t.batches.dst + column*t.columns.dst
	now.src = src + batch*t.batches.src + column*t.columns.src
	now.apart, now.firstTerm = apart, t.firstTerm+batch*t.batchTerms
}

// store writes the tile's results, which are at the bottom of the stack, to Dst.
func (t *tile) store() {
	now, results := &t.now, t.stack
	if t.round != nil {
		results = t.levels[0]
		t.round(results, t.stack, now.passes*now.batches*now.columns)
	}
	t.box.rank = 0
	t.box.push(axis{len: now.passes, dst: t.batches.dst, src: now.batches * now.columns * t.dstSize})
	t.box.push(axis{len: now.batches, dst: now.apart * t.batches.dst, src: now.columns * t.dstSize})
	t.box.push(axis{len: now.columns, dst: t.columns.dst, src: t.dstSize})
	t.box.push(axis{len: t.dstSize, dst: 1, src: 1})
	t.move(unsafe.Add(t.dst, now.dst), results, t.box.list())
}

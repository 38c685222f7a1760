package dense

import (
	"math/bits"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/walk"
)

// slack is the most that an adder reads or writes beyond a row.
const slack = routine.Line

// A tiling cuts a summer's results into tiles.
type tiling struct {
	summer
	routines *routine.DenseTable

	width, height int // the most columns and batches in a tile
	across, down  int // tiles along the columns, and along the batches
	leaf          int // the most terms that are summed level by level; a power of two

	// The batches of a tile lie so many apart, and those between belong to the next
	// tiles. That makes long streams of rows that are too short by themselves.
	spread int

	stream bool // whether the output is too large to keep in the cache
}

func (e *Engine) sumTiles(s *summer) error {
	t := tiling{summer: *s, routines: e.Routines}
	t.plan()
	tiles := count(t.outer.list()) * t.down * t.across
	perChunk := max(routine.ChunkBytes/(t.height*t.width*t.size)/t.termCount, 1)
	if tiles < 2*perChunk {
		return e.sumRange(&t, 0, tiles)
	}
	perChunk = ceilDiv(perChunk, t.spread) * t.spread
	shared := t // only this copy escapes
	return e.forChunks(tiles, perChunk, func(first, end int) error { return e.sumRange(&shared, first, end) })
}

func (t *tiling) plan() {
	t.across = ceilDiv(t.columns.len*t.wide, sumRowBytes)
	t.width = ceilDiv(t.columns.len, t.across)
	if t.across > 1 {
		t.width = (t.width + routine.Line - 1) &^ (routine.Line - 1)
		t.across = ceilDiv(t.columns.len, t.width)
	}
	rowBytes := t.width * t.wide
	batchBytes := rowBytes * min(max(t.termCount, routine.Fan), leafBytes)

	t.spread = 1
	switch {
	case batchBytes < streamBytes:
		// The tile is read several times over, so it must stay in the cache.
		t.height = 2 * tileBytes / batchBytes &^ (streams - 1)
	case rowBytes < streamBytes:
		t.height = streams
		t.spread = max(min(routine.ChunkBytes/streams/batchBytes, t.batches.len/streams), 1)
	default:
		t.height = 1 // the rows of a group are streams already
	}
	t.height = min(t.height, t.batches.len)
	t.down = ceilDiv(t.batches.len, t.height)
	t.leaf = 1 << (bits.Len(uint(leafBytes/(t.height*rowBytes))) - 1)
	t.stream = count(t.outer.list())*t.batches.len*t.columns.len*t.dstSize >= routine.StreamBytes
}

// A tile is the state of one worker.
type tile struct {
	*tiling
	batches, columns axis
	src              int // the offset of the first column and batch, at term 0
	firstTerm        int // of the first batch
	termsApart       int // from one batch to the next

	// Scratch, with slack after each.
	stage  unsafe.Pointer    // the terms of a leaf
	levels [2]unsafe.Pointer // what one level leaves of a leaf, and the next
	stack  unsafe.Pointer    // the result, then Fan rows for each level above the leaves
}

// sumRange computes the tiles from first up to end.
func (e *Engine) sumRange(plan *tiling, first, end int) error {
	rowBytes := plan.height * plan.width * plan.wide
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
	t := tile{
		tiling: plan,
		levels: [2]unsafe.Pointer{at(0), at(levelBytes)},
		stack:  at(2 * levelBytes),
		stage:  at(scratch.Len() - stageBytes),
	}
	for i := first; i < end; i++ {
		dst := t.seek(i)
		t.reduce(t.stack, unsafe.Add(t.stack, rowBytes), t.firstTerm, t.termCount)
		t.store(unsafe.Add(t.dst, dst))
	}
	if t.stream {
		t.routines.Fence()
	}
	return nil
}

// seek moves to tile i, and returns the offset of its first result.
func (t *tile) seek(i int) int {
	p := t.tiling
	column, row := i%p.across*p.width, i/p.across%p.down
	dst, src := locate(p.outer.list(), i/p.across/p.down)

	batch, apart := row*p.height, 1
	if band := row / p.spread * p.spread; (band+p.spread)*p.height <= p.batches.len {
		batch, apart = band*p.height+row-band, p.spread
	}
	t.batches = axis{len: min(p.height, p.batches.len-batch), dst: apart * p.batches.dst, src: apart * p.batches.src}
	t.columns = axis{len: min(p.width, p.columns.len-column), dst: p.columns.dst, src: p.columns.src}
	t.src = src + batch*p.batches.src + column*p.columns.src
	t.firstTerm, t.termsApart = p.firstTerm, 0
	if p.spans {
		t.firstTerm, t.termsApart = batch*p.termCount, apart*p.termCount
	}
	return dst + batch*p.batches.dst + column*p.columns.dst
}

func (t *tile) rowBytes() int { return t.batches.len * t.columns.len * t.wide }

// reduce writes to out the sums of n terms from first on. It may use the stack
// from free on.
func (t *tile) reduce(out, free unsafe.Pointer, first, n int) {
	if n <= t.leaf {
		t.reduceLeaf(out, first, n)
		return
	}
	part := t.leaf
	for part <= (n-1)/routine.Fan {
		part *= routine.Fan
	}
	parts, row := ceilDiv(n, part), t.rowBytes()
	for i := range parts {
		t.reduce(unsafe.Add(free, i*row), unsafe.Add(free, routine.Fan*row), first+i*part, min(part, n-i*part))
	}
	t.addPartials(out, free, parts)
}

// reduceLeaf is reduce for terms that can be summed a whole level at a time.
func (t *tile) reduceLeaf(out unsafe.Pointer, first, n int) {
	for level := 0; level == 0 || n > 1; level++ {
		sums := t.levels[level%2]
		if n <= routine.Fan {
			sums = out
		}
		if level == 0 {
			t.addTerms(sums, first, n)
		} else {
			t.addPartials(sums, t.levels[1-level%2], n)
		}
		n = ceilDiv(n, routine.Fan)
	}
}

// addTerms writes a row of partial sums for each group of the n terms from first on.
func (t *tile) addTerms(dst unsafe.Pointer, first, n int) {
	k := routine.Block{
		Dst: dst, GroupStep: t.rowBytes(),
		Batches: t.batches.len, BatchStep: t.batches.src + t.termsApart*t.termStep,
		TermStep: t.termStep, Width: t.columns.len * t.parts,
	}
	start := t.src + first*t.termStep
	end := start + (k.Batches-1)*k.BatchStep + (n-1)*k.TermStep + t.columns.len*t.size
	if overreads := k.Width&(t.adder.Lanes-1) != 0; len(t.terms) > 1 || overreads && end > t.srcBytes-slack {
		k.Src = t.stage
		k.BatchStep, k.TermStep = t.stageTerms(first, n)
	} else {
		k.Src = unsafe.Add(t.summer.src, start)
	}

	folded := 0
	if t.adder.Fold != nil && k.Width == 1 && k.TermStep == t.size {
		folded = k.Batches &^ (t.adder.Lanes - 1)
	}
	// The odd batches go first, since their surplus lanes land on the others' sums.
	if odd := k; folded < k.Batches {
		odd.Dst, odd.Src = unsafe.Add(k.Dst, folded*t.wide), unsafe.Add(k.Src, folded*k.BatchStep)
		odd.Batches -= folded
		addGroups(t.adder.AddRows, odd, n)
	}
	if k.Batches = folded; folded > 0 {
		addGroups(t.adder.Fold, k, n)
	}
}

// stageTerms copies n terms from first on to the stage, and returns their steps
// there. That gives scattered terms one stride, and the last ones some slack.
func (t *tile) stageTerms(first, n int) (batchStep, termStep int) {
	termStep = t.columns.len * t.size
	batchStep = n * termStep
	batches := axis{len: t.batches.len, dst: batchStep, src: t.batches.src}
	stage := func(dst, src, terms int) {
		var b box
		b.push(batches)
		b.push(axis{len: terms, dst: termStep, src: t.termStep})
		b.push(axis{len: termStep, dst: 1, src: 1})
		m := mover{routines: t.routines}
		m.move(unsafe.Add(t.stage, dst), unsafe.Add(t.summer.src, t.src+src), b.list())
	}
	if len(t.terms) <= 1 {
		batches.src += t.termsApart * t.termStep
		stage(0, first*t.termStep, n)
		return batchStep, termStep
	}
	// Batches that start at different terms do not share their runs.
	passes := 1
	if t.spans {
		passes, batches.len = batches.len, 1
	}
	var o walk.Odometer
	for pass := range passes {
		o.Seek(t.terms, first+pass*t.termsApart)
		for done := 0; done < n; {
			run := min(o.Run(), n-done)
			stage(pass*batchStep+done*termStep, o.Src*t.size, run)
			o.Advance(run)
			done += run
		}
	}
	return batchStep, termStep
}

// addPartials writes a row of partial sums for each group of the n rows at src.
func (t *tile) addPartials(dst, src unsafe.Pointer, n int) {
	row := t.rowBytes()
	addGroups(t.wideAdder.AddRows, routine.Block{
		Dst: dst, Src: src, GroupStep: row, Batches: 1, TermStep: row, Width: t.batches.len * t.columns.len * t.parts,
	}, n)
}

// addGroups runs add on n terms: the whole groups, and then what is left.
func addGroups(add func(routine.Block), k routine.Block, n int) {
	whole := n / routine.Fan
	if whole > 0 {
		k.Groups, k.Terms = whole, routine.Fan
		add(k)
	}
	if k.Terms = n % routine.Fan; k.Terms > 0 {
		k.Dst, k.Src = unsafe.Add(k.Dst, whole*k.GroupStep), unsafe.Add(k.Src, whole*routine.Fan*k.TermStep)
		k.Groups = 1
		add(k)
	}
}

// store writes the tile's results, which are at the bottom of the stack, to dst.
func (t *tile) store(dst unsafe.Pointer) {
	results := t.stack
	if t.round != nil {
		results = t.levels[0]
		t.round(results, t.stack, t.batches.len*t.columns.len)
	}
	var b box
	b.push(axis{len: t.batches.len, dst: t.batches.dst, src: t.columns.len * t.dstSize})
	b.push(axis{len: t.columns.len, dst: t.columns.dst, src: t.dstSize})
	b.push(axis{len: t.dstSize, dst: 1, src: 1})
	m := mover{routines: t.routines, stream: t.stream}
	m.move(dst, results, b.list())
}

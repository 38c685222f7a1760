package dense

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/walk"
)

// slack is the most that an adder reads or writes beyond a row.
const slack = routine.Line

// sumsBytes returns the size of a row of partial sums: one for each result.
func (t *tile) sumsBytes() int { return t.now.batches * t.now.columns * t.wide }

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
	parts, row := ceilDiv(n, part), t.sumsBytes()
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

// addPartials writes a row of partial sums for each group of the n rows at src.
func (t *tile) addPartials(dst, src unsafe.Pointer, n int) {
	k := &t.block
	k.Batches, k.Width, k.TermStep = 1, t.now.batches*t.now.columns*t.parts, t.sumsBytes()
	k.AheadStep = 0
	t.addGroups(t.wideAdder.AddRows, dst, src, n)
}

// addTerms writes a row of partial sums for each group of the n terms from first on.
func (t *tile) addTerms(dst unsafe.Pointer, first, n int) {
	k, now, lanes := &t.block, &t.now, t.adder.Lanes
	k.Width, k.TermStep = now.columns*t.parts, t.termStep
	k.BatchStep = now.apart * (t.batches.src + t.batchTerms*t.termStep)
	k.Ahead, k.AheadStep = 0, 0

	src, start := t.stage, now.src+first*k.TermStep
	end := start + (now.batches-1)*k.BatchStep + (n-1)*k.TermStep + now.columns*t.size
	if overreads := k.Width&(lanes-1) != 0; len(t.terms) > 1 || overreads && end > t.srcBytes-slack {
		t.stageTerms(first, n)
	} else {
		src = unsafe.Add(t.src, start)
		t.setAhead(n)
	}

	if t.adder.Fold == nil || k.Width > 1 || k.TermStep != t.size || now.batches < lanes {
		k.Batches = now.batches
		t.addGroups(t.adder.AddRows, dst, src, n)
		return
	}
	// The odd batches go first, since their surplus lanes land on the others' sums.
	folded := now.batches &^ (lanes - 1)
	if k.Batches = now.batches - folded; k.Batches > 0 {
		t.addGroups(t.adder.AddRows, unsafe.Add(dst, folded*t.wide), unsafe.Add(src, folded*k.BatchStep), n)
	}
	k.Batches, k.AheadStep = folded, k.AheadStep*lanes
	t.addGroups(t.adder.Fold, dst, src, n)
}

// setAhead prefetches what follows, if the n terms of the tile are one run that is
// read out of order. The processor's prefetcher follows only one stream in a page.
func (t *tile) setAhead(n int) {
	const distance = 2 * streamBytes // covers the latency of memory
	k, row := &t.block, t.now.columns*t.size
	switch {
	case k.TermStep != row || row >= distance:
		return
	case t.now.batches == 1:
		k.Ahead = max(routine.Fan*row, distance)
	case k.BatchStep == n*row:
		k.Ahead = t.now.batches * k.BatchStep
	default:
		return
	}
	k.AheadStep = ceilDiv(min(n, routine.Fan)*row, ceilDiv(k.Width, t.adder.Lanes))
}

// addGroups runs add on the block's n terms: the whole groups, then what is left.
func (t *tile) addGroups(add func(*routine.Block), dst, src unsafe.Pointer, n int) {
	k, whole := &t.block, n/routine.Fan
	k.GroupStep = t.sumsBytes()
	if whole > 0 {
		k.Dst, k.Src, k.Groups, k.Terms = dst, src, whole, routine.Fan
		add(k)
	}
	if rest := n % routine.Fan; rest > 0 {
		done, ahead := whole*routine.Fan*k.TermStep, k.Ahead
		k.Dst, k.Src, k.Groups, k.Terms = unsafe.Add(dst, whole*k.GroupStep), unsafe.Add(src, done), 1, rest
		k.Ahead += done * (k.Batches - 1) // carry on where the whole groups stopped
		add(k)
		k.Ahead = ahead
	}
}

// stageTerms copies n terms from first on to the stage, and sets the block's steps
// to suit. That gives scattered terms one stride, and the last ones some slack.
func (t *tile) stageTerms(first, n int) {
	k, now := &t.block, &t.now
	row := now.columns * t.size
	batches := axis{len: now.batches, dst: n * row, src: k.BatchStep}
	k.TermStep, k.BatchStep = row, n*row
	stage := func(dst, src, terms int) {
		t.box.rank = 0
		t.box.push(batches)
		t.box.push(axis{len: terms, dst: row, src: t.termStep})
		t.box.push(axis{len: row, dst: 1, src: 1})
		cached := mover{routines: t.routines}
		cached.move(unsafe.Add(t.stage, dst), unsafe.Add(t.src, now.src+src), t.box.list())
	}
	if len(t.terms) <= 1 {
		stage(0, first*t.termStep, n)
		return
	}
	// Batches that start at different terms do not share their runs.
	passes := 1
	if t.batchTerms > 0 {
		passes, batches.len = batches.len, 1
	}
	var o walk.Odometer
	for pass := range passes {
		o.Seek(t.terms, first+pass*now.apart*t.batchTerms)
		for done := 0; done < n; {
			run := min(o.Run(), n-done)
			stage(pass*k.BatchStep+done*row, o.Src*t.size, run)
			o.Advance(run)
			done += run
		}
	}
}

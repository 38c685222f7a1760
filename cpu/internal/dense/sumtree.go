package dense

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/walk"
)

// slack is the most that an adder reads or writes beyond a row.
const slack = routine.Line

// sumsBytes returns the size of a row of partial sums: one for each result.
func (t *tile) sumsBytes() int { return t.now.passes * t.now.batches * t.now.columns * t.wide }

// byRuns reports whether each result's terms lie side by side, and may be added in any order.
func (s *summer) byRuns() bool {
	return s.adder.AddRuns != nil && s.columns.len == 1 && len(s.terms) <= 1 && s.termStep == s.size && s.termCount*s.size >= routine.MinRun
}

// reduce writes to out the sums of n terms from first on. It may use the stack
// from free on.
func (t *tile) reduce(out, free unsafe.Pointer, first, n int) {
	if t.byRuns() {
		now := &t.now
		t.adder.AddRuns(out, unsafe.Add(t.src, now.src+first*t.size), now.batches, now.apart*(t.batches.src+t.batchTerms*t.size), n)
		return
	}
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
			t.addPasses(sums, first, n)
		} else {
			t.addPartials(sums, t.levels[1-level%2], n)
		}
		n = ceilDiv(n, routine.Fan)
	}
}

// addPartials writes a row of partial sums for each group of the n rows at src.
func (t *tile) addPartials(dst, src unsafe.Pointer, n int) {
	k := &t.block
	k.Batches, k.Width, k.TermStep = 1, t.now.passes*t.now.batches*t.now.columns*t.parts, t.sumsBytes()
	k.AheadStep = 0
	t.addLevel(t.wideAdder, t.wide, dst, src, n)
}

// addPasses writes a row of partial sums for each group of the n terms from first on.
func (t *tile) addPasses(dst unsafe.Pointer, first, n int) {
	now, src := &t.now, t.now.src
	for pass := 0; pass < now.passes; pass += 1 + t.block.Repeats {
		now.src = src + pass*t.batches.src
		t.block.Repeats, t.block.RepeatStep = t.passesAtOnce(now.passes-pass, first+n)-1, t.batches.src
		t.addTerms(unsafe.Add(dst, pass*now.batches*t.wide), first, n)
	}
	now.src, t.block.Repeats = src, 0
}

// passesAtOnce returns how many of the passes that are left one call of Fold can make,
// given the end of their terms. A call for each would cost as much as a short row's sum.
func (t *tile) passesAtOnce(left, end int) int {
	// The last group is a call of its own, and must find its terms in the first-level cache.
	n := min(left, max(2*tileBytes/(streams*t.size)/t.termCount, 1))
	if reach := t.now.src + (n-1+(streams-1)*t.now.apart)*t.batches.src + end*t.size; n > 1 && reach > t.srcBytes-slack {
		return 1 // these terms are staged, since Fold reads beyond them
	}
	return n
}

// addTerms writes one pass's part of those rows.
func (t *tile) addTerms(dst unsafe.Pointer, first, n int) {
	k, now, lanes := &t.block, &t.now, t.adder.Lanes
	k.Batches, k.Width, k.TermStep = now.batches, now.columns*t.parts, t.termStep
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
	t.addLevel(t.adder, t.size, dst, src, n)
}

// addLevel sums the groups of the block's n terms, which have the given size.
// Where they lie along rows, it gives each lane a batch or a group of its own.
func (t *tile) addLevel(adder *routine.Adder, size int, dst, src unsafe.Pointer, n int) {
	k, lanes := &t.block, adder.Lanes
	along := adder.Fold != nil && k.Width == 1 && k.TermStep == size
	switch batches := k.Batches; {
	case along && batches >= lanes:
		// The odd batches go first, since their surplus lanes land on the others' sums.
		folded := batches &^ (lanes - 1)
		if k.Batches = batches - folded; k.Batches > 0 {
			t.addGroups(adder.AddRows, unsafe.Add(dst, folded*t.wide), unsafe.Add(src, folded*k.BatchStep), n)
		}
		k.Batches, k.AheadStep = folded, k.AheadStep*lanes
		t.addGroups(adder.Fold, dst, src, n)
	case along && batches == 1 && n >= lanes*routine.Fan:
		folded := n / routine.Fan &^ (lanes - 1)
		k.Batches, k.BatchStep, k.AheadStep = folded, routine.Fan*size, k.AheadStep*lanes
		t.addGroups(adder.Fold, dst, src, routine.Fan)
		k.Batches = 1
		if n > folded*routine.Fan {
			t.addGroups(adder.AddRows, unsafe.Add(dst, folded*t.wide), unsafe.Add(src, folded*k.BatchStep), n-folded*routine.Fan)
		}
	default:
		t.addGroups(adder.AddRows, dst, src, n)
	}
}

// setAhead prefetches what follows, if the n terms of the tile are close together
// but read out of order. The processor's prefetcher follows one stream in a page.
func (t *tile) setAhead(n int) {
	const distance = 2 << 10 // covers the latency of memory
	k, row := &t.block, t.now.columns*t.size
	groupBytes := min(n, routine.Fan) * row
	switch {
	case k.TermStep != row || row >= distance:
		return
	case t.now.batches == 1:
		k.Ahead = max(groupBytes, distance)
	case k.BatchStep < 2*minStream && t.interleave == 1 || k.BatchStep == n*row && !t.narrow():
		k.Ahead, groupBytes = t.now.batches*k.BatchStep, groupBytes*k.BatchStep/(n*row)
	default:
		return
	}
	k.AheadStep = ceilDiv(groupBytes, ceilDiv(k.Width, t.adder.Lanes))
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
	switch {
	case len(t.terms) <= 1:
		t.stageRuns(0, first*t.termStep, batches, axis{len: 1}, n)
	case t.batchTerms == 0:
		t.stageScattered(0, batches, first, n)
	default: // the batches start at different terms, so their runs differ
		for b := range batches.len {
			t.stageScattered(b*batches.dst, axis{len: 1}, first+b*now.apart*t.batchTerms, n)
		}
	}
}

// stageScattered copies terms that have several axes to the stage, from offset
// dst on. It takes as many whole runs of the last axis at once as it can.
func (t *tile) stageScattered(dst int, batches axis, first, n int) {
	outer, length := t.terms[:len(t.terms)-1], t.terms[len(t.terms)-1].Len
	row := t.now.columns * t.size
	var o walk.Odometer
	o.Seek(outer, first/length)
	for skip := first % length; n > 0; skip = 0 {
		runs := axis{len: 1, dst: length * row, src: outer[len(outer)-1].Src * t.size}
		terms := min(length-skip, n)
		if terms == length {
			runs.len = min(o.Run(), n/length)
		}
		t.stageRuns(dst, o.Src*t.size+skip*t.termStep, batches, runs, terms)
		o.Advance(runs.len)
		dst, n = dst+runs.len*terms*row, n-runs.len*terms
	}
}

// stageRuns copies runs of the given number of terms, from an offset in the tile's source to
// one in the stage.
func (t *tile) stageRuns(dst, src int, batches, runs axis, terms int) {
	row := t.now.columns * t.size
	t.box.rank = 0
	t.box.push(batches)
	t.box.push(runs)
	t.box.push(axis{len: terms, dst: row, src: t.termStep})
	t.box.push(axis{len: row, dst: 1, src: 1})
	cached := mover{routines: t.routines}
	cached.move(unsafe.Add(t.stage, dst), unsafe.Add(t.src, t.now.src+src), t.box.list())
}

package plan

import (
	"cmp"
	"math/bits"
)

const (
	runTile = 8 * threads
	tiers   = 4

	// smallSort is the most entries that are ranked in one launch. Their keys fill a
	// block's shared memory, and the work grows with the square of their number.
	smallSort = 8192
)

// keys say how entries become the keys of a sort. See keys.cuh.
type keys struct {
	first, count int64
	lowest, span int64
	nowhere      int64
	index        index
	entries      walk
}

type runs struct {
	counts  uint64
	lists   [tiers]uint64
	touched uint64
}

type runsParams struct {
	keys           uint64
	count, nowhere uint32
	lastOnly       uint64
	shortest       [tiers]uint32
	runs           runs
}

type findRunsParams struct {
	status, crowded uint64
	runs            runsParams
}

type boundsParams struct {
	keys, bounds  uint64
	count, groups uint32
	shift, turn   uint32
}

type rankParams struct {
	sortedKeys, order, arrivals, zeros uint64
	zeroCount                          int64
	runs                               runsParams
	keys                               keys
}

// A sortSpec says what to sort a scatter's entries by, and what to make of the result.
type sortSpec struct {
	count, span int64 // the most entries and places in one sort
	shift       int   // low bits of a key that need no order: they tell apart the places of a group
	turn        int   // if not 0, sort only so many bits above shift: the entries are in order of the higher ones
	terms       bool  // carry each entry's term, of 2 or 4 bytes, and not its number
	census      bool  // only if a group turns out crowded, sort the low bits too, carry numbers and list runs

	shortest [tiers]int64 // the least length of each tier's runs; zeros if no runs are wanted
	touched  bool         // whether to mark the keys that have runs
}

// A sorter owns the scratch memory of a sort, and may sort many times.
type sorter struct {
	sortSpec
	sorted    pairs
	zeros     uint64 // all that must be zero at the start
	zeroBytes int64
	variant   string // of the kernel that makes the keys
	lowPasses int    // those over the bits below shift, which come first
	radix     keysParams
	runs      runsParams
}

// An arena lays out parts of one allocation, whose address is added later.
type arena struct{ size int64 }

func (a *arena) take(bytes int64) uint64 {
	const alignment = 256
	start := a.size
	a.size += ceilDiv(bytes, alignment) * alignment
	return uint64(start)
}

// capacity returns the most runs that a tier can have, with that of the entries that land nowhere.
func (s *sortSpec) capacity(tier int) int64 { return min(s.span+1, s.count/s.shortest[tier]) }

func (p *Planner) newSorter(s *scatter, spec sortSpec) sorter {
	sort := sorter{sortSpec: spec, variant: "wide_keys"}
	radix, keys := &sort.radix, &sort.radix.keys
	keys.index, keys.span = s.index, spec.span
	entries := s.entries.keeping(offsets{dst: 1, index: 1})
	p.setWalk(&keys.entries, entries)
	if p.fits(max(entries.count(), s.places.count()), s.index.reach(entries.reach())) {
		sort.variant = "keys"
	}

	// Entries that land nowhere sort last, which may take a bit more. If only bad
	// ones can, the scatter will not run, and any valid key will do.
	nowhere := ceilDiv(spec.span, 1<<spec.shift) << spec.shift
	highest := spec.span - 1
	if s.index.hasSkip != 0 || spec.span < s.places.count() {
		keys.nowhere, highest = nowhere, nowhere
	}
	if spec.census {
		radix.census = spec.newCensus()
		sort.lowPasses = radix.addPasses(0, spec.shift)
	}
	radix.addPasses(spec.shift, cmp.Or(spec.turn, bits.Len64(uint64(highest>>spec.shift)), 1))
	sort.runs.nowhere, sort.runs.lastOnly = uint32(nowhere), flag[uint64](s.assigns())

	var measure arena
	sort.layOut(&measure)
	sort.layOut(&arena{int64(p.queue.Scratch(measure.size))})
	if spec.terms {
		from := &radix.passes[sort.lowPasses].from
		from.payloads, from.halfPayloads = s.src, flag[uint64](s.number.size == 2)
	}
	return sort
}

func (s *sorter) layOut(a *arena) {
	radix, runs := &s.radix, &s.runs
	passes := radix.passes[:radix.passCount]
	s.zeros = a.take(0)
	for i := range passes {
		passes[i].histogram, passes[i].ticket = a.take(4*digits), a.take(4)
		passes[i].progress = a.take(4 * digits * ceilDiv(s.count, sortTile))
	}
	runs.runs.counts = a.take(4 * tiers)
	if s.touched {
		runs.runs.touched = a.take(s.span)
	}
	if s.census {
		radix.census.crowded, radix.census.bins = a.take(4), a.take(4*censusBins)
	}
	s.zeroBytes = int64(a.take(0) - s.zeros)

	s.chainPasses(a)
	runs.keys = s.sorted.keys
	for tier, shortest := range s.shortest {
		if shortest > 0 {
			runs.shortest[tier], runs.runs.lists[tier] = uint32(shortest), a.take(16*s.capacity(tier))
		}
	}
}

// sort sorts count entries from first on, by their places from lowest on.
func (p *Planner) sort(s *sorter, first, count, lowest int64) {
	keys := &s.radix.keys
	keys.first, keys.count, keys.lowest = first, count, lowest
	if s.shortest[0] > 0 {
		s.runs.count = uint32(count)
	}
	if count <= smallSort {
		params := rankParams{s.sorted.keys, s.sorted.payloads, p.arrivals, s.zeros, s.zeroBytes / vectorBytes, s.runs, *keys}
		launch(p, Name{"rank", s.variant}, ceilDiv(count, warp), &params)
		return
	}
	p.queue.Zero(s.zeros, s.zeroBytes)
	// These kernels loop, with no more blocks than fit at once. Each block of the first
	// adds its whole histogram at the end, and the others may find nothing to do.
	launchLooping(p, Name{"sort", s.variant}, count, 8*threads, 4, &s.radix)
	for _, pass := range s.radix.passes[:s.radix.passCount] {
		pass.count = count
		launchLooping(p, Name{"sort", "pass"}, count, sortTile, 3, &pass)
	}
	if s.runs.count > 0 {
		launchLooping(p, Name{"cut", "runs"}, count, runTile, 8, &findRunsParams{p.status, s.radix.census.crowded, s.runs})
	}
}

// sortGroups sorts all entries, and returns the address of the boundaries between
// groups of 2^shift places.
func (p *Planner) sortGroups(s *scatter, spec sortSpec) (sort sorter, bounds uint64) {
	groups := ceilDiv(spec.span, 1<<spec.shift) + 1<<spec.turn // with those that mark the ends
	sort = p.newSorter(s, spec)
	bounds = p.queue.Scratch(4 * groups)
	p.sort(&sort, 0, spec.count, 0)
	params := boundsParams{sort.sorted.keys, bounds, uint32(spec.count), uint32(groups), uint32(spec.shift), uint32(spec.turn)}
	launch(p, Name{"cut", "bounds"}, ceilDiv(groups, threads), &params)
	return sort, bounds
}

package plan

import "math/bits"

const (
	digitBits = 8
	digits    = 1 << digitBits
	maxPasses = 4
	sortTile  = 16 * threads
	runTile   = 8 * threads
	tiers     = 4

	// smallSort is the most entries that one block sorts alone. It takes no longer
	// over them than the launches of the parallel sort would.
	smallSort = 2 * sortTile
)

type pass struct {
	keys, payloads              uint64
	sortedKeys, sortedPayloads  uint64
	histogram, ticket, progress uint64
	count, halfPayloads         uint32
	shift, mask                 uint32
}

type keysParams struct {
	keys               uint64
	first, count       int64
	lowest, span       int64
	nowhere, passCount uint32
	passes             [maxPasses]pass
	index              index
	entries            walk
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

type boundsParams struct {
	keys, bounds  uint64
	count         int64
	groups, shift uint32
}

type smallParams struct {
	zeros     uint64
	zeroCount int64
	runs      runsParams
	keys      keysParams
}

// A sortSpec says what to sort a scatter's entries by, and what to make of the result.
type sortSpec struct {
	count, span int64 // the most entries and places in one sort
	shift       int   // low bits of a key that need no order
	terms       bool  // carry each entry's term, of 2 or 4 bytes, and not its number

	shortest [tiers]int64 // the least length of each tier's runs; zeros if no runs are wanted
	touched  bool         // whether to mark the keys that have runs
}

// A sorter owns the scratch memory of a sort, and may sort many times.
type sorter struct {
	sortSpec
	keys, payloads uint64 // the result
	zeros          uint64 // all that must be zero at the start
	zeroBytes      int64
	keysKernel     Name
	small          smallParams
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

func (p *Planner) newSorter(s *scatter, spec sortSpec) *sorter {
	sort := &sorter{sortSpec: spec}
	keys := &sort.small.keys
	keys.index = s.index
	entries := s.entries.keeping(offsets{dst: 1, index: 1})
	p.setWalk(&keys.entries, entries)
	sort.keysKernel = Name{"sort_wide", "keys"}
	if p.fits(max(entries.count(), s.places.count()), s.index.reach(entries.reach())) {
		sort.keysKernel.Stem = "sort"
	}

	// Entries that land nowhere sort last, which may take a bit more. If only bad
	// ones can, the scatter will not run, and any valid key will do.
	nowhere := ceilDiv(spec.span, 1<<spec.shift) << spec.shift
	highest := spec.span - 1
	if s.index.hasSkip != 0 || spec.span < s.places.count() {
		keys.nowhere, highest = uint32(nowhere), nowhere
	}
	sort.choosePasses(max(bits.Len64(uint64(highest>>spec.shift)), 1))
	sort.small.runs.nowhere = uint32(nowhere)
	sort.small.runs.lastOnly = flag[uint64](s.assigns())

	var measure arena
	sort.layOut(&measure)
	sort.layOut(&arena{int64(p.queue.Scratch(measure.size))})
	if spec.terms {
		keys.passes[0].payloads, keys.passes[0].halfPayloads = s.src, flag[uint32](s.number.size == 2)
	}
	return sort
}

// choosePasses divides the bits to sort evenly among as few passes as can be.
func (s *sorter) choosePasses(width int) {
	keys, shift := &s.small.keys, s.shift
	keys.passCount = uint32(ceilDiv(int64(width), digitBits))
	for i := range keys.passCount {
		n := int(ceilDiv(int64(width), int64(keys.passCount-i)))
		keys.passes[i].shift, keys.passes[i].mask = uint32(shift), 1<<n-1
		shift, width = shift+n, width-n
	}
}

func (s *sorter) layOut(a *arena) {
	keys, runs := &s.small.keys, &s.small.runs
	passes := keys.passes[:keys.passCount]
	s.zeros = a.take(0)
	for i := range passes {
		passes[i].histogram, passes[i].ticket = a.take(4*digits), a.take(4)
		passes[i].progress = a.take(4 * digits * ceilDiv(s.count, sortTile))
	}
	runs.runs.counts = a.take(4 * tiers)
	if s.touched {
		runs.runs.touched = a.take(s.span)
	}
	s.zeroBytes = int64(a.take(0) - s.zeros)

	keyBuffers := [2]uint64{a.take(4 * s.count), a.take(4 * s.count)}
	payloadBuffers := [2]uint64{a.take(4 * s.count), a.take(4 * s.count)}
	keys.keys, s.keys, s.payloads = keyBuffers[1], keyBuffers[1], 0
	for i := range passes {
		passes[i].keys, passes[i].payloads = s.keys, s.payloads
		s.keys, s.payloads = keyBuffers[i%2], payloadBuffers[i%2]
		passes[i].sortedKeys, passes[i].sortedPayloads = s.keys, s.payloads
	}
	runs.keys = s.keys
	for tier, shortest := range s.shortest {
		if shortest > 0 {
			runs.shortest[tier], runs.runs.lists[tier] = uint32(shortest), a.take(16*s.capacity(tier))
		}
	}
}

// sort sorts count entries from first on, by their places from lowest on.
func (p *Planner) sort(s *sorter, first, count, lowest int64) {
	keys, runs := &s.small.keys, &s.small.runs
	keys.first, keys.count, keys.lowest, keys.span = first, count, lowest, s.span
	passes := keys.passes[:keys.passCount]
	for i := range passes {
		passes[i].count = uint32(count)
	}
	if s.shortest[0] > 0 {
		runs.count = uint32(count)
	}
	if count <= smallSort {
		s.small.zeros, s.small.zeroCount = s.zeros, s.zeroBytes/vectorBytes
		launch(p, Name{"sort", "small"}, 1, &s.small)
		return
	}
	p.queue.Zero(s.zeros, s.zeroBytes)
	// Each block adds its whole histogram at the end, so there are no more than fit at once.
	launch(p, s.keysKernel, p.looping(count, 8*threads, 4), keys)
	for i := range passes {
		launch(p, Name{"sort", "pass"}, ceilDiv(count, sortTile), &passes[i])
	}
	if runs.count > 0 {
		launch(p, Name{"sort", "runs"}, ceilDiv(count, runTile), runs)
	}
}

// sortGroups sorts all entries, and returns the address of the boundaries between
// groups of 2^shift places.
func (p *Planner) sortGroups(s *scatter, shift int, terms bool) (sort *sorter, bounds uint64) {
	count, places := s.entries.count(), s.places.count()
	groups := ceilDiv(places, 1<<shift)
	sort = p.newSorter(s, sortSpec{count: count, span: places, shift: shift, terms: terms})
	bounds = p.queue.Scratch(4 * (groups + 1))
	p.sort(sort, 0, count, 0)
	params := boundsParams{sort.keys, bounds, count, uint32(groups), uint32(shift)}
	launch(p, Name{"sort", "bounds"}, ceilDiv(groups+1, threads), &params)
	return sort, bounds
}

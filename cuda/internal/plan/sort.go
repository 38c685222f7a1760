package plan

import (
	"cmp"
	"math/bits"
)

// A sortMethod is a way to order entries. The package's comment has the table.
type sortMethod string

// The methods, by the rising number of their entries.
const (
	rankSort  sortMethod = "rank"
	fusedSort sortMethod = "fused"
	passSort  sortMethod = "passes"
)

// maxRanked is the most entries for which comparing every pair beats the passes of a radix sort.
const maxRanked = 4096

// keyed is what a sort needs to know of an index.
type keyed struct {
	index   index // its strides give places
	entries loops // and so do their dst strides
	span    int64 // the number of places
}

// keys say how entries become the keys of a sort. See keys.cuh.
type keys struct {
	first, count int64
	lowest, span int64
	nowhere      int64
	index        index
	entries      walk
}

type zeros struct {
	at    uint64
	count int64 // of 16 bytes
}

type runsParams struct {
	keys           uint64
	count, nowhere uint32
	shortest       [tiers]uint32
	runs           runs
}

type rankParams struct {
	sortedKeys, order, payloads, arrivals uint64
	zeros                                 zeros
	runs                                  runsParams
	keys                                  keys
}

// A sortSpec says what to sort by, and what to make of the result.
type sortSpec struct {
	grouping       // its addresses are set only if it has a home outside scratch memory
	payloads pairs // if set, these take the place of the entries' numbers in order

	// A sort by tile orders only buckets of 2^shift places, unless a sample finds the index
	// skewed. Only then does it sort the low bits too, carry numbers, and list runs.
	shift    int
	rotation int // if not 0, sort only so many bits above shift: the entries are in order of the higher ones
}

// A sorter owns the scratch memory of a sort, and may sort many times.
type sorter struct {
	sortSpec
	method    sortMethod
	variant   string // of the kernel that makes the keys
	zeros     zeros  // all that must be zero at the start
	radix     keysParams
	lowPasses int    // those over the bits below shift, which come first
	counts    uint64 // of a fused sort
	nowhere   int64
}

func (p *Planner) chooseSort(spec *sortSpec, narrow bool) sortMethod {
	switch {
	case spec.count <= maxRanked:
		return rankSort
	case spec.count <= p.FusedTiles*largeFusedTile && narrow && spec.shift == 0:
		return fusedSort
	}
	return passSort
}

func (p *Planner) newSorter(sort *sorter, k *keyed, spec sortSpec) {
	sort.sortSpec, sort.variant = spec, "wide_keys"
	keys := &sort.radix.keys
	keys.index, keys.span = k.index, spec.span
	entries := k.entries.keeping(offsets{dst: 1, index: 1})
	p.setWalk(&keys.entries, entries)
	narrow := p.fits(max(entries.count(), k.span), k.index.reach(entries.reach()))
	if narrow {
		sort.variant = "keys"
	}
	sort.method = p.chooseSort(&spec, narrow)

	// Entries that land nowhere sort last, which may take a bit more. If only bad
	// ones can, no result counts, and any valid key will do.
	sort.nowhere = ceilDiv(spec.span, 1<<spec.shift) << spec.shift
	highest := spec.span - 1
	if k.index.hasSkip != 0 || spec.span < k.span {
		keys.nowhere, highest = sort.nowhere, sort.nowhere
	}
	if spec.shift > 0 {
		sort.radix.sample = spec.newSample()
		sort.lowPasses = sort.radix.addPasses(0, spec.shift)
	}
	sort.radix.addPasses(spec.shift, cmp.Or(spec.rotation, bits.Len64(uint64(highest>>spec.shift)), 1))

	p.scratch(func(a *arena) { p.layOutSort(sort, a, spec.keys == 0) })
}

// layOutSort places the memory that a sort works in and, if wanted, its result after that.
func (p *Planner) layOutSort(s *sorter, a *arena, withResult bool) {
	var spare pairs
	unsorted := uint64(0)
	if s.method != rankSort {
		spare = pairs{keys: a.take(4 * s.count), payloads: a.take(4 * s.count)}
	}
	if s.lowPasses%2 == 1 {
		unsorted = a.take(4 * s.count) // or skipping that pass would have the next write where it reads
	}
	if s.method == fusedSort {
		s.counts = a.take(2 * digits * s.radix.passCount * p.FusedTiles)
	}
	s.zeros.at = a.next
	if s.method == passSort {
		s.layOutPasses(a)
	}
	end := a.take(0)
	if withResult {
		end = s.layOut(a)
	}
	s.zeros.count = int64(end-s.zeros.at) / vectorBytes
	s.chainPasses(spare, unsorted)
}

// sort sorts count entries from first on, by their places from lowest on.
func (p *Planner) sort(s *sorter, first, count, lowest int64) {
	keys := &s.radix.keys
	keys.first, keys.count, keys.lowest = first, count, lowest
	runs := runsParams{keys: s.keys, nowhere: uint32(s.nowhere), runs: s.runs}
	if s.hasRuns() {
		runs.count = uint32(count)
		for tier, shortest := range s.shortest {
			runs.shortest[tier] = uint32(shortest)
		}
	}
	switch s.method {
	case rankSort:
		launch(p, Name{"rank", s.variant}, ceilDiv(count, warp), &rankParams{s.keys, s.order, s.payloads.payloads, p.arrivals, s.zeros, runs, *keys})
	case fusedSort:
		p.sortFused(s, &runs)
	case passSort:
		p.sortByPasses(s, &runs)
	}
}

// group sorts all the entries of k at once.
func (p *Planner) group(k *keyed, spec sortSpec) grouping {
	var sort sorter
	spec.count, spec.span = k.entries.count(), k.span
	p.newSorter(&sort, k, spec)
	p.sort(&sort, 0, spec.count, 0)
	return sort.grouping
}

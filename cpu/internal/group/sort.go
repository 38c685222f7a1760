package group

import (
	"math"
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/parallel"
)

// A Sorter makes [Groups] by a radix sort, from the lowest digit up. Its time and memory
// follow the number of entries, and it spends no pass on bits that no key has.
// It is pooled, so that a small kernel allocates nothing.
type Sorter struct {
	e           *engine.Engine
	scratch     *memory.Buffer
	list, spare entries
	chunks      int   // ranges of the entries, each of which one worker moves
	counts      []int // for each chunk, a counter for each value of a digit
	keyBits     atomic.Uint64
}

// maxDigit is the widest digit, in bits, for which the lines that a chunk writes still fit
// the second-level cache, and its counters the first.
const maxDigit = 11

var sorters = sync.Pool{New: func() any { return new(Sorter) }}

// NewSorter makes room for up to n entries whose keys and items are at most largest.
// Unless it fails, the caller must call Free.
func NewSorter(e *engine.Engine, n, largest int) (*Sorter, error) {
	chunks := 1
	if n > e.Chunk {
		chunks = min(e.Pool.Workers(), grid.CeilDiv(n, e.Chunk))
	}
	// The counters follow the two lists, and two of them fit where an entry takes both.
	size, counters := entrySize(largest), chunks<<widestDigit(n)
	scratch, err := e.Alloc(min(n, math.MaxInt-counters)+counters/2, 2*size)
	if err != nil {
		return nil, err
	}
	s, p := sorters.Get().(*Sorter), scratch.Pointer()
	s.e, s.scratch, s.chunks = e, scratch, chunks
	s.list, s.spare = entriesAt(p, n, size), entriesAt(unsafe.Add(p, n*size), n, size)
	s.counts = unsafe.Slice((*int)(unsafe.Add(p, 2*n*size)), counters)
	return s, nil
}

// Free ends the use of s, and of the groups that it has made.
func (s *Sorter) Free() {
	s.scratch.Free()
	*s = Sorter{}
	sorters.Put(s)
}

// widestDigit keeps the counters of a short list from costing more than its entries.
func widestDigit(n int) int { return min(maxDigit, max(4, bits.Len(uint(n)))) }

// Set gives the entries from position on the keys keyBase+keys[i], or none where that is
// routine.Nowhere, and the items itemBase+items[i]. Workers may set different entries at once.
func (s *Sorter) Set(position int, keys []int, keyBase int, items []int, itemBase int) {
	var seen uint64
	if s.list.wide == nil {
		seen = pack(s.list.narrow[position:], keys, keyBase, items, itemBase)
	} else {
		seen = pack(s.list.wide[position:], keys, keyBase, items, itemBase)
	}
	if seen&^s.keyBits.Load() != 0 {
		s.keyBits.Or(seen)
	}
}

// skippedBit stands, among the bits that the keys have, for any entry that is skipped.
const skippedBit = 1 << 63

// pack returns the bits that the keys have.
func pack[W word](list []entry[W], keys []int, keyBase int, items []int, itemBase int) uint64 {
	var seen, skipped int
	list, items = list[:len(keys)], items[:len(keys)]
	for i, key := range keys {
		none := key >> (bits.UintSize - 1)
		key += keyBase
		seen, skipped = seen|key&^none, skipped|none
		list[i] = entry[W]{W(key | none), W(itemBase + items[i])}
	}
	return uint64(seen) | uint64(skipped)&skippedBit
}

// Positions counts from 0, for items that are the positions of their entries.
var Positions = grid.Multiples(make([]int, grid.MaxBlock), 1)

// Sort sorts the first n entries, which have been set. Afterwards s can be filled again,
// which overwrites the groups.
func (s *Sorter) Sort(n int) Groups {
	seen := s.keyBits.Swap(0)
	if s.list.wide == nil && inOrder(s.list.narrow[:n]) || s.list.wide != nil && inOrder(s.list.wide[:n]) {
		return groupsOf(s.list, n)
	}
	high := bits.Len64(seen &^ skippedBit)
	low := min(bits.TrailingZeros64(seen), high)
	if seen&skippedBit != 0 {
		high++ // which only Nowhere has set
	}
	for passes := grid.CeilDiv(high-low, widestDigit(n)); low < high; passes-- {
		digit := grid.CeilDiv(high-low, passes)
		if s.list.wide == nil {
			sortByDigit(s, s.spare.narrow, s.list.narrow[:n], low, digit)
		} else {
			sortByDigit(s, s.spare.wide, s.list.wide[:n], low, digit)
		}
		s.list, s.spare, low = s.spare, s.list, low+digit
	}
	return groupsOf(s.list, n)
}

// inOrder reports whether a list is sorted already, as the ids of segments are.
// Most other lists show that they are not within a few entries.
func inOrder[W word](list []entry[W]) bool {
	var previous uint64
	for _, e := range list {
		key := uint64(e.key) // so that Nowhere comes last
		if key < previous {
			return false
		}
		previous = key
	}
	return true
}

// sortByDigit moves src to dst in the order of a digit of the keys, whose lowest bit is at shift.
func sortByDigit[W word](s *Sorter, dst, src []entry[W], shift, digit int) {
	chunks, counts := s.chunks, s.counts[:s.chunks<<digit]
	if chunks == 1 {
		countDigits(counts, src, shift)
		startDigits(counts, 1)
		moveByDigit(dst, src, counts, shift)
		return
	}
	chunk := func(i int) ([]entry[W], []int) {
		first, end := parallel.Share(len(src), chunks, i)
		return src[first:end], counts[i<<digit:][:1<<digit]
	}
	s.e.Pool.For(chunks, func(i int) {
		src, counts := chunk(i)
		countDigits(counts, src, shift)
	})
	startDigits(counts, chunks)
	s.e.Pool.For(chunks, func(i int) {
		src, next := chunk(i)
		moveByDigit(dst, src, next, shift)
	})
}

func countDigits[W word](counts []int, list []entry[W], shift int) {
	clear(counts)
	for i := range list {
		counts[int(list[i].key>>(shift&63))&(len(counts)-1)]++
	}
}

// startDigits replaces each chunk's count of a digit with where those entries will start.
func startDigits(counts []int, chunks int) {
	values, start := len(counts)/chunks, 0
	for digit := range values {
		for i := digit; i < len(counts); i += values {
			counts[i], start = start, start+counts[i]
		}
	}
}

func moveByDigit[W word](dst, src []entry[W], next []int, shift int) {
	for _, e := range src {
		at := &next[int(e.key>>(shift&63))&(len(next)-1)]
		dst[*at] = e
		*at++
	}
}

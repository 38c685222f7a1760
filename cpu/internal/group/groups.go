// Package group sorts the entries of an index by a key, stably, and runs the kernels
// whose result is that order: Group, Unique and Prepare. The order is a value, [Groups],
// which a prepared index keeps and package segment consumes.
package group

import (
	"math"
	"sort"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/routine"
)

// A word is as narrow as the keys and items allow, since a sort moves each several times.
// It is signed so that the key of a skipped entry is routine.Nowhere at any width.
type word interface{ int32 | int64 }

// An entry is a key, and an item that tells which entry had it.
type entry[W word] struct{ key, item W }

// entries is a list at one width or the other.
type entries struct {
	narrow []entry[int32]
	wide   []entry[int64]
}

// entrySize returns the bytes of an entry whose key and item are at most largest.
func entrySize(largest int) int {
	if largest <= math.MaxInt32 {
		return 8
	}
	return 16
}

// entriesAt returns the n entries of the given size at p, which is aligned.
func entriesAt(p unsafe.Pointer, n, size int) entries {
	if size == 8 {
		return entries{narrow: unsafe.Slice((*entry[int32])(p), n)}
	}
	return entries{wide: unsafe.Slice((*entry[int64])(p), n)}
}

// Groups holds entries by rising key, and those with one key in the order of the index.
// They are numbered from 0 to Len. The skipped entries follow, up to Total.
type Groups struct {
	entries
	Len, Total int
}

// groupsOf returns the groups of a sorted list.
func groupsOf(list entries, n int) Groups {
	g := Groups{entries: list, Total: n}
	g.Len = sort.Search(n, func(i int) bool { return g.Key(i) == routine.Nowhere })
	return g
}

// Key returns the key of entry i.
func (g *Groups) Key(i int) int {
	if g.wide == nil {
		return int(g.narrow[i].key)
	}
	return int(g.wide[i].key)
}

func (g *Groups) item(i int) int {
	if g.wide == nil {
		return int(g.narrow[i].item)
	}
	return int(g.wide[i].item)
}

// Find returns the first entry whose key is at least the given one, or Len.
func (g *Groups) Find(key int) int {
	return sort.Search(g.Len, func(i int) bool { return g.Key(i) >= key })
}

// Read unpacks as many entries as keys has room for, from first on.
func (g *Groups) Read(first int, keys, items []int) {
	if g.wide == nil {
		unpack(g.narrow[first:], keys, items)
	} else {
		unpack(g.wide[first:], keys, items)
	}
}

func unpack[W word](list []entry[W], keys, items []int) {
	items = items[:len(keys)]
	for i, e := range list[:len(keys)] {
		keys[i], items[i] = int(e.key), int(e.item)
	}
}

// Scan lists the groups of a range of entries that is not empty, as many as keys has room
// for, and returns their number. It sets ends to the entries at which they end.
func (g *Groups) Scan(first, end int, keys, ends []int) int {
	if g.wide == nil {
		return scan(g.narrow[:end], first, keys, ends)
	}
	return scan(g.wide[:end], first, keys, ends)
}

func scan[W word](list []entry[W], first int, keys, ends []int) int {
	n, previous := 0, list[first].key
	ends = ends[:len(keys)]
	for i := first; i < len(list); i++ {
		// Groups are often short, so a branch at the end of each would be mispredicted.
		key := list[i].key
		if n += differ(key, previous); n == len(keys) {
			return n
		}
		keys[n], ends[n], previous = int(key), i+1, key
	}
	return n + 1
}

// differ returns 1 if a and b differ, and else 0. It compiles to no branch.
func differ[T comparable](a, b T) int {
	if a != b {
		return 1
	}
	return 0
}

// Rank replaces each of some sorted keys with a rank, which grows by step from one group to
// the next. It is given the key and the rank of the entry before them.
func Rank(keys []int, previous, rank, step int) {
	for i, key := range keys {
		rank += step & -differ(key, previous)
		keys[i], previous = rank, key
	}
}

// Split returns the boundaries of about n ranges with equally many entries, none of
// them empty. No group is cut, and one that fills a range by itself is left alone.
func (g *Groups) Split(n int) []int {
	cuts, each := make([]int, 1, n+1), grid.CeilDiv(g.Len, n)
	for first := 0; first < g.Len; cuts = append(cuts, first) {
		if g.Len-first <= each {
			first = g.Len
		} else if key := g.Key(first + each - 1); key == g.Key(first) || g.Find(key+1)-first < 2*each {
			first = g.Find(key + 1)
		} else {
			first = g.Find(key)
		}
	}
	return cuts
}

package indexed

import (
	"sort"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/walk"
	"github.com/sheaf/sheaf/device"
)

// bounds says which entries, in row-major order, belong to each bag.
type bounds struct {
	len        int
	members    int // of every bag, if there are no offsets
	offsets    unsafe.Pointer
	step, size int // of the offsets
}

// boundsOf checks the offsets of b.
func boundsOf(b *device.Bags) (bounds, error) {
	if b.Offsets.Buffer == nil {
		return bounds{len: b.Rows.Len, members: b.Index.Entries[1].Len}, nil
	}
	size := b.Offsets.DType.Size()
	r := bounds{len: b.Rows.Len, offsets: start(&b.Offsets), step: b.Rows.Index * size, size: size}
	entries, previous := int64(walk.Count(b.Index.Entries)), int64(0)
	for i := 0; i <= r.len; i++ {
		v := integer(unsafe.Add(r.offsets, i*r.step), size)
		if v < previous || v > entries || i == 0 && v != 0 || i == r.len && v != entries {
			return r, &device.OffsetError{Op: b.Index.Op, Position: i, Value: v, Bags: r.len, Entries: int(entries)}
		}
		previous = v
	}
	return r, nil
}

// at returns the first entry of a bag, or for len the number of entries.
func (b *bounds) at(bag int) int {
	if b.offsets == nil {
		return bag * b.members
	}
	return int(integer(unsafe.Add(b.offsets, bag*b.step), b.size))
}

// find returns the bag that has the given entry.
func (b *bounds) find(entry int) int {
	return sort.Search(b.len, func(bag int) bool { return b.at(bag+1) > entry })
}

// number sets rows, for the entries from first on, to their bag's distance from
// the bag origin, times step. It starts to look at the given bag, and returns the last.
func (b *bounds) number(rows []int, first, bag, origin, step int) int {
	for i := 0; ; bag++ {
		end, row := min(b.at(bag+1)-first, len(rows)), (bag-origin)*step
		for ; i < end; i++ {
			rows[i] = row
		}
		if i == len(rows) {
			return bag
		}
	}
}

// locate returns the position of one of a bag's entries.
func (b *bounds) locate(x *index, bag, entry int) (at position) {
	axes := x.source.Entries
	if b.offsets == nil {
		at = x.step(&axes[0], 0, 0)
		at[inValues] *= bag
		at[inWeights] *= bag
		entry -= bag * b.members
	}
	step := x.step(&axes[len(axes)-1], 0, 0)
	at.move(entry, &step)
	return at
}

// counted returns the number of a bag's entries that are not skipped.
func (b *bounds) counted(x *index, bag int) int {
	first := b.at(bag)
	n := b.at(bag+1) - first
	if !x.source.HasSkip {
		return n
	}
	axes, skip, kept := x.source.Entries, x.source.Skip, 0
	at, step := b.locate(x, bag, first)[inValues], axes[len(axes)-1].Index*x.valueSize
	for i := range n {
		if integer(unsafe.Add(x.values, at+i*step), x.valueSize) != skip {
			kept++
		}
	}
	return kept
}

// split returns the boundaries of n runs of bags with about equal work.
// A bag that is a run's work by itself is left alone.
func (b *bounds) split(n int) []int {
	work := func(bag int) float64 { return float64(b.at(bag)) + float64(bag) }
	each, cuts := work(b.len)/float64(n), []int{0}
	for first := 0; first < b.len; {
		goal := work(first) + each
		first += max(1, sort.Search(b.len-first, func(i int) bool { return work(first+i+1) > goal }))
		cuts = append(cuts, first)
	}
	return cuts
}

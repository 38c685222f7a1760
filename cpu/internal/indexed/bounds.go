package indexed

import (
	"sort"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/walk"
	"github.com/sheaf/sheaf/device"
)

// bounds says which entries, in row-major order, belong to each bag.
type bounds struct {
	len        int
	members    int // of every bag, if there are no offsets
	offsets    unsafe.Pointer
	step, size int  // of the offsets
	flat       bool // the entries of all bags lie at one step; set by prepareBags
}

// boundsOf checks the offsets of b.
func boundsOf(b *device.Bags) (bounds, error) {
	if b.Offsets.Buffer == nil {
		return bounds{len: b.Rows.Len, members: b.Index.Entries[1].Len}, nil
	}
	size := b.Offsets.DType.Size()
	r := bounds{len: b.Rows.Len, offsets: memory.Start(&b.Offsets), step: b.Rows.Index * size, size: size}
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
	// From so many members on, the end of a bag may be mispredicted at little cost.
	const long = 16
	if b.at(b.len)/long < b.len {
		return b.numberShort(rows, first, bag, origin, step)
	}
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

// numberShort is number without a branch at each bag: it marks where they begin, and sums the marks.
func (b *bounds) numberShort(rows []int, first, bag, origin, step int) int {
	clear(rows)
	row := (bag - origin) * step
	for ; ; bag++ {
		next := b.at(bag+1) - first
		if next >= len(rows) {
			break
		}
		rows[next] += step
	}
	for i, mark := range rows {
		row += mark
		rows[i] = row
	}
	return bag
}

// prepareBags readies c for the blocks that bags.block returns.
func (c *call) prepareBags(bags *bounds, limit int) {
	axes := c.source.Entries
	n, inner, outer := axes[len(axes)-1].Len, c.step(&axes[len(axes)-1], 0, 0), c.step(&axes[0], 0, 0)
	var whole position
	whole.move(n, &inner)
	bags.flat = len(axes) == 1 || n == 1 || outer == whole
	switch {
	case n == 1:
		c.add(bags.at(bags.len), outer)
	case bags.flat:
		c.add(bags.at(bags.len), inner)
	case n <= limit:
		c.add(bags.len, outer)
		fallthrough
	default:
		c.add(n, inner)
	}
	c.prepare(limit)
}

// block returns the position and the length of a block that begins at the given
// entry, and ends by last. Unless the bags are flat, it is whole bags or part of one.
func (b *bounds) block(c *call, entry, last int) (at position, n int) {
	if b.flat {
		at.move(entry, &c.loops[0].step)
	} else {
		bag := entry / b.members
		if at = b.locate(&c.index, bag, entry); b.members > c.blockLen() {
			last = b.at(bag + 1)
		}
	}
	return at, min(c.blockLen(), last-entry)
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

// counts fills room with the number of entries that are not skipped, for the bags from first on.
func (b *bounds) counts(x *index, room []int, first int) []int {
	start := b.at(first)
	for i := range room {
		end := b.at(first + i + 1)
		room[i], start = end-start, end
	}
	if !x.source.HasSkip {
		return room
	}
	axes, skip := x.source.Entries, x.source.Skip
	step, bagStep := axes[len(axes)-1].Index*x.valueSize, axes[0].Index*x.valueSize
	at := b.locate(x, first, b.at(first))[inValues]
	for i, n := range room {
		for j := range n {
			if integer(unsafe.Add(x.values, at+j*step), x.valueSize) == skip {
				room[i]--
			}
		}
		if b.offsets != nil {
			bagStep = n * step
		}
		at += bagStep
	}
	return room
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

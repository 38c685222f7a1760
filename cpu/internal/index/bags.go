package index

import (
	"sort"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/walk"
	"github.com/sheaf/sheaf/device"
)

// Bags says which entries, in row-major order, belong to each bag.
type Bags struct {
	Len        int
	members    int // of every bag, if there are no offsets
	Offsets    unsafe.Pointer
	step, size int  // of the offsets
	Flat       bool // the entries of all bags lie at one step; set by prepareBags
}

// BagsOf checks the offsets of b.
func BagsOf(b *device.Bags) (Bags, error) {
	if b.Offsets.Buffer == nil {
		return Bags{Len: b.Rows.Len, members: b.Index.Entries[1].Len}, nil
	}
	size := b.Offsets.DType.Size()
	bags := Bags{Len: b.Rows.Len, Offsets: memory.Start(&b.Offsets), step: b.Rows.Index * size, size: size}
	entries, previous := int64(walk.Count(b.Index.Entries)), int64(0)
	for i := 0; i <= bags.Len; i++ {
		v := Integer(unsafe.Add(bags.Offsets, i*bags.step), size)
		if v < previous || v > entries || i == 0 && v != 0 || i == bags.Len && v != entries {
			return bags, &device.OffsetError{Op: b.Index.Op, Position: i, Value: v, Bags: bags.Len, Entries: int(entries)}
		}
		previous = v
	}
	return bags, nil
}

// At returns the first entry of a bag, or for Len the number of entries.
func (b *Bags) At(bag int) int {
	if b.Offsets == nil {
		return bag * b.members
	}
	return int(Integer(unsafe.Add(b.Offsets, bag*b.step), b.size))
}

// Find returns the bag that has the given entry.
func (b *Bags) Find(entry int) int {
	return sort.Search(b.Len, func(bag int) bool { return b.At(bag+1) > entry })
}

// Number sets rows, for the entries from first on, to their bag's distance from
// the bag origin, times step. It starts to look at the given bag, and returns the last.
func (b *Bags) Number(rows []int, first, bag, origin, step int) int {
	// From so many members on, the end of a bag may be mispredicted at little cost.
	const long = 16
	if b.At(b.Len)/long < b.Len {
		return b.numberShort(rows, first, bag, origin, step)
	}
	for i := 0; ; bag++ {
		end, row := min(b.At(bag+1)-first, len(rows)), (bag-origin)*step
		for ; i < end; i++ {
			rows[i] = row
		}
		if i == len(rows) {
			return bag
		}
	}
}

// numberShort is Number without a branch at each bag: it marks where they begin, and sums the marks.
func (b *Bags) numberShort(rows []int, first, bag, origin, step int) int {
	clear(rows)
	row := (bag - origin) * step
	for ; ; bag++ {
		next := b.At(bag+1) - first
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

// PrepareBags readies r for the blocks that [Bags.Block] returns.
func (r *Reader) PrepareBags(bags *Bags, limit int) {
	axes := r.Source.Entries
	n, inner, outer := axes[len(axes)-1].Len, r.Step(&axes[len(axes)-1], 0, 0), r.Step(&axes[0], 0, 0)
	var whole grid.Position
	whole.Move(n, &inner)
	bags.Flat = len(axes) == 1 || n == 1 || outer == whole
	switch {
	case n == 1:
		r.Add(bags.At(bags.Len), outer)
	case bags.Flat:
		r.Add(bags.At(bags.Len), inner)
	case n <= limit:
		r.Add(bags.Len, outer)
		fallthrough
	default:
		r.Add(n, inner)
	}
	r.Prepare(limit)
}

// Block returns the position and the length of a block that begins at the given
// entry, and ends by last. Unless the bags are flat, it is whole bags or part of one.
func (b *Bags) Block(r *Reader, entry, last int) (at grid.Position, n int) {
	if b.Flat {
		at.Move(entry, &r.Loops[0].Step)
	} else {
		bag := entry / b.members
		if at = b.locate(r, bag, entry); b.members > r.BlockLen() {
			last = b.At(bag + 1)
		}
	}
	return at, min(r.BlockLen(), last-entry)
}

// locate returns the position of one of a bag's entries.
func (b *Bags) locate(r *Reader, bag, entry int) (at grid.Position) {
	axes := r.Source.Entries
	if b.Offsets == nil {
		at = r.Step(&axes[0], 0, 0)
		at[grid.InValues] *= bag
		at[grid.InWeights] *= bag
		entry -= bag * b.members
	}
	step := r.Step(&axes[len(axes)-1], 0, 0)
	at.Move(entry, &step)
	return at
}

// Counts fills room with the number of entries that are not skipped, for the bags from first on.
func (b *Bags) Counts(r *Reader, room []int, first int) []int {
	start := b.At(first)
	for i := range room {
		end := b.At(first + i + 1)
		room[i], start = end-start, end
	}
	if !r.Source.HasSkip {
		return room
	}
	axes, skip := r.Source.Entries, r.Source.Skip
	step, bagStep := axes[len(axes)-1].Index*r.ValueSize, axes[0].Index*r.ValueSize
	at := b.locate(r, first, b.At(first))[grid.InValues]
	for i, n := range room {
		for j := range n {
			if Integer(unsafe.Add(r.Values, at+j*step), r.ValueSize) == skip {
				room[i]--
			}
		}
		if b.Offsets != nil {
			bagStep = n * step
		}
		at += bagStep
	}
	return room
}

// Split returns the boundaries of n runs of bags with about equal work.
// A bag that is a run's work by itself is left alone.
func (b *Bags) Split(n int) []int {
	work := func(bag int) float64 { return float64(b.At(bag)) + float64(bag) }
	each, cuts := work(b.Len)/float64(n), []int{0}
	for first := 0; first < b.Len; {
		goal := work(first) + each
		first += max(1, sort.Search(b.Len-first, func(i int) bool { return work(first+i+1) > goal }))
		cuts = append(cuts, first)
	}
	return cuts
}

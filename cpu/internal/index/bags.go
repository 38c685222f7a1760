package index

import (
	"sort"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

// Bags says which entries, in row-major order, belong to each bag, and which rows to each table.
// Only the entries from At(0) up to At(Len) count.
type Bags struct {
	Len              int
	Tables, PerTable int  // without FirstRows, one table has all the bags
	Flat             bool // the entries of all bags lie at one step; set by PrepareBags

	members            int // of every bag, if there are no offsets
	offsets, firstRows boundaries
}

// BagsOf checks the boundaries of b's tables and bags.
func BagsOf(b *device.Bags) (bags Bags, err error) {
	bags.Len, bags.Tables, bags.PerTable = b.Rows.Len, 1, b.Rows.Len
	if b.FirstRows.Buffer != nil {
		bags.Tables, bags.PerTable = b.Tables.Len, b.Rows.Len/b.Tables.Len
		bags.firstRows, err = boundariesOf(&b.FirstRows, b.Tables.Index,
			device.OffsetError{Op: b.Index.Op, Bags: b.Tables.Len, Entries: b.Index.Coords[0].Bound, Tables: true})
	}
	if b.Offsets.Buffer == nil {
		bags.members = b.Index.Entries[1].Len
	} else if err == nil {
		bags.offsets, err = boundariesOf(&b.Offsets, b.Rows.Index,
			device.OffsetError{Op: b.Index.Op, Bags: bags.Len, Entries: b.Index.Entries[0].Len, Window: b.Window})
	}
	return bags, err
}

// Ragged reports whether the bags have offsets.
func (b *Bags) Ragged() bool { return b.offsets.start != nil }

// Entries returns the number of entries that are in some bag.
func (b *Bags) Entries() int { return b.At(b.Len) - b.At(0) }

// At returns the first entry of a bag, or for Len the end of the last.
func (b *Bags) At(bag int) int {
	if !b.Ragged() {
		return bag * b.members
	}
	return int(b.offsets.at(bag))
}

// Find returns the bag that has the given entry.
func (b *Bags) Find(entry int) int {
	return sort.Search(b.Len, func(bag int) bool { return b.At(bag+1) > entry })
}

// Number sets rows, for the entries from first on, to their bag's distance from
// the bag origin, times step. It starts to look at the given bag, and returns the last.
func (b *Bags) Number(rows []int, first, bag, origin, step int) int {
	// From this many members on, the end of a bag may be mispredicted at little cost.
	const long = 16
	if b.Entries()/long < b.Len {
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
		at = b.locate(r, bag, entry)
		if b.members > r.BlockLen() {
			last = b.At(bag + 1)
		}
	}
	return at, min(r.BlockLen(), last-entry)
}

// Resolve checks such a block, which also ends with its table, and returns its position
// and its places, which lie in w and count from the first row of all.
func (b *Bags) Resolve(r *Reader, w *engine.Worker, entry, last int) (at grid.Position, places []int, found routine.Finding) {
	if b.firstRows.start == nil {
		at, n := b.Block(r, entry, last)
		return at, w.Places[:n], r.Resolve(w, w.Places[:n], at[grid.InValues])
	}
	table := b.tableOf(entry)
	at, n := b.Block(r, entry, min(last, b.At((table+1)*b.PerTable)))
	first, rows := b.TableRows(r, table)
	w.Rule = r.Rules[0]
	w.Rule.Bound = rows
	if r.Source.FromEnd {
		w.Rule.Wrap = rows
	}
	places = w.Places[:n]
	for i := range places {
		places[i] = first * w.Rule.Stride
	}
	return at, places, r.By.Resolve(places, places, r.denseValues(w, n, at[grid.InValues], 0), &w.Rule)
}

// TableRows returns the first row of a table, and how many it has.
func (b *Bags) TableRows(r *Reader, table int) (first, rows int) {
	if b.firstRows.start == nil {
		return 0, r.Rules[0].Bound
	}
	first = int(b.firstRows.at(table))
	return first, int(b.firstRows.at(table+1)) - first
}

// tableOf returns the table of the bag that has the given entry.
func (b *Bags) tableOf(entry int) int {
	return sort.Search(b.Tables, func(table int) bool { return b.At((table+1)*b.PerTable) > entry })
}

// locate returns the position of one of a bag's entries.
func (b *Bags) locate(r *Reader, bag, entry int) (at grid.Position) {
	axes := r.Source.Entries
	if !b.Ragged() {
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
		if b.Ragged() {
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
	each, cuts := (work(b.Len)-work(0))/float64(n), []int{0}
	for first := 0; first < b.Len; {
		goal := work(first) + each
		first += max(1, sort.Search(b.Len-first, func(i int) bool { return work(first+i+1) > goal }))
		cuts = append(cuts, first)
	}
	return cuts
}

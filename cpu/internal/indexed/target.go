package indexed

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// A target is where one task of a scatter accumulates: in a tile, in slots, or
// else in the table itself.
type target struct {
	columns     strip
	start, size int // the task's range of a fused table

	tile  unsafe.Pointer // stands for that whole range, and is written out once
	slots *slots         // only the rows that are met are copied in, and later back
}

// wideStrip is the width beside which the lines at a strip's ends hardly count.
const wideStrip = 16 * line

// open begins a task, in the scratch space of w. Halves need wider accumulators. So
// do narrow strips, or their owners would pass the cache lines that they share to and
// fro. Slots also tell which entry of a row is the first.
func (s *scatter) open(w *worker, start, size int, columns strip) target {
	t := target{columns: columns, start: start, size: size}
	narrow := columns.len < s.columns && (s.fused || columns.len*s.dtype.Size() < wideStrip)
	private := s.growth > 1 || narrow || s.restart != 0
	switch {
	case s.fused && (private || s.stream):
		t.tile = w.tile(size * s.growth)
	case s.fused:
		clear(scalar.Bytes(unsafe.Add(s.table, start), size))
	case private:
		t.slots = &w.slots
		t.slots.reset(columns.len * s.updates.wideSize)
	}
	return t
}

// apply combines the rows of b, and may overwrite b.to.
func (s *scatter) apply(w *worker, t *target, b *batch) {
	column := t.columns.first * s.dtype.Size()
	var dst unsafe.Pointer
	switch {
	case t.tile != nil:
		dst = unsafe.Add(t.tile, (b.dst-t.start+column)*s.growth)
		if s.growth > 1 {
			for i := range b.to {
				b.to[i] *= 2
			}
		}
	case t.slots != nil:
		known := len(t.slots.places)
		t.slots.assign(b.to, b.dst+column)
		if s.restart != 0 {
			fillIdentity(t.slots.row(known), (len(t.slots.places)-known)*t.slots.width, s.restart, s.dtype.Wide())
		} else {
			s.exchange(w, t, known, true)
		}
		dst = t.slots.row(0)
	default:
		dst = unsafe.Add(s.table, b.dst+column)
	}
	s.combine(w, &s.updates, dst, b, t.columns)
}

// close ends a task.
func (s *scatter) close(w *worker, t *target) {
	size := s.dtype.Size()
	dtype := s.dtype
	if s.growth == 1 && dtype != dtype.Wide() {
		dtype = device.Uint16 // assigned halves were never widened
	}
	switch {
	case t.slots != nil:
		s.exchange(w, t, 0, false)
	case t.tile == nil:
	case t.columns.len == s.columns:
		s.drain(w, dtype, unsafe.Add(s.table, t.start), t.tile, t.size/size, s.stream)
	default:
		for at := t.columns.first * size; at < t.size; at += s.width() {
			s.drain(w, dtype, unsafe.Add(s.table, t.start+at), unsafe.Add(t.tile, at*s.growth), t.columns.len, false)
		}
	}
}

// exchange copies rows of the table into the slots from first on, or back.
func (s *scatter) exchange(w *worker, t *target, first int, in bool) {
	width := t.columns.len * s.dtype.Size()
	each := s.rowsIn(s.Stage, width)
	for ; first < len(t.slots.places); first += each {
		places := t.slots.places[first:min(first+each, len(t.slots.places))]
		// A row that is wider than the staging area goes alone.
		for done := 0; done < width; done += s.Stage {
			n := min(s.Stage, width-done)
			table, slot := unsafe.Add(s.table, done), unsafe.Add(t.slots.row(first), done*s.growth)
			packed := count(w.kept[:len(places)], n)
			switch {
			case s.growth == 1 && in:
				s.Routines.Move(slot, table, packed, places, nil, n)
			case s.growth == 1:
				s.Routines.Move(table, slot, places, packed, nil, n)
			case in:
				s.Routines.Move(w.staging(), table, packed, places, nil, n)
				s.widen(s.dtype, slot, w.staging(), len(places)*n/2)
			default:
				s.round(s.dtype, w.staging(), slot, len(places)*n/2)
				s.Routines.Move(table, w.staging(), places, packed, nil, n)
			}
		}
	}
}

// slots gives a row of accumulators to each place that it meets.
type slots struct {
	width  int
	places []int // by slot
	rows   []byte
	lookup []int // open addressing: a slot plus one, or 0
}

func (s *slots) reset(width int) {
	s.width, s.places, s.rows, s.lookup = width, s.places[:0], s.rows[:0], s.lookup[:0]
}

func (s *slots) row(slot int) unsafe.Pointer {
	return unsafe.Pointer(unsafe.SliceData(s.rows[slot*s.width:]))
}

// assign replaces each of places, which count from base, with the offset of its slot.
func (s *slots) assign(places []int, base int) {
	// A table that is at most a quarter full seldom needs a second probe.
	if need := 4 * (len(s.places) + len(places)); need > len(s.lookup) {
		n := 1 << bits.Len(uint(need))
		s.lookup = resize(s.lookup, n)
		clear(s.lookup)
		for slot, place := range s.places {
			*s.find(place) = slot + 1
		}
	}
	for i, place := range places {
		entry := s.find(base + place)
		if *entry == 0 {
			s.places = append(s.places, base+place)
			*entry = len(s.places)
		}
		places[i] = (*entry - 1) * s.width
	}
	n := len(s.places) * s.width
	s.rows = slices.Grow(s.rows, n-len(s.rows))[:n]
}

// find returns the entry of lookup that has place, or else the empty one that should.
func (s *slots) find(place int) *int {
	mask := len(s.lookup) - 1
	for i := int(uint64(place) * slotHash >> (bits.LeadingZeros64(uint64(mask)) & 63)); ; i++ {
		if entry := &s.lookup[i&mask]; *entry == 0 || s.places[*entry-1] == place {
			return entry
		}
	}
}

// These odd multipliers mix well. They differ because the places in one bucket
// have much of its hash in common.
const (
	bucketHash = 0x9E3779B97F4A7C15
	slotHash   = 0xD6E8FEB86659FD93
)

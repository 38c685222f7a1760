package scatter

import (
	"math/bits"
	"slices"
	"sync"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
)

// A target is where one task of a scatter accumulates: in a tile, in slots, or
// else in the table itself.
type target struct {
	columns     engine.Strip
	start, size int // the task's range of a fused table

	tile  unsafe.Pointer // stands for that whole range, and is written out once
	slots *slots         // only the rows that are met are copied in, and later back
}

// wideStrip is the width beside which the lines at a strip's ends hardly count.
const wideStrip = 16 * engine.Line

// open begins a task, in the scratch space of w. Halves need wider accumulators. So
// do narrow strips, or their owners would pass the cache lines that they share to and
// fro. Slots also tell which entry of a row is the first.
func (s *scatter) open(w *engine.Worker, start, size int, columns engine.Strip) target {
	t := target{columns: columns, start: start, size: size}
	narrow := columns.Len < s.columns && (s.fused || columns.Len*s.dtype.Size() < wideStrip)
	private := s.codec.Converts() || narrow || s.restart != 0
	switch {
	case s.fused && (private || s.stream):
		t.tile = w.Tile(s.codec.Decoded(size))
	case s.fused:
		clear(scalar.Bytes(unsafe.Add(s.table, start), size))
	case private:
		t.slots = slotPool.Get().(*slots)
		t.slots.reset(columns.Len * s.updates.WideSize)
	}
	return t
}

// apply combines the rows of b, and may overwrite b.to.
func (s *scatter) apply(w *engine.Worker, t *target, b *rowio.Batch) {
	column := t.columns.First * s.dtype.Size()
	var dst unsafe.Pointer
	switch {
	case t.tile != nil:
		dst = unsafe.Add(t.tile, s.codec.Decoded(b.Dst-t.start+column))
		if s.codec.Converts() {
			for i := range b.To {
				b.To[i] = s.codec.Decoded(b.To[i])
			}
		}
	case t.slots != nil:
		known := len(t.slots.places)
		t.slots.assign(b.To, b.Dst+column)
		if s.restart != 0 {
			rowio.FillIdentity(t.slots.row(known), (len(t.slots.places)-known)*t.slots.width, s.restart, s.dtype.Wide())
		} else {
			s.exchange(w, t, known, true)
		}
		dst = t.slots.row(0)
	default:
		dst = unsafe.Add(s.table, b.Dst+column)
	}
	s.updates.Combine(w, dst, b, t.columns)
}

// close ends a task.
func (s *scatter) close(w *engine.Worker, t *target) {
	size := s.dtype.Size()
	switch {
	case t.slots != nil:
		s.exchange(w, t, 0, false)
		slotPool.Put(t.slots)
	case t.tile == nil:
	case t.columns.Len == s.columns:
		s.codec.Drain(w, unsafe.Add(s.table, t.start), t.tile, t.size, s.stream)
	default:
		for at := t.columns.First * size; at < t.size; at += s.width() {
			s.codec.Drain(w, unsafe.Add(s.table, t.start+at), unsafe.Add(t.tile, s.codec.Decoded(at)), t.columns.Len*size, false)
		}
	}
}

// exchange copies rows of the table into the slots from first on, or back.
func (s *scatter) exchange(w *engine.Worker, t *target, first int, in bool) {
	width := t.columns.Len * s.dtype.Size()
	each := s.RowsIn(s.Stage, width)
	for ; first < len(t.slots.places); first += each {
		places := t.slots.places[first:min(first+each, len(t.slots.places))]
		// A row that is wider than the staging area goes alone.
		for done := 0; done < width; done += s.Stage {
			n := min(s.Stage, width-done)
			table, slot := unsafe.Add(s.table, done), unsafe.Add(t.slots.row(first), s.codec.Decoded(done))
			packed := grid.Multiples(w.Spare[:len(places)], n)
			switch {
			case !s.codec.Converts() && in:
				s.Routines.Move(slot, table, packed, places, nil, n)
			case !s.codec.Converts():
				s.Routines.Move(table, slot, places, packed, nil, n)
			case in:
				s.Routines.Move(w.Staging(), table, packed, places, nil, n)
				s.codec.Decode(slot, w.Staging(), len(places)*n)
			default:
				s.codec.Encode(w.Staging(), slot, len(places)*n)
				s.Routines.Move(table, w.Staging(), places, packed, nil, n)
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

var slotPool = sync.Pool{New: func() any { return new(slots) }}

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

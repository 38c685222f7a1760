package scatter

import (
	"math/bits"
	"slices"
	"sync"
	"unsafe"
)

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
		s.lookup = slices.Grow(s.lookup[:0], n)[:n]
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

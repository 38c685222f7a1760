package scatter

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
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
	private := s.indirect() || narrow
	switch {
	case s.fused && (private || s.stream):
		t.tile = w.Tile(s.table.Decoded(size))
	case s.fused:
		clear(scalar.Bytes(unsafe.Add(s.table.Base, start), size))
	case private:
		t.slots = slotPool.Get().(*slots)
		t.slots.reset(columns.Len * s.updates.WideSize)
	}
	return t
}

// apply combines the rows of b, and may overwrite b.To.
func (s *scatter) apply(w *engine.Worker, t *target, b *rowio.Batch) {
	column := t.columns.First * s.dtype.Size()
	var dst unsafe.Pointer
	switch {
	case t.tile != nil:
		dst = unsafe.Add(t.tile, s.table.Decoded(b.Dst-t.start+column))
		if s.table.Converts() {
			for i := range b.To {
				b.To[i] = s.table.Decoded(b.To[i])
			}
		}
	case t.slots != nil:
		dst = s.assignSlots(w, t, b)
	default:
		dst = unsafe.Add(s.table.Base, b.Dst+column)
	}
	s.updates.Combine(w, dst, b, t.columns)
}

// assignSlots points the entries of b at their slots, which it fills if they are new,
// and returns the first slot.
func (s *scatter) assignSlots(w *engine.Worker, t *target, b *rowio.Batch) unsafe.Pointer {
	slots := t.slots
	// An indirect scatter gets slots only for a short part. Any other may empty them at will.
	if !s.indirect() && engine.Traffic(len(slots.places), slots.width) > float64(s.Tile) {
		s.table.Store(w, slots.row(0), slots.places, t.columns)
		slots.reset(slots.width)
	}
	known := len(slots.places)
	slots.assign(b.To, b.Dst)
	if s.excludeSelf {
		rowio.FillIdentity(slots.row(known), (len(slots.places)-known)*slots.width, s.combiner, s.dtype.Wide())
	} else {
		s.table.Load(w, slots.row(known), slots.places[known:], t.columns)
	}
	return slots.row(0)
}

// close ends a task.
func (s *scatter) close(w *engine.Worker, t *target) {
	size := s.dtype.Size()
	switch {
	case t.slots != nil:
		s.table.Store(w, t.slots.row(0), t.slots.places, t.columns)
		slotPool.Put(t.slots)
	case t.tile == nil:
	case t.columns.Len == s.columns:
		s.table.Drain(w, unsafe.Add(s.table.Base, t.start), t.tile, t.size, s.stream)
	default:
		for at := t.columns.First * size; at < t.size; at += s.width() {
			s.table.Drain(w, unsafe.Add(s.table.Base, t.start+at), unsafe.Add(t.tile, s.table.Decoded(at)), t.columns.Len*size, false)
		}
	}
}

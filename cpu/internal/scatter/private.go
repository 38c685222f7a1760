package scatter

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// A shadow is a copy of a table in the dtype of its accumulators. A scatter in place
// with many entries for its table works on one, and copies it back if all went well.
// So it needs no pass to check the index, and no slots.

// shadowShare is how many times a copy of the table must go into the updates for
// its cost not to count.
const shadowShare = 16

func (s *scatter) shadowPays() bool {
	// A shadow of so many of the largest tiles still stays in a last-level cache.
	const most = 4
	// Beside wider rows, neither the check nor the slots cost much.
	if !s.inPlace || !s.dense || s.byColumn || s.width() > engine.Line || s.Small(engine.Traffic(s.Entries(0), s.width())) {
		return false
	}
	if s.codec.Converts() || s.restart != 0 {
		// A slot costs more than copying so many rows.
		const slotCost = 8
		return s.tableSize/most <= s.codec.Stored(s.MaxTile) && s.tableSize/s.width()/slotCost <= s.Entries(0)
	}
	return s.tableSize <= s.MaxTile && s.tableSize/s.width()*shadowShare <= s.Entries(0)
}

// shadowed has a copy for its receiver, so that a small scatter's stays on the stack.
func (s scatter) shadowed(k *device.Scatter) error {
	lowered := *k
	if s.codec.Converts() {
		lowered.Dst.DType = s.dtype.Wide()
	}
	// Each shadow has cache lines of its own, and one more line holds the identity.
	pitch, copies := grid.CeilDiv(s.codec.Decoded(s.tableSize), engine.Line)*engine.Line, s.copies(k.Combiner)
	room, err := s.Alloc(copies*pitch+engine.Line, 1)
	if err != nil {
		return err
	}
	defer room.Free()
	if !s.copyTable(room.Pointer(), true) {
		return s.run(k)
	}
	lowered.Dst.Buffer, lowered.Dst.Offset, lowered.ExcludeSelf = room, 0, false
	if k.ExcludeSelf {
		rowio.FillIdentity(unsafe.Add(room.Pointer(), copies*pitch), engine.Line, k.Combiner, lowered.Dst.DType)
		if err := s.onShadows(assignment(lowered, copies*pitch), 1, pitch); err != nil {
			return err
		}
	}
	if err := s.onShadows(&lowered, copies, pitch); err != nil {
		return err
	}
	s.copyTable(room.Pointer(), false)
	return nil
}

// copies returns the number of shadows. Integers may be combined in any order, so
// workers can each take a range of the entries, if one part would leave them idle.
func (s *scatter) copies(c device.Combiner) int {
	if !s.dtype.IsInteger() || c == device.Assign || s.tableSize > s.Tile || s.Blocks/s.partLen >= s.Pool.Workers() {
		return 1
	}
	affordable := s.Entries(0) / shadowShare / (s.tableSize / s.width())
	return max(1, min(s.Pool.Workers(), affordable, s.Tasks(engine.Traffic(s.Entries(0), s.width()))))
}

// assignment returns a scatter that sets all that k touches to one element, which
// lies at the given offset in the buffer of k.Dst.
func assignment(k device.Scatter, offset int) *device.Scatter {
	k.Combiner, k.Index.Weights = device.Assign, device.Operand{}
	k.Src = device.Operand{Buffer: k.Dst.Buffer, Offset: offset, DType: k.Dst.DType}
	k.Index.Entries, k.Slice = slices.Clone(k.Index.Entries), slices.Clone(k.Slice)
	for _, axes := range [...][]device.Axis{k.Index.Entries, k.Slice} {
		for i := range axes {
			axes[i].Src, axes[i].Weight = 0, 0
		}
	}
	return &k
}

// onShadows runs k, whose table is the first of some shadows that lie pitch apart.
func (s *scatter) onShadows(k *device.Scatter, copies, pitch int) error {
	inner := scatter{bags: s.bags, bagStep: s.bagStep}
	inner.init(s.Engine, k)
	defer inner.Close()
	inner.inPlace = false
	if copies == 1 {
		return inner.run(k)
	}
	return inner.Result(inner.runApart(k.Combiner, copies, pitch))
}

// runApart gives each shadow a range of the blocks, and joins the others to the first.
func (s scatter) runApart(c device.Combiner, copies, pitch int) bool {
	each := grid.CeilDiv(s.Blocks, copies)
	copies = grid.CeilDiv(s.Blocks, each)
	ok := s.RunTasks(copies, func(w *engine.Worker, i int) bool {
		own, t, b := s, target{columns: engine.Strip{Len: s.columns}}, &w.Cursor
		if own.table = unsafe.Add(s.table, i*pitch); i > 0 {
			rowio.FillIdentity(own.table, s.tableSize, c, s.dtype)
		}
		b.Seek(&s.Grid, i*each)
		w.HeldLen = 0
		for range min(each, s.Blocks-i*each) {
			if !own.runBlock(w, &t, b) {
				return false
			}
			b.Next(&s.Grid)
		}
		return true
	})
	for i := 1; ok && i < copies; i++ {
		s.updates.Join(s.table, unsafe.Add(s.table, i*pitch), grid.Zeros[:1], grid.Zeros[:1], nil, s.tableSize)
	}
	return ok
}

// copyTable copies the table into a shadow, or back. Going in, it reports whether every
// element would come back as it was, which a signalling NaN among halves would not.
func (s *scatter) copyTable(shadow unsafe.Pointer, in bool) bool {
	each := s.Stage &^ 1 // whole halves
	run := func(w *engine.Worker, first, end int) bool {
		for at := first * each; at < min(end*each, s.tableSize); at += each {
			n, table, wide := min(each, s.tableSize-at), unsafe.Add(s.table, at), unsafe.Add(shadow, s.codec.Decoded(at))
			switch {
			case !s.codec.Converts() && in:
				copy(scalar.Bytes(wide, n), scalar.Bytes(table, n))
			case !s.codec.Converts():
				copy(scalar.Bytes(table, n), scalar.Bytes(wide, n))
			case in:
				s.codec.Decode(wide, table, n)
				s.codec.Encode(w.Staging(), wide, n)
				if !bytes.Equal(w.Stage[:n], scalar.Bytes(table, n)) {
					return false
				}
			default:
				s.codec.Encode(table, wide, n)
			}
		}
		return true
	}
	if load := float64(s.codec.Decoded(s.tableSize)); !s.Small(load) {
		return s.RunRanges(grid.CeilDiv(s.tableSize, each), load, run)
	}
	return run(&s.Own, 0, grid.CeilDiv(s.tableSize, each))
}

package scatter

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// runOnCopy works on a private copy of the table, so it needs no pass to check the index, and
// no slots. Its receiver is a copy too, so that a small scatter's stays on the stack.
func (s scatter) runOnCopy(k *device.Scatter) error {
	// Each copy has cache lines of its own, and one more line holds the identity.
	pitch, copies := grid.CeilDiv(s.table.Decoded(s.tableSize), engine.Line)*engine.Line, s.copies(k.Combiner)
	ran, err := s.withCopy(copies*pitch+engine.Line, func(table device.Operand) error {
		lowered := *k
		lowered.Dst, lowered.ExcludeSelf = table, false
		if k.ExcludeSelf {
			rowio.FillIdentity(unsafe.Add(memory.Start(&table), copies*pitch), engine.Line, k.Combiner, table.DType)
			if err := s.onCopies(assignment(lowered, copies*pitch), 1, pitch); err != nil {
				return err
			}
		}
		return s.onCopies(&lowered, copies, pitch)
	})
	if ran {
		return err
	}
	s.copied = true
	return s.run(k)
}

// WithCopy lets several scatters act as one, on a private copy of the table of k, which is
// copied back if work succeeds. Only the layout of k matters, and whether it has Clear, which
// leaves the copy's contents to work. It reports whether the table could be copied.
func WithCopy(e *engine.Engine, k *device.Scatter, work func(table device.Operand) error) (ran bool, err error) {
	var s scatter
	s.init(e, k)
	defer s.Close()
	if !s.dense {
		return false, nil
	}
	return s.withCopy(s.table.Decoded(s.tableSize), work)
}

// withCopy puts the copy, in the dtype of the accumulators, at the start of the given number of bytes.
func (s *scatter) withCopy(bytes int, work func(table device.Operand) error) (ran bool, err error) {
	room, err := s.Alloc(bytes, 1)
	if err != nil {
		return true, err
	}
	defer room.Free()
	if s.inPlace && !s.copyTable(room.Pointer(), true) {
		return false, nil
	}
	table := device.Operand{Buffer: room, DType: s.dtype}
	if s.table.Converts() {
		table.DType = s.dtype.Wide()
	}
	if err = work(table); err == nil {
		s.copyTable(room.Pointer(), false)
	}
	return true, err
}

// copies returns the number of private copies. Integers may be combined in any order, so
// workers can each take a range of the entries, if one part would leave them idle.
func (s *scatter) copies(c device.Combiner) int {
	if !s.dtype.IsInteger() || c == device.Assign || s.tableSize > s.Tile || s.Blocks/s.partLen >= s.Pool.Workers() {
		return 1
	}
	affordable := s.Entries(0) / copyShare / (s.tableSize / s.width())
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

// onCopies runs k, whose table is the first of some private copies that lie pitch apart.
func (s *scatter) onCopies(k *device.Scatter, copies, pitch int) error {
	inner := scatter{bags: s.bags, bagRows: s.bagRows, copied: true}
	inner.init(s.Engine, k)
	defer inner.Close()
	inner.inPlace = false
	if copies == 1 {
		return inner.run(k)
	}
	return inner.Result(inner.runApart(k.Combiner, copies, pitch))
}

// runApart gives each private copy a range of the blocks, and joins the others to the first.
func (s scatter) runApart(c device.Combiner, copies, pitch int) bool {
	each := grid.CeilDiv(s.Blocks, copies)
	copies = grid.CeilDiv(s.Blocks, each)
	ok := s.RunTasks(copies, func(w *engine.Worker, i int) bool {
		own, t, b := s, target{columns: engine.Strip{Len: s.columns}}, &w.Cursor
		own.table.Base = unsafe.Add(s.table.Base, i*pitch)
		if i > 0 {
			rowio.FillIdentity(own.table.Base, s.tableSize, c, s.dtype)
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
		s.updates.Join(s.table.Base, unsafe.Add(s.table.Base, i*pitch), grid.Zeros[:1], grid.Zeros[:1], nil, s.tableSize)
	}
	return ok
}

// copyTable copies the table into a private copy, or back. Going in, it reports whether every
// element would come back as it was, which a signalling NaN among halves would not.
func (s *scatter) copyTable(private unsafe.Pointer, in bool) bool {
	each := s.Stage &^ 1 // whole halves
	run := func(w *engine.Worker, first, end int) bool {
		for at := first * each; at < min(end*each, s.tableSize); at += each {
			routine.SafePoint()
			n, table, wide := min(each, s.tableSize-at), unsafe.Add(s.table.Base, at), unsafe.Add(private, s.table.Decoded(at))
			switch {
			case !in:
				s.table.Encode(table, wide, n)
			case !s.table.Converts():
				s.table.Decode(wide, table, n)
			default:
				s.table.Decode(wide, table, n)
				s.table.Encode(w.Staging(), wide, n)
				if !bytes.Equal(w.Stage[:n], scalar.Bytes(table, n)) {
					return false
				}
			}
		}
		return true
	}
	return s.RunRanges(grid.CeilDiv(s.tableSize, each), float64(s.table.Decoded(s.tableSize)), run)
}

package indexed

import (
	"unsafe"

	"github.com/sheaf/sheaf/device"
)

// chooseRuns looks for a routine that checks and applies a block of single elements
// in one pass, and reports whether there is one.
func (s *scatter) chooseRuns(k *device.Scatter) bool {
	size, dense := s.dtype.Size(), s.loops[s.depth-1].step[inData] == s.updates.size
	switch {
	case s.columns > 1 || s.growth > 1 || s.restart != 0 || s.bags.offsets != nil:
	case k.Combiner == device.Assign:
		if size < len(s.by.Put) {
			s.runs = s.by.Put[size]
		}
	case s.dtype == scalarOf(s.dtype) && (dense || k.Src.DType == s.dtype):
		s.runs = s.by.Join[s.dtype][ops[k.Combiner]]
		s.sums = dense && k.Combiner == device.Add && s.dtype == device.Float32
		if k.Src.DType != s.dtype {
			s.halves = k.Src.DType
		}
	}
	return s.runs != nil
}

// runElements hands a block to that routine.
func (s *scatter) runElements(w *worker, t *target, b *cursor) bool {
	table := unsafe.Add(s.table, b.at[inTable])
	if t.tile != nil {
		table = unsafe.Add(t.tile, b.at[inTable]-t.start)
	}
	data, values := unsafe.Add(s.updates.base, b.at[inData]), unsafe.Add(s.values, b.at[inValues])
	step := s.loops[s.depth-1].step[inData]
	if s.halves != 0 {
		s.widen(s.halves, w.staging(), data, b.len)
		data, step = w.staging(), s.updates.wideSize
	}
	if s.sums {
		return s.by.AddFloat32(table, data, values, b.len, s.rules[0].Bound, 0, 0)
	}
	return s.runs(table, data, values, b.len, s.rules[0].Bound, step)
}

// crowded guesses whether a block's dense values are all the same. A Runner would
// then wait for memory at each entry, where a Combiner keeps the sum in a register.
func (s *scatter) crowded(b *cursor) bool {
	value := func(i int) int64 { return integer(unsafe.Add(s.values, b.at[inValues]+i*s.valueSize), s.valueSize) }
	return value(0) == value(b.len-1) && value(0) == value(b.len/2)
}

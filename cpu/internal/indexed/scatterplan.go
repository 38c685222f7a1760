package indexed

import (
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

// init sorts the axes of k into a row and loops, and cuts the loops into blocks.
func (s *scatter) init(e *Engine, k *device.Scatter) {
	size, srcSize := k.Dst.DType.Size(), k.Src.DType.Size()
	s.call = e.begin(&k.Index, size)
	s.table, s.dtype, s.columns, s.growth, s.inPlace = memory.Start(&k.Dst), k.Dst.DType, 1, 1, !k.Clear
	if k.Combiner != device.Assign && s.dtype != s.dtype.Wide() {
		s.growth = 2
	}
	if k.ExcludeSelf {
		s.restart = k.Combiner
	}
	s.updates = source{memory.Start(&k.Src), srcSize, srcSize, size * s.growth, e.combiner(k.Combiner, k.Src.DType, s.weights != nil)}
	s.quick = k.Combiner == device.Add && e.Routines.VectorAdd[scalarOf(k.Src.DType)]
	s.addSlice(k.Slice)
	s.addEntries(&k.Index)
	s.dense = s.measure(&k.Index)
	s.fused = s.dense && k.Clear && s.width() <= e.Tile/s.growth
	s.chooseBlocks(k)
}

func (s *scatter) chooseBlocks(k *device.Scatter) {
	limit := s.chooseRunner(k)
	if limit == 0 {
		limit = s.blockLimit(s.Task, s.width())
	}
	// A block with several tables takes no more of them than fit a tile.
	if each := s.entries(s.outer); s.fused && each < limit {
		limit = min(limit, each*min(limit, max(1, s.Tile/s.growth/s.innerSize)))
	}
	if s.runner != nil && s.small(s.load()) {
		s.divide(limit)
	} else {
		s.prepare(limit)
		s.dataRamp = s.ramp(inData)
	}
	s.partLen = s.blocksFrom(s.outer)
}

// combiner returns the routine that joins updates of the given dtype.
func (e *Engine) combiner(c device.Combiner, dtype device.DType, weighted bool) routine.Combiner {
	switch {
	case c == device.Assign:
		return e.Routines.Move
	case weighted:
		return e.Routines.Combine[routine.AddWeighted][dtype]
	}
	return e.Routines.Combine[ops[c]][scalarOf(dtype)]
}

var ops = [...]routine.Op{device.Add: routine.Add, device.Mul: routine.Mul, device.Min: routine.Min, device.Max: routine.Max}

// addSlice takes the axis that is dense in the table as the row, and adds the others.
func (s *scatter) addSlice(axes []device.Axis) {
	for i := range axes {
		if a := &axes[i]; s.suitsRow(a) {
			s.setRow(a)
		} else {
			s.addAxis(a)
		}
	}
}

func (s *scatter) suitsRow(a *device.Axis) bool {
	return s.columns == 1 && a.Len > 1 && a.Dst == 1 && a.Index == 0 && a.Weight == 0
}

func (s *scatter) setRow(a *device.Axis) { s.columns, s.updates.step = a.Len, a.Src*s.updates.size }

func (s *scatter) addAxis(a *device.Axis) {
	s.add(a.Len, s.step(a, a.Dst*s.dtype.Size(), a.Src*s.updates.size))
}

// addEntries adds the axes of x. Batch axes that lie outside its coordinates in
// memory join the outer loops, which keeps the order of the entries of each place.
func (s *scatter) addEntries(x *device.Index) {
	widest := 0
	for _, c := range x.Coords {
		if c.Bound > 1 {
			widest = max(widest, c.Stride)
		}
	}
	// An index that is expanded along the table's dense axis picks whole rows.
	row := -1
	for i := range x.Entries {
		if a := &x.Entries[i]; s.suitsRow(a) {
			s.setRow(a)
			row = i
		}
	}
	for i := range x.Entries {
		if a := &x.Entries[i]; i != row && a.Dst > widest {
			s.addAxis(a)
		}
	}
	s.sortBy(inTable)
	s.outer = s.depth
	for i := range x.Entries {
		if a := &x.Entries[i]; i != row && a.Dst <= widest {
			s.addAxis(a)
		}
	}
}

// measure finds the table's sizes, and reports whether it is a dense run of rows
// in which each position of the outer loops has a range of its own, in order.
func (s *scatter) measure(x *device.Index) (dense bool) {
	width := s.width()
	span, filled, dense := width, width, true
	extend := func(length, step int) {
		if length > 1 && step != 0 {
			span += (length - 1) * step
			filled *= length
			dense = dense && step%width == 0
		}
	}
	for i := range x.Coords {
		extend(s.rules[i].Bound, s.rules[i].Stride)
	}
	for i := s.outer; i < s.depth; i++ {
		extend(s.loops[i].len, s.loops[i].step[inTable])
	}
	s.innerSize, dense = span, dense && span == filled
	for i := s.outer - 1; i >= 0; i-- {
		dense = dense && s.loops[i].step[inTable] == span
		extend(s.loops[i].len, s.loops[i].step[inTable])
	}
	s.tableSize = span
	return dense
}

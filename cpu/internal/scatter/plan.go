package scatter

import (
	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/device"
)

// init sorts the axes of k into a row and loops, and cuts the loops into blocks.
func (s *scatter) init(e *engine.Engine, k *device.Scatter) {
	size := k.Dst.DType.Size()
	s.Reader = index.Open(e, &k.Index, size)
	s.table, s.dtype, s.columns, s.inPlace = memory.Start(&k.Dst), k.Dst.DType, 1, !k.Clear
	if s.codec = rowio.NewCodec(e, s.dtype, s.dtype); k.Combiner != device.Assign {
		s.codec = rowio.NewCodec(e, s.dtype, s.dtype.Wide())
	}
	if k.ExcludeSelf {
		s.restart = k.Combiner
	}
	s.updates = rowio.NewSource(e, &k.Src, k.Combiner, s.Weights != nil)
	s.quick = k.Combiner == device.Add && e.Routines.VectorAdd[rowio.ScalarOf(k.Src.DType)]
	s.addSlice(k.Slice)
	s.addEntries(&k.Index)
	s.dense = s.measure(&k.Index)
	s.fused = s.dense && k.Clear && s.width() <= s.codec.Stored(e.Tile)
	s.chooseBlocks(k)
}

func (s *scatter) chooseBlocks(k *device.Scatter) {
	limit := s.chooseRunner(k)
	if limit == 0 {
		limit = s.BlockLimit(s.Task, s.width())
	}
	// A block with several tables takes no more of them than fit a tile.
	if each := s.Entries(s.outer); s.fused && each < limit {
		limit = min(limit, each*min(limit, max(1, s.codec.Stored(s.Tile)/s.innerSize)))
	}
	if s.runner != nil && s.Small(s.load()) {
		s.Divide(limit)
	} else {
		s.Prepare(limit)
		s.dataRamp = s.Ramp(grid.InData)
	}
	s.partLen = s.BlocksFrom(s.outer)
}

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

func (s *scatter) setRow(a *device.Axis) { s.columns, s.updates.Step = a.Len, a.Src*s.updates.Size }

func (s *scatter) addAxis(a *device.Axis) {
	s.Add(a.Len, s.Step(a, a.Dst*s.dtype.Size(), a.Src*s.updates.Size))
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
	s.SortBy(grid.InTable)
	s.outer = s.Depth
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
		extend(s.Rules[i].Bound, s.Rules[i].Stride)
	}
	for i := s.outer; i < s.Depth; i++ {
		extend(s.Loops[i].Len, s.Loops[i].Step[grid.InTable])
	}
	s.innerSize, dense = span, dense && span == filled
	for i := s.outer - 1; i >= 0; i-- {
		dense = dense && s.Loops[i].Step[grid.InTable] == span
		extend(s.Loops[i].Len, s.Loops[i].Step[grid.InTable])
	}
	s.tableSize = span
	return dense
}

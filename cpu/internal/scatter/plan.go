package scatter

import (
	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/device"
)

// init sorts the axes of k into a row and loops, and cuts the loops into blocks.
func (s *scatter) init(e *engine.Engine, k *device.Scatter) {
	s.Reader = index.Open(e, &k.Index, k.Dst.DType.Size())
	s.dtype, s.columns, s.combiner, s.excludeSelf, s.inPlace = k.Dst.DType, 1, k.Combiner, k.ExcludeSelf, !k.Clear
	s.updates = rowio.NewSource(e, &k.Src, k.Combiner, s.Weights != nil)
	working := s.dtype.Wide()
	if k.Combiner == device.Assign {
		working = s.dtype
		if k.Src.DType != s.dtype {
			s.updates.Join, s.updates.WideSize = e.Routines.Assign[s.dtype][k.Src.DType], s.dtype.Size()
		}
	}
	s.table = rowio.NewMatrix(e, &k.Dst, 1, 1, working)
	s.vectorAdd = k.Combiner == device.Add && e.Routines.VectorAdd[rowio.ScalarOf(k.Src.DType)]
	s.addSlice(k.Slice)
	s.addEntries(&k.Index)
	s.dense = s.measure(&k.Index) && s.table.Step == s.table.Size
	s.fused = s.dense && k.Clear && s.width() <= s.table.Stored(e.Tile)
	s.chooseBlocks(k)
}

func (s *scatter) chooseBlocks(k *device.Scatter) {
	limit := s.chooseRunner(k)
	if limit == 0 {
		limit = s.BlockLimit(s.Task, s.width())
	}
	// A block with several tables takes no more of them than fit a tile.
	if each := s.Entries(s.outer); s.fused && each < limit {
		limit = min(limit, each*min(limit, max(1, s.table.Stored(s.Tile)/s.innerSize)))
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
// Bags allow no outer loop, so their one axis is the row whatever its stride.
func (s *scatter) addSlice(axes []device.Axis) {
	for i := range axes {
		if a := &axes[i]; s.suitsRow(a) || s.bags.Len > 0 && a.Len > 1 {
			s.setRow(a)
		} else {
			s.addAxis(a)
		}
	}
}

func (s *scatter) suitsRow(a *device.Axis) bool {
	return s.columns == 1 && a.Len > 1 && a.Dst == 1 && a.Index == 0 && a.Weight == 0
}

func (s *scatter) setRow(a *device.Axis) {
	s.columns, s.table.Step, s.updates.Step = a.Len, a.Dst*s.table.Size, a.Src*s.updates.Size
}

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

package scatter

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// clearTable fills the table with zeros, whatever its layout.
func (s *scatter) clearTable(k *device.Scatter) {
	c := index.Open(s.Engine, &k.Index, 0)
	defer c.Close()
	size := s.dtype.Size()
	for _, coord := range k.Index.Coords {
		c.Add(coord.Bound, grid.Position{grid.InTable: coord.Stride * size})
	}
	for _, axes := range [...][]device.Axis{k.Index.Entries, k.Slice} {
		for i := range axes {
			if axes[i].Dst != 0 {
				c.Add(axes[i].Len, grid.Position{grid.InTable: axes[i].Dst * size})
			}
		}
	}
	c.SortBy(grid.InTable)
	f := filling{Reader: c, table: s.table.Base, width: size}
	for c.Depth > 0 && c.Loops[c.Depth-1].Step[grid.InTable] == f.width {
		c.Depth--
		f.width *= c.Loops[c.Depth].Len
	}
	c.Divide(c.RowsIn(c.Task, f.width))
	f.rows, f.strips = c.Ramp(grid.InTable), grid.CeilDiv(f.width, c.Task)
	if load := engine.Traffic(c.Entries(0), f.width); c.Small(load) {
		f.run(&c.Own, 0, c.Blocks*f.strips)
	} else {
		c.RunRanges(c.Blocks*f.strips, load, f.run)
	}
}

// A filling clears rows of a table, each in strips of a task's size.
type filling struct {
	*index.Reader
	table         unsafe.Pointer
	rows          []int
	width, strips int
}

func (f filling) run(w *engine.Worker, first, end int) bool {
	b := &w.Cursor
	for i := first; i < end; i++ {
		routine.SafePoint()
		b.Seek(&f.Grid, i/f.strips)
		column := i % f.strips * f.Task
		for _, row := range f.rows[:b.Len] {
			clear(scalar.Bytes(unsafe.Add(f.table, b.At[grid.InTable]+row+column), min(f.Task, f.width-column)))
		}
	}
	return true
}

package indexed

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// clearTable fills the table with zeros, whatever its layout.
func (s *scatter) clearTable(k *device.Scatter) {
	c := s.begin(&k.Index, 0)
	defer c.release()
	size := s.dtype.Size()
	for _, coord := range k.Index.Coords {
		c.add(coord.Bound, position{inTable: coord.Stride * size})
	}
	for _, axes := range [...][]device.Axis{k.Index.Entries, k.Slice} {
		for i := range axes {
			if axes[i].Dst != 0 {
				c.add(axes[i].Len, position{inTable: axes[i].Dst * size})
			}
		}
	}
	c.sortBy(inTable)
	f := filling{call: c, table: s.table, width: size}
	for c.depth > 0 && c.loops[c.depth-1].step[inTable] == f.width {
		c.depth--
		f.width *= c.loops[c.depth].len
	}
	c.divide(c.rowsIn(c.Task, f.width))
	f.rows, f.strips = c.ramp(inTable), ceilDiv(f.width, c.Task)
	if load := traffic(c.entries(0), f.width); c.small(load) {
		f.run(&c.own, 0, c.blocks*f.strips)
	} else {
		c.spreadRange(c.blocks*f.strips, load, f.run)
	}
}

// A filling clears rows of a table, each in strips of a task's size.
type filling struct {
	*call
	table         unsafe.Pointer
	rows          []int
	width, strips int
}

func (f filling) run(w *worker, first, end int) bool {
	b := &w.cursor
	for i := first; i < end; i++ {
		b.seek(&f.grid, i/f.strips)
		column := i % f.strips * f.Task
		for _, row := range f.rows[:b.len] {
			clear(scalar.Bytes(unsafe.Add(f.table, b.at[inTable]+row+column), min(f.Task, f.width-column)))
		}
	}
	return true
}

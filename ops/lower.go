package ops

import (
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/tensor"
)

// lower turns c.selection into a kernel's Index and Slice. Data has the
// selection's shape. It is Src if the kernel writes the table, and else Dst.
func (c *call) lower(index *device.Index, ids, weights, table, data *core.View, writes bool) ([]device.Axis, error) {
	sel := &c.selection
	if sel.coords == 0 {
		// Each tuple picks a whole table. A kernel needs a coordinate, so make up a 0.
		zero, err := c.Temp(tensor.Int64, nil)
		if err == nil {
			err = c.Zero(&zero)
		}
		if err != nil {
			return nil, err
		}
		ids = &zero // whose strides are all 0
		*index = device.Index{Op: c.op, Values: zero.Operand, Entries: c.outer[:0], Coords: append(c.coords[:0], device.Coord{Bound: 1})}
	} else {
		c.describeSelection(index, ids, table)
	}
	index.Weights = weights.Operand
	slice := c.inner[:0]
	for i, from := range sel.sources {
		a := device.Axis{Len: sel.shape[i], Dst: data.Stride(i)}
		if from.table != fixed {
			a.Src = table.Stride(int(from.table))
		}
		if writes {
			a.Dst, a.Src = a.Src, a.Dst
		}
		if from.index == fixed {
			slice = core.AppendAxis(slice, a)
			continue
		}
		a.Index, a.Weight = ids.Stride(int(from.index)), weights.Stride(int(from.index))
		index.Entries = core.AppendAxis(index.Entries, a)
	}
	return slice, nil
}

// describeSelection is describeIndex for the axes that c.selection chooses along.
func (c *call) describeSelection(index *device.Index, ids, table *core.View) {
	sel := &c.selection
	c.describeIndex(index, ids, table, sel.first, sel.coords)
	if sel.tuples {
		index.CoordStride = ids.Stride(ids.Rank() - 1)
	}
}

// describeIndex starts an index with no entries, into count axes of table from first.
func (c *call) describeIndex(index *device.Index, ids, table *core.View, first, count int) {
	index.Op, index.Values = c.op, ids.Operand
	index.Entries, index.Coords = c.outer[:0], c.coords[:count]
	index.Skip, index.HasSkip, index.FromEnd = c.skip, c.has(optSkip), c.has(optFromEnd)
	for i := range index.Coords {
		index.Coords[i] = device.Coord{Bound: table.Shape()[first+i], Stride: table.Stride(first + i)}
	}
}

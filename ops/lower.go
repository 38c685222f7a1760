package ops

import (
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/axes"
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
		*index = device.Index{Op: c.op, Values: zero.Operand, Coords: append(c.coords[:0], device.Coord{Bound: 1})}
	} else {
		c.describeSelection(index, ids, table)
	}
	index.Weights = weights.Operand
	entries, slice := 0, 0
	for i, from := range sel.sources[:sel.rank] {
		dst, src := data.Stride(i), 0
		if from.table != fixed {
			src = table.Stride(int(from.table))
		}
		if writes {
			dst, src = src, dst
		}
		if from.index == fixed {
			a := &c.inner[slice] // set in place, since copying a literal is slower
			a.Len, a.Dst, a.Src, a.Index, a.Weight = sel.lengths[i], dst, src, 0, 0
			slice = axes.Merge(c.inner[:slice+1])
		} else {
			a := &c.outer[entries]
			a.Len, a.Dst, a.Src, a.Index, a.Weight = sel.lengths[i], dst, src, ids.Stride(int(from.index)), weights.Stride(int(from.index))
			entries = axes.Merge(c.outer[:entries+1])
		}
	}
	index.Entries = c.outer[:entries]
	return c.inner[:slice], nil
}

// describeSelection is describeIndex for the axes that c.selection chooses along.
func (c *call) describeSelection(index *device.Index, ids, table *core.View) {
	sel := &c.selection
	c.describeIndex(index, ids, table, sel.first, sel.coords)
	if sel.family == tuplesOf {
		index.CoordStride = ids.Stride(ids.Rank() - 1)
	}
}

// describeIndex starts an index with no entries, into count axes of table from first.
func (c *call) describeIndex(index *device.Index, ids, table *core.View, first, count int) {
	c.describeValues(index, ids)
	index.Coords = c.coords[:count]
	for i := range index.Coords {
		index.Coords[i] = device.Coord{Bound: table.Shape()[first+i], Stride: table.Stride(first + i)}
	}
}

// describeValues starts an index with no entries and no coordinates.
func (c *call) describeValues(index *device.Index, ids *core.View) {
	index.Op, index.Values, index.Entries = c.op, ids.Operand, c.outer[:0]
	index.Skip, index.HasSkip, index.FromEnd = c.skip, c.has(optSkip), c.has(optFromEnd)
	if ids.DType == tensor.Uint64 { // no value is negative, though a device reads some as if they were
		index.Skip, index.HasSkip, index.FromEnd = max(c.skip, 0), index.HasSkip && c.skip >= 0, false
	}
}

// appendEntries adds the first rank axes of ids, for a kernel that reads nothing else.
func appendEntries(entries []device.Axis, ids *core.View, rank int) []device.Axis {
	for axis, n := range ids.Shape()[:rank] {
		entries = axes.Append(entries, device.Axis{Len: n, Index: ids.Stride(axis)})
	}
	return entries
}

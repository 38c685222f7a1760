package kerneltest

import (
	"math"
	"slices"

	"github.com/sheaf/sheaf/device"
)

func (d *Rand) Bags(dtype device.DType) device.Bags {
	b := device.Bags{Mode: OneOf(d, device.BagSum, device.BagSum, device.BagMean, device.BagMax)}
	b.Columns.Len = d.length()
	entries := d.axes(2)
	b.Rows.Len = entries[0].Len
	if d.OneIn(2) {
		entries = []device.Axis{{Len: entries[0].Len * entries[1].Len}}
		offsets := make([]int, b.Rows.Len+1)
		for i := range b.Rows.Len {
			offsets[i+1] = OneOf(d, 0, d.IntN(entries[0].Len+1), d.IntN(entries[0].Len+1))
		}
		offsets[b.Rows.Len] = entries[0].Len
		slices.Sort(offsets)
		b.Offsets = d.Operand(OneOf(d, device.Int32, device.Int64, device.Uint64), false, Dim{len(offsets), &b.Rows.Index})
		for i, v := range offsets {
			Put(b.Offsets, i*b.Rows.Index, Value{integer: int64(v)})
		}
	}
	b.Index = d.Index(entries, 1)
	if b.Mode != device.BagMax {
		d.weigh(&b.Index, dtype)
	}
	return b
}

// Extend now and then gives b a window, or several tables, or both.
func (d *Rand) Extend(b *device.Bags) {
	if b.Offsets.Buffer != nil && d.OneIn(3) {
		n := b.Index.Entries[0].Len
		first := d.IntN(n/2 + 1)
		end := max(first, n-d.IntN(n/2+1))
		for i := range b.Rows.Len + 1 {
			v := Get(b.Offsets, i*b.Rows.Index).integer
			Put(b.Offsets, i*b.Rows.Index, Value{integer: min(max(v, int64(first)), int64(end))})
		}
		b.Window = true
		if first > 0 && b.Index.Entries[0].Index > 0 {
			Put(b.Index.Values, 0, Value{integer: math.MaxInt32})
		}
	}
	if d.OneIn(3) {
		for b.Tables.Len = 1 + d.IntN(5); b.Rows.Len%b.Tables.Len != 0; {
			b.Tables.Len--
		}
		b.FirstRows = d.Operand(OneOf(d, device.Int32, device.Int64), false, Dim{b.Tables.Len + 1, &b.Tables.Index})
		rows, total := b.Index.Coords[0].Bound, 0
		for t := range b.Tables.Len + 1 {
			Put(b.FirstRows, t*b.Tables.Index, Value{integer: int64(total)})
			b.Index.Coords[0].Bound = total
			total += rows + d.IntN(3)
			if t > 0 && d.OneIn(20) {
				total -= rows // too few for the values
			}
		}
	}
}

// BagsMatrix draws the matrix with a row for each bag, whose strides field picks.
func (d *Rand) BagsMatrix(dtype device.DType, repeats bool, b *device.Bags, field func(*device.Axis) *int) device.Operand {
	if b.FirstRows.Buffer == nil {
		return d.Operand(dtype, repeats, Dim{b.Rows.Len, field(&b.Rows)}, Dim{b.Columns.Len, field(&b.Columns)})
	}
	return d.Operand(dtype, repeats,
		Dim{b.Rows.Len / b.Tables.Len, field(&b.Rows)}, Dim{b.Tables.Len, field(&b.Tables)}, Dim{b.Columns.Len, field(&b.Columns)})
}

// Gradient draws bags of any kind, a table that they write, and their gradient.
func (d *Rand) Gradient() (b device.Bags, table, grad device.Operand) {
	dtype := OneOf(d, Floats...)
	b = d.Bags(dtype)
	d.Extend(&b)
	if !b.Window && b.FirstRows.Buffer == nil && d.OneIn(3) {
		d.Prepare(&b.Index)
	}
	rows := &b.Index.Coords[0]
	table = d.Operand(d.Beside(dtype), false, Dim{rows.Bound, &rows.Stride}, Dim{b.Columns.Len, &b.Columns.Dst})
	grad = d.BagsMatrix(dtype, true, &b, SrcOf)
	return b, table, grad
}

// rowOf returns where a bag lies in the bags' matrix, whose strides field picks.
func rowOf(b *device.Bags, bag int, field func(*device.Axis) *int) int {
	each := b.Rows.Len / max(b.Tables.Len, 1)
	return bag%each**field(&b.Rows) + bag/each**field(&b.Tables)
}

// membersOf returns the entries of each bag that are not skipped.
func membersOf(b *device.Bags) ([][]entry, error) {
	var positions []device.Axis
	each(b.Index.Entries, device.Axis{}, func(at device.Axis) { positions = append(positions, at) })
	bags := make([][]entry, b.Rows.Len)
	for i := range bags {
		first, end := i*len(positions)/len(bags), (i+1)*len(positions)/len(bags)
		if b.Offsets.Buffer != nil {
			first, end = int(Get(b.Offsets, i*b.Rows.Index).integer), int(Get(b.Offsets, (i+1)*b.Rows.Index).integer)
		}
		rows, firstRow := b.Index.Coords[0], 0
		if b.FirstRows.Buffer != nil {
			table := i / (len(bags) / b.Tables.Len)
			firstRow = int(Get(b.FirstRows, table*b.Tables.Index).integer)
			rows.Bound = int(Get(b.FirstRows, (table+1)*b.Tables.Index).integer) - firstRow
		}
		for position := first; position < end; position++ {
			e, err := entryAt(&b.Index, []device.Coord{rows}, positions[position], position)
			if err != nil {
				return nil, err
			}
			e.row, e.place = e.row+firstRow, e.place+firstRow*rows.Stride
			if !e.skipped {
				bags[i] = append(bags[i], e)
			}
		}
	}
	return bags, nil
}

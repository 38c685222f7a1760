package kerneltest

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/sheaf/sheaf/cpu/internal/walk"
	"github.com/sheaf/sheaf/device"
)

// Keys draws an index that is only sorted, and returns the number of its entries.
// With far, its bound and some of its values are too large for 32 bits.
func (d *Rand) Keys(far bool) (x device.Index, n int) {
	entries := d.axes(OneOf(d, 0, 1, 1, 1, 2, 3))
	d.Budget = OneOf(d, 1, 20000)
	if x = d.Index(entries, 1); far && x.Values.DType != device.Int32 {
		x.Coords[0].Bound = math.MaxInt
		each(entries, device.Axis{}, func(at device.Axis) {
			if v := Get(x.Values, at.Index).integer; v > 0 {
				Put(x.Values, at.Index, Value{integer: v << d.IntN(bits.UintSize-16) & math.MaxInt})
			}
		})
	}
	return x, walk.Count(entries)
}

// List returns n random elements, side by side.
func (d *Rand) List(dtype device.DType, n int) device.Operand {
	o := device.Operand{Buffer: device.Host(d.memory(n * dtype.Size())), DType: dtype}
	for i := range n {
		Put(o, i, Value{integer: d.Int64()})
	}
	return o
}

// orderOf returns the entries of x, and the positions of those that are not skipped, by value.
func orderOf(x *device.Index) (entries []entry, order []int, err error) {
	entries, err = entriesOf(x)
	for i, e := range entries {
		if !e.skipped {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(entries[a].row, entries[b].row) })
	return entries, order, err
}

func putInt(o device.Operand, i, v int) { Put(o, i, Value{integer: int64(v)}) }

func naiveGroup(k *device.Group) error {
	entries, order, err := orderOf(&k.Index)
	if err != nil {
		return err
	}
	for i := range entries {
		putInt(k.Order, i, -1)
		putInt(k.Place, i, -1)
	}
	for i, position := range order {
		putInt(k.Order, i, position)
		putInt(k.Place, position, i)
	}
	for v := range k.Index.Coords[0].Bound + 1 {
		putInt(k.Offsets, v, sort.Search(len(order), func(i int) bool { return entries[order[i]].row >= v }))
	}
	return nil
}

func naiveUnique(k *device.Unique) error {
	entries, order, err := orderOf(&k.Index)
	if err != nil {
		return err
	}
	for i := range entries {
		putInt(k.Inverse, i, -1)
		putInt(k.Values, min(i, k.Index.Coords[0].Bound-1), -1)
	}
	count := 0
	for i, position := range order {
		if i == 0 || entries[position].row != entries[order[i-1]].row {
			putInt(k.Values, count, entries[position].row)
			count++
		}
		putInt(k.Inverse, position, count-1)
	}
	putInt(k.Count, 0, count)
	return nil
}

package plaindevice

import (
	"slices"

	"github.com/sheaf/sheaf/device"
)

// A cursor holds an offset, in elements, into each operand of a kernel.
type cursor struct{ dst, src, index, weight int }

// walk visits every position of axes in row-major order, starting from a cursor.
func walk(axes []device.Axis, from cursor, visit func(cursor)) {
	if len(axes) == 0 {
		visit(from)
		return
	}
	a := axes[0]
	for i := range a.Len {
		shifted := i + a.Shift
		if shifted >= a.Len {
			shifted -= a.Len
		}
		walk(axes[1:], cursor{from.dst + shifted*a.Dst, from.src + i*a.Src, from.index + i*a.Index, from.weight + i*a.Weight}, visit)
	}
}

func runCopy(d *plain, k *device.Copy) error {
	if err := d.owns(k.Dst.Buffer, k.Src.Buffer); err != nil {
		return err
	}
	dst, src := arrayOf(k.Dst), arrayOf(k.Src)
	walk(k.Axes, cursor{}, func(c cursor) {
		if k.Src.Buffer == nil {
			clear(dst.element(c.dst))
		} else {
			copy(dst.element(c.dst), src.element(c.src))
		}
	})
	return nil
}

func runSum(d *plain, k *device.Sum) error {
	if err := d.owns(k.Dst.Buffer, k.Src.Buffer); err != nil {
		return err
	}
	dst, src := arrayOf(k.Dst), arrayOf(k.Src)
	var subtrees []number // the sums of the finished blocks of 2**n terms, largest first
	join := func() {
		last := len(subtrees) - 1
		subtrees = append(subtrees[:last-1], src.combine(device.Add, subtrees[last-1], subtrees[last]))
	}
	walk(k.Kept, cursor{}, func(kept cursor) {
		count := 0
		walk(k.Terms, kept, func(c cursor) {
			subtrees = append(subtrees, src.load(c.src))
			count++
			for n := count; n%2 == 0; n /= 2 {
				join()
			}
		})
		for len(subtrees) > 1 {
			join()
		}
		dst.store(kept.dst, subtrees[0])
		subtrees = subtrees[:0]
	})
	return nil
}

// An entry is one entry of an index, resolved.
type entry struct {
	cursor
	place   int // what its values add to the offset in the table
	skipped bool
}

// resolve checks the whole index. Kernels call it before they write, so that a
// bad value leaves a table as it was.
func resolve(x *device.Index) (entries []entry, err error) {
	values := arrayOf(x.Values)
	walk(x.Entries, cursor{}, func(c cursor) {
		e := entry{cursor: c}
		for i, coord := range x.Coords {
			value, bound := values.integer(c.index+i*x.CoordStride), int64(coord.Bound)
			switch {
			case x.HasSkip && value == x.Skip:
				e.skipped = true
			case 0 <= value && value < bound:
				e.place += int(value) * coord.Stride
			case x.FromEnd && -bound <= value && value < 0:
				e.place += int(value+bound) * coord.Stride
			case err == nil:
				err = &device.IndexError{Op: x.Op, Position: len(entries)*len(x.Coords) + i, Value: value, Bound: coord.Bound, FromEnd: x.FromEnd}
			}
		}
		entries = append(entries, e)
	})
	return entries, err
}

func runGather(d *plain, k *device.Gather) error {
	if err := d.owns(k.Dst.Buffer, k.Src.Buffer, k.Index.Values.Buffer); err != nil {
		return err
	}
	entries, err := resolve(&k.Index)
	if err != nil || k.Dst.Buffer == nil {
		return err
	}
	dst, src := arrayOf(k.Dst), arrayOf(k.Src)
	for _, e := range entries {
		walk(k.Slice, e.cursor, func(c cursor) {
			switch {
			case e.skipped:
				clear(dst.element(c.dst))
			case dst.dtype == src.dtype:
				copy(dst.element(c.dst), src.element(c.src+e.place))
			default:
				dst.store(c.dst, src.load(c.src+e.place))
			}
		})
	}
	return nil
}

// totals holds the elements of a table that are being combined. They stay wide
// until flush, so that half precision is rounded only once.
type totals struct {
	table       array
	combiner    device.Combiner
	excludeSelf bool
	pending     map[int]number
}

func (t *totals) take(i int, term number) {
	old, seen := t.pending[i]
	switch {
	case seen:
		term = t.table.combine(t.combiner, old, term)
	case !t.excludeSelf:
		term = t.table.combine(t.combiner, t.table.load(i), term)
	}
	t.pending[i] = term
}

func (t *totals) flush() {
	for i, total := range t.pending {
		t.table.store(i, total)
	}
}

// clearTable zeroes all that the index and the given axes can reach.
func clearTable(table array, x *device.Index, slice ...device.Axis) {
	axes := slices.DeleteFunc(slices.Clone(x.Entries), func(a device.Axis) bool { return a.Dst == 0 })
	for _, c := range x.Coords {
		axes = append(axes, device.Axis{Len: c.Bound, Dst: c.Stride})
	}
	walk(append(axes, slice...), cursor{}, func(c cursor) { clear(table.element(c.dst)) })
}

// weighted returns element i of src, times the entry's weight if there are weights.
func weighted(src array, i int, weights array, e entry) number {
	if weights.data == nil {
		return src.load(i)
	}
	return src.combine(device.Mul, src.load(i), weights.load(e.weight))
}

func runScatter(d *plain, k *device.Scatter) error {
	if err := d.owns(k.Dst.Buffer, k.Src.Buffer, k.Index.Values.Buffer, k.Index.Weights.Buffer); err != nil {
		return err
	}
	entries, err := resolve(&k.Index)
	if err != nil {
		return err
	}
	dst, src, weights := arrayOf(k.Dst), arrayOf(k.Src), arrayOf(k.Index.Weights)
	if k.Clear {
		clearTable(dst, &k.Index, k.Slice...)
	}
	sums := totals{dst, k.Combiner, k.ExcludeSelf, map[int]number{}}
	for _, e := range slices.DeleteFunc(entries, isSkipped) {
		walk(k.Slice, e.cursor, func(c cursor) {
			if k.Combiner == device.Assign {
				copy(dst.element(c.dst+e.place), src.element(c.src))
			} else {
				sums.take(c.dst+e.place, weighted(src, c.src, weights, e))
			}
		})
	}
	sums.flush()
	return nil
}

func isSkipped(e entry) bool { return e.skipped }

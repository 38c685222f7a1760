package ops

import (
	"fmt"
	"math"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/tensor"
)

// Group sorts the N entries of an index, whose values lie in [0, n), stably. It turns
// edges into CSR, and routes tokens to experts. The index may have any shape, and is
// read in row-major order.
//
//   - Order, of shape [N], holds the entries' positions by rising value and then
//     position, and after them a -1 for each skipped entry.
//   - Place, of the index's shape, holds where in order each entry went, or -1.
//   - Offsets has shape [n+1]. The entries of value v are order[offsets[v]:offsets[v+1]].
//
// The results are int64, or int32 with [As] if N and n fit.
//
// Options: [Into] with three tensors, [FromEnd], [Skip], [As].
func Group(s device.Stream, index *tensor.Tensor, n int, opts ...Option) (order, place, offsets *tensor.Tensor, err error) {
	var out [3]*tensor.Tensor
	err = runInto(out[:], "Group", s, opts, optFromEnd|optSkip|optAs, 3, func(c *call) error {
		ids, dtype, err := c.sorting(index, n)
		if err != nil {
			return err
		}
		if n == math.MaxInt {
			return fmt.Errorf("the bound %d leaves no room for n+1 offsets", n)
		}
		views, err := c.outputs(dtype, [3][]int{{ids.Len()}, ids.Shape(), {n + 1}})
		if err != nil {
			return err
		}
		if ids.Len() == 0 {
			return c.Zero(views[2])
		}
		k := &c.group
		return c.sort(&k.Index, ids, n, views, [3]int{ids.Len(), ids.Len(), max(n, 1) + 1}, func(order, place, offsets device.Operand) error {
			k.Order, k.Place, k.Offsets = order, place, offsets
			return launchIndexed(c, k, &k.Index, checksAll)
		})
	})
	return out[0], out[1], out[2], err
}

// Unique finds the distinct values among the N entries of an index, which lie in
// [0, n). Its time and memory follow N, never n. A gradient that is taken with inverse
// for its index is the sparse gradient, with a row for each of values.
//
//   - Values, of shape [min(N, n)], holds the distinct values, rising, and then -1.
//   - Inverse, of the index's shape, holds where in values each entry is, or -1 if
//     it is skipped.
//   - Count, which is 0-D, holds how many values are distinct.
//
// The dtypes and the options are those of [Group].
func Unique(s device.Stream, index *tensor.Tensor, n int, opts ...Option) (values, inverse, count *tensor.Tensor, err error) {
	var out [3]*tensor.Tensor
	err = runInto(out[:], "Unique", s, opts, optFromEnd|optSkip|optAs, 3, func(c *call) error {
		ids, dtype, err := c.sorting(index, n)
		if err != nil {
			return err
		}
		views, err := c.outputs(dtype, [3][]int{{min(ids.Len(), n)}, ids.Shape(), nil})
		if err != nil {
			return err
		}
		if ids.Len() == 0 {
			return c.Zero(views[2])
		}
		k := &c.unique
		return c.sort(&k.Index, ids, n, views, [3]int{min(ids.Len(), max(n, 1)), ids.Len(), 1}, func(values, inverse, count device.Operand) error {
			k.Values, k.Inverse, k.Count = values, inverse, count
			return launchIndexed(c, k, &k.Index, checksAll)
		})
	})
	return out[0], out[1], out[2], err
}

// sorting takes in an index of values below n, and returns the dtype of the results.
func (c *call) sorting(index *tensor.Tensor, n int) (*core.View, tensor.DType, error) {
	ids, err := c.index(index)
	switch {
	case err != nil:
		return nil, 0, err
	case n < 0:
		return nil, 0, negativeBound(n)
	case !c.has(optAs) || c.as == tensor.Int64:
		return ids, tensor.Int64, nil
	case c.as != tensor.Int32:
		return nil, 0, fmt.Errorf("the option As asks for %v, but the results are int32 or int64", c.as)
	case max(ids.Len(), n) > math.MaxInt32:
		return nil, 0, fmt.Errorf("the option As asks for int32, which cannot hold both the %d entries and the bound %d", ids.Len(), n)
	}
	return ids, tensor.Int32, nil
}

func negativeBound(n int) error { return fmt.Errorf("the bound %d is negative", n) }

// outputs is output for the three results of a sort.
func (c *call) outputs(dtype tensor.DType, shapes [3][]int) (views [3]*core.View, err error) {
	for i := 0; i < len(shapes) && err == nil; i++ {
		views[i], err = c.output(dtype, shapes[i])
	}
	return views, err
}

// describeKeys describes a whole index that is only sorted or checked.
func (c *call) describeKeys(x *device.Index, ids *core.View, n int) {
	c.describeValues(x, ids)
	x.Entries, x.Coords = appendEntries(x.Entries, ids, ids.Rank()), append(c.coords[:0], device.Coord{Bound: n})
}

// sort describes ids in x, and has a kernel write three dense results of the given
// lengths. A result that is strided, or shorter, goes by way of a temporary.
func (c *call) sort(x *device.Index, ids *core.View, n int, outs [3]*core.View, lengths [3]int, kernel func(a, b, c device.Operand) error) error {
	if n == 0 {
		// A kernel needs a bound. With every entry found to be skipped, 1 does as well.
		c.describeKeys(&c.gather.Index, ids, 0)
		if err := launch(c, &c.gather); err != nil {
			return err
		}
	}
	var dense [3]device.Operand
	for i, out := range outs {
		if dense[i] = out.Operand; !out.IsDense() || out.Len() < lengths[i] {
			room, err := c.Temp(out.DType, []int{lengths[i]})
			if err != nil {
				return err
			}
			dense[i] = room.Operand
		}
	}
	c.describeKeys(x, ids, max(n, 1))
	err := kernel(dense[0], dense[1], dense[2])
	for i, out := range outs {
		if err == nil && dense[i] != out.Operand {
			staged := core.Dense(dense[i], out.Shape())
			err = c.Move(out, &staged, nil)
		}
	}
	return err
}

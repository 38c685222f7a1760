package ops

import (
	"fmt"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/tensor"
)

// Roll moves position i along each of axes to (i + shift) mod n. Shifts pair up
// with axes; one of either goes with all of the other, and shifts on one axis add
// up. Without axes it rolls x as if flattened, and keeps the shape.
//
// Options: [Into].
func Roll(s device.Stream, x *tensor.Tensor, shifts, axes []int, opts ...Option) (*tensor.Tensor, error) {
	return run("Roll", s, opts, 0, func(c *call) error { return c.roll("x", x, shifts, axes, false) })
}

// RollGrad is the gradient of [Roll]: the opposite roll.
//
// Options: [Into].
func RollGrad(s device.Stream, grad *tensor.Tensor, shifts, axes []int, opts ...Option) (*tensor.Tensor, error) {
	return run("RollGrad", s, opts, 0, func(c *call) error { return c.roll("grad", grad, shifts, axes, true) })
}

func (c *call) roll(name string, x *tensor.Tensor, shifts, axes []int, back bool) error {
	src, err := c.input(name, x)
	if err != nil {
		return err
	}
	pairs := max(len(shifts), len(axes))
	if len(axes) > 0 && (len(shifts) == 0 || len(shifts) != len(axes) && min(len(shifts), len(axes)) != 1) {
		return fmt.Errorf("%d shifts do not pair up with %d axes", len(shifts), len(axes))
	}
	var perAxis [device.MaxRank]int
	flat := 0
	for i := range pairs {
		shift := shifts[i%len(shifts)]
		if len(axes) == 0 {
			flat = turn(flat, shift, src.Len(), back)
			continue
		}
		axis, err := core.Axis(axes[i%len(axes)], src.Rank())
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		perAxis[axis] = turn(perAxis[axis], shift, src.Shape()[axis], back)
	}
	dst, err := c.output(src.DType, src.Shape())
	if err != nil {
		return err
	}
	if flat != 0 {
		return c.rollFlat(*dst, *src, src.Rank(), flat)
	}
	return c.Move(dst, src, perAxis[:src.Rank()])
}

// turn returns total plus shift, or minus it, modulo n, where total is in [0, n).
// No step can overflow.
func turn(total, shift, n int, back bool) int {
	if n == 0 {
		return 0
	}
	shift %= n
	if back {
		shift = -shift
	}
	if shift > 0 {
		shift -= n
	}
	if total += shift; total < 0 {
		total += n
	}
	return total
}

// rollFlat rolls the first rank axes as if they were one. It takes the views by
// value, since pointers would move them to the heap as it recurs.
func (c *call) rollFlat(dst, src core.View, rank, shift int) error {
	var room [device.MaxRank]device.Axis
	if len(core.AppendPairs(room[:0], &dst, &src, 0, rank)) <= 1 {
		shape := [device.MaxRank]int{src.Leading(rank)}
		flat := shape[:1+copy(shape[1:], src.Shape()[rank:])]
		to, err := dst.Reshape(flat)
		if err != nil {
			return err
		}
		from, err := src.Reshape(flat)
		if err != nil {
			return err
		}
		return c.Move(&to, &from, []int{shift})
	}
	// Strides cannot flatten these views. Add the shift as one adds digits: the
	// positions that wrap on the last axis carry one to the axes before it.
	last := rank - 1
	n := src.Shape()[last]
	rows, columns := shift/n, shift%n
	parts := [...]struct{ to, from, length, carry int }{{columns, 0, n - columns, 0}, {0, n - columns, columns, 1}}
	for _, p := range parts {
		if p.length == 0 {
			continue
		}
		to, from := dst.Narrow(last, p.to, p.length), src.Narrow(last, p.from, p.length)
		if err := c.rollFlat(to, from, last, (rows+p.carry)%src.Leading(last)); err != nil {
			return err
		}
	}
	return nil
}

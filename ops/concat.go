package ops

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/tensor"
)

// Concat joins tensors along an axis. They share a dtype, and their lengths on
// every other axis.
//
// Options: [Into].
func Concat(s device.Stream, xs []*tensor.Tensor, axis int, opts ...Option) (*tensor.Tensor, error) {
	return run("Concat", s, opts, 0, func(c *call) error {
		if len(xs) == 0 {
			return errors.New("there are no tensors to join")
		}
		for i, x := range xs {
			if _, err := c.labelled(label{"xs", i + 1}, x); err != nil {
				return err
			}
		}
		first := viewOf(xs[0])
		axis, err := core.Axis(axis, first.Rank())
		if err != nil {
			return fmt.Errorf("xs[0]: %w", err)
		}
		var room [device.MaxRank]int
		shape := append(room[:0], first.Shape()...)
		if shape[axis], err = joinedLength(xs, axis); err != nil {
			return err
		}
		out, err := c.output(first.DType, shape)
		if err != nil {
			return err
		}
		for i, start := 0, 0; i < len(xs) && err == nil; i++ {
			src := viewOf(xs[i])
			part := out.Narrow(axis, start, src.Shape()[axis])
			start, err = start+src.Shape()[axis], c.Move(&part, src, nil)
		}
		return err
	})
}

// joinedLength returns the total length of xs on an axis, off which they must be alike.
func joinedLength(xs []*tensor.Tensor, axis int) (length int, err error) {
	want := viewOf(xs[0]).Shape()
	for i, x := range xs {
		switch shape := viewOf(x).Shape(); {
		case x.DType() != xs[0].DType():
			return 0, fmt.Errorf("xs[%d] has dtype %v, but xs[0] has %v; Cast converts", i, x.DType(), xs[0].DType())
		case len(shape) != len(want) || !slices.Equal(shape[:axis], want[:axis]) || !slices.Equal(shape[axis+1:], want[axis+1:]):
			return 0, fmt.Errorf("xs[%d] has shape %v and xs[0] has %v, but they may differ only on axis %d", i, shape, want, axis)
		case shape[axis] > math.MaxInt-length:
			return 0, fmt.Errorf("the joined length overflows the limit of %d", math.MaxInt)
		default:
			length += shape[axis]
		}
	}
	return length, nil
}

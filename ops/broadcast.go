package ops

import (
	"fmt"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/tensor"
)

// BroadcastTo repeats x to fill a shape. The shapes align at the right, and each
// length of x is 1 or the shape's. [tensor.Tensor.Expand] does so without a copy.
//
// Options: [Into].
func BroadcastTo(s device.Stream, x *tensor.Tensor, shape []int, opts ...Option) (*tensor.Tensor, error) {
	return run("BroadcastTo", s, opts, 0, func(c *call) error {
		src, err := c.input("x", x)
		if err != nil {
			return err
		}
		repeated, err := src.Expand(shape)
		if err != nil {
			return fmt.Errorf("x: %w", err)
		}
		dst, err := c.output(src.DType, shape)
		if err != nil {
			return err
		}
		return c.Move(dst, &repeated, nil)
	})
}

// BroadcastTensors repeats each of xs to fill the shape that they broadcast to
// together. Each keeps its dtype.
//
// Options: [Into], with a tensor for each of xs.
func BroadcastTensors(s device.Stream, xs []*tensor.Tensor, opts ...Option) ([]*tensor.Tensor, error) {
	return runEach("BroadcastTensors", s, opts, len(xs), func(c *call) error {
		var room [device.MaxRank]int
		shape := room[len(room):]
		for i, x := range xs {
			src, err := c.labelled(label{"xs", i + 1}, x)
			if err != nil {
				return err
			}
			if shape, err = joinShapes(&room, shape, src.Shape()); err != nil {
				return fmt.Errorf("xs[%d]: %w", i, err)
			}
		}
		for _, x := range xs {
			if _, err := c.output(x.DType(), shape); err != nil {
				return err
			}
		}
		for i, x := range xs {
			if err := c.broadcast(viewOf(c.result(i)), viewOf(x)); err != nil {
				return err
			}
		}
		return nil
	})
}

// joinShapes returns what shape and next broadcast to together. Shape and the
// result lie at the end of room.
func joinShapes(room *[device.MaxRank]int, shape, next []int) ([]int, error) {
	before := *room
	for i, n := range next {
		switch at := len(room) - len(next) + i; {
		case at < len(room)-len(shape) || room[at] == 1:
			room[at] = n
		case n != 1 && n != room[at]:
			return nil, fmt.Errorf("shape %s does not broadcast with %s: length %d is neither 1 nor %d",
				core.Format(next), core.Format(before[len(room)-len(shape):]), n, room[at])
		}
	}
	return room[len(room)-max(len(shape), len(next)):], nil
}

func (c *call) broadcast(dst, src *core.View) error {
	repeated, err := src.Expand(dst.Shape())
	if err != nil {
		return err
	}
	return c.Move(dst, &repeated, nil)
}

package ops

import (
	"fmt"
	"slices"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/tensor"
)

// SumTo is the gradient of [BroadcastTo]: it sums grad, pairwise, over the axes
// that shape lacks or has as 1.
//
// Options: [Into], [As].
func SumTo(s device.Stream, grad *tensor.Tensor, shape []int, opts ...Option) (*tensor.Tensor, error) {
	return run("SumTo", s, opts, optAs, func(c *call) error {
		src, err := c.summing(label{name: "grad"}, grad, shape)
		if err != nil {
			return err
		}
		c.data = datum{"grad", src.DType}
		dtype, err := c.resultDType(src.DType)
		if err != nil {
			return err
		}
		dst, err := c.output(dtype, shape)
		if err != nil {
			return err
		}
		return c.sumTo(dst, src)
	})
}

// BroadcastTensorsGrad is the gradient of [BroadcastTensors]: the [SumTo] of each
// of grads to its shape. Each of grads has the shape that xShapes broadcast to together.
//
// Options: [Into], with a tensor for each of grads.
func BroadcastTensorsGrad(s device.Stream, xShapes [][]int, grads []*tensor.Tensor, opts ...Option) ([]*tensor.Tensor, error) {
	return runEach("BroadcastTensorsGrad", s, opts, len(grads), func(c *call) error {
		if len(xShapes) != len(grads) {
			return fmt.Errorf("there are %d xShapes, but %d grads", len(xShapes), len(grads))
		}
		for i, grad := range grads {
			if _, err := c.summing(label{"grads", i + 1}, grad, xShapes[i]); err != nil {
				return err
			}
		}
		if err := checkJointShape(xShapes, grads); err != nil {
			return err
		}
		for i, grad := range grads {
			if _, err := c.output(grad.DType(), xShapes[i]); err != nil {
				return err
			}
		}
		for i, grad := range grads {
			if err := c.sumTo(viewOf(c.result(i)), viewOf(grad)); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkJointShape requires of each of grads the shape that BroadcastTensors gives.
// Each of xShapes is known to broadcast to its own grad.
func checkJointShape(xShapes [][]int, grads []*tensor.Tensor) (err error) {
	var room [device.MaxRank]int
	joint := room[len(room):]
	for i, shape := range xShapes {
		if joint, err = joinShapes(&room, joint, shape); err != nil {
			return fmt.Errorf("xShapes[%d]: %w", i, err)
		}
	}
	for i, grad := range grads {
		if shape := viewOf(grad).Shape(); !slices.Equal(shape, joint) {
			return fmt.Errorf("grads[%d] has shape %v, but xShapes broadcast to %s", i, shape, core.Format(joint))
		}
	}
	return nil
}

// summing takes in a gradient that is to be summed to shape.
func (c *call) summing(name label, grad *tensor.Tensor, shape []int) (*core.View, error) {
	src, err := c.labelled(name, grad)
	if err != nil {
		return nil, err
	}
	if !Add.Takes(src.DType) {
		return nil, checkCombiner(Add, name.String(), src.DType)
	}
	if err := core.CheckBroadcast(shape, src.Shape()); err != nil {
		return nil, fmt.Errorf("%v cannot be summed to the shape: %w", name, err)
	}
	return src, nil
}

// sumTo sums each run of neighbouring summed axes, from the innermost outwards.
// Partial sums stay in the wide dtype.
func (c *call) sumTo(out, grad *core.View) error {
	if grad.Len() == 0 {
		return c.Zero(out)
	}
	result, err := out.Expand(grad.Shape()) // its strides of 0 mark the summed axes
	if err != nil {
		return err
	}
	start, end := lastRun(&result, grad.Rank())
	if start == end {
		return c.Convert(&result, grad)
	}
	for src := *grad; ; {
		nextStart, nextEnd := lastRun(&result, start)
		if nextStart == nextEnd {
			return c.sumAxes(&result, &src, start, end)
		}
		partial, err := c.partialSums(&src, start, end)
		if err != nil {
			return err
		}
		src, start, end = partial, nextStart, nextEnd
	}
}

// lastRun returns the innermost run of summed axes before limit, which is empty
// if there is none. Axes of length 1 do not break a run.
func lastRun(result *core.View, limit int) (start, end int) {
	shape := result.Shape()
	for end = limit; end > 0 && (shape[end-1] == 1 || result.Stride(end-1) != 0); {
		end--
	}
	for start = end; start > 0 && result.Stride(start-1) == 0; {
		start--
	}
	return start, end
}

// partialSums sums the axes from start up to end into a temporary, where they have length 1.
func (c *call) partialSums(src *core.View, start, end int) (core.View, error) {
	var room [device.MaxRank]int
	shape := append(room[:0], src.Shape()...)
	for axis := start; axis < end; axis++ {
		shape[axis] = 1
	}
	partial, err := c.Temp(src.DType.Wide(), shape)
	if err != nil {
		return partial, err
	}
	return partial, c.sumAxes(&partial, src, start, end)
}

func (c *call) sumAxes(dst, src *core.View, start, end int) error {
	k := &c.sum
	k.Dst, k.Src = dst.Operand, src.Operand
	k.Kept = core.AppendPairs(c.outer[:0], dst, src, 0, start)
	k.Kept = core.AppendPairs(k.Kept, dst, src, end, src.Rank())
	k.Terms = core.AppendPairs(c.inner[:0], &absent, src, start, end)
	return launch(c, k)
}

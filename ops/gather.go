package ops

import (
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
)

// Gather picks slices of x along an axis: out[a, i, b] = x[a, index[i], b]. The
// index may have any rank, and its shape takes the place of the axis. This is
// NumPy's take and PyTorch's index_select.
//
// Options: [Into], [FromEnd], [Skip], [As], and on axis 0 of a matrix [Decode] and [Scales].
func Gather(s device.Stream, x, index *tensor.Tensor, axis int, opts ...Option) (*tensor.Tensor, error) {
	return run("Gather", s, opts, optFromEnd|optSkip|optAs|optEncoding, func(c *call) error {
		return c.read(slicesOf, x, index, axis)
	})
}

// GatherGrad is the gradient of [Gather] for an x of shape xShape: zeros, with
// each slice of grad added where it was read.
//
// Options: [Into], [Accumulate], [FromEnd], [Skip], [As], [Weights], [Overwrite],
// and on axis 0 of a matrix [SGD] or [Adagrad].
func GatherGrad(s device.Stream, xShape []int, index, grad *tensor.Tensor, axis int, opts ...Option) (*tensor.Tensor, error) {
	return run("GatherGrad", s, opts, optAccumulate|optFromEnd|optSkip|optAs|optWeights|optOverwrite|optStep, func(c *call) error {
		return c.readGrad(slicesOf, xShape, index, grad, axis)
	})
}

// Scatter returns a copy of x with updates combined into the slices that [Gather]
// would read. With Into(x) it works in place, and its cost does not grow with x.
//
// Options: [Into], [FromEnd], [Skip], [ExcludeSelf], and [Weights] with [Add].
func Scatter(s device.Stream, x, index, updates *tensor.Tensor, axis int, combine Combiner, opts ...Option) (*tensor.Tensor, error) {
	return run("Scatter", s, opts, optFromEnd|optSkip|optExcludeSelf|optWeights, func(c *call) error {
		return c.write(slicesOf, x, index, updates, axis, combine)
	})
}

// GatherND picks slices of x by coordinates. The last axis of the index, of length
// k, holds positions along the first k axes of x, after any batch axes. The
// result's shape is the index's without that axis, then the remaining axes of x.
//
// Options: [Into], [FromEnd], [BatchDims], [As].
func GatherND(s device.Stream, x, index *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return run("GatherND", s, opts, optFromEnd|optBatchDims|optAs, func(c *call) error {
		return c.read(tuplesOf, x, index, c.batchDims)
	})
}

// GatherNDGrad is the gradient of [GatherND] for an x of shape xShape.
//
// Options: [Into], [Accumulate], [FromEnd], [BatchDims], [As].
func GatherNDGrad(s device.Stream, xShape []int, index, grad *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return run("GatherNDGrad", s, opts, optAccumulate|optFromEnd|optBatchDims|optAs, func(c *call) error {
		return c.readGrad(tuplesOf, xShape, index, grad, c.batchDims)
	})
}

// ScatterND is like [Scatter] for the slices that [GatherND] would read.
//
// Options: [Into], [FromEnd], [BatchDims], [ExcludeSelf].
func ScatterND(s device.Stream, x, index, updates *tensor.Tensor, combine Combiner, opts ...Option) (*tensor.Tensor, error) {
	return run("ScatterND", s, opts, optFromEnd|optBatchDims|optExcludeSelf, func(c *call) error {
		return c.write(tuplesOf, x, index, updates, c.batchDims, combine)
	})
}

// TakeAlongAxis picks single elements: out[a, i, b] = x[a, index[a, i, b], b].
// The index has the rank of x, and off the axis the two broadcast, as in NumPy.
//
// Options: [Into], [FromEnd], [Skip], [As].
func TakeAlongAxis(s device.Stream, x, index *tensor.Tensor, axis int, opts ...Option) (*tensor.Tensor, error) {
	return run("TakeAlongAxis", s, opts, optFromEnd|optSkip|optAs, func(c *call) error {
		return c.read(elementsOf, x, index, axis)
	})
}

// TakeAlongAxisGrad is the gradient of [TakeAlongAxis] for an x of shape xShape.
//
// Options: [Into], [Accumulate], [FromEnd], [Skip], [As].
func TakeAlongAxisGrad(s device.Stream, xShape []int, index, grad *tensor.Tensor, axis int, opts ...Option) (*tensor.Tensor, error) {
	return run("TakeAlongAxisGrad", s, opts, optAccumulate|optFromEnd|optSkip|optAs, func(c *call) error {
		return c.readGrad(elementsOf, xShape, index, grad, axis)
	})
}

// PutAlongAxis is like [Scatter] for the elements that [TakeAlongAxis] would read.
//
// Options: [Into], [FromEnd], [Skip], [ExcludeSelf].
func PutAlongAxis(s device.Stream, x, index, updates *tensor.Tensor, axis int, combine Combiner, opts ...Option) (*tensor.Tensor, error) {
	return run("PutAlongAxis", s, opts, optFromEnd|optSkip|optExcludeSelf, func(c *call) error {
		return c.write(elementsOf, x, index, updates, axis, combine)
	})
}

// IndexSample picks from each row of a matrix: out[b, j] = x[b, index[b, j]].
// The index is a matrix with as many rows.
//
// Options: [Into], [FromEnd], [Skip], [As].
func IndexSample(s device.Stream, x, index *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return run("IndexSample", s, opts, optFromEnd|optSkip|optAs, func(c *call) error {
		return c.read(samplesOf, x, index, 1)
	})
}

// IndexSampleGrad is the gradient of [IndexSample] for an x of shape xShape.
//
// Options: [Into], [Accumulate], [FromEnd], [Skip], [As].
func IndexSampleGrad(s device.Stream, xShape []int, index, grad *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return run("IndexSampleGrad", s, opts, optAccumulate|optFromEnd|optSkip|optAs, func(c *call) error {
		return c.readGrad(samplesOf, xShape, index, grad, 1)
	})
}

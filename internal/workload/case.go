package workload

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// A Case is a Spec with its operands in place on a device.
type Case struct {
	spec           Spec
	stream         device.Stream
	host           *hostSide
	in, index, out *tensor.Tensor
	into           []ops.Option
	call           func(opts ...ops.Option) (*tensor.Tensor, error)
}

// Prepare makes the seeded operands of w, runs it once on s, and checks every bit
// of the result. The caller must free the case.
func Prepare(s device.Stream, w Spec) (*Case, error) {
	dtype, err := tensor.ParseDType(w.DType)
	if err != nil {
		return nil, err
	}
	build, indexType := newHostSide[int64], device.Int64
	if w.Int32 {
		build, indexType = newHostSide[int32], device.Int32
	}
	unit := w.adds() && s.Device().Info().InexactSums
	c := &Case{spec: w, stream: s, host: build(&w, dtype, unit)}
	if err = c.placeOperands(dtype, indexType); err == nil {
		c.into, c.call = []ops.Option{ops.Into(c.out)}, c.publicOp()
		err = c.check()
	}
	if err != nil {
		c.Free()
		return nil, err
	}
	return c, nil
}

// Run calls the public op with Into. It does not wait for the stream.
func (c *Case) Run() error {
	_, err := c.call(c.into...)
	return err
}

// RunAndFree calls the public op without Into, and frees its result.
func (c *Case) RunAndFree() error {
	out, err := c.call()
	if err == nil {
		out.Free()
	}
	return err
}

// Loop does the same work in plain Go, on dense slices from make.
func (c *Case) Loop() { c.host.loop() }

// Bytes returns the fewest bytes that the work must read and write.
// A transfer counts each byte once.
func (c *Case) Bytes() int {
	if c.isTransfer() {
		return len(c.host.out)
	}
	return c.host.moved
}

// Free releases the operands.
func (c *Case) Free() {
	for _, t := range []*tensor.Tensor{c.in, c.index, c.out} {
		if t != nil {
			t.Free()
		}
	}
}

func (c *Case) isTransfer() bool { return c.spec.Op == opUpload || c.spec.Op == opDownload }

// placeOperands copies the host's arrays to the device. The output starts as
// noise, so that the check sees any element that the op fails to write.
func (c *Case) placeOperands(dtype, indexType device.DType) (err error) {
	w := &c.spec
	inLayout, indexLayout, outLayout := w.Layout, w.Layout, w.Layout
	switch {
	case w.Op == opUpload:
		inLayout = GoMemory
	case w.Op == opDownload:
		outLayout = GoMemory
	case w.Layout == ColumnRange:
		indexLayout = Dense
	}
	inShape, outShape := w.dataShapes()
	if c.in, err = place(c.stream, inLayout, dtype, c.host.in, inShape); err != nil {
		return err
	}
	if c.out, err = place(c.stream, outLayout, dtype, c.host.out, outShape); err != nil {
		return err
	}
	if c.host.index != nil {
		c.index, err = place(c.stream, indexLayout, indexType, c.host.index, w.Index)
	}
	return err
}

// place returns a copy of data that is laid out as asked.
func place(s device.Stream, layout Layout, dtype device.DType, data []byte, shape []int) (*tensor.Tensor, error) {
	switch layout {
	case GoMemory:
		return tensor.FromBytes(dtype, bytes.Clone(data), shape...)
	case Unaligned:
		return tensor.FromBytes(dtype, append([]byte{0}, data...)[1:], shape...)
	}
	src, err := tensor.FromBytes(dtype, data, shape...)
	if err != nil {
		return nil, err
	}
	if layout == Dense {
		return src.To(s)
	}
	dst, err := interior(s, layout, dtype, shape)
	if err != nil {
		return nil, err
	}
	if err := tensor.Copy(s, dst, src); err != nil {
		dst.Free()
		return nil, err
	}
	return dst, nil
}

// margin is the number of columns on each side of a ColumnRange. It keeps rows of
// float32 as well aligned for 16-byte vectors as dense ones are.
const margin = 4

// interior returns an Offset or ColumnRange view of a new tensor.
func interior(s device.Stream, layout Layout, dtype device.DType, shape []int) (*tensor.Tensor, error) {
	outer, pad := []int{count(shape)}, 1
	if layout == ColumnRange {
		outer, pad = slices.Clone(shape), margin
	}
	last := len(outer) - 1
	outer[last] += 2 * pad
	whole, err := tensor.Zeros(s, dtype, outer...)
	if err != nil {
		return nil, err
	}
	t, err := whole.Slice(last, pad, outer[last]-pad)
	if err == nil && layout == Offset {
		t, err = t.Reshape(shape...)
	}
	if err != nil {
		whole.Free()
	}
	return t, err
}

// publicOp binds the op that the case names to its operands.
func (c *Case) publicOp() func(...ops.Option) (*tensor.Tensor, error) {
	type result = *tensor.Tensor
	s, w, in, index := c.stream, &c.spec, c.in, c.index
	switch w.Op {
	case opGather:
		return func(o ...ops.Option) (result, error) { return ops.Gather(s, in, index, w.Axis, o...) }
	case opGather + gradSuffix:
		return func(o ...ops.Option) (result, error) { return ops.GatherGrad(s, w.X, index, in, w.Axis, o...) }
	case opGatherND:
		return func(o ...ops.Option) (result, error) { return ops.GatherND(s, in, index, o...) }
	case opGatherND + gradSuffix:
		return func(o ...ops.Option) (result, error) { return ops.GatherNDGrad(s, w.X, index, in, o...) }
	case opIndexSample:
		return func(o ...ops.Option) (result, error) { return ops.IndexSample(s, in, index, o...) }
	case opIndexSample + gradSuffix:
		return func(o ...ops.Option) (result, error) { return ops.IndexSampleGrad(s, w.X, index, in, o...) }
	case opRoll:
		return func(o ...ops.Option) (result, error) { return ops.Roll(s, in, w.Shifts, w.Axes, o...) }
	case opRoll + gradSuffix:
		return func(o ...ops.Option) (result, error) { return ops.RollGrad(s, in, w.Shifts, w.Axes, o...) }
	case opBroadcast:
		return func(o ...ops.Option) (result, error) { return ops.BroadcastTo(s, in, w.Full, o...) }
	case opBroadcast + gradSuffix:
		return func(o ...ops.Option) (result, error) { return ops.SumTo(s, in, w.X, o...) }
	case opBag:
		return func(o ...ops.Option) (result, error) { return ops.EmbeddingBag(s, in, index, nil, ops.BagSum, o...) }
	case opUpload, opDownload:
		return func(...ops.Option) (result, error) { return c.out, tensor.Copy(s, c.out, in) }
	}
	return func(...ops.Option) (result, error) { return nil, fmt.Errorf("no workload has the op %q", w.Op) }
}

package workload

import (
	"fmt"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// singleCall sets c up for work that is one call.
func singleCall(c *instance, w *Spec, dtype device.DType) {
	build, indexType := newHostSide[int64], device.Int64
	if w.Int32 {
		build, indexType = newHostSide[int32], device.Int32
	}
	host := build(w, dtype, w.adds() && c.stream.Device().Info().InexactSums)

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
	in := c.keep(place(c.stream, inLayout, dtype, host.in, inShape))
	out := c.keep(place(c.stream, outLayout, dtype, host.out, outShape))
	var index *tensor.Tensor
	if host.index != nil {
		index = c.keep(place(c.stream, indexLayout, indexType, host.index, w.Index))
	}
	if w.Prepared {
		index = c.prepared(index, w.bounds()[0])
	}

	call, into := publicOp(c.stream, w, in, index, out), []ops.Option{ops.Into(out)}
	c.run = func() error { return errOf(call(into...)) }
	c.loop, c.bytes = host.loop, host.moved
	c.results = []result{{name: "result", got: out, onHost: w.Op == opDownload, want: func() []byte {
		host.expect()
		return host.out
	}}}
	if w.Op == opUpload || w.Op == opDownload {
		c.bytes = len(host.out) // a transfer counts each byte once
		return
	}
	c.runAndFree = func() error {
		fresh, err := call()
		if err == nil {
			fresh.Free()
		}
		return err
	}
}

// publicOp binds the op that w names to its operands.
func publicOp(s device.Stream, w *Spec, in, index, out *tensor.Tensor) func(...ops.Option) (*tensor.Tensor, error) {
	type result = *tensor.Tensor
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
	case opScatterAdd:
		return func(o ...ops.Option) (result, error) { return ops.Scatter(s, out, index, in, 0, ops.Add, o...) }
	case opScatterMax:
		return func(o ...ops.Option) (result, error) { return ops.Scatter(s, out, index, in, 0, ops.Max, o...) }
	case opUpload, opDownload:
		return func(...ops.Option) (result, error) { return out, tensor.Copy(s, out, in) }
	}
	return func(...ops.Option) (result, error) { return nil, fmt.Errorf("no workload has the op %q", w.Op) }
}

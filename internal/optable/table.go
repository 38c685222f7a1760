package optable

import (
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// All lists the ops. Nothing may change it.
var All = []*Op{{
	Name: "gather", Summary: "Take the slices of x that an index picks along an axis",
	Params: []Param{X, Index, Axis}, Results: sole,
	Options: []Param{Into, FromEnd, Skip, As, Decode, Scales, Biases},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return one(ops.Gather(s, a.tensor(X), a.tensor(Index), a.axis(), opts...))
	},
}, {
	Name: "gather_grad", Summary: "Sum the gradient of a gather into the shape of its x",
	Params: []Param{Shape, Index, Grad, Axis}, Results: sole,
	Options: []Param{Into, Accumulate, FromEnd, Skip, Weights, Overwrite, As, Rate, State, Epsilon},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return one(ops.GatherGrad(s, a.shape(), a.tensor(Index), a.tensor(Grad), a.axis(), opts...))
	},
}, {
	Name: "scatter", Summary: "Combine updates into the slices of x that an index picks along an axis",
	Params: []Param{X, Index, Updates, Axis, Combine}, Results: sole,
	Options: []Param{Into, FromEnd, Skip, Weights, ExcludeSelf},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return one(ops.Scatter(s, a.tensor(X), a.tensor(Index), a.tensor(Updates), a.axis(), a.combine(), opts...))
	},
}, {
	Name: "gather_nd", Summary: "Take the elements or slices of x at the coordinates in an index",
	Params: []Param{X, Index}, Results: sole,
	Options: []Param{Into, BatchDims, FromEnd, As},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return one(ops.GatherND(s, a.tensor(X), a.tensor(Index), opts...))
	},
}, {
	Name: "gather_nd_grad", Summary: "Sum the gradient of a gather_nd into the shape of its x",
	Params: []Param{Shape, Index, Grad}, Results: sole,
	Options: []Param{Into, Accumulate, BatchDims, FromEnd, As},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return one(ops.GatherNDGrad(s, a.shape(), a.tensor(Index), a.tensor(Grad), opts...))
	},
}, {
	Name: "scatter_nd", Summary: "Combine updates into x at the coordinates in an index",
	Params: []Param{X, Index, Updates, Combine}, Results: sole,
	Options: []Param{Into, BatchDims, FromEnd, ExcludeSelf},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return one(ops.ScatterND(s, a.tensor(X), a.tensor(Index), a.tensor(Updates), a.combine(), opts...))
	},
}, {
	Name: "take_along_axis", Summary: "Take one element of x for each entry of an index, along an axis",
	Params: []Param{X, Index, Axis}, Results: sole,
	Options: []Param{Into, FromEnd, Skip, As},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return one(ops.TakeAlongAxis(s, a.tensor(X), a.tensor(Index), a.axis(), opts...))
	},
}, {
	Name: "take_along_axis_grad", Summary: "Sum the gradient of a take_along_axis into the shape of its x",
	Params: []Param{Shape, Index, Grad, Axis}, Results: sole,
	Options: []Param{Into, Accumulate, FromEnd, Skip, As},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return one(ops.TakeAlongAxisGrad(s, a.shape(), a.tensor(Index), a.tensor(Grad), a.axis(), opts...))
	},
}, {
	Name: "put_along_axis", Summary: "Combine one update into x for each entry of an index, along an axis",
	Params: []Param{X, Index, Updates, Axis, Combine}, Results: sole,
	Options: []Param{Into, FromEnd, Skip, ExcludeSelf},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return one(ops.PutAlongAxis(s, a.tensor(X), a.tensor(Index), a.tensor(Updates), a.axis(), a.combine(), opts...))
	},
}, {
	Name: "index_sample", Summary: "Take from each row of x the columns in that row of an index",
	Params: []Param{X, Index}, Results: sole,
	Options: []Param{Into, FromEnd, Skip, As},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return one(ops.IndexSample(s, a.tensor(X), a.tensor(Index), opts...))
	},
}, {
	Name: "index_sample_grad", Summary: "Sum the gradient of an index_sample into the shape of its x",
	Params: []Param{Shape, Index, Grad}, Results: sole,
	Options: []Param{Into, Accumulate, FromEnd, Skip, As},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return one(ops.IndexSampleGrad(s, a.shape(), a.tensor(Index), a.tensor(Grad), opts...))
	},
}, {
	Name: "roll", Summary: "Shift x cyclically along some axes, or flattened",
	Params: []Param{X, Shifts, Axes}, Results: sole,
	Options: []Param{Into},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return one(ops.Roll(s, a.tensor(X), a.Get(Shifts).Ints, a.Get(Axes).Ints, opts...))
	},
}, {
	Name: "roll_grad", Summary: "Shift the gradient of a roll back",
	Params: []Param{Grad, Shifts, Axes}, Results: sole,
	Options: []Param{Into},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return one(ops.RollGrad(s, a.tensor(Grad), a.Get(Shifts).Ints, a.Get(Axes).Ints, opts...))
	},
}, {
	Name: "broadcast_to", Summary: "Repeat x to fill a shape",
	Params: []Param{X, Shape}, Results: sole,
	Options: []Param{Into},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return one(ops.BroadcastTo(s, a.tensor(X), a.shape(), opts...))
	},
}, {
	Name: "sum_to", Summary: "Sum a gradient down to a shape that broadcasts to it",
	Params: []Param{Grad, Shape}, Results: sole,
	Options: []Param{Into, As},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return one(ops.SumTo(s, a.tensor(Grad), a.shape(), opts...))
	},
}, {
	Name: "broadcast_tensors", Summary: "Broadcast each x to the shape that they have together",
	Params: []Param{X}, Lists: []Param{X},
	Options: []Param{Into},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return ops.BroadcastTensors(s, a.tensors(X), opts...)
	},
}, {
	Name: "broadcast_tensors_grad", Summary: "Sum each gradient of a broadcast_tensors down to the shape of its x",
	Params: []Param{Shape, Grad}, Lists: []Param{Shape, Grad},
	Options: []Param{Into},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return ops.BroadcastTensorsGrad(s, a.shapes(), a.tensors(Grad), opts...)
	},
}, {
	Name: "embedding_bag", Summary: "Reduce each bag of a table's rows to one row",
	Params: []Param{X, Index, Offsets, Mode}, Results: sole,
	Options: []Param{Into, FromEnd, Skip, Weights, As, Window, Tables, Decode, Scales, Biases},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return one(ops.EmbeddingBag(s, a.tensor(X), a.tensor(Index), a.tensor(Offsets), a.mode(), opts...))
	},
}, {
	Name: "embedding_bag_grad", Summary: "Sum the gradient of an embedding_bag into the shape of its table",
	Params: []Param{X, Index, Offsets, Grad, Mode}, Results: sole,
	Options: []Param{Into, Accumulate, FromEnd, Skip, Weights, As, Window, Tables, Rate, State, Epsilon},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return one(ops.EmbeddingBagGrad(s, a.tensor(X), a.tensor(Index), a.tensor(Offsets), a.tensor(Grad), a.mode(), opts...))
	},
}, {
	Name: "embedding_bag_weights_grad", Summary: "Find the gradient of an embedding_bag for its weights",
	Params: []Param{X, Index, Offsets, Grad, Mode}, Results: sole,
	Options: []Param{Into, FromEnd, Skip, As, Window, Tables, Decode, Scales, Biases},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return one(ops.EmbeddingBagWeightsGrad(s, a.tensor(X), a.tensor(Index), a.tensor(Offsets), a.tensor(Grad), a.mode(), opts...))
	},
}, {
	Name: "cast", Summary: "Convert x to another dtype",
	Params: []Param{X, As}, Results: sole,
	Options: []Param{Into},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return one(ops.Cast(s, a.tensor(X), a.dtype(), opts...))
	},
}, {
	Name: "concat", Summary: "Join every x along an axis",
	Params: []Param{X, Axis}, Lists: []Param{X}, Results: sole,
	Options: []Param{Into},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return one(ops.Concat(s, a.tensors(X), a.axis(), opts...))
	},
}, {
	Name: "group", Summary: "Sort the entries of an index by value, stably",
	Params: []Param{Index, Bound}, Results: []string{"order", "place", "offsets"},
	Options: []Param{Into, FromEnd, Skip, As},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return three(ops.Group(s, a.tensor(Index), a.bound(), opts...))
	},
}, {
	Name: "unique", Summary: "Find the distinct values of an index",
	Params: []Param{Index, Bound}, Results: []string{"values", "inverse", "count"},
	Options: []Param{Into, FromEnd, Skip, As},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return three(ops.Unique(s, a.tensor(Index), a.bound(), opts...))
	},
}, {
	Name: "prepare", Summary: "Copy an index, with its check and its sort",
	Params: []Param{Index, Bound}, Results: sole,
	Options: []Param{FromEnd, Skip},
	call: func(s device.Stream, a Args, opts []ops.Option) ([]*tensor.Tensor, error) {
		return one(ops.Prepare(s, a.tensor(Index), a.bound(), opts...))
	},
}}

var sole = []string{"out"}

func one(t *tensor.Tensor, err error) ([]*tensor.Tensor, error) {
	if err != nil {
		return nil, err
	}
	return []*tensor.Tensor{t}, nil
}

func three(a, b, c *tensor.Tensor, err error) ([]*tensor.Tensor, error) {
	if err != nil {
		return nil, err
	}
	return []*tensor.Tensor{a, b, c}, nil
}

package main

import (
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// An operation is one op as the command offers it.
type operation struct {
	name, summary string
	needs, takes  string // the flags that are required and optional, with spaces between
	example       string
	repeats       bool // it has a result for each --x or --grad
	run           func(c *opCall) ([]*tensor.Tensor, error)
}

func (op operation) commandLine() string { return "  sheaf run " + op.name + " " + op.example }

// An opCall holds the arguments of an op, on its device.
type opCall struct {
	*request
	s                       device.Stream
	xs, grads               []*tensor.Tensor
	x, grad                 *tensor.Tensor // the first of each
	index, updates, offsets *tensor.Tensor
	shape                   []int // the first of shapes
	opts                    []ops.Option
}

func oneResult(t *tensor.Tensor, err error) ([]*tensor.Tensor, error) {
	return []*tensor.Tensor{t}, err
}

var operations = []operation{{
	name: "gather", summary: "Take the slices of x that an index picks along an axis",
	needs: "x index", takes: "axis from-end skip as",
	example: "--x model.safetensors:embed.weight --index ids.npy -o rows.safetensors",
	run: func(c *opCall) ([]*tensor.Tensor, error) {
		return oneResult(ops.Gather(c.s, c.x, c.index, c.axis, c.opts...))
	},
}, {
	name: "gather_grad", summary: "Sum the gradient of a gather into the shape of its x",
	needs: "shape index grad", takes: "axis from-end skip weights overwrite",
	example: "--shape=4,3 --index ids.npy --grad rows.npy -o dx.npy",
	run: func(c *opCall) ([]*tensor.Tensor, error) {
		return oneResult(ops.GatherGrad(c.s, c.shape, c.index, c.grad, c.axis, c.opts...))
	},
}, {
	name: "scatter", summary: "Combine updates into the slices of x that an index picks along an axis",
	needs: "x index updates combine", takes: "axis from-end skip weights exclude-self",
	example: "--x table.npy --index ids.npy --updates rows.npy --combine=add -o table.npy",
	run: func(c *opCall) ([]*tensor.Tensor, error) {
		return oneResult(ops.Scatter(c.s, c.x, c.index, c.updates, c.axis, c.combine, c.opts...))
	},
}, {
	name: "gather_nd", summary: "Take the elements or slices of x at the coordinates in an index",
	needs: "x index", takes: "batch-dims from-end",
	example: "--x table.npy --index points.npy",
	run: func(c *opCall) ([]*tensor.Tensor, error) {
		return oneResult(ops.GatherND(c.s, c.x, c.index, c.opts...))
	},
}, {
	name: "gather_nd_grad", summary: "Sum the gradient of a gather_nd into the shape of its x",
	needs: "shape index grad", takes: "batch-dims from-end",
	example: "--shape=4,3 --index points.npy --grad values.npy",
	run: func(c *opCall) ([]*tensor.Tensor, error) {
		return oneResult(ops.GatherNDGrad(c.s, c.shape, c.index, c.grad, c.opts...))
	},
}, {
	name: "scatter_nd", summary: "Combine updates into x at the coordinates in an index",
	needs: "x index updates combine", takes: "batch-dims from-end exclude-self",
	example: "--x table.npy --index points.npy --updates values.npy --combine=assign",
	run: func(c *opCall) ([]*tensor.Tensor, error) {
		return oneResult(ops.ScatterND(c.s, c.x, c.index, c.updates, c.combine, c.opts...))
	},
}, {
	name: "take_along_axis", summary: "Take one element of x for each entry of an index, along an axis",
	needs: "x index", takes: "axis from-end skip",
	example: "--x table.npy --index labels.npy --axis=-1 --skip=-100",
	run: func(c *opCall) ([]*tensor.Tensor, error) {
		return oneResult(ops.TakeAlongAxis(c.s, c.x, c.index, c.axis, c.opts...))
	},
}, {
	name: "take_along_axis_grad", summary: "Sum the gradient of a take_along_axis into the shape of its x",
	needs: "shape index grad", takes: "axis from-end skip",
	example: "--shape=4,3 --index labels.npy --grad picked.npy --axis=-1",
	run: func(c *opCall) ([]*tensor.Tensor, error) {
		return oneResult(ops.TakeAlongAxisGrad(c.s, c.shape, c.index, c.grad, c.axis, c.opts...))
	},
}, {
	name: "put_along_axis", summary: "Combine one update into x for each entry of an index, along an axis",
	needs: "x index updates combine", takes: "axis from-end skip exclude-self",
	example: "--x table.npy --index labels.npy --updates picked.npy --axis=1 --combine=max",
	run: func(c *opCall) ([]*tensor.Tensor, error) {
		return oneResult(ops.PutAlongAxis(c.s, c.x, c.index, c.updates, c.axis, c.combine, c.opts...))
	},
}, {
	name: "index_sample", summary: "Take from each row of x the columns in that row of an index",
	needs: "x index", takes: "from-end skip",
	example: "--x table.npy --index labels.npy",
	run: func(c *opCall) ([]*tensor.Tensor, error) {
		return oneResult(ops.IndexSample(c.s, c.x, c.index, c.opts...))
	},
}, {
	name: "index_sample_grad", summary: "Sum the gradient of an index_sample into the shape of its x",
	needs: "shape index grad", takes: "from-end skip",
	example: "--shape=4,3 --index labels.npy --grad picked.npy",
	run: func(c *opCall) ([]*tensor.Tensor, error) {
		return oneResult(ops.IndexSampleGrad(c.s, c.shape, c.index, c.grad, c.opts...))
	},
}, {
	name: "roll", summary: "Shift x cyclically along some axes, or flattened",
	needs: "x shifts", takes: "axes",
	example: "--x table.npy --shifts=1,-1 --axes=0,1",
	run: func(c *opCall) ([]*tensor.Tensor, error) {
		return oneResult(ops.Roll(c.s, c.x, c.shifts, c.axes))
	},
}, {
	name: "roll_grad", summary: "Shift the gradient of a roll back",
	needs: "grad shifts", takes: "axes",
	example: "--grad table.npy --shifts=1,-1 --axes=0,1",
	run: func(c *opCall) ([]*tensor.Tensor, error) {
		return oneResult(ops.RollGrad(c.s, c.grad, c.shifts, c.axes))
	},
}, {
	name: "broadcast_to", summary: "Repeat x to fill a shape",
	needs:   "x shape",
	example: "--x values.npy --shape=3,2",
	run: func(c *opCall) ([]*tensor.Tensor, error) {
		return oneResult(ops.BroadcastTo(c.s, c.x, c.shape))
	},
}, {
	name: "sum_to", summary: "Sum a gradient down to a shape that broadcasts to it",
	needs:   "grad shape",
	example: "--grad table.npy --shape=1,3",
	run: func(c *opCall) ([]*tensor.Tensor, error) {
		return oneResult(ops.SumTo(c.s, c.grad, c.shape))
	},
}, {
	name: "broadcast_tensors", summary: "Broadcast each x to the shape that they have together",
	needs: "x", repeats: true,
	example: "--x picked.npy --x values.npy -o a.npy -o b.npy",
	run: func(c *opCall) ([]*tensor.Tensor, error) {
		return ops.BroadcastTensors(c.s, c.xs)
	},
}, {
	name: "broadcast_tensors_grad", summary: "Sum each gradient of a broadcast_tensors down to the shape of its x",
	needs: "shape grad", repeats: true,
	example: "--shape=4,1 --grad table.npy --shape=3 --grad table.npy",
	run: func(c *opCall) ([]*tensor.Tensor, error) {
		return ops.BroadcastTensorsGrad(c.s, c.shapes, c.grads)
	},
}, {
	name: "embedding_bag", summary: "Reduce each bag of a table's rows to one row",
	needs: "x index mode", takes: "offsets from-end skip weights as",
	example: "--x table.npy --index ids.npy --offsets offsets.npy --mode=mean",
	run: func(c *opCall) ([]*tensor.Tensor, error) {
		return oneResult(ops.EmbeddingBag(c.s, c.x, c.index, c.offsets, c.mode, c.opts...))
	},
}, {
	name: "embedding_bag_grad", summary: "Sum the gradient of an embedding_bag into the shape of its table",
	needs: "x index grad mode", takes: "offsets from-end skip weights",
	example: "--x table.npy --index ids.npy --offsets offsets.npy --grad rows.npy --mode=sum",
	run: func(c *opCall) ([]*tensor.Tensor, error) {
		return oneResult(ops.EmbeddingBagGrad(c.s, c.x, c.index, c.offsets, c.grad, c.mode, c.opts...))
	},
}}

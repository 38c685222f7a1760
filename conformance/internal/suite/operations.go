package suite

import (
	"slices"

	"github.com/sheaf/sheaf/conformance/internal/reference"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// An operation is all that the suite knows of an op.
type operation struct {
	name       string // as the command spells it
	function   string // as package ops spells it
	base       recipe
	groups     func() []group // of the first release
	extensions func() []group // of later ones
	draw       func(*builder)
	expect     reference.Func
	invoke     func(*arguments) ([]*tensor.Tensor, error)
}

var (
	moves    = recipe{combiner: device.Assign}
	sums     = recipe{combiner: device.Add}
	sumsBags = recipe{combiner: device.Add, mode: device.BagSum}
)

var operations = []*operation{
	{"gather", "Gather", moves, byAxis.reads, joined(byAxis.extendedReads, decodedGatherGroups), drawRead(byAxis.route), byAxis.route.Read,
		one(func(a *arguments) (*tensor.Tensor, error) { return ops.Gather(a.s, a.x, a.index, a.Axis, a.opts...) })},
	{"gather_grad", "GatherGrad", sums, byAxis.grads, joined(byAxis.extendedGrads, rowStepGroups, preparedGradGroups), drawGrad(byAxis.route), byAxis.route.Grad,
		one(func(a *arguments) (*tensor.Tensor, error) {
			return ops.GatherGrad(a.s, a.Shape, a.index, a.grad, a.Axis, a.opts...)
		})},
	{"scatter", "Scatter", sums, byAxis.writes, joined(byAxis.extendedWrites, preparedScatterGroups), drawWrite(byAxis.route), byAxis.route.Write,
		one(func(a *arguments) (*tensor.Tensor, error) {
			return ops.Scatter(a.s, a.x, a.index, a.updates, a.Axis, a.Combiner, a.opts...)
		})},
	{"gather_nd", "GatherND", moves, byTuple.reads, byTuple.extendedReads, drawRead(byTuple.route), byTuple.route.Read,
		one(func(a *arguments) (*tensor.Tensor, error) { return ops.GatherND(a.s, a.x, a.index, a.opts...) })},
	{"gather_nd_grad", "GatherNDGrad", sums, byTuple.grads, byTuple.extendedGrads, drawGrad(byTuple.route), byTuple.route.Grad,
		one(func(a *arguments) (*tensor.Tensor, error) {
			return ops.GatherNDGrad(a.s, a.Shape, a.index, a.grad, a.opts...)
		})},
	{"scatter_nd", "ScatterND", sums, byTuple.writes, byTuple.extendedWrites, drawWrite(byTuple.route), byTuple.route.Write,
		one(func(a *arguments) (*tensor.Tensor, error) {
			return ops.ScatterND(a.s, a.x, a.index, a.updates, a.Combiner, a.opts...)
		})},
	{"take_along_axis", "TakeAlongAxis", moves, alongAxis.reads, alongAxis.extendedReads, drawRead(alongAxis.route), alongAxis.route.Read,
		one(func(a *arguments) (*tensor.Tensor, error) {
			return ops.TakeAlongAxis(a.s, a.x, a.index, a.Axis, a.opts...)
		})},
	{"take_along_axis_grad", "TakeAlongAxisGrad", sums, alongAxis.grads, alongAxis.extendedGrads, drawGrad(alongAxis.route), alongAxis.route.Grad,
		one(func(a *arguments) (*tensor.Tensor, error) {
			return ops.TakeAlongAxisGrad(a.s, a.Shape, a.index, a.grad, a.Axis, a.opts...)
		})},
	{"put_along_axis", "PutAlongAxis", sums, alongAxis.writes, alongAxis.extendedWrites, drawWrite(alongAxis.route), alongAxis.route.Write,
		one(func(a *arguments) (*tensor.Tensor, error) {
			return ops.PutAlongAxis(a.s, a.x, a.index, a.updates, a.Axis, a.Combiner, a.opts...)
		})},
	{"index_sample", "IndexSample", moves, bySample.reads, bySample.extendedReads, drawRead(bySample.route), bySample.route.Read,
		one(func(a *arguments) (*tensor.Tensor, error) { return ops.IndexSample(a.s, a.x, a.index, a.opts...) })},
	{"index_sample_grad", "IndexSampleGrad", sums, bySample.grads, bySample.extendedGrads, drawGrad(bySample.route), bySample.route.Grad,
		one(func(a *arguments) (*tensor.Tensor, error) {
			return ops.IndexSampleGrad(a.s, a.Shape, a.index, a.grad, a.opts...)
		})},
	{"roll", "Roll", moves, rollGroups, nil, drawRoll, reference.Roll,
		one(func(a *arguments) (*tensor.Tensor, error) { return ops.Roll(a.s, a.x, a.Shifts, a.Axes, a.opts...) })},
	{"roll_grad", "RollGrad", moves, rollGroups, nil, drawRollGrad, reference.RollGrad,
		one(func(a *arguments) (*tensor.Tensor, error) {
			return ops.RollGrad(a.s, a.grad, a.Shifts, a.Axes, a.opts...)
		})},
	{"broadcast_to", "BroadcastTo", moves, broadcastGroups, nil, drawBroadcastTo, reference.Broadcast,
		one(func(a *arguments) (*tensor.Tensor, error) {
			return ops.BroadcastTo(a.s, a.list[0], a.Shapes[0], a.opts...)
		})},
	{"sum_to", "SumTo", sums, sumGroups, extendedSumGroups, drawSumTo, reference.Sum,
		one(func(a *arguments) (*tensor.Tensor, error) { return ops.SumTo(a.s, a.list[0], a.Shapes[0], a.opts...) })},
	{"broadcast_tensors", "BroadcastTensors", moves, listGroups, nil, drawBroadcastTensors, reference.Broadcast,
		func(a *arguments) ([]*tensor.Tensor, error) { return ops.BroadcastTensors(a.s, a.list, a.opts...) }},
	{"broadcast_tensors_grad", "BroadcastTensorsGrad", sums, listGroups, nil, drawBroadcastTensorsGrad, reference.Sum,
		func(a *arguments) ([]*tensor.Tensor, error) {
			return ops.BroadcastTensorsGrad(a.s, a.Shapes, a.list, a.opts...)
		}},
	{"embedding_bag", "EmbeddingBag", sumsBags, bagGroups(widened), joined(extendedBagGroups, decodedBagGroups), drawBag, reference.Bag,
		one(func(a *arguments) (*tensor.Tensor, error) {
			return ops.EmbeddingBag(a.s, a.x, a.index, a.offsets, a.Mode, a.opts...)
		})},
	{"embedding_bag_grad", "EmbeddingBagGrad", sumsBags, bagGroups(accumulating, intoTable), joined(extendedBagGradGroups, bagStepGroups), drawBagGrad, reference.BagGrad,
		one(func(a *arguments) (*tensor.Tensor, error) {
			return ops.EmbeddingBagGrad(a.s, a.x, a.index, a.offsets, a.grad, a.Mode, a.opts...)
		})},
	{"embedding_bag_weights_grad", "EmbeddingBagWeightsGrad", sumsBags, nil, weightsGradGroups, drawBagAndGrad, reference.BagWeightsGrad,
		one(func(a *arguments) (*tensor.Tensor, error) {
			return ops.EmbeddingBagWeightsGrad(a.s, a.x, a.index, a.offsets, a.grad, a.Mode, a.opts...)
		})},
	{"cast", "Cast", moves, nil, castGroups, drawCast, reference.Cast,
		one(func(a *arguments) (*tensor.Tensor, error) { return ops.Cast(a.s, a.x, a.To, a.opts...) })},
	{"concat", "Concat", moves, nil, concatGroups, drawConcat, reference.Concat,
		one(func(a *arguments) (*tensor.Tensor, error) { return ops.Concat(a.s, a.list, a.Axis, a.opts...) })},
	{"group", "Group", moves, nil, joined(sortGroups, narrowSortGroups), drawKeys, reference.Group, three(ops.Group)},
	{"unique", "Unique", moves, nil, joined(sortGroups, narrowSortGroups, vastBoundGroups), drawKeys, reference.Unique, three(ops.Unique)},
	{"prepare", "Prepare", moves, nil, joined(sortGroups, vastBoundGroups), drawKeys, reference.Prepare,
		one(func(a *arguments) (*tensor.Tensor, error) { return ops.Prepare(a.s, a.index, a.Bound, a.opts...) })},
}

// sorts reports whether the op takes only an index and its bound.
func (op *operation) sorts() bool {
	return op.name == "prepare" || op.name == "group" || op.name == "unique"
}

func operationNamed(name string) *operation {
	return operations[slices.IndexFunc(operations, func(op *operation) bool { return op.name == name })]
}

// three adapts Group and Unique.
func three(sort func(device.Stream, *tensor.Tensor, int, ...ops.Option) (a, b, c *tensor.Tensor, err error)) func(*arguments) ([]*tensor.Tensor, error) {
	return func(a *arguments) ([]*tensor.Tensor, error) {
		first, second, third, err := sort(a.s, a.index, a.Bound, a.opts...)
		return []*tensor.Tensor{first, second, third}, err
	}
}

// one adapts an op that has a single result.
func one(invoke func(*arguments) (*tensor.Tensor, error)) func(*arguments) ([]*tensor.Tensor, error) {
	return func(a *arguments) ([]*tensor.Tensor, error) {
		out, err := invoke(a)
		return []*tensor.Tensor{out}, err
	}
}

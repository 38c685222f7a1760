package ops_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// array wraps data in a tensor of the given shape.
func array[T tensor.Element](data []T, shape ...int) *tensor.Tensor {
	t, err := tensor.FromSlice(data, shape...)
	if err != nil {
		log.Fatal(err)
	}
	return t
}

// show prints an op's result.
func show(t *tensor.Tensor, err error) {
	if err != nil {
		log.Fatal(err)
	}
	values, err := tensor.Values[float32](cpu.Stream(), t)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(t.Shape(), values)
}

func ExampleGather() {
	table := array([]float32{0, 1, 10, 11, 20, 21}, 3, 2)
	show(ops.Gather(cpu.Stream(), table, tensor.Vector([]int64{2, 0}), 0))
	// Output: [2 2] [20 21 0 1]
}

func ExampleGather_badIndex() {
	_, err := ops.Gather(cpu.Stream(), tensor.Vector([]float32{10, 20, 30}), tensor.Vector([]int64{0, 3}), 0)
	if bad, ok := errors.AsType[*device.IndexError](err); ok {
		fmt.Println(bad.Position, bad.Value, bad.Bound)
	}
	fmt.Println(err)
	// Output:
	// 1 3 3
	// Gather: index 3 at position 1 is out of range [0, 3)
}

func ExampleGatherGrad() {
	index, grad := tensor.Vector([]int64{1, 1}), tensor.Vector([]float32{3, 4})
	show(ops.GatherGrad(cpu.Stream(), []int{2}, index, grad, 0))
	show(ops.GatherGrad(cpu.Stream(), []int{2}, index, grad, 0, ops.Overwrite()))
	// Output:
	// [2] [0 7]
	// [2] [0 4]
}

// A step of gradient descent that touches only the rows that were read.
func ExampleAccumulate() {
	table := array([]float32{1, 1, 2, 2, 3, 3}, 3, 2)
	index, grad := tensor.Vector([]int64{2}), array([]float32{4, 8}, 1, 2)
	step := array([]float32{-0.25})
	show(ops.GatherGrad(cpu.Stream(), table.Shape(), index, grad, 0, ops.Into(table), ops.Accumulate(), ops.Weights(step)))
	// Output: [3 2] [1 1 2 2 2 1]
}

func ExampleScatter() {
	x := tensor.Vector([]float32{10, 20, 30})
	index, updates := tensor.Vector([]int64{1, 1}), tensor.Vector([]float32{1, 2})
	show(ops.Scatter(cpu.Stream(), x, index, updates, 0, ops.Assign))
	show(ops.Scatter(cpu.Stream(), x, index, updates, 0, ops.Add, ops.ExcludeSelf()))
	show(ops.Scatter(cpu.Stream(), x, index, updates, 0, ops.Add, ops.Into(x)))
	// Output:
	// [3] [10 2 30]
	// [3] [10 3 30]
	// [3] [10 23 30]
}

func ExampleGatherND() {
	x := array([]float32{0, 1, 2, 10, 11, 12}, 2, 3)
	show(ops.GatherND(cpu.Stream(), x, array([]int64{1, 2, 0, 1}, 2, 2)))
	// Output: [2] [12 1]
}

func ExampleGatherNDGrad() {
	points := array([]int64{1, 2, 0, 1, 1, 2}, 3, 2)
	show(ops.GatherNDGrad(cpu.Stream(), []int{2, 3}, points, tensor.Vector([]float32{1, 2, 4})))
	// Output: [2 3] [0 2 0 0 0 5]
}

func ExampleScatterND() {
	x, points := array([]float32{5, 5, 5, 5}, 2, 2), array([]int64{0, 1, 1, 0}, 2, 2)
	show(ops.ScatterND(cpu.Stream(), x, points, tensor.Vector([]float32{9, 1}), ops.Max))
	// Output: [2 2] [5 9 5 5]
}

func ExampleTakeAlongAxis() {
	x := array([]float32{0, 1, 2, 10, 11, 12}, 2, 3)
	show(ops.TakeAlongAxis(cpu.Stream(), x, array([]int64{-1, 0}, 2, 1), 1, ops.FromEnd()))
	// Output: [2 1] [2 10]
}

func ExampleTakeAlongAxisGrad() {
	index, grad := array([]int64{2, -100}, 2, 1), array([]float32{7, 8}, 2, 1)
	show(ops.TakeAlongAxisGrad(cpu.Stream(), []int{2, 3}, index, grad, 1, ops.Skip(-100)))
	// Output: [2 3] [0 0 7 0 0 0]
}

// One-hot rows from labels.
func ExamplePutAlongAxis() {
	x, labels := array(make([]float32, 6), 2, 3), array([]int64{2, 0}, 2, 1)
	show(ops.PutAlongAxis(cpu.Stream(), x, labels, array([]float32{1}), 1, ops.Assign))
	// Output: [2 3] [0 0 1 1 0 0]
}

func ExampleIndexSample() {
	x := array([]float32{0, 1, 2, 10, 11, 12}, 2, 3)
	show(ops.IndexSample(cpu.Stream(), x, array([]int32{2, 2, 1, 0}, 2, 2)))
	// Output: [2 2] [2 2 11 10]
}

func ExampleIndexSampleGrad() {
	index, grad := array([]int32{2, 2, 1, 0}, 2, 2), array([]float32{1, 2, 3, 4}, 2, 2)
	show(ops.IndexSampleGrad(cpu.Stream(), []int{2, 3}, index, grad))
	// Output: [2 3] [0 0 3 4 3 0]
}

func ExampleRoll() {
	x := array([]float32{0, 1, 2, 3, 4, 5}, 2, 3)
	show(ops.Roll(cpu.Stream(), x, []int{1}, []int{-1}))
	show(ops.Roll(cpu.Stream(), x, []int{1}, nil))
	// Output:
	// [2 3] [2 0 1 5 3 4]
	// [2 3] [5 0 1 2 3 4]
}

func ExampleRollGrad() {
	show(ops.RollGrad(cpu.Stream(), tensor.Vector([]float32{0, 1, 2}), []int{1}, []int{0}))
	// Output: [3] [1 2 0]
}

func ExampleBroadcastTo() {
	show(ops.BroadcastTo(cpu.Stream(), array([]float32{1, 2}, 2, 1), []int{2, 3}))
	// Output: [2 3] [1 1 1 2 2 2]
}

func ExampleSumTo() {
	show(ops.SumTo(cpu.Stream(), array([]float32{0, 1, 2, 3, 4, 5}, 2, 3), []int{3}))
	// Output: [3] [3 5 7]
}

func ExampleBroadcastTensors() {
	column, row := array([]float32{1, 2}, 2, 1), tensor.Vector([]float32{7, 8})
	grids, err := ops.BroadcastTensors(cpu.Stream(), []*tensor.Tensor{column, row})
	if err != nil {
		log.Fatal(err)
	}
	show(grids[0], nil)
	show(grids[1], nil)
	// Output:
	// [2 2] [1 1 2 2]
	// [2 2] [7 8 7 8]
}

func ExampleBroadcastTensorsGrad() {
	grad := array([]float32{1, 2, 3, 4}, 2, 2)
	sums, err := ops.BroadcastTensorsGrad(cpu.Stream(), [][]int{{2, 1}, {2}}, []*tensor.Tensor{grad, grad})
	if err != nil {
		log.Fatal(err)
	}
	show(sums[0], nil)
	show(sums[1], nil)
	// Output:
	// [2 1] [3 7]
	// [2] [4 6]
}

func ExampleEmbeddingBag() {
	table := array([]float32{0, 1, 10, 11, 20, 21}, 3, 2)
	index, offsets := tensor.Vector([]int64{0, 2, 1}), tensor.Vector([]int64{0, 2, 2, 3})
	show(ops.EmbeddingBag(cpu.Stream(), table, index, offsets, ops.BagMean))
	// Output: [3 2] [10 11 0 0 10 11]
}

func ExampleEmbeddingBagGrad() {
	table, bags := array([]float32{1, 9, 5, 3}, 2, 2), array([]int64{0, 1}, 1, 2)
	show(ops.EmbeddingBagGrad(cpu.Stream(), table, bags, nil, array([]float32{1, 2}, 1, 2), ops.BagMax))
	// Output: [2 2] [0 2 1 0]
}

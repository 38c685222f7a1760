package ops_test

import (
	"fmt"
	"log"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// showPositions prints the three results of a sort.
func showPositions(a, b, c *tensor.Tensor, err error) {
	if err != nil {
		log.Fatal(err)
	}
	for _, t := range []*tensor.Tensor{a, b, c} {
		values, err := tensor.Values[int64](cpu.Stream(), t)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(values)
	}
}

func ExampleCast() {
	small, err := ops.Cast(cpu.Stream(), tensor.Vector([]float32{-1.9, 2.5, 1000}), tensor.Int8)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Values[int8](cpu.Stream(), small))
	// Output: [-1 2 127] <nil>
}

func ExampleConcat() {
	left, right := array([]float32{1, 2, 3, 4}, 2, 2), array([]float32{10, 20}, 2, 1)
	show(ops.Concat(cpu.Stream(), []*tensor.Tensor{left, right}, 1))
	// Output: [2 3] [1 2 10 3 4 20]
}

func ExampleGroup() {
	experts := tensor.Vector([]int32{2, 0, -1, 2, 0})
	showPositions(ops.Group(cpu.Stream(), experts, 3, ops.Skip(-1))) // order, place, offsets
	// Output:
	// [1 4 0 3 -1]
	// [2 0 -1 3 1]
	// [0 2 2 4]
}

func ExampleUnique() {
	ids := tensor.Vector([]uint32{70000, 5, 70000, 9})
	showPositions(ops.Unique(cpu.Stream(), ids, 1<<30)) // values, inverse, count
	// Output:
	// [5 9 70000 -1]
	// [2 0 2 1]
	// [3]
}

func ExamplePrepare() {
	s := cpu.Stream()
	targets, err := ops.Prepare(s, tensor.Vector([]int64{2, 0, 2}), 3)
	if err != nil {
		log.Fatal(err)
	}
	defer targets.Free()
	for _, messages := range [][]float32{{1, 2, 3}, {10, 20, 30}} { // checked and sorted only once
		show(ops.GatherGrad(s, []int{3}, targets, tensor.Vector(messages), 0))
	}
	// Output:
	// [3] [2 0 4]
	// [3] [20 0 40]
}

func ExampleEmbeddingBagWeightsGrad() {
	table, grad := array([]float32{1, 2, 10, 20}, 2, 2), array([]float32{1, 0.5}, 1, 2)
	show(ops.EmbeddingBagWeightsGrad(cpu.Stream(), table, array([]int64{1, 0}, 1, 2), nil, grad, ops.BagSum))
	// Output: [1 2] [20 2]
}

func ExampleScatter_mean() {
	x, index, updates := tensor.Vector([]float32{7, 7}), tensor.Vector([]int64{0, 0}), tensor.Vector([]float32{1, 4})
	show(ops.Scatter(cpu.Stream(), x, index, updates, 0, ops.Mean))
	show(ops.Scatter(cpu.Stream(), x, index, updates, 0, ops.Mean, ops.ExcludeSelf()))
	// Output:
	// [2] [4 7]
	// [2] [2.5 7]
}

func ExampleWindow() {
	table, index := array([]float32{1, 10, 100}, 3, 1), tensor.Vector([]int64{99, 0, 1, 2, 99})
	show(ops.EmbeddingBag(cpu.Stream(), table, index, tensor.Vector([]int64{1, 3, 4}), ops.BagSum, ops.Window()))
	// Output: [2 1] [11 100]
}

func ExampleTables() {
	both := array([]float32{1, 2, 10, 20, 30}, 5, 1) // a table of 2 rows, and one of 3
	index := array([]int64{0, 1, 2, 0}, 4, 1)        // two bags for each
	show(ops.EmbeddingBag(cpu.Stream(), both, index, nil, ops.BagSum, ops.Tables(tensor.Vector([]int64{0, 2, 5}))))
	// Output: [2 2 1] [1 30 2 10]
}

func ExampleSGD() {
	table, grad := array([]float32{10, 20, 30}, 3, 1), array([]float32{1, 3}, 2, 1)
	show(ops.GatherGrad(cpu.Stream(), table.Shape(), tensor.Vector([]int64{2, 2}), grad, 0, ops.SGD(0.5), ops.Into(table)))
	// Output: [3 1] [10 20 28]
}

func ExampleAdagrad() {
	table, state := array([]float32{10, 10, 20, 20}, 2, 2), tensor.Vector([]float32{0, 0}) // row-wise
	bag, grad := array([]int64{1}, 1, 1), array([]float32{4, -4}, 1, 2)
	show(ops.EmbeddingBagGrad(cpu.Stream(), table, bag, nil, grad, ops.BagSum, ops.Adagrad(state, 0.5, 0), ops.Into(table)))
	show(state, nil)
	// Output:
	// [2 2] [10 10 19.5 20.5]
	// [2] [0 16]
}

func ExampleDecode() {
	codes := array([]uint8{0x21, 0x43, 0x65, 0x87}, 2, 2) // four 4-bit codes in each row
	scales := array([]float32{1, 0.5}, 2, 1)
	show(ops.Gather(cpu.Stream(), codes, tensor.Vector([]int64{1}), 0, ops.Decode(tensor.Uint4Codes), ops.Scales(scales, nil)))
	// Output: [1 4] [2.5 3 3.5 4]
}

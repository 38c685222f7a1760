package tensor_test

import (
	"fmt"
	"log"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/tensor"
)

func Example() {
	matrix, err := tensor.FromSlice([]float32{0, 1, 2, 3, 4, 5}, 2, 3)
	if err != nil {
		log.Fatal(err)
	}
	columns, err := matrix.Slice(1, 1, 3) // a view, not a copy
	if err != nil {
		log.Fatal(err)
	}
	values, err := tensor.Values[float32](cpu.Stream(), columns)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(columns, values)
	// Output: float32[2 2] [1 2 4 5]
}

func ExampleTensor_Select() {
	x, err := tensor.Vector([]int32{0, 1, 2, 3, 4, 5, 6, 7}).Reshape(-1, 2)
	if err == nil {
		x, err = x.Select(1, -1) // the last column
	}
	if err == nil {
		x, err = x.Step(0, 2) // every other row of it
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(x.Len(), x.Strides())
	fmt.Println(tensor.Values[int32](cpu.Stream(), x))
	// Output:
	// 2 [4]
	// [1 5] <nil>
}

func ExampleFromStrided() {
	data := []float32{1, 2, 3, 4, 5, 6}
	columnMajor, err := tensor.FromStrided(data, []int{2, 3}, []int{1, 2})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Values[float32](cpu.Stream(), columnMajor))
	// Output: [1 3 5 2 4 6] <nil>
}

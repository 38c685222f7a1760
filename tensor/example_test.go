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

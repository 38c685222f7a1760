package tensorfile_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
	"github.com/sheaf/sheaf/tensorfile"
)

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	s, path := cpu.Stream(), filepath.Join(dir, "model.safetensors")
	err = tensorfile.SaveAll(s, path, map[string]*tensor.Tensor{
		"scale": tensor.Vector([]float32{0.5, 1.5, 2.5}),
		"steps": tensor.Vector([]int64{1000}),
	})
	if err != nil {
		log.Fatal(err)
	}

	file, err := tensorfile.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	for _, entry := range file.Entries() {
		fmt.Println(entry.Name, entry.DType, entry.Shape)
	}
	scale, err := file.Tensor("scale") // mapped, not copied
	if err != nil {
		log.Fatal(err)
	}
	picked, err := ops.Gather(s, scale, tensor.Vector([]int64{2, 0}), 0)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Values[float32](s, picked))
	// Output:
	// scale float32 [3]
	// steps int64 [1]
	// [2.5 0.5] <nil>
}

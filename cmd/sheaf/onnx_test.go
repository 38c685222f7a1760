package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
	"github.com/sheaf/sheaf/tensorfile"
)

// An onnxCase is one of ONNX's own node tests, with its tensors as .npy files.
type onnxCase struct {
	dir        string
	Op         string
	Attributes struct {
		Axis      int
		BatchDims int `json:"batch_dims"`
		Reduction string
	}
	Inputs, Outputs []string
}

func (c onnxCase) path(name string) string { return filepath.Join(c.dir, name+".npy") }

// args translates the case. ONNX counts negative indices from the end.
func (c onnxCase) args(t *testing.T) []string {
	if c.Op == "Expand" {
		return []string{"broadcast_to", "--x", c.path(c.Inputs[0]), "--shape", fmt.Sprint(c.expandedShape(t))}
	}
	axis, batchDims := fmt.Sprint("--axis=", c.Attributes.Axis), fmt.Sprint("--batch-dims=", c.Attributes.BatchDims)
	combine := "--combine=" + strings.Replace(cmp.Or(c.Attributes.Reduction, "none"), "none", "assign", 1)
	args := map[string][]string{
		"Gather": {"gather", axis}, "GatherND": {"gather_nd", batchDims}, "GatherElements": {"take_along_axis", axis},
		"Scatter": {"put_along_axis", axis, combine}, "ScatterElements": {"put_along_axis", axis, combine},
		"ScatterND": {"scatter_nd", combine},
	}[c.Op]
	require.NotNil(t, args, c.Op)
	for i, name := range c.Inputs {
		args = append(args, []string{"--x", "--index", "--updates"}[i], c.path(name))
	}
	return append(args, "--from-end")
}

// expandedShape broadcasts the data's shape and the given one together.
func (c onnxCase) expandedShape(t *testing.T) []int64 {
	shape, err := tensor.Values[int64](cpu.Stream(), loadTensor(t, c.path(c.Inputs[1])))
	require.NoError(t, err)
	own := loadTensor(t, c.path(c.Inputs[0])).Shape()
	shape = append(slices.Repeat([]int64{1}, max(0, len(own)-len(shape))), shape...)
	for i, n := range own {
		if n != 1 {
			shape[len(shape)-len(own)+i] = int64(n)
		}
	}
	return shape
}

func loadTensor(t *testing.T, path string) *tensor.Tensor {
	file, err := tensorfile.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, file.Close()) })
	x, err := file.Tensor("")
	require.NoError(t, err)
	return x
}

func tensorText(t *testing.T, path string) string {
	x := loadTensor(t, path)
	data, err := x.Bytes(cpu.Stream())
	require.NoError(t, err)
	return fmt.Sprintf("%v %v %x", x.DType(), x.Shape(), data)
}

// TestONNX runs each case on every device that is here.
func TestONNX(t *testing.T) {
	paths, err := filepath.Glob("../../../shared/check/onnx/*/case.json")
	require.NoError(t, err)
	if len(paths) == 0 {
		t.Skip("the cases are not beside the checkout")
	}
	devices := slices.DeleteFunc(device.Names(), func(name string) bool { return !probeDevice(name).Available })
	for _, path := range paths {
		c := onnxCase{dir: filepath.Dir(path)}
		t.Run(filepath.Base(c.dir), func(t *testing.T) {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(text, &c))
			for _, name := range devices {
				out := filepath.Join(t.TempDir(), "out.npy")
				got := sheaf(slices.Concat([]string{"run"}, c.args(t), []string{"--device", name, "-o", out})...)
				if strings.HasPrefix(name, "npu") && strings.Contains(got.stderr, "unsupported") {
					continue // it has only its vendor's operators
				}
				require.Equal(t, outcome{}, got, name)
				assert.Equal(t, tensorText(t, c.path(c.Outputs[0])), tensorText(t, out), name)
			}
		})
	}
}

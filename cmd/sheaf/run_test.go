package main

import (
	"errors"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/optable"
	"github.com/sheaf/sheaf/tensor"
	"github.com/sheaf/sheaf/tensorfile"
)

func tensorOf[T tensor.Element](t *testing.T, values []T, shape ...int) *tensor.Tensor {
	x, err := tensor.FromSlice(values, shape...)
	require.NoError(t, err)
	return x
}

func saveTensor(t *testing.T, path string, x *tensor.Tensor) {
	require.NoError(t, tensorfile.Save(cpu.Stream(), path, x))
}

// inExampleFolder moves to a new folder with the files that the help's examples name.
func inExampleFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	table := tensorOf(t, []float32{0, 1, 2, 10, 11, 12, 20, 21, 22, 30, 31, 32}, 4, 3)
	for path, x := range map[string]*tensor.Tensor{
		"table.npy":   table,
		"ids.npy":     tensor.Vector([]int64{3, 3}),
		"rows.npy":    tensorOf(t, []float32{1, 2, 3, 4, 5, 6}, 2, 3),
		"points.npy":  tensorOf(t, []int32{0, 1, 3, 2}, 2, 2),
		"values.npy":  tensor.Vector([]float32{7, 8}),
		"labels.npy":  tensorOf(t, []int64{2, 0, 1, 1}, 4, 1),
		"picked.npy":  tensorOf(t, []float32{5, 6, 7, 8}, 4, 1),
		"offsets.npy": tensor.Vector([]uint8{0, 0, 2}),
		"last.npy":    tensor.Vector([]int64{-1}),
	} {
		saveTensor(t, path, x)
	}
	require.NoError(t, tensorfile.SaveAll(cpu.Stream(), "model.safetensors", map[string]*tensor.Tensor{
		"embed.weight": table, "half:0": tensor.Vector([]tensor.BF16{0x3f80, 0x4000, 0x4040, 0x4080}),
	}))
}

func sheafLine(line string) outcome { return sheaf(strings.Fields(line)...) }

// printed runs lines that must succeed, and returns their output without its layout.
func printed(t *testing.T, lines ...string) string {
	t.Helper()
	var stdout string
	for _, line := range lines {
		got := sheafLine(line)
		require.Equal(t, outcome{exitOK, got.stdout, ""}, got, line)
		stdout += got.stdout
	}
	return strings.NewReplacer("[ ", "[", ".", "").Replace(strings.Join(strings.Fields(stdout), " "))
}

func TestExampleOfEachOp(t *testing.T) {
	want := map[string]string{
		"gather":                     "[[30 31 32] [30 31 32]]",
		"gather_grad":                "[[0 0 0] [0 0 0] [0 0 0] [5 7 9]]",
		"scatter":                    "[[0 1 2] [10 11 12] [20 21 22] [35 38 41]]",
		"gather_nd":                  "[1 32]",
		"gather_nd_grad":             "[[0 7 0] [0 0 0] [0 0 0] [0 0 8]]",
		"scatter_nd":                 "[[0 7 2] [10 11 12] [20 21 22] [30 31 8]]",
		"take_along_axis":            "[[2] [10] [21] [31]]",
		"take_along_axis_grad":       "[[0 0 5] [6 0 0] [0 7 0] [0 8 0]]",
		"put_along_axis":             "[[0 1 5] [10 11 12] [20 21 22] [30 31 32]]",
		"index_sample":               "[[2] [10] [21] [31]]",
		"index_sample_grad":          "[[0 0 5] [6 0 0] [0 7 0] [0 8 0]]",
		"roll":                       "[[31 32 30] [1 2 0] [11 12 10] [21 22 20]]",
		"roll_grad":                  "[[12 10 11] [22 20 21] [32 30 31] [2 0 1]]",
		"broadcast_to":               "[[7 8] [7 8] [7 8]]",
		"sum_to":                     "[[60 64 68]]",
		"broadcast_tensors":          "[[5 5] [6 6] [7 7] [8 8]] [[7 8] [7 8] [7 8] [7 8]]",
		"broadcast_tensors_grad":     "[[3] [33] [63] [93]] [60 64 68]",
		"embedding_bag":              "[[0 0 0] [30 31 32]]",
		"embedding_bag_grad":         "[[0 0 0] [0 0 0] [0 0 0] [8 10 12]]",
		"embedding_bag_weights_grad": "[467 467]",
		"cast":                       "[[0 1 2] [10 11 12] [20 21 22] [30 31 32]]",
		"concat":                     "[[0 1 2 5] [10 11 12 6] [20 21 22 7] [30 31 32 8]]",
		"group":                      "[1 2 3 0] [[3] [0] [1] [2]] [0 1 3 4]",
		"unique":                     "[0 1 2 -1] [[2] [0] [1] [1]] 3",
	}
	require.Len(t, operations, len(want))
	for _, op := range operations {
		t.Run(op.Name, func(t *testing.T) {
			inExampleFolder(t)
			lines := []string{"run " + op.Name + " " + examples[op.Name]}
			for _, output := range strings.Split(examples[op.Name], " -o ")[1:] {
				lines = append(lines, "show --values "+output)
			}
			assert.Equal(t, want[op.Name], printed(t, lines...))
			assert.Contains(t, sheaf("run", "--help").stdout, op.commandLine())
			assert.Contains(t, sheaf("run", op.Name, "--help").stdout, op.commandLine())
		})
	}
}

func TestRunFlags(t *testing.T) {
	inExampleFolder(t)
	const grad, scatter = "gather_grad --shape=4,3 --index ids.npy --grad rows.npy", "scatter --x table.npy --index ids.npy --updates rows.npy"
	for line, want := range map[string]string{
		"gather --x table.npy --index last.npy --from-end --axis -1":            "[[2] [12] [22] [32]]",
		"gather --x table.npy --index last.npy --skip=-1":                       "[[0 0 0]]",
		"--device cpu:generic gather --x rows.npy --index offsets.npy --axis=1": "[[1 1 3] [4 4 6]]",
		"gather_nd --x table.npy --index labels.npy --batch-dims=1":             "[2 10 21 31]",
		grad + " --overwrite":                     "[[0 0 0] [0 0 0] [0 0 0] [4 5 6]]",
		grad + " --overwrite=false":               "[[0 0 0] [0 0 0] [0 0 0] [5 7 9]]",
		grad + " --weights values.npy":            "[[0 0 0] [0 0 0] [0 0 0] [39 54 69]]",
		scatter + " --combine=MUL --exclude-self": "[[0 1 2] [10 11 12] [20 21 22] [4 10 18]]",
		"roll --x rows.npy --shifts 1":            "[[6 1 2] [3 4 5]]",
		"sum_to --grad rows.npy --shape=":         "210", // 21.0
	} {
		assert.Equal(t, want, printed(t, "run "+line), line)
	}
	assert.Contains(t, printed(t, "run gather --x model.safetensors:half:0 --index ids.npy --as=float32 -o a.npy", "show a.npy"), "float32 [2]")
}

func TestParseInts(t *testing.T) {
	for _, text := range []string{"3,-10", "3, -010", "(3, -10)", "[3 -10]", "+3,-10,"} {
		got, err := parseInts(text)
		assert.NoError(t, err)
		assert.Equal(t, []int{3, -10}, got, text)
	}
	for _, text := range []string{"3,,4", ",", "3x4", "3.0", "(3", "3,4 5", "99999999999999999999"} {
		_, err := parseInts(text)
		assert.Error(t, err, text)
	}
}

func TestIndexOfAnyIntegerDType(t *testing.T) {
	inExampleFolder(t)
	const line = "run gather --x values.npy --index i.npy --from-end"
	for _, index := range []*tensor.Tensor{
		tensor.Vector([]int8{-1, 0}), tensor.Vector([]int16{-1, 0}), tensor.Vector([]int32{-1, 0}), tensor.Vector([]int64{-1, 0}),
		tensor.Vector([]uint8{1, 0}), tensor.Vector([]uint16{1, 0}), tensor.Vector([]uint32{1, 0}), tensor.Vector([]uint64{1, 0}),
	} {
		saveTensor(t, "i.npy", index)
		assert.Equal(t, "[8 7]", printed(t, line), index.DType())
	}
	// No large unsigned value may pass for -1.
	for cause, index := range map[string]*tensor.Tensor{
		"255 at position 1":                 tensor.Vector([]uint8{0, math.MaxUint8}),
		"4294967295 at position 1":          tensor.Vector([]uint32{0, math.MaxUint32}),
		"9223372036854775807 at position 1": tensor.Vector([]uint64{0, math.MaxUint64}),
		"index has dtype float64":           tensor.Vector([]float64{0}),
	} {
		saveTensor(t, "i.npy", index)
		assertFails(t, exitFailure, line, cause)
	}
}

// An oldDevice is a CPU that, like a device of the first release, cannot be asked what it takes.
type oldDevice struct{ device.Device }

type oldStream struct {
	device.Stream
	owner *oldDevice
}

func (s oldStream) Device() device.Device { return s.owner }

func (d *oldDevice) Launch(s device.Stream, k device.Kernel) error {
	return d.Device.Launch(s.(oldStream).Stream, k)
}

func TestNarrowIndexOnADeviceThatLacksIt(t *testing.T) {
	inExampleFolder(t)
	s := oldStream{cpu.Stream(), &oldDevice{cpu.Stream().Device()}}
	gather := func(index *tensor.Tensor) ([]*tensor.Tensor, error) {
		saveTensor(t, "i.npy", index)
		r := &request{files: map[int]fileSpec{}}
		require.NoError(t, errors.Join(r.add(optable.X, "values.npy"), r.add(optable.Index, "i.npy"), r.add(optable.FromEnd, "true")))
		return compute(s, operations[0], r)
	}
	results, err := gather(tensor.Vector([]int8{-1, 0}))
	require.NoError(t, err)
	values, err := tensor.Values[float32](cpu.Stream(), results[0])
	require.NoError(t, err)
	assert.Equal(t, []float32{8, 7}, values)
	_, err = gather(tensor.Vector([]uint64{0, math.MaxUint64}))
	assert.ErrorContains(t, err, "at position 1 is out of range")
}

func assertFails(t *testing.T, status int, line, cause string) {
	t.Helper()
	got := sheafLine(line)
	assert.Equal(t, status, got.status, line)
	assert.Contains(t, got.stderr, cause, line)
	assert.Empty(t, got.stdout, line)
}

func TestRunUsageErrors(t *testing.T) {
	const gather, roll = "run gather --x a.npy --index b.npy ", "run roll --x a.npy --shifts=1 "
	for line, cause := range map[string]string{
		"run":                                        "no op given; choose from broadcast_tensors, ",
		"run gater --x a.npy":                        `unknown op "gater"; did you mean gather?`,
		"run gather":                                 "gather needs --x and --index, as in\n  sheaf run gather --x",
		"run sum_to --grad a.npy":                    "needs --shape",
		"run embedding_bag --x a --index b":          "needs --mode",
		"run scatter --combine=sum":                  "one of [assign add mul min max mean]",
		"run sum_to --shape=3x4":                     "integers with commas",
		gather + "c.npy":                             `unexpected argument "c.npy"`,
		gather + "--combine=add":                     "gather has no flag --combine; it takes --x, --index, --axis",
		gather + "--x c.npy":                         "takes --x once",
		gather + "--axis=one":                        `"one" is not a`,
		gather + "--as=float":                        `"float"`,
		gather + "--from-end=maybe":                  "true or false",
		roll + "-o":                                  "needs an argument",
		roll + "--output=":                           "-o needs a file",
		roll + "-o a.npy -o b.npy":                   "one -o for each result, but has 2 for 1",
		roll + "-o a.npz":                            "must be a .npy or a .safetensors file",
		roll + "-o a.npy:x":                          "has no name",
		"run broadcast_tensors --x a --x b -o a.npy": "has 1 for 2",
		"run broadcast_tensors --x a --x b -o a.npy -o a.npy":   "given twice",
		"run broadcast_tensors_grad --shape= --grad a --grad b": "a --grad for each --shape",
	} {
		assertFails(t, exitUsage, line, cause)
	}
}

func TestFailedRunLeavesTheOldOutput(t *testing.T) {
	inExampleFolder(t)
	require.NoError(t, os.WriteFile("old.npy", []byte("old"), 0o666))
	before := folderContents(t)
	const both = "broadcast_tensors --x values.npy --x values.npy -o old.npy "
	for line, cause := range map[string]string{
		"gather --x values.npy --index ids.npy -o old.npy":           "index 3 at position 0 is out of range [0, 2)",
		"gather --x values.npy --index last.npy -o old.npy":          "(--skip=-1 or --from-end)",
		"gather --x values.npy --index lost.npz:a -o old.npy":        "--index: lost.npz: ",
		"gather --x model.safetensors --index ids.npy -o old.npy":    `a name is needed: "embed.weight", "half:0"`,
		"roll --x values.npy --shifts=1 --device=tpu -o old.npy":     `"tpu"`,
		"roll --x model.safetensors:half:0 --shifts=1 -o old.npy":    "no bfloat16; use a .safetensors file",
		"roll --x values.npy --shifts=1 -o model.safetensors:half:0": "embed.weight would be lost",
		"roll --x values.npy --shifts=1 -o model.safetensors:out":    "embed.weight would be lost",
		"broadcast_to --x values.npy --shape=3 -o old.npy":           "does not broadcast",
		both + "-o lost/b.npy":                                       "write lost/b.npy",
		both + "-o ./old.npy":                                        "same file",
	} {
		assertFails(t, exitFailure, "run "+line, cause)
		assert.Equal(t, before, folderContents(t), line)
	}
}

// folderContents returns the regular files in the current folder.
func folderContents(t *testing.T) map[string]string {
	entries, err := os.ReadDir(".")
	require.NoError(t, err)
	contents := map[string]string{}
	for _, e := range entries {
		if e.Type().IsRegular() {
			data, err := os.ReadFile(e.Name())
			require.NoError(t, err)
			contents[e.Name()] = string(data)
		}
	}
	return contents
}

func TestOutputFormats(t *testing.T) {
	inExampleFolder(t)
	const both = "run broadcast_tensors --x values.npy --x last.npy -o two.safetensors:p -o two.safetensors:q:r"
	printed(t, both, both,
		"run roll --x values.npy --shifts=1 -o ONE.SAFETENSORS",
		"run roll --x values.npy --shifts=1 -o bare",
		"run roll --x model.safetensors:half:0 --shifts=1 -o half")
	for spec, want := range map[string]string{
		"two.safetensors:p": "[7 8]", "two.safetensors:q:r": "[-1 -1]", "ONE.SAFETENSORS:out": "[8 7]", "bare": "[8 7]", "half:out": "[4 1 2 3]",
	} {
		assert.Equal(t, want, printed(t, "show --values "+spec), spec)
	}
	assert.True(t, strings.HasPrefix(folderContents(t)["bare"], "\x93NUMPY"))
}

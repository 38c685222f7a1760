package main

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
	"github.com/sheaf/sheaf/tensorfile"
)

// The loops here state what ONNX's operators mean, for data of shape [3, 4, 5].

type block = [3][4][5]float32

// wrap counts a negative index from the end, as ONNX does.
func wrap(i int64, n int) int { return (int(i) + n) % n }

var onnxReductions = map[string]func(old, update float32) float32{
	"assign": func(_, b float32) float32 { return b }, // ONNX's "none"
	"add":    func(a, b float32) float32 { return a + b },
	"mul":    func(a, b float32) float32 { return a * b },
	"min":    func(a, b float32) float32 { return min(a, b) },
	"max":    func(a, b float32) float32 { return max(a, b) },
}

func flatten(b block) (values []float32) {
	for _, plane := range b {
		for _, row := range plane {
			values = append(values, row[:]...)
		}
	}
	return values
}

// An onnxCase is a run on the data, with an index and updates if it has them.
type onnxCase struct {
	line                 string
	index, updates, want *tensor.Tensor
}

func onnxCases(t *testing.T, data block, rng *rand.Rand) (cases []onnxCase) {
	add := func(line string, index, updates *tensor.Tensor, want []float32, shape ...int) {
		cases = append(cases, onnxCase{line, index, updates, tensorOf(t, want, shape...)})
	}
	var gathered, elements, tuples, batched []float32

	// Gather on axis 1, and GatherElements on axis 1 with an index of shape [3, 2, 5].
	rows, picks, updates := []int64{-1, 0, 2, -4}, make([]int64, 30), make([]float32, 30)
	for n := range picks {
		picks[n], updates[n] = rng.Int64N(8)-4, float32(rng.IntN(9)+1)
		elements = append(elements, data[n/10][wrap(picks[n], 4)][n%5])
	}
	for i := range data {
		for _, j := range rows {
			gathered = append(gathered, data[i][wrap(j, 4)][:]...)
		}
	}
	add("gather --axis=1", tensorOf(t, rows, 2, 2), nil, gathered, 3, 2, 2, 5)
	add("take_along_axis --axis=-2", tensorOf(t, picks, 3, 2, 5), nil, elements, 3, 2, 5)

	// GatherND, with no batch axis and with one.
	pairs := []int64{2, -1, 0, 1, -1, 3}
	for n := range 3 {
		tuples = append(tuples, data[wrap(pairs[2*n], 3)][wrap(pairs[2*n+1], 4)][:]...)
		batched = append(batched, data[n][wrap(pairs[2*n], 4)][wrap(pairs[2*n+1], 5)])
	}
	add("gather_nd", tensorOf(t, pairs, 3, 2), nil, tuples, 3, 5)
	add("gather_nd --batch-dims=1", tensorOf(t, pairs, 3, 2), nil, batched, 3)

	// ScatterElements and ScatterND. Both indices name some place twice.
	for name, reduce := range onnxReductions {
		byElement, bySlice := data, data
		for n, update := range updates {
			place := &byElement[n/10][wrap(picks[n], 4)][n%5]
			*place = reduce(*place, update)
		}
		for n, update := range updates[:15] {
			place := &bySlice[wrap(pairs[n/5*2], 3)][wrap(pairs[n/5*2+1], 4)][n%5]
			*place = reduce(*place, update)
		}
		add("put_along_axis --axis=1 --combine="+name, tensorOf(t, picks, 3, 2, 5), tensorOf(t, updates, 3, 2, 5), flatten(byElement), 3, 4, 5)
		add("scatter_nd --combine="+name, tensorOf(t, pairs, 3, 2), tensorOf(t, updates[:15], 3, 5), flatten(bySlice), 3, 4, 5)
	}

	// Expand, once its shape has been broadcast with the data's.
	add("broadcast_to --shape=2,3,4,5", nil, nil, slices.Repeat(flatten(data), 2), 2, 3, 4, 5)
	return cases
}

func assertFileHolds(t *testing.T, path string, want *tensor.Tensor, what ...any) {
	file, err := tensorfile.Open(path)
	require.NoError(t, err)
	defer file.Close()
	got, err := file.Tensor("")
	require.NoError(t, err)
	assert.Equal(t, want.Shape(), got.Shape(), what...)
	var values [2][]float32
	for i, x := range []*tensor.Tensor{want, got} {
		values[i], err = tensor.Values[float32](cpu.Stream(), x)
		require.NoError(t, err)
	}
	assert.Equal(t, values[0], values[1], what...)
}

// TestONNX runs each case on every device that is here.
func TestONNX(t *testing.T) {
	t.Chdir(t.TempDir())
	var data block
	rng := rand.New(rand.NewPCG(5, 6))
	for n := range 60 {
		data[n/20][n/5%4][n%5] = float32(rng.IntN(100)-20) / 4
	}
	saveTensor(t, "x.npy", tensorOf(t, flatten(data), 3, 4, 5))
	devices := slices.DeleteFunc(device.Names(), func(name string) bool { return !probeDevice(name).Available })
	for _, c := range onnxCases(t, data, rng) {
		line := "run " + c.line + " --x x.npy -o out.npy"
		if c.index != nil {
			saveTensor(t, "index.npy", c.index)
			line += " --index index.npy --from-end"
		}
		if c.updates != nil {
			saveTensor(t, "updates.npy", c.updates)
			line += " --updates updates.npy"
		}
		for _, name := range devices {
			got := sheafLine(line + " --device " + name)
			require.Equal(t, outcome{}, got, "%s on %s", c.line, name)
			assertFileHolds(t, "out.npy", c.want, "%s on %s", c.line, name)
		}
	}
}

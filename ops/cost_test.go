package ops_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

func TestSmallCallsWithIntoAllocateNothing(t *testing.T) {
	if raceEnabled {
		t.Skip("the race detector makes sync.Pool drop its items")
	}
	s, index, matrix, tuples, whole := cpu.Stream(), ints(3), ints(8, 4), ints(3, 1), ints(3, 0)
	offsets := tensor.Vector([]int32{0, 1, 1, 3})
	narrow, codes, prepared := zeros(tensor.Uint8, 3), zeros(tensor.Int8, 8, 4), must(ops.Prepare(s, index, 8))
	sorted, state := list{ints(3), ints(3), ints(3)}, floats(8)
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.BFloat16} {
		x, y, rows, cube := zeros(dtype, 8, 4), zeros(dtype, 8, 4), zeros(dtype, 3, 4), zeros(dtype, 3, 8, 4)
		column, weights, turned := zeros(dtype, 8, 1), floats(3), must(zeros(dtype, 4, 8).Permute(1, 0))
		for name, op := range map[string]func() (*tensor.Tensor, error){
			"Gather":      func() (*tensor.Tensor, error) { return ops.Gather(s, x, index, 0, ops.Into(rows), ops.Skip(-1)) },
			"GatherND":    func() (*tensor.Tensor, error) { return ops.GatherND(s, x, tuples, ops.Into(rows)) },
			"GatherND/0":  func() (*tensor.Tensor, error) { return ops.GatherND(s, x, whole, ops.Into(cube)) },
			"IndexSample": func() (*tensor.Tensor, error) { return ops.IndexSample(s, x, matrix, ops.Into(y)) },
			"Roll":        func() (*tensor.Tensor, error) { return ops.Roll(s, x, []int{1, 2}, []int{0, 1}, ops.Into(y)) },
			"Roll/flat":   func() (*tensor.Tensor, error) { return ops.Roll(s, x, []int{3}, nil, ops.Into(y)) },
			"Roll/view":   func() (*tensor.Tensor, error) { return ops.Roll(s, turned, []int{3}, nil, ops.Into(y)) },
			"BroadcastTo": func() (*tensor.Tensor, error) { return ops.BroadcastTo(s, column, []int{8, 4}, ops.Into(y)) },
			"SumTo":       func() (*tensor.Tensor, error) { return ops.SumTo(s, cube, []int{8, 1}, ops.Into(column)) },
			"Scatter":     func() (*tensor.Tensor, error) { return ops.Scatter(s, x, index, rows, 0, ops.Max, ops.Into(y)) },
			"GatherGrad": func() (*tensor.Tensor, error) {
				return ops.GatherGrad(s, []int{8, 4}, index, rows, 0, ops.Into(x), ops.Accumulate(), ops.Weights(weights))
			},
			"IndexSampleGrad": func() (*tensor.Tensor, error) {
				return ops.IndexSampleGrad(s, []int{8, 4}, matrix, y, ops.Into(x))
			},
			"EmbeddingBag": func() (*tensor.Tensor, error) {
				return ops.EmbeddingBag(s, x, index, offsets, ops.BagMean, ops.Into(rows))
			},
			"Gather/uint8": func() (*tensor.Tensor, error) { return ops.Gather(s, x, narrow, 0, ops.Into(rows)) },
			"Gather/Decode": func() (*tensor.Tensor, error) {
				return ops.Gather(s, codes, index, 0, ops.Decode(tensor.Int8Codes), ops.Scales(column, nil), ops.As(dtype), ops.Into(rows))
			},
			"Cast": func() (*tensor.Tensor, error) { return ops.Cast(s, matrix, dtype, ops.Into(y)) },
			"Concat": func() (*tensor.Tensor, error) {
				return ops.Concat(s, list{column, column, column, column}, 1, ops.Into(y))
			},
			"Group": func() (*tensor.Tensor, error) {
				_, _, _, err := ops.Group(s, index, 2, ops.Into(sorted[0], sorted[1], sorted[2]))
				return nil, err
			},
			"GatherGrad/Adagrad": func() (*tensor.Tensor, error) {
				return ops.GatherGrad(s, []int{8, 4}, prepared, rows, 0, ops.Into(x), ops.Adagrad(state, 0.1, 1))
			},
			"EmbeddingBagWeightsGrad": func() (*tensor.Tensor, error) {
				return ops.EmbeddingBagWeightsGrad(s, x, index, offsets, rows, ops.BagSum, ops.As(tensor.Float32), ops.Into(weights))
			},
			"EmbeddingBagGrad": func() (*tensor.Tensor, error) {
				return ops.EmbeddingBagGrad(s, x, index, offsets, rows, ops.BagMax, ops.Into(y))
			},
		} {
			assert.Zero(t, testing.AllocsPerRun(50, func() { must(op()) }), "%s on %v", name, dtype)
		}
		row, z := zeros(dtype, 4), zeros(dtype, 8, 4)
		assert.Zero(t, testing.AllocsPerRun(50, func() {
			wide, err := ops.BroadcastTensors(s, []*tensor.Tensor{column, row}, ops.Into(y, z))
			if err == nil {
				_, err = ops.BroadcastTensorsGrad(s, [][]int{{8, 1}, {4}}, wide, ops.Into(column, row))
			}
			require.NoError(t, err)
		}), "the ops on lists, on %v", dtype)
	}
}

func TestColumnRangesAreUsedWhereTheyLie(t *testing.T) {
	dev, s := openFake(t)
	columns := func(dtype tensor.DType, shape ...int) *tensor.Tensor {
		last := len(shape) - 1
		shape[last] += 2
		return must(must(tensor.Zeros(s, dtype, shape...)).Slice(last, 1, shape[last]-1))
	}
	x, y := columns(tensor.Float32, 5, 3, 4), columns(tensor.Float32, 5, 3, 4)
	index, rows, total := columns(tensor.Int32, 2, 2), columns(tensor.Float32, 2, 2, 3, 4), columns(tensor.Float32, 1)
	allocs, launches := dev.Allocs.Load(), dev.Launches.Load()
	require.NoError(t, errorOf(ops.Gather(s, x, index, 0, ops.Into(rows))))
	require.NoError(t, errorOf(ops.Scatter(s, x, index, rows, 0, ops.Add, ops.Into(x))))
	require.NoError(t, errorOf(ops.SumTo(s, x, []int{1}, ops.Into(total))))
	assert.Equal(t, launches+3, dev.Launches.Load())
	require.NoError(t, errorOf(ops.Roll(s, x, []int{7}, nil, ops.Into(y))))
	assert.Equal(t, allocs, dev.Allocs.Load())
}

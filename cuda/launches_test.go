//go:build linux

package cuda

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cuda/internal/kernels"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// The fake checks each launch's grid, and its parameters' size against the PTX.
func TestCasesReachEveryKernel(t *testing.T) {
	if testing.Short() {
		t.Skip("it plans thousands of ops")
	}
	f := newFake(t)
	g, s := f.open("cuda")
	for seed, set := range limitSets[:coveringSets] {
		for _, c := range kernelCases() {
			set.apply(g, s, c)
			m := newMaker(t, s, c, uint64(seed))
			result, err := c.run(m)
			require.NoError(t, err, c.name)
			result.Free()
			require.NoError(t, s.Sync())
			m.free()
		}
	}
	require.NoError(t, g.submit(s, func(q *queue) {
		q.planner.LoadPost()
		q.planner.BeginGraph(q.Scratch(8))
	}))
	reached := map[string]bool{}
	for function := range maps.Values(f.functions) {
		reached[function.name] = true
	}
	assert.Empty(t, slices.DeleteFunc(kernels.Names(), func(name string) bool { return reached[name] }))
}

func zeros(t *testing.T, s device.Stream, dtype tensor.DType, shape ...int) *tensor.Tensor {
	t.Helper()
	x, err := tensor.Zeros(s, dtype, shape...)
	require.NoError(t, err)
	return x
}

func TestSmallGatherIsOneLaunch(t *testing.T) {
	f := newFake(t)
	_, s := f.open("cuda")
	table, index, out := zeros(t, s, tensor.Float32, 1000, 64), zeros(t, s, tensor.Int64, 16), zeros(t, s, tensor.Float32, 16, 64)
	f.drain()
	_, err := ops.Gather(s, table, index, 0, ops.Into(out))
	require.NoError(t, err)
	assert.Equal(t, []string{"gather_16"}, f.drain())
}

func TestSmallGradientsTakeThreeLaunches(t *testing.T) {
	for _, c := range []struct {
		shape []int
		axis  int
	}{{[]int{50257, 768}, 0}, {[]int{1000000, 64}, 0}, {[]int{1000, 25}, 0}, {[]int{1000000}, 0}, {[]int{10}, 0}, {[]int{512, 4096}, 1}, {[]int{300, 50, 3}, 1}} {
		for _, entries := range []int{100, 8000, 100000} {
			f := newFake(t)
			_, s := f.open("cuda")
			gradShape := slices.Clone(c.shape)
			gradShape[c.axis] = entries
			index, grad := zeros(t, s, tensor.Int64, entries), zeros(t, s, tensor.Float32, gradShape...)
			f.drain()
			_, err := ops.GatherGrad(s, c.shape, index, grad, c.axis)
			require.NoError(t, err)
			work := slices.DeleteFunc(f.drain(), func(call string) bool { return call == "alloc" })
			assert.LessOrEqual(t, len(work), 3, "%v: %v", c, work)
			assert.NotContains(t, work, "wait")
		}
	}
}

func TestScratchFollowsTheIndex(t *testing.T) {
	const entries, bytesPerEntry = 100000, 64
	for _, shape := range [][]int{{1000, 1000}, {1 << 24, 4}, {1 << 27}, {1 << 20}} {
		f := newFake(t)
		_, s := f.open("cuda")
		index, grad := zeros(t, s, tensor.Int64, entries), zeros(t, s, tensor.Float16, append([]int{entries}, shape[1:]...)...)
		out := zeros(t, s, tensor.Float16, shape...)
		f.capacity = entries * bytesPerEntry
		_, err := ops.GatherGrad(s, shape, index, grad, 0, ops.Into(out))
		assert.NoError(t, err, shape)
	}
}

func TestNoScatterStartsWithoutItsScratch(t *testing.T) {
	f := newFake(t)
	_, s := f.open("cuda")
	table, index, updates := zeros(t, s, tensor.Float32, 100, 8), zeros(t, s, tensor.Int64, 50000), zeros(t, s, tensor.Float32, 50000, 8)
	f.capacity = 0
	f.drain()
	_, err := ops.Scatter(s, table, index, updates, 0, ops.Add, ops.Into(table))
	assert.ErrorIs(t, err, device.ErrOutOfMemory)
	assert.Empty(t, f.drain())
}

// A kernel's code takes memory at its first use, which must not come after the table has changed.
func TestNoScatterStartsWithoutItsKernels(t *testing.T) {
	for missing, update := range map[string]func(s device.Stream, table, index, terms, state *tensor.Tensor) (*tensor.Tensor, error){
		"rows_plain_f32": func(s device.Stream, table, index, terms, _ *tensor.Tensor) (*tensor.Tensor, error) {
			return ops.Scatter(s, table, index, terms, 0, ops.Add, ops.Into(table))
		},
		"step_deferred_f32": func(s device.Stream, table, index, terms, state *tensor.Tensor) (*tensor.Tensor, error) {
			return ops.GatherGrad(s, table.Shape(), index, terms, 0, ops.Adagrad(state, 0.1, 0), ops.Into(table))
		},
	} {
		f := newFake(t)
		_, s := f.open("cuda")
		s.queue.planner.Processors, s.queue.planner.BucketTiles, f.noRoomFor = 1, 0, missing
		table, index, terms := zeros(t, s, tensor.Float32, 30000, 1), zeros(t, s, tensor.Int64, 9100), zeros(t, s, tensor.Float32, 9100, 1)
		_, err := update(s, table, index, terms, zeros(t, s, tensor.Float32, 30000))
		assert.ErrorIs(t, err, device.ErrOutOfMemory)
		assert.NotRegexp(t, "tiles_|rows_|step_", f.drain())
	}
}

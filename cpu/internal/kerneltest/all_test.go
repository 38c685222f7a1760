package kerneltest_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu/internal/bag"
	"github.com/sheaf/sheaf/cpu/internal/baggrad"
	"github.com/sheaf/sheaf/cpu/internal/gather"
	"github.com/sheaf/sheaf/cpu/internal/group"
	"github.com/sheaf/sheaf/cpu/internal/kerneltest"
	"github.com/sheaf/sheaf/cpu/internal/race"
	"github.com/sheaf/sheaf/cpu/internal/scatter"
	"github.com/sheaf/sheaf/cpu/internal/step"
	"github.com/sheaf/sheaf/device"
)

func TestBadOffsets(t *testing.T) {
	for _, c := range []struct {
		offsets  []int64
		position int
	}{
		{[]int64{1, 3}, 0},
		{[]int64{-1, 3}, 0},
		{[]int64{0}, 0},
		{[]int64{0, 2}, 1},
		{[]int64{0, 9, 3}, 1},
		{[]int64{0, 2, 1, 3}, 2},
		{[]int64{0, math.MinInt64, 3}, 1},
		{[]int64{0, 1 << 32, 3}, 1},
	} {
		// The index is bad too, but the offsets come first.
		bags := kerneltest.RaggedBags([]int64{0, 7, 2}, c.offsets, 3, 1, device.BagSum)
		want := &device.OffsetError{Op: "test", Position: c.position, Value: c.offsets[c.position], Bags: len(c.offsets) - 1, Entries: 3}
		assert.Equal(t, want, bag.Run(kerneltest.Tuned(1), &device.Bag{Bags: bags}))
		assert.Equal(t, want, baggrad.Run(kerneltest.Tuned(1), &device.BagGrad{Dst: kerneltest.Zeroed(device.Float32, 3), Src: kerneltest.Zeroed(device.Float32, 3), Bags: bags}))
	}
}

func TestCheckOnly(t *testing.T) {
	e, index := kerneltest.Tuned(3), make([]int64, 100_000)
	k := &device.Gather{Index: kerneltest.RowScatter(kerneltest.Zeroed(device.Bool, 1), 1, 1, index).Index}
	require.NoError(t, gather.Run(e, k))

	index[70_000], index[90_000] = 1, -1
	assert.Equal(t, &device.IndexError{Position: 70_000, Value: 1, Bound: 1}, gather.Run(e, k))

	k.Index.Coords[0].Bound = 0
	assert.Equal(t, &device.IndexError{}, gather.Run(e, k))

	require.NoError(t, bag.Run(e, &device.Bag{Bags: kerneltest.RaggedBags(nil, []int64{0, 0}, 0, 0, device.BagSum)}))
	assert.Equal(t, &device.IndexError{Op: "test", Position: 1, Value: 5, Bound: 2},
		bag.Run(e, &device.Bag{Bags: kerneltest.RaggedBags([]int64{1, 5}, []int64{0, 2}, 2, 0, device.BagSum)}))
}

func TestSmallCallsAllocateNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector empties pools at random")
	}
	e, index := kerneltest.Tuned(4), []int64{3, 1, 4, 1, 5, 9, 2, 6}
	for _, dtype := range []device.DType{device.Float32, device.Float16} {
		table, other := kerneltest.Zeroed(dtype, 10*16), kerneltest.Zeroed(dtype, 10*16)
		add, cleared, gapped := kerneltest.RowScatter(table, 10, 16, index), kerneltest.RowScatter(table, 10, 16, index), kerneltest.RowScatter(table, 10, 16, index)
		cleared.Clear, gapped.Clear, gapped.Slice[0].Len = true, true, 15
		lookup, transposed := kerneltest.Mirror(add), kerneltest.RowScatter(table, 10, 16, index)
		transposed.Index.Coords[0].Stride, transposed.Slice[0].Dst, transposed.ExcludeSelf = 1, 10, true
		// This many entries take several blocks, and so a pass to check them.
		long := kerneltest.RowScatter(kerneltest.Zeroed(dtype, 64*300), 64, 300, slices.Repeat(index, 4))
		long.Index.Coords[0].Stride, long.Slice[0].Dst, long.ExcludeSelf = 1, 64, true
		calls := map[string]func() error{
			"gather":       func() error { return gather.Run(e, lookup) },
			"add":          func() error { return scatter.Run(e, add) },
			"transposed":   func() error { return scatter.Run(e, transposed) },
			"long":         func() error { return scatter.Run(e, long) },
			"clear":        func() error { return scatter.Run(e, cleared) },
			"clear a view": func() error { return scatter.Run(e, gapped) },
		}
		for mode := device.BagSum; mode <= device.BagMax; mode++ {
			bags := kerneltest.RaggedBags(index, []int64{0, 3, 8}, 10, 16, mode)
			pool := &device.Bag{Dst: add.Src, Src: table, Bags: bags}
			grad := &device.BagGrad{Dst: table, Src: add.Src, Bags: bags, Table: other, TableRow: 16, TableColumn: 1}
			calls["bag "+mode.String()] = func() error { return bag.Run(e, pool) }
			window := *grad
			window.Bags = kerneltest.RaggedBags(index, []int64{1, 3, 7}, 10, 16, mode)
			window.Bags.Window = true
			calls["window's gradient "+mode.String()] = func() error { return baggrad.Run(e, &window) }
			calls["bag gradient "+mode.String()] = func() error { return baggrad.Run(e, grad) }
		}
		mean, mixed := *add, *add
		mean.Combiner, mixed.Combiner, mixed.Src = device.Mean, device.Assign, kerneltest.Zeroed(device.Float32, 8*16)
		calls["mean"] = func() error { return scatter.Run(e, &mean) }
		calls["assign float32"] = func() error { return scatter.Run(e, &mixed) }
		for rule := device.SGD; rule <= device.RowAdagrad; rule++ {
			k := &device.Step{Dst: table, Src: add.Src, Bags: kerneltest.RaggedBags(index, []int64{0, 3, 8}, 10, 16, device.BagMean), Rule: rule}
			k.State = device.Matrix{Operand: kerneltest.Zeroed(device.Float32, 10*16), Row: 16, Column: 1}
			calls[fmt.Sprint("step ", rule)] = func() error { return step.Run(e, k) }
		}
		a, b, c := kerneltest.Zeroed(device.Int64, 11), kerneltest.Zeroed(device.Int64, 11), kerneltest.Zeroed(device.Int64, 11)
		order, unique := &device.Group{Index: add.Index, Order: a, Place: b, Offsets: c}, &device.Unique{Index: add.Index, Values: a, Inverse: b, Count: c}
		calls["group"] = func() error { return group.Run(e, order) }
		calls["unique"] = func() error { return group.RunUnique(e, unique) }
		for name, call := range calls {
			require.NoError(t, call())
			assert.Zero(t, testing.AllocsPerRun(20, func() { _ = call() }), "%s of %v", name, dtype)
		}
	}
}

// A row of halves may fit an int and its accumulators not, as a gibibyte does on 32 bits.
// The operands are shorter than they claim, since nothing may be read.
func TestScratchForRowsThatOverflowIsRefused(t *testing.T) {
	const columns = math.MaxInt/4 + 3
	e, halves := kerneltest.Tuned(2), kerneltest.Zeroed(device.Float16, 8)
	bags := func(mode device.BagMode) device.Bags {
		b := kerneltest.RaggedBags([]int64{0, 0}, []int64{0, 1, 2}, 1, columns, mode)
		b.Rows.Src = 0
		return b
	}
	state := device.Matrix{Operand: kerneltest.Zeroed(device.Float32, 1)}
	for _, mode := range []device.BagMode{device.BagSum, device.BagMean} {
		k := &device.Step{Dst: halves, Src: halves, Bags: bags(mode), Rule: device.RowAdagrad, State: state}
		assert.ErrorIs(t, step.Run(e, k), device.ErrOutOfMemory, "step of a %v", mode)
	}
	for _, mode := range []device.BagMode{device.BagMean, device.BagMax} {
		k := &device.BagGrad{Dst: halves, Src: halves, Table: halves, Bags: bags(mode)}
		assert.ErrorIs(t, baggrad.Run(e, k), device.ErrOutOfMemory, "gradient of a %v", mode)
	}
}

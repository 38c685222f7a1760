package scatter

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu/internal/gather"
	"github.com/sheaf/sheaf/cpu/internal/kerneltest"
	"github.com/sheaf/sheaf/device"
)

func TestScratchFollowsTheIndex(t *testing.T) {
	const entries, columns = 1000, 128
	r := rand.New(rand.NewPCG(1, 2))
	for _, dtype := range []device.DType{device.Float32, device.BFloat16} {
		allocated := func(rows int) float64 {
			index := make([]int64, entries)
			for i := range index {
				index[i] = r.Int64N(int64(rows))
			}
			k, e := kerneltest.RowScatter(kerneltest.Sparse(t, dtype, rows*columns), rows, columns, index), kerneltest.Tuned(2)
			var before, after runtime.MemStats
			runtime.GC()
			runtime.GC() // the second empties the pools
			runtime.ReadMemStats(&before)
			require.NoError(t, Run(e, k))
			runtime.ReadMemStats(&after)
			return float64(after.TotalAlloc - before.TotalAlloc)
		}
		assert.Less(t, allocated(1_000_000), 3*allocated(10_000), "%v", dtype)
	}
}

func TestOffsetsBeyond32Bits(t *testing.T) {
	if math.MaxInt == math.MaxInt32 || runtime.GOOS != "linux" {
		t.Skip("needs a large address space, whose untouched pages are free")
	}
	const columns = 64
	rows := 1<<32/(4*columns) + 10
	index := slices.Repeat([]int64{int64(rows - 1), 9, int64(rows - 2)}, 2000)
	k := kerneltest.RowScatter(kerneltest.Sparse(t, device.Float32, rows*columns), rows, columns, index)
	for i := range len(index) * columns {
		kerneltest.Put(k.Src, i, kerneltest.Value{Re: float64(1 + i/columns%3)})
	}
	require.NoError(t, Run(kerneltest.Tuned(2), k))
	require.NoError(t, gather.Run(kerneltest.Tuned(2), kerneltest.Mirror(k)))
	for i := range 3 * columns {
		require.Equal(t, kerneltest.Value{Re: float64(2000 * (1 + i/columns))}, kerneltest.Get(k.Src, i))
	}
}

func TestNoMemoryLeavesTheTableAlone(t *testing.T) {
	const rows = 1 << 23
	table := make([]float32, rows)
	k := kerneltest.RowScatter(kerneltest.OperandOf(device.Float32, table), rows, 1, []int64{7})
	kerneltest.Put(k.Src, 0, kerneltest.Value{Re: 1})
	k.Combiner, k.Index.Entries[0] = device.Mean, device.Axis{Len: min(1<<44, math.MaxInt-1)}
	require.NoError(t, k.Validate())
	require.ErrorIs(t, Run(kerneltest.Tuned(2), k), device.ErrOutOfMemory)
	require.Zero(t, table[7])
}

func TestUntouchedHalvesKeepTheirBits(t *testing.T) {
	for dtype, signalling := range map[device.DType]uint16{device.Float16: 0x7C01, device.BFloat16: 0x7F81} {
		table := []uint16{0, signalling, 0x8000}
		k := kerneltest.RowScatter(kerneltest.OperandOf(dtype, table), len(table), 1, make([]int64, 100_000))
		kerneltest.Put(k.Src, 0, kerneltest.Value{Re: 2})
		require.NoError(t, Run(kerneltest.Tuned(2), k))
		assert.Equal(t, []uint16{0x4000, signalling, 0x8000}, table, "%v", dtype)
	}
}

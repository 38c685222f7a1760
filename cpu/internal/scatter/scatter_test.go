package scatter

import (
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/kerneltest"
	"github.com/sheaf/sheaf/device"
)

func scratchOf(t *testing.T, j job, limits engine.Limits) int {
	t.Helper()
	k := j.kernel(t)
	return kerneltest.Scratch(t, limits, func(e *engine.Engine) error { return Run(e, k) })
}

// fixedScratch is more than the workers' lists and tiles and a short round, and less than any table or index below needs.
const fixedScratch = 8 << 20

func TestScratchFollowsTheIndex(t *testing.T) {
	for name, j := range map[string]job{
		"rows":             {device.Float32, 1_000_000, 128, 1000, nil},
		"rows of halves":   {device.BFloat16, 1_000_000, 128, 1000, nil},
		"single halves":    {device.BFloat16, 20_000_000, 1, 20_000, nil},
		"a mean":           {device.Float32, 1_000_000, 128, 1000, mean},
		"no old values":    {device.Float32, 1_000_000, 128, 1000, excludeSelf},
		"a prepared index": {device.Float32, 1_000_000, 128, 1000, prepared},
	} {
		assert.Less(t, scratchOf(t, j, engine.Tuned), fixedScratch, name)
	}
}

func TestLongScattersWorkInRounds(t *testing.T) {
	limits := engine.Tuned
	limits.Round, limits.MaxRound, limits.MaxTile = 1<<14, 1<<16, 1<<16
	const entries = 2_000_000 // whose records would take 16 MB
	for name, j := range map[string]job{
		"in place":                {device.Float32, 1_000_000, 1, entries, nil},
		"a gradient":              {device.Float32, 1_000_000, 1, entries, cleared},
		"halves in place":         {device.Float16, 100_000, 1, entries, nil},
		"a gradient of halves":    {device.Float16, 100_000, 1, entries, cleared},
		"a table for each column": {device.Float16, 100_000, 100, entries / 100, transposed},
	} {
		assert.Less(t, scratchOf(t, j, limits), fixedScratch, name)
	}
}

// BenchmarkStopTheWorld reports how long the runtime waits to stop a scatter of very wide rows.
func BenchmarkStopTheWorld(b *testing.B) {
	const columns = 16 << 20
	for _, c := range []device.Combiner{device.Assign, device.Add} {
		b.Run(c.String(), func(b *testing.B) {
			k, e := kerneltest.RowScatter(kerneltest.Zeroed(device.Float32, 2*columns), 2, columns, []int64{1, 0}), kerneltest.Tuned(1)
			k.Combiner = c
			var stop atomic.Bool
			var running sync.WaitGroup
			running.Go(func() {
				for !stop.Load() {
					assert.NoError(b, Run(e, k))
				}
			})
			var stats runtime.MemStats
			for b.Loop() {
				runtime.ReadMemStats(&stats) // stops the world
			}
			stop.Store(true)
			running.Wait()
		})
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
	// The first is bucketed, and the second sorted.
	for _, k.ExcludeSelf = range []bool{false, true} {
		require.NoError(t, Run(kerneltest.Tuned(2), k))
		for i := range 3 * columns {
			require.Equal(t, kerneltest.Value{Re: float64(2000 * (1 + i/columns))}, kerneltest.Get(k.Dst, int(index[i/columns])*columns+i%columns))
		}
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

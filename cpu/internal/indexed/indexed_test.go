package indexed

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu/internal/guard"
	"github.com/sheaf/sheaf/cpu/internal/race"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

func tuned(workers int) *Engine { return newEngine(routine.Usable()[0], workers, Tuned) }

func operandOf[T any](dtype device.DType, data []T) device.Operand {
	bytes := scalar.Bytes(unsafe.Pointer(unsafe.SliceData(data)), len(data)*dtype.Size())
	return device.Operand{Buffer: device.Host(bytes), DType: dtype}
}

func zeroed(dtype device.DType, n int) device.Operand {
	return device.Operand{Buffer: device.Host(make([]byte, n*dtype.Size())), DType: dtype}
}

// rowScatter returns an addition in place to the given rows of a matrix.
func rowScatter(table device.Operand, rows, columns int, index []int64) *device.Scatter {
	return &device.Scatter{
		Dst: table, Src: zeroed(table.DType, len(index)*columns), Combiner: device.Add,
		Index: device.Index{
			Values:  operandOf(device.Int64, index),
			Entries: []device.Axis{{Len: len(index), Src: columns, Index: 1}},
			Coords:  []device.Coord{{Bound: rows, Stride: columns}},
		},
		Slice: []device.Axis{{Len: columns, Dst: 1, Src: 1}},
	}
}

// mirror returns the gather that reads what a rowScatter writes.
func mirror(k *device.Scatter) *device.Gather {
	g := &device.Gather{Dst: k.Src, Src: k.Dst, Index: k.Index, Slice: k.Slice}
	g.Index.Entries = []device.Axis{{Len: k.Index.Entries[0].Len, Dst: k.Slice[0].Len, Index: 1}}
	return g
}

func raggedBags(index, offsets []int64, rows, columns int, mode device.BagMode) device.Bags {
	return device.Bags{
		Index: device.Index{
			Op:      "test",
			Values:  operandOf(device.Int64, index),
			Entries: []device.Axis{{Len: len(index), Index: 1}},
			Coords:  []device.Coord{{Bound: rows, Stride: columns}},
		},
		Offsets: operandOf(device.Int64, offsets),
		Rows:    device.Axis{Len: len(offsets) - 1, Index: 1, Dst: columns, Src: columns},
		Columns: device.Axis{Len: columns, Dst: 1, Src: 1},
		Mode:    mode,
	}
}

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
		bags := raggedBags([]int64{0, 7, 2}, c.offsets, 3, 1, device.BagSum)
		want := &device.OffsetError{Op: "test", Position: c.position, Value: c.offsets[c.position], Bags: len(c.offsets) - 1, Entries: 3}
		assert.Equal(t, want, tuned(1).Bag(&device.Bag{Bags: bags}))
		assert.Equal(t, want, tuned(1).BagGrad(&device.BagGrad{Dst: zeroed(device.Float32, 3), Src: zeroed(device.Float32, 3), Bags: bags}))
	}
}

func TestCheckOnly(t *testing.T) {
	e, index := tuned(3), make([]int64, 100_000)
	k := &device.Gather{Index: rowScatter(zeroed(device.Bool, 1), 1, 1, index).Index}
	require.NoError(t, e.Gather(k))

	index[70_000], index[90_000] = 1, -1
	assert.Equal(t, &device.IndexError{Position: 70_000, Value: 1, Bound: 1}, e.Gather(k))

	k.Index.Coords[0].Bound = 0
	assert.Equal(t, &device.IndexError{}, e.Gather(k))

	require.NoError(t, e.Bag(&device.Bag{Bags: raggedBags(nil, []int64{0, 0}, 0, 0, device.BagSum)}))
	assert.Equal(t, &device.IndexError{Op: "test", Position: 1, Value: 5, Bound: 2},
		e.Bag(&device.Bag{Bags: raggedBags([]int64{1, 5}, []int64{0, 2}, 2, 0, device.BagSum)}))
}

func TestSmallCallsAllocateNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector empties pools at random")
	}
	e, index := tuned(4), []int64{3, 1, 4, 1, 5, 9, 2, 6}
	for _, dtype := range []device.DType{device.Float32, device.Float16} {
		table, other := zeroed(dtype, 10*16), zeroed(dtype, 10*16)
		add, cleared, gapped := rowScatter(table, 10, 16, index), rowScatter(table, 10, 16, index), rowScatter(table, 10, 16, index)
		cleared.Clear, gapped.Clear, gapped.Slice[0].Len = true, true, 15
		gather, transposed := mirror(add), rowScatter(table, 10, 16, index)
		transposed.Index.Coords[0].Stride, transposed.Slice[0].Dst, transposed.ExcludeSelf = 1, 10, true
		// So many entries take several blocks, and so a pass to check them.
		long := rowScatter(zeroed(dtype, 64*300), 64, 300, slices.Repeat(index, 4))
		long.Index.Coords[0].Stride, long.Slice[0].Dst, long.ExcludeSelf = 1, 64, true
		calls := map[string]func() error{
			"gather":       func() error { return e.Gather(gather) },
			"add":          func() error { return e.Scatter(add) },
			"transposed":   func() error { return e.Scatter(transposed) },
			"long":         func() error { return e.Scatter(long) },
			"clear":        func() error { return e.Scatter(cleared) },
			"clear a view": func() error { return e.Scatter(gapped) },
		}
		for mode := device.BagSum; mode <= device.BagMax; mode++ {
			bags := raggedBags(index, []int64{0, 3, 8}, 10, 16, mode)
			bag := &device.Bag{Dst: add.Src, Src: table, Bags: bags}
			grad := &device.BagGrad{Dst: table, Src: add.Src, Bags: bags, Table: other, TableRow: 16, TableColumn: 1}
			calls["bag "+mode.String()] = func() error { return e.Bag(bag) }
			calls["bag gradient "+mode.String()] = func() error { return e.BagGrad(grad) }
		}
		for name, call := range calls {
			require.NoError(t, call())
			assert.Zero(t, testing.AllocsPerRun(20, func() { _ = call() }), "%s of %v", name, dtype)
		}
	}
}

func TestScratchFollowsTheIndex(t *testing.T) {
	const entries, columns = 1000, 128
	r := rand.New(rand.NewPCG(1, 2))
	for _, dtype := range []device.DType{device.Float32, device.BFloat16} {
		allocated := func(rows int) float64 {
			index := make([]int64, entries)
			for i := range index {
				index[i] = r.Int64N(int64(rows))
			}
			k, e := rowScatter(sparse(t, dtype, rows*columns), rows, columns, index), tuned(2)
			var before, after runtime.MemStats
			runtime.GC()
			runtime.GC() // the second empties the pools
			runtime.ReadMemStats(&before)
			require.NoError(t, e.Scatter(k))
			runtime.ReadMemStats(&after)
			return float64(after.TotalAlloc - before.TotalAlloc)
		}
		assert.Less(t, allocated(1_000_000), 3*allocated(10_000), "%v", dtype)
	}
}

// sparse returns n zeros that take no memory until they are written.
func sparse(t *testing.T, dtype device.DType, n int) device.Operand {
	t.Helper()
	return device.Operand{Buffer: device.Host(guard.New(t, n*dtype.Size())), DType: dtype}
}

func TestOffsetsBeyond32Bits(t *testing.T) {
	if math.MaxInt == math.MaxInt32 || runtime.GOOS != "linux" {
		t.Skip("needs a large address space, whose untouched pages are free")
	}
	const columns = 64
	rows := 1<<32/(4*columns) + 10
	index := slices.Repeat([]int64{int64(rows - 1), 9, int64(rows - 2)}, 2000)
	k := rowScatter(sparse(t, device.Float32, rows*columns), rows, columns, index)
	for i := range len(index) * columns {
		put(k.Src, i, value{re: float64(1 + i/columns%3)})
	}
	require.NoError(t, tuned(2).Scatter(k))
	require.NoError(t, tuned(2).Gather(mirror(k)))
	for i := range 3 * columns {
		require.Equal(t, value{re: float64(2000 * (1 + i/columns))}, get(k.Src, i))
	}
}

func TestNoMemoryLeavesTheTableAlone(t *testing.T) {
	const rows = 1 << 23
	table := make([]float32, rows)
	k := rowScatter(operandOf(device.Float32, table), rows, 1, []int64{7})
	put(k.Src, 0, value{re: 1})
	k.Index.Entries[0] = device.Axis{Len: min(1<<44, math.MaxInt-1)}
	require.NoError(t, k.Validate())
	require.ErrorIs(t, tuned(2).Scatter(k), device.ErrOutOfMemory)
	require.Zero(t, table[7])
}

func TestUntouchedHalvesKeepTheirBits(t *testing.T) {
	for dtype, signalling := range map[device.DType]uint16{device.Float16: 0x7C01, device.BFloat16: 0x7F81} {
		table := []uint16{0, signalling, 0x8000}
		k := rowScatter(operandOf(dtype, table), len(table), 1, make([]int64, 100_000))
		put(k.Src, 0, value{re: 2})
		require.NoError(t, tuned(2).Scatter(k))
		assert.Equal(t, []uint16{0x4000, signalling, 0x8000}, table, "%v", dtype)
	}
}

func TestHeavyItemsAreSplitAndGoFirst(t *testing.T) {
	assert.Equal(t, []share{
		{1, strip{0, 16}, nil}, {1, strip{16, 16}, nil}, {1, strip{32, 8}, nil},
		{0, strip{0, 40}, nil}, {2, strip{0, 40}, nil},
	}, shares([]int64{1, 1000, 0}, 16, byColumns(40, 4)))
}

func TestWorkersGetEqualNumbersOfTasks(t *testing.T) {
	e := tuned(16)
	for load, want := range map[float64]int{0.5: 1, 4.5: 5, 15.5: 16, 20: 32, 1e9: 256} {
		assert.Equal(t, want, e.tasks(load*float64(e.Task)), "for the traffic of %v tasks", load)
	}
}

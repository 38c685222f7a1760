package baggrad

import (
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/kerneltest"
	"github.com/sheaf/sheaf/device"
)

func TestBagGrad(t *testing.T) {
	kerneltest.Try(t, Run, func(d *kerneltest.Rand) *device.BagGrad {
		k := &device.BagGrad{Clear: d.OneIn(2)}
		if k.Bags, k.Dst, k.Src = d.Gradient(); k.Bags.Mode == device.BagMax {
			k.Table = d.Operand(kerneltest.OneOf(d, k.Dst.DType, k.Src.DType), true,
				kerneltest.DimOf(k.Bags.Index.Coords[0].Bound, &k.TableRow), kerneltest.DimOf(k.Bags.Columns.Len, &k.TableColumn))
		}
		return k
	})
}

// wide draws bags of a dense table whose rows fill some vectors, which the draws above seldom give.
func wide(d *kerneltest.Rand, dtype device.DType, mode device.BagMode) *device.BagGrad {
	d.Budget = 300
	k := &device.BagGrad{Bags: d.Bags(dtype), Clear: d.OneIn(2)}
	b, rows := &k.Bags, &k.Bags.Index.Coords[0]
	b.Mode, b.Index.Weights, b.Columns.Len = mode, device.Operand{}, 8+d.IntN(80)
	k.Dst = d.Operand(dtype, false, kerneltest.DimOf(rows.Bound, &rows.Stride), kerneltest.DimOf(b.Columns.Len, &b.Columns.Dst))
	k.Src = d.BagsMatrix(dtype, true, b, kerneltest.SrcOf)
	return k
}

func TestMaximaOfWideRows(t *testing.T) {
	kerneltest.Try(t, Run, func(d *kerneltest.Rand) *device.BagGrad {
		k := wide(d, kerneltest.OneOf(d, kerneltest.Floats...), device.BagMax)
		k.Table = d.Operand(k.Dst.DType, true, kerneltest.DimOf(k.Bags.Index.Coords[0].Bound, &k.TableRow), kerneltest.DimOf(k.Bags.Columns.Len, &k.TableColumn))
		return k
	})
}

func TestMeansByPreparedIndex(t *testing.T) {
	kerneltest.Try(t, Run, func(d *kerneltest.Rand) *device.BagGrad {
		k := wide(d, device.Float32, device.BagMean)
		d.Prepare(&k.Bags.Index)
		return k
	})
}

// evenBags returns the gradient of the given number of bags of equal length, whose entries go all
// over the table.
func evenBags(t *testing.T, mode device.BagMode, rows, columns, bags, members int) *device.BagGrad {
	t.Helper()
	values, offsets := make([]int64, bags*members), make([]int64, bags+1)
	for i := range values {
		values[i], offsets[i/members+1] = int64(i)*7919%int64(rows), int64(i+1)
	}
	return &device.BagGrad{
		Dst: kerneltest.Sparse(t, device.Float16, rows*columns), Src: kerneltest.Zeroed(device.Float16, bags*columns),
		Bags: kerneltest.RaggedBags(values, offsets, rows, columns, mode),
	}
}

// fixedScratch is more than the workers' own lists and tiles.
const fixedScratch = 4 << 20

func TestScratchOfATransposedTable(t *testing.T) {
	const rows, bags, members = 2_000_000, 25_000, 20
	k := evenBags(t, device.BagSum, rows, 2, bags, members)
	k.Bags.Index.Coords[0].Stride, k.Bags.Columns.Dst = 1, rows
	assert.Less(t, kerneltest.Scratch(t, engine.Tuned, func(e *engine.Engine) error { return Run(e, k) }), 16*bags*members+fixedScratch)
}

func TestScratchOfMaxima(t *testing.T) {
	const rows, columns, bags = 1000, 64, 40_000 // whose winners would take 10 MB
	limits := engine.Tuned
	limits.MaxRound = 1 << 12
	k := evenBags(t, device.BagMax, rows, columns, bags, 1)
	k.Table, k.TableRow, k.TableColumn = kerneltest.Zeroed(device.Float16, rows*columns), columns, 1
	for _, k.Clear = range []bool{false, true} {
		assert.Less(t, kerneltest.Scratch(t, limits, func(e *engine.Engine) error { return Run(e, k) }), fixedScratch)
	}
}

func TestWinnersBeyond32Bits(t *testing.T) {
	if math.MaxInt == math.MaxInt32 || runtime.GOOS != "linux" {
		t.Skip("needs a large address space, whose untouched pages are free")
	}
	var last int64 = math.MaxInt32 + 5
	rows := int(last) + 1
	k := &device.BagGrad{
		Dst: kerneltest.Sparse(t, device.Float16, rows), Src: kerneltest.Zeroed(device.Float16, 1),
		Bags:  kerneltest.RaggedBags([]int64{3, last}, []int64{0, 2}, rows, 1, device.BagMax),
		Table: kerneltest.Sparse(t, device.Float16, rows), TableRow: 1,
	}
	kerneltest.Put(k.Src, 0, kerneltest.Value{Re: 7})
	kerneltest.Put(k.Table, rows-1, kerneltest.Value{Re: 1})
	require.NoError(t, Run(kerneltest.Tuned(2), k))
	assert.Equal(t, kerneltest.Value{Re: 7}, kerneltest.Get(k.Dst, rows-1))
	assert.Zero(t, kerneltest.Get(k.Dst, 3))
}

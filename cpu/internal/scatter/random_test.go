package scatter

import (
	"slices"
	"testing"

	"github.com/sheaf/sheaf/cpu/internal/kerneltest"
	"github.com/sheaf/sheaf/device"
)

func TestScatter(t *testing.T) {
	kerneltest.Try(t, Run, func(d *kerneltest.Rand) *device.Scatter {
		k, dtype := &device.Scatter{Clear: d.OneIn(2)}, d.DType()
		k.Index, k.Slice, k.Dst, k.Src = d.Indexed(dtype, d.Beside(dtype), kerneltest.DstOf, kerneltest.SrcOf, true)
		d.Combiner(k)
		return k
	})
}

func TestScatterRuns(t *testing.T) {
	kerneltest.Try(t, Run, func(d *kerneltest.Rand) *device.Scatter {
		k, dtype := &device.Scatter{Clear: d.OneIn(2)}, kerneltest.OneOf(d, device.Float32, d.DType(), d.DType())
		k.Index, k.Dst, k.Src = d.Samples(dtype, kerneltest.DstOf, kerneltest.SrcOf)
		if d.OneIn(4) {
			k.Index.Entries[1].Src = 0
		}
		d.Combiner(k)
		return k
	})
}

func TestExpandedIndex(t *testing.T) {
	kerneltest.Try(t, Run, func(d *kerneltest.Rand) *device.Scatter {
		k := &device.Scatter{Clear: d.OneIn(2)}
		k.Index, k.Dst, k.Src = d.Expanded(d.DType(), kerneltest.DstOf, kerneltest.SrcOf)
		d.Combiner(k)
		return k
	})
}

// Many entries meet a small table in place, and so work on private copies.
func TestScatterOnPrivateCopies(t *testing.T) {
	kerneltest.Try(t, Run, func(d *kerneltest.Rand) *device.Scatter {
		k, dtype := &device.Scatter{Slice: []device.Axis{{Len: kerneltest.OneOf(d, 1, 1, 3)}}}, d.DType()
		entries := []device.Axis{{Len: 300 + d.IntN(500)}}
		d.Budget = 1
		k.Index = d.Index(entries, 1)
		rows, row := &k.Index.Coords[0], &k.Slice[0]
		k.Dst = d.Operand(dtype, false, kerneltest.DimOf(rows.Bound, &rows.Stride), kerneltest.DimOf(row.Len, &row.Dst))
		k.Src = d.Operand(d.Beside(dtype), true, kerneltest.DimOf(entries[0].Len, &entries[0].Src), kerneltest.DimOf(row.Len, &row.Src))
		d.Combiner(k)
		return k
	})
}

// Halves in place work on a private copy, and are widened run by run if their runs have gaps.
func TestScatterRunsOfHalves(t *testing.T) {
	kerneltest.Try(t, Run, func(d *kerneltest.Rand) *device.Scatter {
		k, dtype := &device.Scatter{Combiner: device.Add}, kerneltest.OneOf(d, device.Float16, device.BFloat16)
		d.Budget = 1
		k.Index, k.Dst, k.Src = d.Samples(dtype, kerneltest.DstOf, kerneltest.SrcOf)
		k.Index.Entries[1].Len--
		return k
	})
}

// Most entries go to one row of some width, so workers take turns at it.
func TestScatterToHotRows(t *testing.T) {
	kerneltest.Try(t, Run, func(d *kerneltest.Rand) *device.Scatter {
		k, dtype := &device.Scatter{Clear: d.OneIn(2), Slice: []device.Axis{{Len: 8 + d.IntN(kerneltest.OneOf(d, 30, 200))}}}, d.DType()
		k.Combiner = kerneltest.OneOf(d, 0, device.Add)
		entries := []device.Axis{{Len: 50 + d.IntN(100)}}
		d.Budget = 1
		k.Index = d.Index(entries, 1)
		for i := range entries[0].Len {
			if !d.OneIn(8) {
				kerneltest.Put(k.Index.Values, i*entries[0].Index, kerneltest.Value{})
			}
		}
		rows, row := &k.Index.Coords[0], &k.Slice[0]
		k.Dst = d.Operand(dtype, false, kerneltest.DimOf(rows.Bound, &rows.Stride), kerneltest.DimOf(row.Len, &row.Dst))
		k.Src = d.Operand(d.Beside(dtype), true, kerneltest.DimOf(entries[0].Len, &entries[0].Src), kerneltest.DimOf(row.Len, &row.Src))
		d.Combiner(k)
		return k
	})
}

func TestScatterByPreparedIndex(t *testing.T) {
	kerneltest.Try(t, Run, func(d *kerneltest.Rand) *device.Scatter {
		k, dtype := &device.Scatter{Clear: d.OneIn(2)}, d.DType()
		k.Index, k.Slice, k.Dst, k.Src = d.Indexed(dtype, d.Beside(dtype), kerneltest.DstOf, kerneltest.SrcOf, true)
		d.Combiner(k)
		if !slices.ContainsFunc(k.Index.Entries, func(a device.Axis) bool { return a.Dst != 0 }) {
			d.Prepare(&k.Index)
		}
		return k
	})
}

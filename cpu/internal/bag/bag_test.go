package bag

import (
	"testing"

	"github.com/sheaf/sheaf/cpu/internal/kerneltest"
	"github.com/sheaf/sheaf/device"
)

// draw returns bags of any kind, their table, and the dtype in which it is read.
func draw(d *kerneltest.Rand, quantised bool) (b device.Bags, table device.Operand, how device.Encoding, dtype device.DType) {
	dtype = kerneltest.OneOf(d, kerneltest.Floats...)
	if quantised {
		dtype, d.Budget = device.Float32, d.Budget/8
	}
	b = d.Bags(dtype)
	d.Extend(&b)
	if quantised {
		table, how = d.Encoded(&b.Index, &b.Columns)
		return b, table, how, dtype
	}
	rows := &b.Index.Coords[0]
	table = d.Operand(dtype, true, kerneltest.DimOf(rows.Bound, &rows.Stride), kerneltest.DimOf(b.Columns.Len, &b.Columns.Src))
	return b, table, how, dtype
}

func eachKindOfTable(t *testing.T, f func(t *testing.T, quantised bool)) {
	t.Helper()
	t.Parallel()
	t.Run("plain", func(t *testing.T) { f(t, false) })
	t.Run("quantised", func(t *testing.T) { f(t, true) })
}

func TestBag(t *testing.T) {
	eachKindOfTable(t, func(t *testing.T, quantised bool) {
		kerneltest.Try(t, Run, func(d *kerneltest.Rand) *device.Bag {
			b, table, how, dtype := draw(d, quantised)
			k := &device.Bag{Src: table, Bags: b, Encoding: how}
			k.Dst = d.BagsMatrix(d.Beside(dtype), false, &k.Bags, kerneltest.DstOf)
			return k
		})
	})
}

func TestWeightsGrad(t *testing.T) {
	eachKindOfTable(t, func(t *testing.T, quantised bool) {
		kerneltest.Try(t, RunWeightsGrad, func(d *kerneltest.Rand) *device.BagWeightsGrad {
			b, table, how, dtype := draw(d, quantised)
			b.Mode, b.Index.Weights = min(b.Mode, device.BagMean), device.Operand{}
			k, other := &device.BagWeightsGrad{Src: table, Bags: b, Encoding: how}, d.Beside(dtype)
			k.Grad = d.BagsMatrix(kerneltest.OneOf(d, dtype, other), true, &k.Bags, kerneltest.DstOf)
			k.Dst = d.PerEntry(kerneltest.OneOf(d, dtype, other), &k.Bags.Index)
			return k
		})
	})
}

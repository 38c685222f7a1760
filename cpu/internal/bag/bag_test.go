package bag

import (
	"testing"

	"github.com/sheaf/sheaf/cpu/internal/kerneltest"
	"github.com/sheaf/sheaf/device"
)

func TestBag(t *testing.T) {
	kerneltest.Try(t, Run, func(d *kerneltest.Rand) *device.Bag {
		dtype := kerneltest.OneOf(d, kerneltest.Floats...)
		k := &device.Bag{Bags: d.Bags(dtype)}
		b := &k.Bags
		k.Src = d.Operand(dtype, true, kerneltest.DimOf(b.Index.Coords[0].Bound, &b.Index.Coords[0].Stride), kerneltest.DimOf(b.Columns.Len, &b.Columns.Src))
		k.Dst = d.Operand(kerneltest.OneOf(d, dtype, dtype.Wide()), false, kerneltest.DimOf(b.Rows.Len, &b.Rows.Dst), kerneltest.DimOf(b.Columns.Len, &b.Columns.Dst))
		return k
	})
}

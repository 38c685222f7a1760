package baggrad

import (
	"testing"

	"github.com/sheaf/sheaf/cpu/internal/kerneltest"
	"github.com/sheaf/sheaf/device"
)

func TestBagGrad(t *testing.T) {
	kerneltest.Try(t, Run, func(d *kerneltest.Rand) *device.BagGrad {
		dtype := kerneltest.OneOf(d, kerneltest.Floats...)
		k := &device.BagGrad{Bags: d.Bags(dtype), Clear: d.OneIn(2)}
		b := &k.Bags
		rows := &b.Index.Coords[0]
		k.Dst = d.Operand(dtype, false, kerneltest.DimOf(rows.Bound, &rows.Stride), kerneltest.DimOf(b.Columns.Len, &b.Columns.Dst))
		k.Src = d.Operand(dtype, true, kerneltest.DimOf(b.Rows.Len, &b.Rows.Src), kerneltest.DimOf(b.Columns.Len, &b.Columns.Src))
		if b.Mode == device.BagMax {
			k.Table = d.Operand(dtype, true, kerneltest.DimOf(rows.Bound, &k.TableRow), kerneltest.DimOf(b.Columns.Len, &k.TableColumn))
		}
		return k
	})
}

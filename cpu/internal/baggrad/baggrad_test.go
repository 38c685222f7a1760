package baggrad

import (
	"testing"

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

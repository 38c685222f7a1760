package gather

import (
	"testing"

	"github.com/sheaf/sheaf/cpu/internal/kerneltest"
	"github.com/sheaf/sheaf/device"
)

func TestGather(t *testing.T) {
	kerneltest.Try(t, Run, func(d *kerneltest.Rand) *device.Gather {
		k, dtype := new(device.Gather), d.DType()
		k.Index, k.Slice, k.Src, k.Dst = d.Indexed(dtype, kerneltest.OneOf(d, dtype, dtype.Wide()), kerneltest.SrcOf, kerneltest.DstOf, false)
		return k
	})
}

func TestGatherRuns(t *testing.T) {
	kerneltest.Try(t, Run, func(d *kerneltest.Rand) *device.Gather {
		k := new(device.Gather)
		k.Index, k.Src, k.Dst = d.Samples(kerneltest.OneOf(d, device.Float32, d.DType()), kerneltest.SrcOf, kerneltest.DstOf)
		return k
	})
}

func TestExpandedGather(t *testing.T) {
	kerneltest.Try(t, Run, func(d *kerneltest.Rand) *device.Gather {
		k := new(device.Gather)
		k.Index, k.Src, k.Dst = d.Expanded(d.DType(), kerneltest.SrcOf, kerneltest.DstOf)
		return k
	})
}

package gather

import (
	"testing"

	"github.com/sheaf/sheaf/cpu/internal/kerneltest"
	"github.com/sheaf/sheaf/device"
)

func TestGather(t *testing.T) {
	kerneltest.Try(t, Run, func(d *kerneltest.Rand) *device.Gather {
		k, dtype := new(device.Gather), d.DType()
		k.Index, k.Slice, k.Src, k.Dst = d.Indexed(dtype, d.Beside(dtype), kerneltest.SrcOf, kerneltest.DstOf, false)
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

func TestDecodingGather(t *testing.T) {
	kerneltest.Try(t, Run, func(d *kerneltest.Rand) *device.Gather {
		k := &device.Gather{Slice: []device.Axis{{Len: 1 + d.IntN(100)}}}
		entries := []device.Axis{{Len: 1 + d.IntN(20)}, {Len: 1 + d.IntN(4)}}[:d.IntN(3)]
		d.Budget = 1
		k.Index = d.Index(entries, 1)
		k.Src, k.Encoding = d.Encoded(&k.Index, &k.Slice[0])
		var dims []kerneltest.Dim
		for i := range entries {
			dims = append(dims, kerneltest.DimOf(entries[i].Len, &entries[i].Dst))
		}
		k.Dst = d.Operand(d.Beside(device.Float32), false, append(dims, kerneltest.DimOf(k.Slice[0].Len, &k.Slice[0].Dst))...)
		return k
	})
}

package step

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/kerneltest"
	"github.com/sheaf/sheaf/device"
)

func TestStep(t *testing.T) {
	kerneltest.Try(t, Run, func(d *kerneltest.Rand) *device.Step {
		k := &device.Step{Rule: kerneltest.OneOf(d, device.SGD, device.Adagrad, device.RowAdagrad), Rate: d.Float64(), Epsilon: kerneltest.OneOf(d, 0, 1e-8)}
		if k.Bags, k.Dst, k.Src = d.Gradient(); k.Bags.Mode == device.BagMax {
			k.Bags.Mode = device.BagSum
		}
		dims := []kerneltest.Dim{kerneltest.DimOf(k.Bags.Index.Coords[0].Bound, &k.State.Row), kerneltest.DimOf(k.Bags.Columns.Len, &k.State.Column)}
		switch k.Rule {
		case device.SGD:
			return k
		case device.RowAdagrad:
			dims = dims[:1]
		}
		// Sums of squares are not negative.
		k.State.Operand = d.Operand(k.Dst.DType.Wide(), false, dims...)
		for i := range (k.State.Buffer.Len() - k.State.Offset) / k.State.DType.Size() {
			kerneltest.Put(k.State.Operand, i, kerneltest.Value{Re: math.Abs(kerneltest.Get(k.State.Operand, i).Re)})
		}
		return k
	})
}

func TestScratchFollowsTheIndex(t *testing.T) {
	const rows, columns, entries = 1 << 20, 64, 2000
	values := make([]int64, entries)
	for i := range values {
		values[i] = int64(i * (rows / entries))
	}
	for _, dtype := range []device.DType{device.Float32, device.BFloat16} {
		k := &device.Step{
			Dst: kerneltest.Sparse(t, dtype, rows*columns), Src: kerneltest.Zeroed(dtype, columns), Rule: device.RowAdagrad,
			Bags:  kerneltest.RaggedBags(values, []int64{0, entries}, rows, columns, device.BagSum),
			State: device.Matrix{Operand: kerneltest.Sparse(t, device.Float32, rows), Row: 1},
		}
		assert.Less(t, kerneltest.Scratch(t, engine.Tuned, func(e *engine.Engine) error { return Run(e, k) }), 2*rows, "%v", dtype)
	}
}

package ops_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

func sortError(_, _, _ *tensor.Tensor, err error) error { return err }

func TestWrongJobArgumentsNameTheirCause(t *testing.T) {
	s, x, two, rows := cpu.Stream(), floats(3, 4), ints(2), floats(2, 4)
	shape, bags, state, sgd := []int{3, 4}, ints(2, 5), floats(3), ops.SGD(1)
	f16, bf16, bytes := zeros(tensor.Float16, 2, 4), zeros(tensor.BFloat16, 3, 4), zeros(tensor.Uint8, 3, 6)
	codes, prepared := ops.Decode(tensor.Uint8Codes), must(ops.Prepare(s, two, 3))
	for _, c := range []struct {
		err  error
		want string
	}{
		{errorOf(ops.Cast(s, x, tensor.Complex64)), "no cast from float32 to complex64"},
		{errorOf(ops.Cast(s, x, 0)), "no cast from float32 to DType(0)"},
		{errorOf(ops.Concat(s, nil, 0)), "no tensors to join"},
		{errorOf(ops.Concat(s, list{x, nil}, 0)), "xs[1]: the tensor is nil"},
		{errorOf(ops.Concat(s, list{floats()}, 0)), "for rank 0"},
		{errorOf(ops.Concat(s, list{x, bf16}, 0)), "xs[1] has dtype bfloat16, but xs[0] has float32"},
		{errorOf(ops.Concat(s, list{x, rows}, 1)), "may differ only on axis 1"},
		{errorOf(ops.Concat(s, list{zeros(tensor.Int8, 0, math.MaxInt), zeros(tensor.Int8, 0, 1)}, 1)), "overflows"},
		{sortError(ops.Group(s, two, -1)), "the bound -1 is negative"},
		{sortError(ops.Group(s, two, math.MaxInt)), "no room for n+1 offsets"},
		{sortError(ops.Group(s, two, 3, ops.As(tensor.Int16))), "the results are int32 or int64"},
		{sortError(ops.Group(s, two, 3, ops.Into(ints(2)))), "Into has 1 tensors, but the op writes 3"},
		{sortError(ops.Unique(s, two, 3, ops.Into(ints(2), two, ints()))), "Into[1]: the tensor overlaps index"},
		{errorOf(ops.Prepare(s, two, 3, ops.Into(ints(2)))), "Into does not apply"},
		{errorOf(ops.Prepare(s, x, 3)), "must hold integers"},
		{errorOf(ops.Cast(s, two, tensor.Int64, ops.Into(prepared))), "prepared index and is read-only"},
		{errorOf(ops.Cast(s, ints(1), tensor.Int64, ops.Into(must(prepared.Slice(0, 0, 1))))), "prepared index and is read-only"},
		{errorOf(tensor.Data[int64](prepared)), "prepared index"},
		{errorOf(prepared.Pointer(s)), "prepared index"},
		{errorOf(ops.Scatter(s, bf16, two, f16, 0, ops.Add)), "updates has dtype float16, but x has bfloat16"},
		{errorOf(ops.Scatter(s, x, two, f16, 0, ops.Add, ops.Weights(zeros(tensor.BFloat16)))), "Weights has dtype bfloat16, but updates has float16"},
		{errorOf(ops.Scatter(s, ints(3), two, ints(), 0, ops.Mean)), "mean takes only real floats"},
		{errorOf(ops.Scatter(s, x, two, rows, 0, ops.Mean, ops.Weights(floats()))), "Weights goes with Add"},
		{errorOf(ops.Gather(s, bf16, two, 0, ops.As(tensor.Float16))), "As cannot make float16 from bfloat16"},
		{errorOf(ops.GatherGrad(s, shape, two, rows, 0, sgd)), "SGD needs Into"},
		{errorOf(ops.GatherGrad(s, shape, two, rows, 0, sgd, ops.Into(x), ops.Accumulate())), "Accumulate does not go with SGD"},
		{errorOf(ops.GatherGrad(s, shape, two, rows, 0, sgd, ops.Into(x), ops.Overwrite())), "Overwrite does not go with SGD"},
		{errorOf(ops.GatherGrad(s, shape, two, rows, 0, sgd, ops.Into(x), ops.Adagrad(state, 1, 0))), "SGD does not go with Adagrad"},
		{errorOf(ops.GatherGrad(s, shape, two, floats(3, 2), 1, sgd, ops.Into(x))), "rows of a matrix, not axis 1"},
		{errorOf(ops.GatherGrad(s, shape, two, ints(2, 4), 0, sgd, ops.Into(ints(3, 4)))), "needs real floats"},
		{errorOf(ops.GatherGrad(s, shape, two, rows, 0, sgd, ops.Into(nil))), "Into: the tensor is nil"},
		{errorOf(ops.GatherGrad(s, shape, two, rows, 0, ops.Adagrad(nil, 1, 0), ops.Into(x))), "state: the tensor is nil"},
		{errorOf(ops.GatherGrad(s, shape, two, rows, 0, ops.Adagrad(x, 1, 0), ops.Into(x))), "state: the tensor overlaps Into"},
		{errorOf(ops.GatherGrad(s, shape, two, rows, 0, ops.Adagrad(state.ReadOnly(), 1, 0), ops.Into(x))), "state: the tensor is a read-only view"},
		{errorOf(ops.GatherGrad(s, shape, two, rows, 0, ops.Adagrad(floats(4), 1, 0), ops.Into(x))), "or [3] for the row-wise rule"},
		{errorOf(ops.GatherGrad(s, shape, two, rows, 0, ops.Adagrad(bf16, 1, 0), ops.Into(bf16))), "a table of bfloat16 needs float32"},
		{errorOf(ops.EmbeddingBagGrad(s, x, bags, nil, rows, ops.BagMax, sgd, ops.Into(x))), "SGD goes with BagSum or BagMean"},
		{errorOf(ops.EmbeddingBagWeightsGrad(s, x, bags, nil, rows, ops.BagMax)), "BagMax takes no Weights"},
		{errorOf(ops.EmbeddingBag(s, x, bags, nil, ops.BagSum, ops.Tables(ints(1)))), "at least one table"},
		{errorOf(ops.EmbeddingBag(s, x, bags, nil, ops.BagSum, ops.Tables(ints(4)))), "2 bags, which 3 tables cannot share"},
		{errorOf(ops.EmbeddingBagGrad(s, x, bags, nil, rows, ops.BagSum, ops.Tables(ints(3)))), "the op's result has [1 2 4]"},
		{errorOf(ops.Gather(s, x, two, 0, codes)), "x is float32[3 4], but a table in uint8 is a uint8 matrix"},
		{errorOf(ops.Gather(s, bytes, two, 1, codes)), "needs axis 0"},
		{errorOf(ops.Gather(s, bytes, two, 0, ops.Decode(tensor.Q8_0))), "a row of 6 bytes is not whole blocks of q8_0"},
		{errorOf(ops.Gather(s, bytes, two, 0, ops.Decode(99))), "Format(99) is not a format"},
		{errorOf(ops.Gather(s, x, two, 0, ops.Scales(floats(), nil))), "Scales needs Decode with float8 or integer codes"},
		{errorOf(ops.Gather(s, bytes, two, 0, codes, ops.Scales(nil, floats()))), "scale: the tensor is nil"},
		{errorOf(ops.Gather(s, bytes, two, 0, codes, ops.Scales(floats(3), nil))), "shape [3], which is ambiguous"},
		{errorOf(ops.Gather(s, bytes, two, 0, codes, ops.Scales(floats(3, 4), nil))), "4 groups in a row, which do not divide its 6 values"},
		{errorOf(ops.Gather(s, bytes, two, 0, codes, ops.Scales(floats(3, 2), floats(3, 3)))), "scale does not fit 3 rows of 3 groups"},
		{errorOf(ops.Gather(s, bytes, two, 0, codes, ops.Scales(floats(), ints()))), "bias has dtype int64"},
	} {
		assert.ErrorContains(t, c.err, c.want)
	}
}

func TestUint64FromTwoToThe63IsAlwaysOutOfRange(t *testing.T) {
	index := tensor.Vector([]uint64{0, math.MaxUint64})
	for _, opt := range []ops.Option{ops.FromEnd(), ops.Skip(-1), ops.Skip(math.MaxInt64)} {
		assert.Equal(t, &device.IndexError{Op: "Gather", Position: 1, Value: math.MaxInt64, Bound: 3},
			errorOf(ops.Gather(cpu.Stream(), floats(3), index, 0, opt)))
	}
}

// A wrapper is a device and its stream that, like any written against the first
// release, has only the methods of a Device. It notes what its kernels need.
type wrapper struct {
	embeddedDevice
	needs    device.Feature
	launches int
}

func (w *wrapper) Device() device.Device { return w }
func (w *wrapper) Sync() error           { return nil }

func (w *wrapper) Copy(_ device.Stream, dst, src device.Span) error {
	return w.embeddedDevice.Copy(cpu.Stream(), dst, src)
}

func (w *wrapper) Launch(_ device.Stream, k device.Kernel) error {
	w.needs |= device.Needs(k)
	w.launches++
	return w.embeddedDevice.Launch(cpu.Stream(), k)
}

func TestGateLowersWhatItCanAndRefusesTheRest(t *testing.T) {
	s := &wrapper{embeddedDevice: cpu.Stream().Device()}
	index, x := tensor.Vector([]int64{1, 1}), tensor.Vector([]float32{1.5, 2})
	half := must(ops.Cast(s, x, tensor.BFloat16))
	for _, prepared := range []*tensor.Tensor{must(ops.Prepare(s, index, 2)), must(ops.Prepare(cpu.Stream(), index, 2))} {
		sums := must(ops.GatherGrad(s, []int{2}, prepared, x, 0, ops.Weights(half)))
		assert.Equal(t, []float32{0, 6.25}, must(tensor.Values[float32](s, sums)))
	}
	assert.ErrorAs(t, errorOf(ops.Prepare(s, index, 1)), new(*device.IndexError))

	launches := s.launches
	require.Positive(t, launches)
	assert.ErrorIs(t, sortError(ops.Group(s, index, 2)), device.ErrUnsupported)
	assert.ErrorIs(t, errorOf(ops.Scatter(s, x, index, floats(), 0, ops.Mean, ops.Into(x))), device.ErrUnsupported)
	assert.ErrorContains(t, errorOf(ops.Cast(s, x, tensor.Int8)), "which needs casts")
	assert.Equal(t, launches, s.launches)
	assert.Zero(t, s.needs)
}

// A preparingWrapper is a wrapper that passes on all that its device takes.
type preparingWrapper struct {
	wrapper
	name string
}

func (w *preparingWrapper) Device() device.Device    { return w }
func (w *preparingWrapper) Info() device.Info        { return device.Info{Name: w.name, HostMemory: true} }
func (w *preparingWrapper) Takes(device.Kernel) bool { return true }

func (w *preparingWrapper) PreparedBytes(entries, bound int) int {
	return w.embeddedDevice.(device.Preparer).PreparedBytes(entries, bound)
}

func TestSortReachesOnlyOpensOfTheDeviceThatPreparedIt(t *testing.T) {
	open := func(name string) *preparingWrapper {
		return &preparingWrapper{wrapper{embeddedDevice: cpu.Stream().Device()}, name}
	}
	carries := func(from device.Stream, to *preparingWrapper) bool {
		must(ops.GatherGrad(to, []int{3}, must(ops.Prepare(from, ints(2), 3)), floats(2), 0))
		return to.needs&device.FeaturePrepare != 0
	}
	assert.True(t, carries(open("a"), open("a")))
	assert.False(t, carries(open("a"), open("b")))
	assert.False(t, carries(cpu.Stream(), open(cpu.Stream().Device().Info().Name)))
}

// A panicking is a wrapper whose launches panic, as a fault on a mapped file can.
type panicking struct{ wrapper }

func (p *panicking) Device() device.Device                     { return p }
func (p *panicking) Takes(device.Kernel) bool                  { return true }
func (p *panicking) Launch(device.Stream, device.Kernel) error { panic("fault") }

func TestRecoveredPanicLeavesNothingForLaterCalls(t *testing.T) {
	s, broken := cpu.Stream(), &panicking{wrapper{embeddedDevice: cpu.Stream().Device()}}
	codes, index := tensor.Vector([]uint8{1, 2}), tensor.Vector([]int64{1})
	table := must(codes.Reshape(2, 1))
	assert.Panics(t, func() { must(ops.Gather(broken, table, index, 0, ops.Decode(tensor.Uint8Codes))) })
	assert.Equal(t, []uint8{2}, must(tensor.Values[uint8](s, must(ops.Gather(s, codes, index, 0)))))
}

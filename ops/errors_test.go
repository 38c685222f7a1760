package ops_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/fakedevice"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }

func zeros(dtype tensor.DType, shape ...int) *tensor.Tensor {
	return must(tensor.Zeros(cpu.Stream(), dtype, shape...))
}

func floats(shape ...int) *tensor.Tensor { return zeros(tensor.Float32, shape...) }
func ints(shape ...int) *tensor.Tensor   { return zeros(tensor.Int64, shape...) }

func openFake(t *testing.T) (*fakedevice.Device, device.Stream) {
	dev, s, err := fakedevice.Open(1 << 30)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, dev.Close()) })
	return dev, s
}

type list = []*tensor.Tensor

func TestWrongArgumentsNameTheirCause(t *testing.T) {
	s, x, two, rows := cpu.Stream(), floats(3, 4), ints(2), floats(2, 4)
	shape, bags := []int{3, 4}, ints(2, 5)
	for _, c := range []struct {
		err  error
		want string
	}{
		{errorOf(ops.Gather(nil, x, two, 0)), "Gather: the stream is nil"},
		{errorOf(ops.Gather(s, nil, two, 0)), "Gather: x: the tensor is nil"},
		{errorOf(ops.Gather(s, x, two, -3)), "Gather: x: axis -3 is out of range [-2, 2)"},
		{errorOf(ops.Gather(s, floats(), two, 0)), "for rank 0"},
		{errorOf(ops.Gather(s, x, floats(2), 0)), "index has dtype float32, but must hold integers"},
		{errorOf(ops.Gather(s, x, ints(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1), 0)), "rank 13 is above the limit of 12"},
		{errorOf(ops.Gather(s, x, two, 0, ops.As(tensor.Float64))), "As cannot make float64 from float32"},
		{errorOf(ops.Gather(s, x, two, 0, ops.Overwrite())), "Overwrite does not apply"},
		{errorOf(ops.Gather(s, x, two, 0, ops.Skip(1), ops.Skip(2))), "Skip is given twice"},
		{errorOf(ops.Gather(s, x, two, 0, ops.Option{})), "zero Option"},
		{errorOf(ops.Gather(s, x, two, 0, ops.Into())), "Into has 0 tensors, but the op writes 1"},
		{errorOf(ops.Gather(s, x, two, 0, ops.Into(nil))), "Into: the tensor is nil"},
		{errorOf(ops.Gather(s, x, two, 0, ops.Into(floats(8)))), "shape [8], but the result has [2 4]"},
		{errorOf(ops.Gather(s, x, two, 0, ops.Into(ints(2, 4)))), "dtype int64, but the result has float32; the option As"},
		{errorOf(ops.Gather(s, x, two, 0, ops.Into(must(x.Slice(0, 1, 3))))), "Into: the tensor overlaps x"},
		{errorOf(ops.Gather(s, x, two, 0, ops.Into(must(floats(4).Expand(2, 4))))), "cannot repeat"},
		{errorOf(ops.GatherGrad(s, []int{-3, 4}, two, rows, 0)), "xShape: shape [-3 4] has a negative length"},
		{errorOf(ops.GatherGrad(s, []int{math.MaxInt, 4}, two, rows, 0)), "overflows"},
		{errorOf(ops.GatherGrad(s, shape, ints(2, 1), rows, 0)), "grad has shape [2 4], but the op's result has [2 1 4]"},
		{errorOf(ops.GatherGrad(s, shape, two, zeros(tensor.Bool, 2, 4), 0)), "grad has dtype bool"},
		{errorOf(ops.GatherGrad(s, shape, two, rows, 0, ops.Accumulate())), "Accumulate needs Into"},
		{errorOf(ops.GatherGrad(s, shape, two, rows, 0, ops.Overwrite(), ops.Weights(floats()))), "Overwrite does not go with Weights"},
		{errorOf(ops.GatherGrad(s, shape, two, rows, 0, ops.Weights(floats(3)))), "3 is neither 1 nor 2"},
		{errorOf(ops.GatherGrad(s, shape, two, rows, 0, ops.Weights(zeros(tensor.Float64)))), "Weights has dtype float64, but grad has float32; only float32 and one of"},
		{errorOf(ops.GatherGrad(s, shape, two, ints(2, 4), 0, ops.Weights(ints()))), "Weights needs real floats"},
		{errorOf(ops.Scatter(s, x, two, floats(3, 4), 0, ops.Add)), "shape [3 4] does not broadcast to [2 4]"},
		{errorOf(ops.Scatter(s, x, ints(2, 1), rows, 0, ops.Add)), "what the index selects: shape [2 4] does not broadcast to [2 1 4]: shapes align at their last axes"},
		{errorOf(ops.Scatter(s, x, two, ints(2, 4), 0, ops.Add)), "updates has dtype int64, but x has float32"},
		{errorOf(ops.Scatter(s, x, two, rows, 0, 0)), "Combiner(0) is none of"},
		{errorOf(ops.Scatter(s, x, two, rows, 0, ops.Max, ops.Weights(floats()))), "Weights goes with Add"},
		{errorOf(ops.Scatter(s, zeros(tensor.Complex64, 3), two, zeros(tensor.Complex64), 0, ops.Min)), "complex64, but min takes only"},
		{errorOf(ops.Scatter(s, x, two, must(x.Slice(0, 0, 2)), 0, ops.Add, ops.Into(x))), "overlaps updates"},
		{errorOf(ops.GatherND(s, x, ints())), "index has rank 0"},
		{errorOf(ops.GatherND(s, x, ints(3))), "3 coordinates, but x of shape [3 4] has only 2"},
		{errorOf(ops.GatherND(s, x, ints(3, 1), ops.BatchDims(2))), "BatchDims 2 is out of range [0, 2)"},
		{errorOf(ops.GatherND(s, x, ints(2, 1), ops.BatchDims(1))), "first 1 axes must be equal"},
		{errorOf(ops.GatherND(s, x, two, ops.Skip(0))), "Skip does not apply"},
		{errorOf(ops.TakeAlongAxis(s, x, two, 0)), "index has rank 1, but must have the rank of x, 2"},
		{errorOf(ops.TakeAlongAxis(s, x, ints(2, 2), 1)), "on axis 0: 2 is neither 1 nor 3"},
		{errorOf(ops.IndexSample(s, x, ints(1, 2))), "index has 1 rows, but x has 3"},
		{errorOf(ops.IndexSample(s, floats(3), ints(3, 2))), "x has shape [3], but must have rank 2"},
		{errorOf(ops.Roll(s, x, []int{1, 2, 3}, []int{0, 1})), "3 shifts do not pair up with 2 axes"},
		{errorOf(ops.Roll(s, x, nil, []int{0})), "0 shifts do not pair up"},
		{errorOf(ops.RollGrad(s, floats(0), []int{1}, []int{1})), "RollGrad: grad: axis 1 is out of range"},
		{errorOf(ops.Roll(s, x, []int{1}, nil, ops.Into(x))), "overlaps x"},
		{errorOf(ops.BroadcastTo(s, x, []int{4})), "fewer axes"},
		{errorOf(ops.SumTo(s, x, []int{2})), "2 is neither 1 nor 4"},
		{errorOf(ops.SumTo(s, zeros(tensor.Bool, 2), nil)), "SumTo: grad has dtype bool"},
		{errorOf(ops.BroadcastTensors(s, list{floats(0), floats(2)})), "xs[1]: shape [2] does not broadcast with [0]"},
		{errorOf(ops.BroadcastTensors(s, list{floats(4), floats(2, 1)}, ops.Into(rows, rows))), "Into[1]: the tensor overlaps Into[0]"},
		{errorOf(ops.BroadcastTensorsGrad(s, [][]int{{4}}, list{x, x})), "1 xShapes, but 2 grads"},
		{errorOf(ops.BroadcastTensorsGrad(s, [][]int{{3, 1}, {4}}, list{x, rows})), "grads[1] has shape [2 4], but xShapes broadcast to [3 4]"},
		{errorOf(ops.BroadcastTensorsGrad(s, [][]int{{4}, {1, 1}}, list{x, x})), "grads[0] has shape [3 4], but xShapes broadcast to [1 4]"},
		{errorOf(ops.BroadcastTensorsGrad(s, [][]int{{3, 4}, {2, 4}}, list{x, rows})), "xShapes[1]: shape [2 4] does not broadcast with [3 4]"},
		{errorOf(ops.EmbeddingBag(s, x, two, nil, ops.BagSum)), "a 1-D index needs offsets"},
		{errorOf(ops.EmbeddingBag(s, x, bags, two, ops.BagSum)), "offsets must be nil"},
		{errorOf(ops.EmbeddingBag(s, x, two, ints(0), ops.BagSum)), "bags+1 boundaries"},
		{errorOf(ops.EmbeddingBag(s, x, bags, nil, 7)), "BagMode(7) is none of"},
		{errorOf(ops.EmbeddingBag(s, ints(3, 4), bags, nil, ops.BagSum)), "table has dtype int64"},
		{errorOf(ops.EmbeddingBag(s, x, bags, nil, ops.BagMax, ops.Weights(floats()))), "Weights goes with BagSum or BagMean"},
		{errorOf(ops.EmbeddingBagGrad(s, x, bags, nil, rows, ops.BagSum, ops.Into(x))), "overlaps table"},
		{errorOf(ops.EmbeddingBagGrad(s, x, bags, nil, rows, ops.BagMax, ops.Into(x), ops.Accumulate())), "overlaps table"},
	} {
		assert.ErrorContains(t, c.err, c.want)
	}
}

func TestIndexIsCheckedWhenNothingMoves(t *testing.T) {
	s, five := cpu.Stream(), tensor.Vector([]int64{0, 5})
	for op, err := range map[string]error{
		"Gather":           errorOf(ops.Gather(s, floats(0, 3), five, 1)),
		"GatherGrad":       errorOf(ops.GatherGrad(s, []int{3, 0}, five, floats(2, 0), 0)),
		"ScatterND":        errorOf(ops.ScatterND(s, floats(2, 3, 0), five, floats(), ops.Add)),
		"EmbeddingBag":     errorOf(ops.EmbeddingBag(s, floats(3, 0), must(five.Reshape(1, 2)), nil, ops.BagSum)),
		"EmbeddingBagGrad": errorOf(ops.EmbeddingBagGrad(s, floats(3, 0), five, tensor.Vector([]int32{0, 2}), floats(1, 0), ops.BagMax)),
	} {
		assert.Equal(t, &device.IndexError{Op: op, Position: 1, Value: 5, Bound: 3}, err)
	}
	assert.Equal(t, &device.IndexError{Op: "Gather"}, errorOf(ops.Gather(s, floats(0, 3), five, 0)))
	assert.Equal(t, &device.OffsetError{Op: "EmbeddingBag", Position: 1, Value: 5, Bags: 1},
		errorOf(ops.EmbeddingBag(s, floats(3, 2), ints(0), five, ops.BagSum)))
}

func TestSkippedEntriesOfAnEmptyAxisReadAsZero(t *testing.T) {
	out := tensor.Vector([]float32{1, 1})
	require.NoError(t, errorOf(ops.Gather(cpu.Stream(), floats(0), ints(2), 0, ops.Skip(0), ops.Into(out))))
	assert.Equal(t, []float32{0, 0}, must(tensor.Values[float32](cpu.Stream(), out)))
}

func TestClosedStreamIsAnErrorEvenWithNoWork(t *testing.T) {
	s := must(cpu.Stream().Device().Stream())
	require.NoError(t, s.Close())
	x := floats(2)
	assert.ErrorIs(t, errorOf(ops.Roll(s, floats(0), nil, nil)), device.ErrClosed)
	assert.ErrorIs(t, errorOf(ops.Scatter(s, x, ints(0), floats(), 0, ops.Add, ops.Into(x))), device.ErrClosed)
}

func TestFailedCallKeepsNoMemory(t *testing.T) {
	dev, s := openFake(t)
	x, index := must(floats(3).To(s)), must(tensor.Vector([]int64{3}).To(s))
	held := dev.Held.Load()
	out, err := ops.Gather(s, x, index, 0)
	assert.Nil(t, out)
	assert.ErrorAs(t, err, new(*device.IndexError))
	assert.Equal(t, held, dev.Held.Load())
	assert.ErrorContains(t, errorOf(ops.Gather(s, x, ints(1), 0)), "index: the tensor is in host memory, but the stream is on fake; To copies")
}

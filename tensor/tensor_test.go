package tensor_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/x448/float16"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }

// counting returns a tensor of 0, 1, 2 and so on.
func counting(shape ...int) *tensor.Tensor {
	n := 1
	for _, length := range shape {
		n *= length
	}
	data := make([]int32, n)
	for i := range data {
		data[i] = int32(i)
	}
	return must(tensor.FromSlice(data, shape...))
}

func values(t *tensor.Tensor) []int32 { return must(tensor.Values[int32](cpu.Stream(), t)) }

func TestEachElementTypeHasItsDType(t *testing.T) {
	for name, v := range map[string]*tensor.Tensor{
		"bool": tensor.Vector([]bool{}), "int8": tensor.Vector([]int8{}), "int16": tensor.Vector([]int16{}),
		"int32": tensor.Vector([]int32{}), "int64": tensor.Vector([]int64{}), "uint8": tensor.Vector([]uint8{}),
		"uint16": tensor.Vector([]uint16{}), "uint32": tensor.Vector([]uint32{}), "uint64": tensor.Vector([]uint64{}),
		"float16": tensor.Vector([]float16.Float16{}), "bfloat16": tensor.Vector([]tensor.BF16{}),
		"float32": tensor.Vector([]float32{}), "float64": tensor.Vector([]float64{}),
		"complex64": tensor.Vector([]complex64{}), "complex128": tensor.Vector([]complex128(nil)),
	} {
		assert.Equal(t, must(tensor.ParseDType(name)), v.DType())
		assert.Equal(t, name+"[0]", v.String())
	}
	assert.ErrorContains(t, errorOf(tensor.ParseDType("half")), "float16, bfloat16")
}

func TestBF16RoundsToNearestEven(t *testing.T) {
	for bits, want := range map[uint32]tensor.BF16{
		0x3f808000: 0x3f80, 0x3f808001: 0x3f81, 0x3f818000: 0x3f82, 0x3f817fff: 0x3f81,
		0x7f7fffff: 0x7f80, 0x80000001: 0x8000, 0x7f800001: 0x7fc0, 0xffffffff: 0xffff,
	} {
		assert.Equal(t, want, tensor.NewBF16(math.Float32frombits(bits)), "%#x", bits)
	}
	assert.Equal(t, float32(-2.5), tensor.BF16(0xc020).Float32())
}

func TestTensorsShareTheCallersMemory(t *testing.T) {
	data := []int32{1, 2}
	v := tensor.Vector(data)
	data[1] = 7
	assert.Equal(t, []int32{1, 7}, values(v))

	raw := make([]byte, 9)
	odd := must(tensor.FromBytes(tensor.Int32, raw[1:], 2))
	require.NoError(t, tensor.Copy(cpu.Stream(), odd, v))
	assert.Equal(t, must(v.Bytes(cpu.Stream())), raw[1:])

	v.Free()
	assert.Equal(t, []int32{1, 7}, data)
	assert.Empty(t, must(tensor.FromSlice([]int32{5})).Shape())
}

func TestBadArgumentsNameTheirCause(t *testing.T) {
	s, x := cpu.Stream(), counting(2, 3)
	for want, err := range map[string]error{
		"needs 6 elements":          errorOf(tensor.FromSlice(make([]int32, 5), 2, 3)),
		"the data has 5 (20 bytes)": errorOf(tensor.FromSlice(make([]int32, 5), 2, 3)),
		"the data has 7 bytes":      errorOf(tensor.FromBytes(tensor.Int32, make([]byte, 7), 2)),
		"needs 1 elements":          errorOf(tensor.FromSlice(make([]int32, 5))),
		"negative length":           errorOf(tensor.FromSlice(make([]int32, 6), -2, -3)),
		"overflows":                 errorOf(tensor.Zeros(s, tensor.Int8, 0, math.MaxInt, 2)),
		"rank 13 is above":          errorOf(tensor.Zeros(s, tensor.Int8, make([]int, 13)...)),
		"DType(0) is not a dtype":   errorOf(tensor.FromBytes(0, nil, 0)),
		"the stream is nil":         errorOf(tensor.Zeros(nil, tensor.Int8)),
		"holds int32, not float32":  errorOf(tensor.Values[float32](s, x)),
		"nil or was never made":     errorOf(new(tensor.Tensor).Reshape()),
		"has 4 elements":            errorOf(x.Reshape(4)),
		"without a copy; for an input To makes one, and for an output": errorOf(must(x.Permute(1, 0)).Reshape(6)),
		"axis 2 is out of range":     errorOf(x.Slice(2, 0, 1)),
		"range 1:4 does not lie":     errorOf(x.Slice(-1, 1, 4)),
		"name axis 1 twice":          errorOf(x.Permute(1, -1)),
		"1 axes given for rank 2":    errorOf(x.Permute(0)),
		"2 is neither 1 nor 4":       errorOf(x.Expand(4, 3)),
		"but src is int32[3 2]":      tensor.Copy(s, x, counting(3, 2)),
		"cannot repeat its elements": tensor.Copy(s, must(counting(3).Expand(2, 3)), x),
		"dst overlaps src":           tensor.Copy(s, must(x.Slice(1, 0, 2)), must(x.Slice(1, 1, 3))),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestValuesOfAHugeViewIsOutOfMemory(t *testing.T) {
	huge := must(tensor.Vector([]int8{1}).Expand(math.MaxInt))
	assert.ErrorIs(t, errorOf(huge.Bytes(cpu.Stream())), device.ErrOutOfMemory)
	assert.ErrorIs(t, errorOf(huge.To(cpu.Stream())), device.ErrOutOfMemory)
}

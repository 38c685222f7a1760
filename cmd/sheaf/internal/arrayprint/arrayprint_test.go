package arrayprint

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/x448/float16"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/tensor"
)

func scalar[T tensor.Element](t *testing.T, value T) *tensor.Tensor {
	x, err := tensor.FromSlice([]T{value})
	require.NoError(t, err)
	return x
}

func counting(t *testing.T, shape ...int) *tensor.Tensor {
	count := 1
	for _, n := range shape {
		count *= n
	}
	values := make([]int32, count)
	for i := range values {
		values[i] = int32(i)
	}
	x, err := tensor.FromSlice(values, shape...)
	require.NoError(t, err)
	return x
}

func text(t *testing.T, x *tensor.Tensor) string {
	text, err := Sprint(cpu.Stream(), x)
	require.NoError(t, err)
	return text
}

// Each text is what NumPy 2.5 prints.
func TestAsNumPy(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	for _, c := range []struct {
		x    *tensor.Tensor
		want string
	}{
		{tensor.Vector([]int8{-128, 5}), "[-128    5]"},
		{tensor.Vector([]uint64{math.MaxUint64, 0}), "[18446744073709551615                    0]"},
		{tensor.Vector([]bool{true, true}), "[ True  True]"},
		{tensor.Vector([]float32{1, -2.5, 0.1}), "[ 1.  -2.5  0.1]"},
		{tensor.Vector([]float64{1.0 / 3, 100}), "[  0.33333333 100.        ]"},
		{tensor.Vector([]float64{1, 1001}), "[1.000e+00 1.001e+03]"},
		{tensor.Vector([]float64{1.5e-5, -1e100, nan}), "[ 1.5e-005 -1.0e+100       nan]"},
		{tensor.Vector([]float32{1e6}), "[1.e+06]"},
		{tensor.Vector([]float32{1e-4}), "[0.0001]"},
		{tensor.Vector([]float32{1.2345678, 1e-5}), "[1.2345678e+00 9.9999997e-06]"},
		{tensor.Vector([]float64{nan, -inf, math.Copysign(0, -1), 2.5}), "[ nan -inf -0.   2.5]"},
		{tensor.Vector([]float64{nan, inf}), "[nan inf]"},
		{tensor.Vector([]float16.Float16{0x2e66, 0x4248, 0x2400}), "[0.1     3.14    0.01563]"},
		{tensor.Vector([]float16.Float16{1, 0x7bff}), "[5.96e-08 6.55e+04]"},
		{tensor.Vector([]complex64{1 + 2i, -0.5 - 10.25i}), "[ 1.  +2.j   -0.5-10.25j]"},
		{scalar(t, true), "True"},
		{scalar(t, int16(-3)), "-3"},
		{scalar(t, float32(3)), "3.0"},
		{scalar(t, 1.0/3), "0.3333333333333333"},
		{scalar(t, 1e16), "1e+16"},
		{scalar(t, nan), "nan"},
		{scalar(t, 1-2.5i), "(1-2.5j)"},
		{scalar(t, 2i), "2j"},
		{counting(t, 3, 0), "[]"},
		{counting(t, 2, 2, 2), "[[[0 1]\n  [2 3]]\n\n [[4 5]\n  [6 7]]]"},
		{counting(t, 1, 30), `[[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23
  24 25 26 27 28 29]]`},
		{counting(t, 1001), "[   0    1    2 ...  998  999 1000]"},
		{counting(t, 501, 2), `[[   0    1]
 [   2    3]
 [   4    5]
 ...
 [ 996  997]
 [ 998  999]
 [1000 1001]]`},
		{counting(t, 7, 1, 200), `[[[   0    1    2 ...  197  198  199]]

 [[ 200  201  202 ...  397  398  399]]

 [[ 400  401  402 ...  597  598  599]]

 ...

 [[ 800  801  802 ...  997  998  999]]

 [[1000 1001 1002 ... 1197 1198 1199]]

 [[1200 1201 1202 ... 1397 1398 1399]]]`},
	} {
		assert.Equal(t, c.want, text(t, c.x))
	}
}

func TestBFloat16(t *testing.T) {
	assert.Equal(t, "[ 1.    0.1  -3.14]", text(t, tensor.Vector([]tensor.BF16{0x3f80, 0x3dcd, 0xc049})))
}

func TestOutputIsBounded(t *testing.T) {
	for want, shape := range map[int][]int{1000: {1000}, 36: {40000, 40000}, 1 << 12: slices.Repeat([]int{5}, 12)} {
		x, err := scalar(t, uint8(7)).Expand(shape...)
		require.NoError(t, err)
		assert.Equal(t, want, strings.Count(text(t, x), "7"))
	}
}

package reference

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/x448/float16"

	"github.com/sheaf/sheaf/device"
)

func TestHalvesDecodeExactly(t *testing.T) {
	for bits := range uint64(1 << 16) {
		for dtype, want := range map[device.DType]float32{
			device.Float16:  float16.Frombits(uint16(bits)).Float32(),
			device.BFloat16: math.Float32frombits(uint32(bits) << 16),
		} {
			got := decode(dtype, bits)
			if math.Float64bits(got) != math.Float64bits(float64(want)) && (!math.IsNaN(got) || !math.IsNaN(float64(want))) {
				t.Fatalf("%v %#04x is %v, want %v", dtype, bits, got, want)
			}
		}
	}
}

func TestHalvesRoundToNearestEven(t *testing.T) {
	for _, dtype := range []device.DType{device.Float16, device.BFloat16} {
		f := FormatOf(dtype)
		for bits := range f.Inf() {
			low, high := decode(dtype, bits), min(decode(dtype, bits+1), powerOfTwo(f.Bias()+1))
			tie := (low + high) / 2
			got := [...]uint64{f.encode(low), f.encode(math.Nextafter(tie, 0)), f.encode(tie), f.encode(-math.Nextafter(tie, high))}
			if want := [...]uint64{bits, bits, bits + bits&1, f.Sign() | (bits + 1)}; got != want {
				t.Fatalf("%v: around %v got %#x, want %#x", dtype, tie, got, want)
			}
		}
	}
}

func vector(values ...float64) *Array { return Of(device.Float32, []int{len(values)}, values...) }

func result(t *testing.T, f Func, c Call) Result {
	t.Helper()
	results, err := f(&c)
	require.NoError(t, err)
	return results[0]
}

func TestOrdersOfAddition(t *testing.T) {
	const big = 1 << 24 // to which 1 cannot be added
	terms := vector(big, 1, 1, 1, 2)
	inOrder := result(t, Family(ByAxis).Grad, Call{Shape: []int{1}, Index: New(device.Int64, 5), Grad: terms})
	assert.Equal(t, vector(big+2), inOrder.Array)
	inPairs := result(t, Sum, Call{List: []*Array{terms}, Shapes: [][]int{{1}}})
	assert.Equal(t, vector(big+4), inPairs.Array) // ((big+1) + (1+1)) + 2
}

func TestBoundsHoldEveryOrderAndLittleElse(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	terms := New(device.Float32, 50)
	for i := range terms.Len() {
		terms.SetFloat(i, random.NormFloat64())
	}
	low, high := result(t, Sum, Call{List: []*Array{terms}, Shapes: [][]int{{1}}}).Bounds()
	assert.Less(t, high.Float(0)-low.Float(0), 1e-3)
	for range 200 {
		var total float32
		for _, i := range random.Perm(terms.Len()) {
			total += float32(terms.Float(i))
		}
		require.True(t, low.Float(0) <= float64(total) && float64(total) <= high.Float(0))
	}

	for _, exact := range []*Array{vector(0.1, 0.2, 0), vector(1, 2, 3, 4)} {
		low, high = result(t, Sum, Call{List: []*Array{exact}, Shapes: [][]int{{1}}}).Bounds()
		assert.Equal(t, low, high)
	}
}

func TestBoundsWithAnInfinity(t *testing.T) {
	inf := math.Inf(1)
	for _, c := range []struct{ terms, low *Array }{
		{vector(inf, -1.5, -2.5), vector(inf)},
		{vector(inf, -math.MaxFloat32, -math.MaxFloat32), vector(-inf)}, // the last two may overflow first
	} {
		low, high := result(t, Sum, Call{List: []*Array{c.terms}, Shapes: [][]int{{1}}}).Bounds()
		assert.Equal(t, c.low, low)
		assert.Equal(t, vector(inf), high)
	}
}

func TestAlongAxisBroadcasts(t *testing.T) {
	x := Of(device.Int8, []int{3, 4}, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)
	got := result(t, Family(AlongAxis).Read, Call{X: x, Index: Of(device.Int32, []int{1, 2}, 1, 2), Axis: 1})
	assert.Equal(t, Of(device.Int8, []int{3, 2}, 1, 2, 5, 6, 9, 10), got.Array)
}

func TestBagMaxSendsItsGradientToTheFirstLargest(t *testing.T) {
	minusZero, nan := math.Copysign(0, -1), math.NaN()
	table := Of(device.Float32, []int{3, 3}, minusZero, 5, 1, 0, nan, 1, 0, nan, 1)
	c := Call{X: table, Index: Of(device.Int64, []int{1, 3}, 0, 1, 2), Grad: Of(device.Float32, []int{1, 3}, 7, 8, 9), Mode: device.BagMax}
	assert.Equal(t, Of(device.Float32, []int{3, 3}, 0, 0, 9, 7, 8, 0, 0, 0, 0), result(t, BagGrad, c).Array)
}

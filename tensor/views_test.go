package tensor_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/internal/property"
	"github.com/sheaf/sheaf/tensor"
)

func TestViews(t *testing.T) {
	x := counting(2, 3)
	assert.Equal(t, []int32{1, 2, 4, 5}, values(must(x.Slice(-1, 1, 3))))
	assert.Equal(t, []int32{0, 3, 1, 4, 2, 5}, values(must(x.Permute(1, 0))))
	assert.Equal(t, []int32{0, 0, 3, 3, 0, 0, 3, 3}, values(must(must(x.Slice(1, 0, 1)).Expand(2, 2, 2))))
	assert.Empty(t, values(must(must(x.Slice(0, 2, 2)).Slice(1, 3, 3))))

	columns := must(counting(4, 6).Slice(1, 0, 4))
	assert.Equal(t, values(columns), values(must(columns.Reshape(2, 1, 2, 2, 2))))
}

// drawView cuts and permutes x.
func drawView(t *rapid.T, x *tensor.Tensor) *tensor.Tensor {
	var axes []int
	for axis, n := range x.Shape() {
		axes = append(axes, axis)
		if rapid.Bool().Draw(t, "cut") {
			start := rapid.IntRange(0, n-1).Draw(t, "start")
			x = must(x.Slice(axis, start, rapid.IntRange(start+1, n).Draw(t, "end")))
		}
	}
	return must(x.Permute(rapid.Permutation(axes).Draw(t, "axes")...))
}

func TestReshapeKeepsTheOrderOrFails(t *testing.T) {
	var reshaped, refused int
	property.Check(t, 500, func(t *rapid.T) {
		view := drawView(t, counting(4, 6, 4))
		var shape []int
		for left := len(values(view)); left > 1; left /= shape[len(shape)-1] {
			n := rapid.IntRange(2, left).Draw(t, "length")
			for left%n != 0 {
				n++
			}
			shape = append(shape, n)
		}
		if got, err := view.Reshape(shape...); err == nil {
			require.Equal(t, values(view), values(got))
			reshaped++
		} else {
			refused++
		}
	})
	assert.Greater(t, min(reshaped, refused), 20)
}

func TestCopyRefusesEveryOverlap(t *testing.T) {
	property.Check(t, 1000, func(t *rapid.T) {
		x, want := counting(5, 5, 5), counting(5, 5, 5)
		a, b := x, x
		for axis := range 3 {
			n := rapid.IntRange(1, 4).Draw(t, "length")
			i, j := rapid.IntRange(0, 5-n).Draw(t, "a"), rapid.IntRange(0, 5-n).Draw(t, "b")
			a, b = must(a.Slice(axis, i, i+n)), must(b.Slice(axis, j, j+n))
		}
		as, bs := values(a), values(b)
		shared := slices.ContainsFunc(as, func(v int32) bool { return slices.Contains(bs, v) })
		err := tensor.Copy(cpu.Stream(), a, b)
		if shared && !slices.Equal(as, bs) {
			require.ErrorContains(t, err, "overlaps")
			require.Equal(t, values(want), values(x))
		} else if err == nil {
			require.Equal(t, bs, values(a))
		}
	})
}

func TestCopyAcceptsDisjointRangesOfOneMatrix(t *testing.T) {
	for axis := range 2 {
		for width := 1; width <= 3; width++ {
			for start := width; start+width <= 6; start++ {
				x := counting(6, 6)
				low, high := must(x.Slice(axis, 0, width)), must(x.Slice(axis, start, start+width))
				require.NoError(t, tensor.Copy(cpu.Stream(), low, high))
				require.NoError(t, tensor.Copy(cpu.Stream(), high, low))
				assert.Equal(t, values(high), values(low))
			}
		}
	}
}

func TestSelectAndStep(t *testing.T) {
	x := counting(3, 5)
	assert.Equal(t, []int32{10, 11, 12, 13, 14}, values(must(x.Select(0, -1))))
	column := must(x.Select(-1, 1))
	assert.Equal(t, []int32{1, 6, 11}, values(column))
	assert.Equal(t, []int{5}, column.Strides())
	assert.Empty(t, must(column.Select(0, 2)).Shape())

	even := must(x.Step(1, 2))
	assert.Equal(t, []int32{0, 2, 4, 5, 7, 9, 10, 12, 14}, values(even))
	assert.Equal(t, 9, even.Len())
	assert.Equal(t, []int32{0, 1, 2, 3, 4}, values(must(x.Step(0, math.MaxInt))))
	assert.Equal(t, []int{0}, must(counting(0).Step(0, 2)).Shape())

	assert.ErrorContains(t, errorOf(x.Select(0, 3)), "position 3 is out of range [-3, 3) on axis 0")
	assert.ErrorContains(t, errorOf(counting(0).Select(0, 0)), "out of range")
	assert.ErrorContains(t, errorOf(x.Step(0, 0)), "step 0 is not positive")
}

func TestReshapeWorksOutOneLength(t *testing.T) {
	x, shape := counting(2, 6), []int{-1, 4}
	assert.Equal(t, []int{3, 4}, must(x.Reshape(shape...)).Shape())
	assert.Equal(t, []int{-1, 4}, shape)
	assert.Equal(t, []int{4, 0}, must(counting(0).Reshape(4, -1)).Shape())
	for want, shape := range map[string][]int{
		"shape [-1 -1] has more than one -1": {-1, -1},
		"which are no multiple of 5":         {5, -1},
		"leaves the -1 undecided":            {0, -1},
		"has a negative length":              {-1, -2},
	} {
		assert.ErrorContains(t, errorOf(x.Reshape(shape...)), want)
	}
}

package tensor_test

import (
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

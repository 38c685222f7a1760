package reference

import (
	"math"

	"github.com/sheaf/sheaf/device"
)

// A float is a type that a training step computes in.
type float interface{ float32 | float64 }

// train returns the gradient or, if the call is a training step, the table and
// any state after it.
func (c *Call) train(grad Result) []Result {
	switch {
	case c.Rule == 0:
		return []Result{grad}
	case grad.DType == device.Float32:
		return runStep[float32](c, grad)
	}
	return runStep[float64](c, grad)
}

//nolint:unconvert // each conversion forbids fusing
func runStep[T float](c *Call, grad Result) []Result {
	g, w, width := load[T](grad.Array), load[T](c.Start), c.Start.Shape[1]
	rate, epsilon := T(c.Rate), T(c.Epsilon)
	var h []T
	if c.State != nil {
		h = load[T](c.State)
	}
	named := make([]bool, c.Start.Shape[0])
	for row := range named {
		first := row * width
		if named[row] = width > 0 && grad.Computed[first]; !named[row] {
			continue
		}
		if c.Rule == device.RowAdagrad {
			squares := make([]T, width)
			for i := range squares {
				squares[i] = T(g[first+i] * g[first+i])
			}
			h[row] += pairwise(squares) / T(width)
		}
		for i := first; i < first+width; i++ {
			switch c.Rule {
			case device.SGD:
				w[i] -= T(rate * g[i])
			case device.Adagrad:
				h[i] += T(g[i] * g[i])
				w[i] -= T(rate*g[i]) / (sqrt(h[i]) + epsilon)
			case device.RowAdagrad:
				w[i] -= T(rate / (sqrt(h[row]) + epsilon) * g[i])
			}
		}
	}
	results := []Result{updated(c.Start, w, grad.Computed)}
	switch c.Rule {
	case device.Adagrad:
		results = append(results, updated(c.State, h, grad.Computed))
	case device.RowAdagrad:
		results = append(results, updated(c.State, h, named))
	case device.SGD:
	}
	for i, result := range results {
		results[i].Bounds = func() (low, high *Array) { return ends(result, stepBounds[T](c, grad)[i]) }
	}
	return results
}

// sqrt is correctly rounded for float32 too, since float64 has over twice its digits.
func sqrt[T float](v T) T { return T(math.Sqrt(float64(v))) }

// updated rounds the touched values into a copy of old.
func updated[T float](old *Array, values []T, touched []bool) Result {
	return Result{Array: finish(&fold{start: old}, values, touched), Computed: touched}
}

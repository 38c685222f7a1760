package reference

import (
	"math"

	"github.com/sheaf/sheaf/device"
)

// An interval holds every value that a quantity takes over all orders of addition.
// From -Inf to +Inf it holds NaN too.
type interval[T float] struct{ low, high T }

func point[T float](v T) interval[T] { return interval[T]{v, v} }

func anything[T float]() interval[T] { return interval[T]{T(math.Inf(-1)), T(math.Inf(1))} }

func (a interval[T]) isPoint() bool { return a.low == a.high || math.IsNaN(float64(a.low)) }

// apply encloses op, which rounds its result and is monotonic in each argument.
func (a interval[T]) apply(op func(x, y T) T, b interval[T]) interval[T] {
	p, q, r, s := op(a.low, b.low), op(a.low, b.high), op(a.high, b.low), op(a.high, b.high)
	out := interval[T]{min(p, q, r, s), max(p, q, r, s)}
	if a == anything[T]() || b == anything[T]() || math.IsNaN(float64(out.low)) && (!a.isPoint() || !b.isPoint()) {
		return anything[T]()
	}
	return out
}

func (a interval[T]) plus(b interval[T]) interval[T] {
	return a.apply(func(x, y T) T { return x + y }, b)
}

func (a interval[T]) minus(b interval[T]) interval[T] {
	return a.apply(func(x, y T) T { return x - y }, b)
}

func (a interval[T]) times(b interval[T]) interval[T] {
	return a.apply(func(x, y T) T { return T(x * y) }, b) //nolint:unconvert // the conversion forbids fusing
}

// over divides by an interval that holds no negative number.
func (a interval[T]) over(b interval[T]) interval[T] {
	return a.apply(func(x, y T) T { return x / y }, b)
}

func (a interval[T]) squared() interval[T] {
	out := a.times(a)
	if out != anything[T]() {
		out.low = max(out.low, 0)
	}
	return out
}

func (a interval[T]) root() interval[T] {
	return a.apply(func(x, _ T) T { return sqrt(x) }, point[T](0))
}

// total encloses the sum of terms in any order.
func total[T float](terms []interval[T], f Format) interval[T] {
	var largest summands
	for _, term := range terms {
		largest.add(float64(term.high))
		largest.fractions = largest.fractions || !term.isPoint()
	}
	lows, highs := make([]T, len(terms)), make([]T, len(terms))
	for i, term := range terms {
		lows[i], highs[i] = term.low, term.high
		if term == anything[T]() {
			return term
		}
	}
	radius := largest.radius(f)
	if math.IsInf(radius, 0) {
		return anything[T]()
	}
	return interval[T]{max(T(float64(pairwise(lows))-radius), 0), T(float64(pairwise(highs)) + radius)}
}

// stepBounds carries the bounds of a gradient through the call's rule, to the
// table and the state. Only the named rows mean anything.
func stepBounds[T float](c *Call, grad Result) [2][]interval[T] {
	low, high := grad.Bounds()
	g, w, width := intervals[T](low, high), intervals[T](c.Start, c.Start), c.Start.Shape[1]
	rate, epsilon := point(T(c.Rate)), point(T(c.Epsilon))
	var h []interval[T]
	if c.State != nil {
		h = intervals[T](c.State, c.State)
	}
	for i := range g {
		switch row := i / width; c.Rule {
		case device.SGD:
			w[i] = w[i].minus(rate.times(g[i]))
		case device.Adagrad:
			h[i] = h[i].plus(g[i].squared())
			w[i] = w[i].minus(rate.times(g[i]).over(h[i].root().plus(epsilon)))
		case device.RowAdagrad:
			if i%width == 0 {
				squares := make([]interval[T], width)
				for j := range squares {
					squares[j] = g[i+j].squared()
				}
				h[row] = h[row].plus(total(squares, FormatOf(grad.DType)).over(point(T(width))))
			}
			w[i] = w[i].minus(rate.over(h[row].root().plus(epsilon)).times(g[i]))
		}
	}
	return [2][]interval[T]{w, h}
}

func intervals[T float](low, high *Array) []interval[T] {
	list := make([]interval[T], low.Len())
	for i := range list {
		list[i] = interval[T]{T(low.Float(i)), T(high.Float(i))}
	}
	return list
}

// ends rounds the bounds of a result's computed scalars to its dtype.
func ends[T float](r Result, bounds []interval[T]) (low, high *Array) {
	low, high = r.Clone(), r.Clone()
	for i, b := range bounds {
		if r.Computed[i] {
			low.SetFloat(i, float64(b.low))
			high.SetFloat(i, float64(b.high))
		}
	}
	return low, high
}

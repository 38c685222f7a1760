package reference

import (
	"encoding/binary"
	"math"

	"github.com/sheaf/sheaf/device"
)

// A number is a type that arithmetic is done in. Narrow integers wrap to the same
// low bits as wide ones do.
type number interface {
	int64 | uint64 | float32 | float64
}

// A fold combines terms with the elements of an array, one after another.
type fold struct {
	start       *Array
	terms       *Array
	places      []int // for each term: an element of start, or skipped
	combiner    device.Combiner
	excludeSelf bool

	divisors []int  // for each term, or nil
	factors  *Array // for each term, after its divisor; or nil
	counts   []int  // for each element of start: what divides its total; or nil

	// tree, if it is not nil, has the terms added as a sum over axes instead.
	tree []group
}

func (f *fold) run() Result {
	switch wide := f.start.Scalar().Wide(); {
	case wide == device.Float32:
		return runFold[float32](f)
	case wide == device.Float64:
		return runFold[float64](f)
	case signed(wide):
		return runFold[int64](f)
	default:
		return runFold[uint64](f)
	}
}

func runFold[T number](f *fold) Result {
	terms := load[T](f.terms)
	for i, divisor := range f.divisors {
		terms[i] /= T(divisor)
	}
	if f.factors != nil {
		for i, factor := range load[T](f.factors) {
			terms[i] = T(terms[i] * factor) //nolint:unconvert // the conversion forbids fusing
		}
	}
	totals := load[T](f.start)
	touched := make([]bool, len(totals))
	f.each(func(term, place int) {
		if f.excludeSelf && !touched[place] {
			totals[place] = terms[term]
		} else {
			totals[place] = combine(f.combiner, totals[place], terms[term])
		}
		touched[place] = true
	})
	if f.tree != nil {
		totals = sumGroups(terms, f.tree)
	}
	result := Result{Array: finish(f, totals, touched)}
	if f.start.Scalar().IsFloat() {
		result.Computed = touched
		if f.combiner == device.Add {
			result.Bounds = func() (low, high *Array) { return bounds(f, terms, totals, touched) }
		}
	}
	return result
}

// each visits the scalars of the terms in order, with the scalar of start that each goes to.
func (f *fold) each(visit func(term, place int)) {
	lanes := f.start.Lanes()
	for i, place := range f.places {
		if place == skipped {
			continue
		}
		for lane := range lanes {
			visit(i*lanes+lane, place*lanes+lane)
		}
	}
}

func combine[T number](c device.Combiner, a, b T) T {
	switch c {
	case device.Mul:
		return a * b
	case device.Min:
		return min(a, b)
	case device.Max:
		return max(a, b)
	default:
		return a + b
	}
}

func load[T number](a *Array) []T {
	scalars := make([]T, a.Scalars())
	if a.Scalar() == device.Float32 { // the usual case, and much of the suite's time
		for i := range scalars {
			scalars[i] = T(math.Float32frombits(binary.NativeEndian.Uint32(a.Data[4*i:])))
		}
		return scalars
	}
	isFloat, isSigned := a.Scalar().IsFloat(), signed(a.DType)
	for i := range scalars {
		switch {
		case isFloat:
			scalars[i] = T(a.Float(i))
		case isSigned:
			scalars[i] = T(a.Int(i))
		default:
			scalars[i] = T(a.Bits(i))
		}
	}
	return scalars
}

// finish rounds the touched totals into a copy of start, which keeps its other bits.
func finish[T number](f *fold, totals []T, touched []bool) *Array {
	out := f.start.Clone()
	isFloat := out.Scalar().IsFloat()
	for i, total := range totals {
		switch {
		case !touched[i]:
		case f.counts != nil:
			out.SetFloat(i, float64(total/T(f.counts[i])))
		case isFloat:
			out.SetFloat(i, float64(total))
		default:
			out.SetBits(i, uint64(total))
		}
	}
	return out
}

// bounds encloses the sums that any order of addition can give. Dividing and
// rounding are monotonic, so finishing the two ends encloses the results.
func bounds[T number](f *fold, terms, totals []T, touched []bool) (low, high *Array) {
	sums := make([]summands, len(totals))
	if !f.excludeSelf {
		for place, old := range load[T](f.start) {
			sums[place].add(float64(old))
		}
	}
	f.each(func(term, place int) { sums[place].add(float64(terms[term])) })
	format := FormatOf(f.start.Scalar().Wide())
	lows, highs := make([]T, len(totals)), make([]T, len(totals))
	for i, total := range totals {
		lows[i], highs[i] = total, total
		if radius := sums[i].radius(format); math.IsInf(radius, 0) {
			lows[i], highs[i] = T(-radius), T(radius)
		} else if radius > 0 {
			lows[i], highs[i] = T(float64(total)-radius), T(float64(total)+radius)
		}
	}
	return finish(f, lows, touched), finish(f, highs, touched)
}

// summands describes the terms of one sum.
type summands struct {
	nonzero   int
	magnitude float64 // the sum of the absolute values of the finite ones
	fractions bool    // whether any is not an integer
	hasNaN    bool
	hasInf    bool
}

func (s *summands) add(term float64) {
	switch {
	case term == 0:
		return
	case math.IsNaN(term):
		s.hasNaN = true
	case math.IsInf(term, 0):
		s.hasInf = true
	default:
		s.magnitude += math.Abs(term)
		s.fractions = s.fractions || term != math.Trunc(term)
	}
	s.nonzero++
}

// radius returns how far apart two orders of addition can end. With unit roundoff
// u, any order of n terms is within (n-1)·u·magnitude of the exact sum (Jeannerod
// and Rump), so two orders are within twice that of each other.
func (s *summands) radius(f Format) float64 {
	u := powerOfTwo(-f.Fraction - 1)
	switch {
	case s.nonzero <= 2, s.hasNaN:
		return 0
	case s.magnitude >= powerOfTwo(f.Bias()):
		return math.Inf(1) // some order may overflow, and then meet an infinity of the other sign
	case s.hasInf:
		return 0
	case !s.fractions && s.magnitude*u <= 1:
		return 0 // every partial sum is an integer that the format holds
	}
	return 2 * float64(s.nonzero-1) * u * s.magnitude
}

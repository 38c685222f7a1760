package arrayprint

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/x448/float16"

	"github.com/sheaf/sheaf/device"
)

// A column gets exponents if a value is below smallestPlain, or if its values
// span a ratio above widestPlain.
const (
	smallestPlain = 1e-4
	widestPlain   = 1e3
)

// A floatKind is a floating-point format. A float64 holds each of its values.
type floatKind struct {
	size   int
	value  func(bits uint64) float64
	digits int // binary digits, the implicit one among them
	minExp int // of the smallest normal value, as math.Frexp counts

	// From these magnitudes on, a value gets an exponent.
	columnLimit, scalarLimit float64
}

var (
	half = floatKind{2, func(b uint64) float64 { return float64(float16.Frombits(uint16(b)).Float32()) }, 11, -13, 1e3, 1e3}
	// NumPy has no bfloat16, so it is laid out like float16.
	brain  = floatKind{2, func(b uint64) float64 { return single.value(b << 16) }, 8, -125, 1e3, 1e3}
	single = floatKind{4, func(b uint64) float64 { return float64(math.Float32frombits(uint32(b))) }, 24, -125, 1e6, 1e6}
	double = floatKind{8, math.Float64frombits, 53, -1021, 1e8, 1e16}

	floatKinds = map[device.DType]floatKind{
		device.Float16: half, device.BFloat16: brain,
		device.Float32: single, device.Complex64: single,
		device.Float64: double, device.Complex128: double,
	}
)

func (k floatKind) decode(data []byte) []float64 {
	var values []float64
	for element := range slices.Chunk(data, k.size) {
		values = append(values, k.value(bitsOf(element)))
	}
	return values
}

// round rounds v to k's precision, to nearest even, with no upper limit.
func (k floatKind) round(v float64) float64 {
	_, exp := math.Frexp(v)
	scale := k.digits - max(exp, k.minExp)
	return math.Ldexp(math.RoundToEven(math.Ldexp(v, scale)), -scale)
}

// shortest returns the number with the fewest decimal digits that rounds to v.
func (k floatKind) shortest(v float64) float64 {
	if k.size == double.size || v == 0 {
		return v // strconv finds the fewest digits of a float64 by itself
	}
	const float32Digits = 9
	for digits := range float32Digits {
		// Above a power of two the values are twice as far apart, so the
		// candidate beyond v may round to it where the nearest does not.
		unit := math.Pow10(int(math.Floor(math.Log10(math.Abs(v)))) - digits)
		for _, near := range [...]float64{v, v + math.Copysign(unit/2, v)} {
			short, err := strconv.ParseFloat(strconv.FormatFloat(near, 'e', digits, 64), 64)
			if err == nil && k.round(short) == v {
				return short
			}
		}
	}
	return v
}

// scalar writes v with every digit that it needs, and no point that it does not.
func (k floatKind) scalar(v float64) string {
	switch size := math.Abs(v); {
	case math.IsNaN(v):
		return "nan"
	case math.IsInf(v, 1):
		return "inf"
	case math.IsInf(v, -1):
		return "-inf"
	case v == 0 || smallestPlain <= size && size < k.scalarLimit:
		return strconv.FormatFloat(k.shortest(v), 'f', -1, 64)
	}
	return strconv.FormatFloat(k.shortest(v), 'e', -1, 64)
}

// A numeral is a finite number as text: whole.fraction, then "e" and the
// exponent if there is one.
type numeral struct{ whole, fraction, exponent string }

func newNumeral(v float64, verb byte, digits int) numeral {
	var n numeral
	n.whole, n.exponent, _ = strings.Cut(strconv.FormatFloat(v, verb, digits, 64), "e")
	n.whole, n.fraction, _ = strings.Cut(n.whole, ".")
	return n
}

// numeral writes v in at most precision digits after the point.
func (k floatKind) numeral(v float64, verb byte) numeral {
	n := newNumeral(k.shortest(v), verb, -1)
	if len(n.fraction) > precision {
		n = newNumeral(v, verb, precision)
		n.fraction = strings.TrimRight(n.fraction, "0")
	}
	return n
}

// column writes values in one width, with their points in line. With plus, each
// has a sign.
func (k floatKind) column(values []float64, plus bool) []string {
	verb := k.verb(values)
	numerals := make([]numeral, len(values))
	var fraction, exponent int // the widest of each
	for i, v := range values {
		if isFinite(v) {
			numerals[i] = k.numeral(v, verb)
			fraction, exponent = max(fraction, len(numerals[i].fraction)), max(exponent, len(numerals[i].exponent))
		}
	}
	words, width := make([]string, len(values)), 0
	for i, n := range numerals {
		switch v := values[i]; {
		case !isFinite(v):
			words[i] = k.scalar(v)
		case verb == 'f':
			words[i] = fmt.Sprintf("%s.%-*s", n.whole, fraction, n.fraction)
		default:
			if len(n.fraction) < fraction {
				n = newNumeral(v, verb, fraction)
			}
			words[i] = fmt.Sprintf("%s.%se%s%0*s", n.whole, n.fraction, n.exponent[:1], exponent-1, n.exponent[1:])
		}
		if plus {
			words[i] = withPlus(words[i])
		}
		width = max(width, len(words[i]))
	}
	for i, word := range words {
		words[i] = fmt.Sprintf("%*s", width, word)
	}
	return words
}

// verb chooses between plain numbers, 'f', and exponents, 'e'.
func (k floatKind) verb(values []float64) byte {
	least, most := math.Inf(1), 0.0
	for _, v := range values {
		if isFinite(v) && v != 0 {
			least, most = min(least, math.Abs(v)), max(most, math.Abs(v))
		}
	}
	if most >= k.columnLimit || least < k.round(smallestPlain) || k.round(most/least) > widestPlain {
		return 'e'
	}
	return 'f'
}

func isFinite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

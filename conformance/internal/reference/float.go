package reference

import (
	"math"

	"github.com/sheaf/sheaf/device"
)

// A Format gives the widths of the fields of a binary floating-point number.
type Format struct{ Exponent, Fraction int }

// FormatOf returns the format of a real float dtype.
func FormatOf(d device.DType) Format {
	switch d {
	case device.Float16:
		return Format{5, 10}
	case device.BFloat16:
		return Format{8, 7}
	case device.Float32:
		return Format{8, 23}
	default:
		return Format{11, 52}
	}
}

// Bias returns the exponent field of the number 1.
func (f Format) Bias() int { return 1<<(f.Exponent-1) - 1 }

// Sign returns the sign bit.
func (f Format) Sign() uint64 { return 1 << (f.Exponent + f.Fraction) }

// Inf returns the bits of positive infinity.
func (f Format) Inf() uint64 { return f.Sign() - 1<<f.Fraction }

// NaN returns the bits of the positive quiet NaN with no payload.
func (f Format) NaN() uint64 { return f.Inf() | 1<<(f.Fraction-1) }

// IsNaN reports whether bits are those of any NaN.
func (f Format) IsNaN(bits uint64) bool { return bits&^f.Sign() > f.Inf() }

func decode(d device.DType, bits uint64) float64 {
	switch d {
	case device.Float64:
		return math.Float64frombits(bits)
	case device.Float32:
		return float64(math.Float32frombits(uint32(bits)))
	default:
		return FormatOf(d).decode(bits)
	}
}

func encode(d device.DType, v float64) uint64 {
	switch d {
	case device.Float64:
		return math.Float64bits(v)
	case device.Float32:
		return uint64(math.Float32bits(float32(v)))
	default:
		return FormatOf(d).encode(v)
	}
}

func (f Format) decode(bits uint64) float64 {
	var v float64
	switch magnitude := bits &^ f.Sign(); {
	case magnitude > f.Inf():
		return math.NaN()
	case magnitude == f.Inf():
		v = math.Inf(1)
	default:
		// Subnormals share the spacing of exponent field 1, and lack its leading one.
		field := max(magnitude>>f.Fraction, 1)
		units := magnitude - (field-1)<<f.Fraction
		v = float64(int64(units)) * powerOfTwo(int(field)-f.Bias()-f.Fraction)
	}
	if bits&f.Sign() != 0 {
		return -v
	}
	return v
}

func (f Format) encode(v float64) uint64 {
	var sign uint64
	if math.Signbit(v) {
		sign, v = f.Sign(), -v
	}
	switch {
	case math.IsNaN(v):
		return f.NaN()
	case v >= powerOfTwo(f.Bias()+1):
		return sign | f.Inf()
	case v == 0:
		return sign
	}
	field := max(math.Ilogb(v)+f.Bias(), 1)
	units := math.RoundToEven(v * powerOfTwo(f.Fraction+f.Bias()-field))
	// Rounding up may carry into the exponent, and from the last one into infinity.
	return sign | (uint64(field-1)<<f.Fraction + uint64(units))
}

// powerOfTwo returns 2**n, which must be a normal float64.
func powerOfTwo(n int) float64 { return math.Float64frombits(uint64(n+1023) << 52) }

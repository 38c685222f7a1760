package tensor

import (
	"math"

	"github.com/x448/float16"

	"github.com/sheaf/sheaf/device"
)

// A DType is the type of a tensor's elements.
type DType = device.DType

// The dtypes.
const (
	Bool       = device.Bool
	Int8       = device.Int8
	Int16      = device.Int16
	Int32      = device.Int32
	Int64      = device.Int64
	Uint8      = device.Uint8
	Uint16     = device.Uint16
	Uint32     = device.Uint32
	Uint64     = device.Uint64
	Float16    = device.Float16
	BFloat16   = device.BFloat16
	Float32    = device.Float32
	Float64    = device.Float64
	Complex64  = device.Complex64
	Complex128 = device.Complex128
)

// ParseDType returns the dtype with a name such as "float32" or "bfloat16".
func ParseDType(name string) (DType, error) { return parse("dtype", name, Bool, Complex128) }

// Element lists the Go type of each dtype.
type Element interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 |
		float16.Float16 | BF16 | float32 | float64 | complex64 | complex128
}

func dtypeOf[T Element]() DType {
	switch any((*T)(nil)).(type) {
	case *bool:
		return Bool
	case *int8:
		return Int8
	case *int16:
		return Int16
	case *int32:
		return Int32
	case *int64:
		return Int64
	case *uint8:
		return Uint8
	case *uint16:
		return Uint16
	case *uint32:
		return Uint32
	case *uint64:
		return Uint64
	case *float16.Float16:
		return Float16
	case *BF16:
		return BFloat16
	case *float32:
		return Float32
	case *float64:
		return Float64
	case *complex64:
		return Complex64
	default:
		return Complex128
	}
}

// A BF16 holds the bits of a bfloat16, which are the upper half of a float32's.
type BF16 uint16

// NewBF16 rounds f to the nearest bfloat16, with ties to even.
func NewBF16(f float32) BF16 {
	const quiet = 1 << 6
	bits := math.Float32bits(f)
	if math.IsNaN(float64(f)) {
		return BF16(bits>>16 | quiet)
	}
	return BF16((bits + 0x7fff + bits>>16&1) >> 16)
}

// Float32 returns the value of b, exactly.
func (b BF16) Float32() float32 { return math.Float32frombits(uint32(b) << 16) }

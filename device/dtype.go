package device

import "strconv"

// A DType is the type of a tensor's elements, which are stored in the host's
// byte order. The zero DType is not valid.
type DType uint8

// The dtypes.
const (
	Bool DType = iota + 1
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float16
	BFloat16
	Float32
	Float64
	Complex64
	Complex128
)

// A kind is the sort of value that a dtype holds. Arithmetic goes by kind, never
// by size, so a dtype of no known kind takes none.
type kind uint8

const (
	boolean kind = iota + 1
	signed
	unsigned
	float
	complexFloat
)

// The traits of a dtype are all that this package knows of it.
type traits struct {
	name     string
	size     int
	kind     kind
	exponent int // the bits in the exponent of a float, or of each part of a complex
}

// dtypes has a place for every DType, so that no lookup needs a check.
var dtypes = [256]traits{
	Bool:       {"bool", 1, boolean, 0},
	Int8:       {"int8", 1, signed, 0},
	Int16:      {"int16", 2, signed, 0},
	Int32:      {"int32", 4, signed, 0},
	Int64:      {"int64", 8, signed, 0},
	Uint8:      {"uint8", 1, unsigned, 0},
	Uint16:     {"uint16", 2, unsigned, 0},
	Uint32:     {"uint32", 4, unsigned, 0},
	Uint64:     {"uint64", 8, unsigned, 0},
	Float16:    {"float16", 2, float, 5},
	BFloat16:   {"bfloat16", 2, float, 8},
	Float32:    {"float32", 4, float, 8},
	Float64:    {"float64", 8, float, 11},
	Complex64:  {"complex64", 8, complexFloat, 8},
	Complex128: {"complex128", 16, complexFloat, 11},
}

// Size returns the bytes in one element, or 0 if d is not valid.
func (d DType) Size() int { return dtypes[d].size }

// String returns the name that NumPy uses, such as "float32".
func (d DType) String() string {
	if d.Size() == 0 {
		return "DType(" + strconv.Itoa(int(d)) + ")"
	}
	return dtypes[d].name
}

// IsInteger reports whether d is a signed or unsigned integer.
func (d DType) IsInteger() bool { return d.IsSigned() || dtypes[d].kind == unsigned }

// IsSigned reports whether d is a signed integer.
func (d DType) IsSigned() bool { return dtypes[d].kind == signed }

// IsFloat reports whether d is a real floating-point type.
func (d DType) IsFloat() bool { return dtypes[d].kind == float }

// Wide returns the dtype in which arithmetic on d is done:
// Float32 for the halves, Float16 and BFloat16, and d itself for the rest.
func (d DType) Wide() DType {
	if d.IsFloat() && d.Size() < Float32.Size() {
		return Float32
	}
	return d
}

// isReal reports whether d is Bool, an integer or a real float.
func (d DType) isReal() bool { return d == Bool || d.IsInteger() || d.IsFloat() }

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

var dtypes = [...]struct {
	name string
	size int
}{
	Bool:       {"bool", 1},
	Int8:       {"int8", 1},
	Int16:      {"int16", 2},
	Int32:      {"int32", 4},
	Int64:      {"int64", 8},
	Uint8:      {"uint8", 1},
	Uint16:     {"uint16", 2},
	Uint32:     {"uint32", 4},
	Uint64:     {"uint64", 8},
	Float16:    {"float16", 2},
	BFloat16:   {"bfloat16", 2},
	Float32:    {"float32", 4},
	Float64:    {"float64", 8},
	Complex64:  {"complex64", 8},
	Complex128: {"complex128", 16},
}

// Size returns the bytes in one element, or 0 if d is not valid.
func (d DType) Size() int {
	if int(d) >= len(dtypes) {
		return 0
	}
	return dtypes[d].size
}

// String returns the name that NumPy uses, such as "float32".
func (d DType) String() string {
	if d.Size() == 0 {
		return "DType(" + strconv.Itoa(int(d)) + ")"
	}
	return dtypes[d].name
}

// IsInteger reports whether d is a signed or unsigned integer.
func (d DType) IsInteger() bool { return Int8 <= d && d <= Uint64 }

// IsFloat reports whether d is a real floating-point type.
func (d DType) IsFloat() bool { return Float16 <= d && d <= Float64 }

// Wide returns the dtype in which arithmetic on d is done:
// Float32 for Float16 and BFloat16, and d itself for the rest.
func (d DType) Wide() DType {
	if d == Float16 || d == BFloat16 {
		return Float32
	}
	return d
}

package rowio

import (
	"math"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// FillIdentity fills the given bytes with the value of a wide dtype that c joins
// with any other to give that other.
func FillIdentity(p unsafe.Pointer, bytes int, c device.Combiner, dtype device.DType) {
	if bytes == 0 {
		return
	}
	dtype = ScalarOf(dtype)
	storeBits(p, dtype.Size(), identity(c, dtype))
	repeat(scalar.Bytes(p, bytes), dtype.Size())
}

// repeat fills b with copies of its first n bytes.
func repeat(b []byte, n int) {
	for ; n < len(b); n *= 2 {
		copy(b[n:], b[:n])
	}
}

// identity returns that value's bits.
func identity(c device.Combiner, dtype device.DType) uint64 {
	floats := [...]float64{device.Add: math.Copysign(0, -1), device.Mul: 1, device.Min: math.Inf(1), device.Max: math.Inf(-1)}
	var least uint64
	switch dtype {
	case device.Float32:
		return uint64(math.Float32bits(float32(floats[c])))
	case device.Float64:
		return math.Float64bits(floats[c])
	case device.Int8, device.Int16, device.Int32, device.Int64:
		least = 1 << (8*dtype.Size() - 1)
	}
	return [...]uint64{device.Add: 0, device.Mul: 1, device.Min: least - 1, device.Max: least}[c]
}

func storeBits(p unsafe.Pointer, size int, bits uint64) {
	switch size {
	case 1:
		scalar.Store(p, uint8(bits))
	case 2:
		scalar.Store(p, uint16(bits))
	case 4:
		scalar.Store(p, uint32(bits))
	default:
		scalar.Store(p, bits)
	}
}

// ScalarOf returns the dtype of the two parts of a complex dtype, and any other as it is.
func ScalarOf(dtype device.DType) device.DType {
	switch dtype {
	case device.Complex64:
		return device.Float32
	case device.Complex128:
		return device.Float64
	}
	return dtype
}

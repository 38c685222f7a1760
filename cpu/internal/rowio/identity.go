package rowio

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// FillIdentity fills the given bytes with the value of a wide dtype that c joins
// with any other to give that other.
func FillIdentity(p unsafe.Pointer, bytes int, c device.Combiner, dtype device.DType) {
	if bytes == 0 {
		return
	}
	size := ScalarOf(dtype).Size()
	storeBits(p, size, c.Identity(dtype))
	repeat(scalar.Bytes(p, bytes), size)
}

// Clear fills the given bytes with zeros, in pieces between which it can be preempted.
func Clear(p unsafe.Pointer, bytes int) {
	for done := 0; done < bytes; done += routine.ChunkBytes {
		routine.SafePoint()
		clear(scalar.Bytes(unsafe.Add(p, done), min(routine.ChunkBytes, bytes-done)))
	}
}

// repeat fills b with copies of its first n bytes.
func repeat(b []byte, n int) {
	for ; n < len(b); n *= 2 {
		copy(b[n:], b[:n])
	}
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

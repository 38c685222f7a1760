package plaindevice

import (
	"encoding/binary"
	"math"

	"github.com/x448/float16"

	"github.com/sheaf/sheaf/device"
)

// An array is the memory of an operand, from its first element on.
type array struct {
	data  []byte
	dtype device.DType
}

func arrayOf(o device.Operand) array {
	if o.Buffer == nil {
		return array{}
	}
	return array{o.Buffer.(*buffer).data[o.Offset:], o.DType}
}

func (a array) element(i int) []byte { return a.data[i*a.dtype.Size():][:a.dtype.Size()] }

func (a array) integer(i int) int64 { return a.load(i).whole }

// A number is an element of any dtype. An integer is held in whole, with the same
// low bits; a float64 holds every float exactly.
type number struct {
	whole      int64
	real, imag float64
}

var native = binary.NativeEndian

func (a array) load(i int) number {
	switch b := a.element(i); a.dtype {
	case device.Float16:
		return number{real: float64(float16.Frombits(native.Uint16(b)).Float32())}
	case device.BFloat16:
		return number{real: float64(math.Float32frombits(uint32(native.Uint16(b)) << 16))}
	case device.Float32:
		return number{real: loadFloat32(b)}
	case device.Float64:
		return number{real: loadFloat64(b)}
	case device.Complex64:
		return number{real: loadFloat32(b), imag: loadFloat32(b[4:])}
	case device.Complex128:
		return number{real: loadFloat64(b), imag: loadFloat64(b[8:])}
	case device.Int8:
		return number{whole: int64(int8(b[0]))}
	case device.Int16:
		return number{whole: int64(int16(native.Uint16(b)))}
	case device.Int32:
		return number{whole: int64(int32(native.Uint32(b)))}
	case device.Uint8:
		return number{whole: int64(b[0])}
	case device.Uint16:
		return number{whole: int64(native.Uint16(b))}
	case device.Uint32:
		return number{whole: int64(native.Uint32(b))}
	default:
		return number{whole: int64(native.Uint64(b))}
	}
}

func (a array) store(i int, n number) {
	switch b := a.element(i); a.dtype {
	case device.Float16:
		native.PutUint16(b, float16.Fromfloat32(float32(n.real)).Bits())
	case device.BFloat16:
		native.PutUint16(b, roundBFloat16(n.real))
	case device.Float32:
		storeFloat32(b, n.real)
	case device.Float64:
		storeFloat64(b, n.real)
	case device.Complex64:
		storeFloat32(b, n.real)
		storeFloat32(b[4:], n.imag)
	case device.Complex128:
		storeFloat64(b, n.real)
		storeFloat64(b[8:], n.imag)
	case device.Int8, device.Uint8:
		b[0] = byte(n.whole)
	case device.Int16, device.Uint16:
		native.PutUint16(b, uint16(n.whole))
	case device.Int32, device.Uint32:
		native.PutUint32(b, uint32(n.whole))
	default:
		native.PutUint64(b, uint64(n.whole))
	}
}

func loadFloat32(b []byte) float64     { return float64(math.Float32frombits(native.Uint32(b))) }
func loadFloat64(b []byte) float64     { return math.Float64frombits(native.Uint64(b)) }
func storeFloat32(b []byte, v float64) { native.PutUint32(b, math.Float32bits(float32(v))) }
func storeFloat64(b []byte, v float64) { native.PutUint64(b, math.Float64bits(v)) }

func roundBFloat16(v float64) uint16 {
	if math.IsNaN(v) {
		return 0x7fc0 // rounding its payload could give an infinity
	}
	bits := math.Float32bits(float32(v))
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

// round rounds the result of one operation to the array's wide dtype. A float64
// has so many more bits than a float32 that this equals rounding once.
func (a array) round(v float64) float64 {
	if a.dtype == device.Float64 || a.dtype == device.Complex128 {
		return float64(v) // the conversion keeps Go from fusing a product with a later sum
	}
	return float64(float32(v))
}

func (a array) combine(c device.Combiner, x, y number) number {
	switch {
	case a.dtype == device.Uint64:
		return number{whole: int64(apply(c, uint64(x.whole), uint64(y.whole)))}
	case a.dtype.IsInteger():
		return number{whole: apply(c, x.whole, y.whole)}
	default: // complex numbers are only ever added
		return number{real: a.round(apply(c, x.real, y.real)), imag: a.round(x.imag + y.imag)}
	}
}

func apply[T int64 | uint64 | float64](c device.Combiner, x, y T) T {
	switch c {
	case device.Mul:
		return x * y
	case device.Min:
		return min(x, y)
	case device.Max:
		return max(x, y)
	default:
		return x + y
	}
}

func (a array) divide(x number, count int) number {
	return number{real: a.round(x.real / a.round(float64(count)))}
}

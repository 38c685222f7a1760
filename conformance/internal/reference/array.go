// Package reference says in plain loops what each op must return.
//
// It shares no code with package ops or with any kernel, not even the conversions
// of half precision, so that a fault cannot hide by being on both sides. It
// trusts its caller: shapes, axes and dtypes must be ones that the op accepts.
package reference

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/sheaf/sheaf/device"
)

// An Array is a dense row-major tensor in host memory.
//
// Its accessors count scalars, of which a complex element has two.
type Array struct {
	DType device.DType
	Shape []int
	Data  []byte
}

// New returns an array of zeros.
func New(dtype device.DType, shape ...int) *Array {
	return &Array{dtype, shape, make([]byte, Count(shape)*dtype.Size())}
}

// Of returns an array of the given scalars.
func Of[T int | int64 | float64](dtype device.DType, shape []int, scalars ...T) *Array {
	a := New(dtype, shape...)
	for i, v := range scalars {
		if a.Scalar().IsFloat() {
			a.SetFloat(i, float64(v))
		} else {
			a.SetBits(i, uint64(int64(v)))
		}
	}
	return a
}

// Clone returns a copy of a.
func (a *Array) Clone() *Array { return &Array{a.DType, a.Shape, slices.Clone(a.Data)} }

// Len returns the number of elements.
func (a *Array) Len() int { return Count(a.Shape) }

// Scalar returns the dtype of a's scalars.
func (a *Array) Scalar() device.DType {
	switch a.DType {
	case device.Complex64:
		return device.Float32
	case device.Complex128:
		return device.Float64
	default:
		return a.DType
	}
}

// Lanes returns the number of scalars in an element.
func (a *Array) Lanes() int { return a.DType.Size() / a.Scalar().Size() }

// Scalars returns the number of scalars.
func (a *Array) Scalars() int { return a.Len() * a.Lanes() }

// Bits returns the bits of scalar i.
func (a *Array) Bits(i int) uint64 {
	switch a.Scalar().Size() {
	case 1:
		return uint64(a.Data[i])
	case 2:
		return uint64(binary.NativeEndian.Uint16(a.Data[2*i:]))
	case 4:
		return uint64(binary.NativeEndian.Uint32(a.Data[4*i:]))
	default:
		return binary.NativeEndian.Uint64(a.Data[8*i:])
	}
}

// SetBits sets scalar i to as many of the low bits as it holds.
func (a *Array) SetBits(i int, bits uint64) {
	switch a.Scalar().Size() {
	case 1:
		a.Data[i] = byte(bits)
	case 2:
		binary.NativeEndian.PutUint16(a.Data[2*i:], uint16(bits))
	case 4:
		binary.NativeEndian.PutUint32(a.Data[4*i:], uint32(bits))
	default:
		binary.NativeEndian.PutUint64(a.Data[8*i:], bits)
	}
}

// Int returns scalar i of an array of signed integers.
func (a *Array) Int(i int) int64 {
	unused := 64 - 8*a.DType.Size()
	return int64(a.Bits(i)) << unused >> unused
}

// Float returns scalar i of an array of floats or complex numbers.
func (a *Array) Float(i int) float64 { return decode(a.Scalar(), a.Bits(i)) }

// SetFloat sets scalar i to v, rounded to nearest even.
func (a *Array) SetFloat(i int, v float64) { a.SetBits(i, encode(a.Scalar(), v)) }

// Format returns scalar i and its bits, as in "1.5 (0x3fc00000)".
func (a *Array) Format(i int) string {
	var value any = a.Bits(i)
	switch scalar := a.Scalar(); {
	case scalar == device.Float64:
		value = a.Float(i)
	case scalar.IsFloat():
		value = float32(a.Float(i))
	case signed(scalar):
		value = a.Int(i)
	}
	return fmt.Sprintf("%v (0x%0*x)", value, 2*a.Scalar().Size(), a.Bits(i))
}

func signed(d device.DType) bool { return device.Int8 <= d && d <= device.Int64 }

// Take returns the array of a's elements at the given places. A negative place reads as zero.
func (a *Array) Take(shape, places []int) *Array {
	out, size := New(a.DType, shape...), a.DType.Size()
	for i, p := range places {
		if p >= 0 {
			copy(out.Data[i*size:][:size], a.Data[p*size:])
		}
	}
	return out
}

// Put copies the elements of from to the given places, in order. A negative place is left out.
func (a *Array) Put(places []int, from *Array) {
	size := a.DType.Size()
	for i, p := range places {
		if p >= 0 {
			copy(a.Data[p*size:][:size], from.Data[i*size:])
		}
	}
}

// Broadcast returns a repeated to fill shape.
func (a *Array) Broadcast(shape []int) *Array {
	if slices.Equal(a.Shape, shape) {
		return a
	}
	return a.Take(shape, Walk(shape, broadcastStrides(a.Shape, len(shape))))
}

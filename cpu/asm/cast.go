package asm

import (
	"math"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// converters holds the conversions to one dtype, by the dtype of the source.
type converters = [device.Float64 + 1]routine.Converter

func genericCasts(t *routine.DenseTable) {
	t.Convert = [...]converters{
		device.Bool: {
			device.Int8: toBool[uint8], device.Int16: toBool[uint16], device.Int32: toBool[uint32], device.Int64: toBool[uint64],
			device.Uint8: toBool[uint8], device.Uint16: toBool[uint16], device.Uint32: toBool[uint32], device.Uint64: toBool[uint64],
			device.Float32: toBool[float32], device.Float64: toBool[float64],
		},
		device.Int8: toInteger[int8](), device.Int16: toInteger[int16](), device.Int32: toInteger[int32](), device.Int64: toInteger[int64](),
		device.Uint8: toInteger[uint8](), device.Uint16: toInteger[uint16](), device.Uint32: toInteger[uint32](), device.Uint64: toInteger[uint64](),
		device.Float16:  {device.Float32: roundFloat16Generic},
		device.BFloat16: {device.Float32: roundBFloat16Generic},
		device.Float32:  toNumber[float32](),
		device.Float64:  toNumber[float64](),
	}
	toFloat32 := &t.Convert[device.Float32]
	t.RoundToOdd = *toFloat32 // which is exact for the narrow integers
	t.RoundToOdd[device.Int32], t.RoundToOdd[device.Uint32] = roundIntegersToOdd[int32], roundIntegersToOdd[uint32]
	t.RoundToOdd[device.Int64], t.RoundToOdd[device.Uint64] = roundIntegersToOdd[int64], roundIntegersToOdd[uint64]
	t.RoundToOdd[device.Float64] = roundFloatsToOdd
	toFloat32[device.Int64], toFloat32[device.Uint64] = roundIntegers[int64], roundIntegers[uint64]
	toFloat32[device.Float16], toFloat32[device.BFloat16] = widenFloat16Generic, widenBFloat16Generic
}

// toNumber returns Go's own conversions, which wrap integers and round once to a float.
func toNumber[D number]() converters {
	return converters{
		device.Bool: fromBool[D],
		device.Int8: convert[D, int8], device.Int16: convert[D, int16], device.Int32: convert[D, int32], device.Int64: convert[D, int64],
		device.Uint8: convert[D, uint8], device.Uint16: convert[D, uint16], device.Uint32: convert[D, uint32], device.Uint64: convert[D, uint64],
		device.Float32: convert[D, float32], device.Float64: convert[D, float64],
	}
}

// toInteger is like toNumber, but defines the result for a float that is out of range.
func toInteger[D integer]() converters {
	c := toNumber[D]()
	c[device.Float32], c[device.Float64] = saturate[D, float32], saturate[D, float64]
	return c
}

func convert[D, S number](dst, src unsafe.Pointer, n int) {
	for i := range n {
		setElement(dst, i, D(element[S](src, i)))
	}
}

func saturate[D integer, S float32 | float64](dst, src unsafe.Pointer, n int) {
	var lowest D
	if ^lowest < 0 {
		lowest = D(1) << (8*unsafe.Sizeof(lowest) - 1)
	}
	highest := ^lowest
	low, high := S(lowest), S(highest) // which may round up, to the first value out of range
	for i := range n {
		var v D
		switch x := element[S](src, i); {
		case low < x && x < high:
			v = D(x)
		case x >= high:
			v = highest
		case x <= low:
			v = lowest
		}
		setElement(dst, i, v)
	}
}

func toBool[S number](dst, src unsafe.Pointer, n int) {
	for i := range n {
		setElement(dst, i, truth(element[S](src, i) != 0))
	}
}

func fromBool[D number](dst, src unsafe.Pointer, n int) {
	for i := range n {
		setElement(dst, i, D(truth(element[uint8](src, i) != 0)))
	}
}

// truth compiles to no branch.
func truth(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}

func roundFloatsToOdd(dst, src unsafe.Pointer, n int) {
	for i := range n {
		setElement(dst, i, roundToOdd(element[float64](src, i)))
	}
}

func roundIntegersToOdd[S int32 | int64 | uint32 | uint64](dst, src unsafe.Pointer, n int) {
	for i := range n {
		setElement(dst, i, roundToOdd(sticky(element[S](src, i))))
	}
}

// roundIntegers stands in for Go's conversion, which on 32-bit systems misrounds from 2^46 to 2^48.
func roundIntegers[S int64 | uint64](dst, src unsafe.Pointer, n int) {
	for i := range n {
		setElement(dst, i, float32(sticky(element[S](src, i))))
	}
}

// sticky returns a float64 that rounds to any narrower float as v does. The low bits of a large
// integer are folded into one that is kept. In two's complement that is one formula for either sign.
func sticky[S int32 | int64 | uint32 | uint64](v S) float64 {
	if high := int64(v) >> 53; high != 0 && (high != -1 || v > 0) {
		v = dropBits(v, 11)
	}
	return float64(v)
}

// roundToOdd keeps 13 significant bits. A float32 holds those exactly, unless they are
// so large or so small that every half rounds them to infinity or to zero.
func roundToOdd(x float64) float32 {
	return float32(math.Float64frombits(dropBits(math.Float64bits(x), 53-13)))
}

// dropBits clears the low n bits of v, and sets the next if any of them was set.
func dropBits[T integer](v T, n int) T {
	low := T(1)<<n - 1
	return (v | (v&low + low)) &^ low
}

func widenFloat16Generic(dst, src unsafe.Pointer, n int) {
	for i := range n {
		setElement(dst, i, scalar.WidenFloat16(element[uint16](src, i)))
	}
}

func widenBFloat16Generic(dst, src unsafe.Pointer, n int) {
	for i := range n {
		setElement(dst, i, scalar.WidenBFloat16(element[uint16](src, i)))
	}
}

func roundFloat16Generic(dst, src unsafe.Pointer, n int) {
	for i := range n {
		setElement(dst, i, scalar.RoundFloat16(element[float32](src, i)))
	}
}

func roundBFloat16Generic(dst, src unsafe.Pointer, n int) {
	for i := range n {
		setElement(dst, i, scalar.RoundBFloat16(element[float32](src, i)))
	}
}

// setElement sets element i of the array at p.
func setElement[T number](p unsafe.Pointer, i int, v T) {
	scalar.Store(unsafe.Add(p, i*int(unsafe.Sizeof(v))), v)
}

package reference

import (
	"math"
	"math/bits"
	"slices"

	"github.com/sheaf/sheaf/device"
)

// Cast is the reference for Cast.
func Cast(c *Call) ([]Result, error) { return []Result{convert(c.X, c.To)}, nil }

// convert returns a in a dtype. Its own keeps every bit.
func convert(a *Array, dtype device.DType) Result {
	if dtype == a.DType {
		return Result{Array: a}
	}
	out := Result{Array: New(dtype, a.Shape...)}
	for i := range a.Len() {
		if a.DType.IsFloat() {
			out.SetBits(i, fromFloat(a.Float(i), dtype))
		} else {
			negative, magnitude := a.signAndMagnitude(i)
			out.SetBits(i, fromInteger(negative, magnitude, dtype))
		}
	}
	if dtype.IsFloat() {
		out.Computed = slices.Repeat([]bool{true}, a.Len())
	}
	return out
}

func (a *Array) signAndMagnitude(i int) (negative bool, magnitude uint64) {
	switch {
	case a.DType == device.Bool:
		return false, min(a.Bits(i), 1)
	case signed(a.DType) && a.Int(i) < 0:
		return true, -uint64(a.Int(i))
	}
	return false, a.Bits(i)
}

func fromInteger(negative bool, magnitude uint64, to device.DType) uint64 {
	switch {
	case to == device.Bool:
		return min(magnitude, 1)
	case !to.IsFloat() && negative:
		return -magnitude
	case !to.IsFloat():
		return magnitude
	}
	// The way to a narrower float leads through float64. Bits that do not fit
	// there leave a mark in the last one that does, so that they still break a tie.
	if lost := bits.Len64(magnitude) - 53; lost > 0 && to != device.Float64 {
		magnitude = (magnitude>>lost | min(magnitude&(1<<lost-1), 1)) << lost
	}
	if negative {
		return encode(to, -float64(magnitude))
	}
	return encode(to, float64(magnitude))
}

func fromFloat(v float64, to device.DType) uint64 {
	valueBits, lowest := 8*to.Size(), 0.0
	if signed(to) {
		valueBits--
		lowest = -powerOfTwo(valueBits)
	}
	switch {
	case to.IsFloat():
		return encode(to, v)
	case to == device.Bool && v != 0:
		return 1
	case to == device.Bool, math.IsNaN(v):
		return 0
	case v >= powerOfTwo(valueBits):
		return math.MaxUint64 >> (64 - valueBits)
	case v < 0:
		return uint64(int64(max(v, lowest)))
	}
	return uint64(v)
}

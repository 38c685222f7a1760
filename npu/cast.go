//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"math"

	"github.com/sheaf/sheaf/device"
)

// The vendor's Cast does not say what becomes of a value that does not fit, and
// takes some pairs of dtypes through a third, which rounds twice. So conversions are
// built from those that are exact, and from the two roundings that cast trusts.

func (j *job) castKernel(k *device.Cast) {
	if j.claim(k.Dst.Buffer, k.Src.Buffer) {
		j.convertView(viewOf(k.Dst, dstSide, k.Axes), viewOf(k.Src, srcSide, k.Axes), k.Dst.DType, k.Src.DType)
	}
}

// convertView is move between views whose dtypes may differ.
func (j *job) convertView(dst, src view, to, from device.DType) {
	if to == from {
		j.move(dst, src)
		return
	}
	for t := range j.tiles(j.tile, dst.lens()...) {
		j.store(dst.tile(t), to, j.convert(j.load(src.tile(t), from), to, from))
	}
}

// convert returns a vector, whose lanes hold values of the dtype from, as store takes it for the dtype to.
func (j *job) convert(x array, to, from device.DType) array {
	switch {
	case to == device.Bool && from.IsFloat():
		bits, minusZero := j.bitsOf(x), scalar(-1<<(8*from.Size()-1))
		return j.lowBytes(j.where(j.equal(bits, minusZero), scalar(0), j.nonzero(bits)), to)
	case to == device.Bool:
		return j.lowBytes(j.nonzero(j.cast(x, device.Int64)), to)
	case from == device.Bool:
		return j.convert(j.nonzero(j.cast(x, device.Int64)), to, device.Int64)
	case from.IsFloat() && to.IsFloat():
		return j.floatToFloat(x, to)
	case from.IsFloat():
		return j.lowBytes(j.truncate(j.cast(j.cast(x, from.Wide()), device.Float64), to), to)
	case to.IsFloat():
		return j.floatToFloat(j.integerToFloat(x, to, from), to)
	default:
		return j.lowBytes(j.extend(x, from), to)
	}
}

// nonzero returns 0 where an int64 is zero, and 1 elsewhere.
func (j *job) nonzero(x array) array { return j.where(j.equal(x, scalar(0)), scalar(0), scalar(1)) }

// extend widens integers of dtype to int64. A uint64 keeps its bits.
func (j *job) extend(x array, dtype device.DType) array {
	wide := j.cast(x, device.Int64)
	if dtype.IsSigned() || dtype.Size() == 8 {
		return wide
	}
	return j.fromEnd(wide, scalar(1<<(8*dtype.Size())))
}

// someBytes reads a dtype at an offset in each element of x.
func (j *job) someBytes(x array, offset int, dtype device.DType) array {
	v := x.view()
	v.location, v.size = v.plus(offset), dtype.Size()
	return j.load(v, dtype).reshape(x.shape...)
}

// lowBytes wraps int64s to the size of dtype. Those bytes come first.
func (j *job) lowBytes(x array, dtype device.DType) array { return j.someBytes(x, 0, dtype) }

// bitsOf returns the bits of each element as a signed integer, widened to int64.
func (j *job) bitsOf(x array) array { return j.cast(x.as(integerOf(x.dtype.Size())), device.Int64) }

// floatToFloat returns x in the wide form of the dtype to, so that store rounds it once.
func (j *job) floatToFloat(x array, to device.DType) array {
	x = j.cast(x, x.dtype.Wide())
	rounded := j.cast(x, to.Wide())
	if x.dtype != device.Float64 || to == to.Wide() {
		return rounded
	}
	// On the way to a half, an inexact float32 must be the odd one of the two beside x,
	// or it could land on a tie. Floats of one sign are ordered by magnitude as their bits are.
	bits, exact, got := j.bitsOf(rounded), j.bitsOf(x), j.bitsOf(j.cast(rounded, device.Float64))
	toward := j.where(j.less(got, exact), scalar(1), j.where(j.less(exact, got), scalar(-1), scalar(0)))
	even := j.equal(j.mul(bits, scalar(math.MinInt64)), scalar(0))
	return j.lowBytes(j.where(even, j.add(bits, toward), bits), device.Float32)
}

// integerToFloat returns floats that round to the dtype to as the integers would.
func (j *job) integerToFloat(x array, to, from device.DType) array {
	switch from.Size() {
	case 1, 2:
		return j.cast(j.extend(x, from), device.Float32)
	case 4:
		return j.cast(j.extend(x, from), device.Float64)
	}
	rounded := j.joinHalves(x, from)
	if to == device.Float64 {
		return rounded
	}
	// Above 2^53 that has rounded already. There the low 16 bits matter to a narrower
	// float only in whether any is set, so one bit can stand for them, and then it is exact.
	low := j.extend(j.lowBytes(x, device.Uint16), device.Uint16)
	sticky := j.add(j.add(x, j.times(low, -1)), j.times(j.nonzero(low), 1<<15))
	large := j.less(realScalar(device.Float64, 0x1p105), j.mul(rounded, rounded))
	return j.where(large, j.joinHalves(sticky, from), rounded)
}

// joinHalves rounds integers of 8 bytes to float64, in one addition of two exact parts.
func (j *job) joinHalves(x array, dtype device.DType) array {
	highType := device.Uint32
	if dtype.IsSigned() {
		highType = device.Int32
	}
	half := func(offset int, dtype device.DType) array {
		return j.cast(j.extend(j.someBytes(x, offset, dtype), dtype), device.Float64)
	}
	return j.add(j.mul(half(4, highType), realScalar(device.Float64, 1<<32)), half(0, device.Uint32))
}

// truncate returns float64s as int64s with the low bits of the integer dtype. It saturates, and NaN gives 0.
func (j *job) truncate(x array, dtype device.DType) array {
	constant := func(value float64) array { return realScalar(device.Float64, value) }
	lowest, highest := int64(0), int64(device.Min.Identity(dtype))
	if dtype.IsSigned() {
		lowest = ^highest
	}
	// Every comparison with NaN is false, so it stays NaN, does not fit, and is not positive.
	x = j.greatest(x, constant(float64(lowest)))
	otherwise := j.where(j.less(constant(0), x), scalar(highest), scalar(0))
	fits := j.less(x, constant(float64(uint64(highest))+1)) // a power of two, also where the conversion rounds
	x = j.where(fits, x, constant(0))
	if dtype == device.Uint64 {
		x = j.where(j.less(x, constant(1<<63)), x, j.add(x, constant(-1<<64)))
	}
	return j.where(fits, j.cast(x, device.Int64), otherwise)
}

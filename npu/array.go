//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"math"
	"math/bits"

	"github.com/sheaf/sheaf/device"
)

// An array is what an operator takes: dense and where it can reach, or a scalar on the host.
//
// Positions are int64 wherever they are compared, selected or reduced, because the
// vendor's int32 kernels for that pass through float32 on some chips.
type array struct {
	location // none for a scalar
	dtype    device.DType
	shape    []int
	strides  []int // only for the operator Copy
	bits     int64 // of a scalar
}

func scalar[T int | int64](value T) array { return array{dtype: device.Int64, bits: int64(value)} }

// realScalar rounds value to Float32 or Float64.
func realScalar(dtype device.DType, value float64) array {
	if dtype == device.Float32 {
		return array{dtype: dtype, bits: int64(math.Float32bits(float32(value)))}
	}
	return array{dtype: dtype, bits: int64(math.Float64bits(value))}
}

func (x array) len() int   { return product(x.shape...) }
func (x array) bytes() int { return product(x.len(), x.dtype.Size()) }

func (x array) reshape(shape ...int) array {
	x.shape = shape
	return x
}

func (x array) flat() array   { return x.reshape(x.len()) }
func (x array) column() array { return x.reshape(x.len(), 1) }

// withRows returns the shape of x with another length for the first axis.
func (x array) withRows(n int) []int { return append([]int{n}, x.shape[1:]...) }

// head returns the first rows of x. It is no output for an operator, which might spoil the rest.
func (x array) head(n int) array { return x.reshape(x.withRows(n)...) }

// as reads the same bits as another dtype of the same size.
func (x array) as(dtype device.DType) array {
	x.dtype = dtype
	return x
}

// view returns the elements of x as a vector.
func (x array) view() view {
	size := x.dtype.Size()
	return view{location: x.location, size: size, axes: []axis{{len: x.len(), stride: size}}}
}

// product saturates, so that an overflow is refused as too large.
func product(factors ...int) int {
	p := uint(1)
	for _, f := range factors {
		high, low := bits.Mul(p, uint(f))
		if p = low; high != 0 || low > math.MaxInt {
			return math.MaxInt
		}
	}
	return int(p)
}

// integerOf returns the signed integer of so many bytes.
func integerOf(size int) device.DType {
	return [...]device.DType{1: device.Int8, 2: device.Int16, 4: device.Int32, 8: device.Int64}[size]
}

// carrierOf returns the dtype in which so many bytes travel when only their bits matter.
// These are the ones for which every operator that moves data has an AI Core kernel.
func carrierOf(size int) device.DType {
	return [...]device.DType{1: device.Int8, 2: device.Float16, 4: device.Float32, 8: device.Int64}[size]
}

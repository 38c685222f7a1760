// Package core is the inside of a tensor: where its elements lie, who keeps its
// memory alive, and how a call borrows it. Packages tensor, tensorfile and ops
// share it.
package core

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/sheaf/sheaf/device"
)

// A View is a strided array in a buffer. It is a plain value, so that a call can
// derive views without allocating.
type View struct {
	device.Operand
	rank    int
	count   int // of elements
	shape   [device.MaxRank]int
	strides [device.MaxRank]int // in elements, never negative
}

// Bytes returns the size of a dense array, or why there can be no such array.
// As in NumPy, the lengths other than 0 must not overflow either.
func Bytes(dtype device.DType, shape []int) (int, error) {
	size, empty := uint(dtype.Size()), false
	if size == 0 {
		return 0, fmt.Errorf("%v is not a dtype", dtype)
	}
	if len(shape) > device.MaxRank {
		return 0, fmt.Errorf("rank %d is above the limit of %d", len(shape), device.MaxRank)
	}
	for _, n := range shape {
		high, low := bits.Mul(size, uint(max(n, 1)))
		switch {
		case n < 0:
			return 0, fmt.Errorf("shape %s has a negative length", Format(shape))
		case high != 0 || low > math.MaxInt:
			return 0, fmt.Errorf("shape %s of %v overflows the limit of %d bytes", Format(shape), dtype, math.MaxInt)
		}
		size, empty = low, empty || n == 0
	}
	if empty {
		return 0, nil
	}
	return int(size), nil
}

// Format prints a list for an error. Unlike fmt, it does not move the list to the heap.
func Format(list []int) string { return fmt.Sprint(slices.Clone(list)) }

// Axis resolves an axis, which may count from the end.
func Axis(axis, rank int) (int, error) {
	if axis < -rank || axis >= rank {
		return 0, axisError{axis, rank}
	}
	if axis < 0 {
		axis += rank
	}
	return axis, nil
}

// An axisError is a type of its own so that Axis can be inlined.
type axisError struct{ axis, rank int }

func (e axisError) Error() string {
	return fmt.Sprintf("axis %d is out of range [%d, %d) for rank %d", e.axis, -e.rank, e.rank, e.rank)
}

// Dense returns a row-major view. The shape has passed Bytes.
func Dense(at device.Operand, shape []int) View {
	v := View{Operand: at, rank: len(shape), count: product(shape)}
	stride := 1
	for i, n := range slices.Backward(shape) {
		v.shape[i], v.strides[i] = n, stride
		stride *= max(n, 1)
	}
	return v
}

// Strided returns a view with the given strides, or a dense one if they are nil,
// and the bytes from its first element to the end of its last.
func Strided(at device.Operand, shape, strides []int) (v View, bytes int, err error) {
	if bytes, err = Bytes(at.DType, shape); err != nil {
		return View{}, 0, err
	}
	v = Dense(at, shape)
	if strides == nil {
		return v, bytes, nil
	}
	if len(strides) != len(shape) {
		return View{}, 0, fmt.Errorf("%d strides given for rank %d", len(strides), len(shape))
	}
	size := at.DType.Size()
	bytes = size
	for i, stride := range strides {
		steps := max(shape[i]-1, 1)
		switch {
		case stride < 0:
			return View{}, 0, fmt.Errorf("strides %s have a negative stride", Format(strides))
		case stride > (math.MaxInt-bytes)/size/steps:
			return View{}, 0, fmt.Errorf("shape %s with strides %s overflows the limit of %d bytes", Format(shape), Format(strides), math.MaxInt)
		case shape[i] > 1:
			bytes += steps * stride * size
		}
		v.strides[i] = stride
	}
	if v.count == 0 {
		bytes = 0
	}
	return v, bytes, nil
}

// Rank returns the number of axes.
func (v *View) Rank() int { return v.rank }

// Shape returns the view's own lengths, not a copy.
func (v *View) Shape() []int { return v.shape[:v.rank] }

// Stride returns the elements between neighbours along an axis.
// It is 0 beyond the rank.
func (v *View) Stride(axis int) int { return v.strides[axis] }

// Strides returns the view's own strides, not a copy.
func (v *View) Strides() []int { return v.strides[:v.rank] }

// Len returns the number of elements.
func (v *View) Len() int { return v.count }

// Leading returns the number of positions in the first rank axes.
func (v *View) Leading(rank int) int { return product(v.shape[:rank]) }

func product(shape []int) int {
	count := 1
	for _, n := range shape {
		count *= n
	}
	return count
}

// IsDense reports whether the elements lie side by side in row-major order.
func (v *View) IsDense() bool {
	stride := 1
	for i, n := range slices.Backward(v.Shape()) {
		if n != 1 && v.strides[i] != stride {
			return v.Len() == 0
		}
		stride *= n
	}
	return true
}

// Span returns the bytes of a dense view.
func (v *View) Span() device.Span {
	return device.Span{Buffer: v.Buffer, Offset: v.Offset, Len: v.Len() * v.DType.Size()}
}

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

// dense returns a row-major view. The shape has passed Bytes.
func dense(at device.Operand, shape []int) View {
	v := View{Operand: at, rank: len(shape), count: product(shape)}
	stride := 1
	for i, n := range slices.Backward(shape) {
		v.shape[i], v.strides[i] = n, stride
		stride *= max(n, 1)
	}
	return v
}

// Rank returns the number of axes.
func (v *View) Rank() int { return v.rank }

// Shape returns the view's own lengths, not a copy.
func (v *View) Shape() []int { return v.shape[:v.rank] }

// Stride returns the elements between neighbours along an axis.
// It is 0 beyond the rank.
func (v *View) Stride(axis int) int { return v.strides[axis] }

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

// Slice narrows an axis to the range from start up to end.
func (v *View) Slice(axis, start, end int) (View, error) {
	axis, err := Axis(axis, v.rank)
	if err != nil {
		return View{}, err
	}
	if start < 0 || start > end || end > v.shape[axis] {
		return View{}, fmt.Errorf("range %d:%d does not lie in axis %d, of length %d", start, end, axis, v.shape[axis])
	}
	return v.Narrow(axis, start, end-start), nil
}

// Narrow is Slice for a start and a length that are known to be right.
func (v *View) Narrow(axis, start, length int) View {
	w := *v
	w.shape[axis] = length
	w.count = product(w.Shape())
	if w.Len() > 0 { // an empty view stays put, so that its offset is in the buffer
		w.Offset += start * v.strides[axis] * v.DType.Size()
	}
	return w
}

// Permute reorders the axes: axis i of the result is axes[i].
func (v *View) Permute(axes []int) (View, error) {
	if len(axes) != v.rank {
		return View{}, fmt.Errorf("%d axes given for rank %d", len(axes), v.rank)
	}
	w := *v
	var seen [device.MaxRank]bool
	for i, axis := range axes {
		axis, err := Axis(axis, v.rank)
		if err != nil {
			return View{}, err
		}
		if seen[axis] {
			return View{}, fmt.Errorf("axes %s name axis %d twice", Format(axes), axis)
		}
		seen[axis] = true
		w.shape[i], w.strides[i] = v.shape[axis], v.strides[axis]
	}
	return w, nil
}

// Expand broadcasts to a shape, with strides of 0.
func (v *View) Expand(shape []int) (View, error) {
	if _, err := Bytes(v.DType, shape); err != nil {
		return View{}, err
	}
	if err := CheckBroadcast(v.Shape(), shape); err != nil {
		return View{}, err
	}
	w := View{Operand: v.Operand, rank: len(shape), count: product(shape)}
	copy(w.shape[:], shape)
	added := len(shape) - v.rank
	for i, n := range v.Shape() {
		if n != 1 {
			w.strides[added+i] = v.strides[i]
		}
	}
	return w, nil
}

// CheckBroadcast reports why one shape does not broadcast to another.
func CheckBroadcast(from, to []int) error {
	added := len(to) - len(from)
	if added < 0 {
		return fmt.Errorf("shape %s does not broadcast to %s, which has fewer axes", Format(from), Format(to))
	}
	for i, n := range from {
		if n != 1 && n != to[added+i] {
			return fmt.Errorf("shape %s does not broadcast to %s: length %d is neither 1 nor %d", Format(from), Format(to), n, to[added+i])
		}
	}
	return nil
}

// Reshape gives the same elements, in row-major order, another shape.
func (v *View) Reshape(shape []int) (View, error) {
	if _, err := Bytes(v.DType, shape); err != nil {
		return View{}, err
	}
	w := dense(v.Operand, shape)
	if w.Len() != v.Len() {
		return View{}, fmt.Errorf("shape %s has %d elements, but %s has %d", Format(shape), w.Len(), Format(v.Shape()), v.Len())
	}
	if v.IsDense() {
		return w, nil
	}
	// Each new axis must be cut from one run of evenly spaced elements.
	var room [device.MaxRank]device.Axis
	runs := AppendPairs(room[:0], v, v, 0, v.rank)
	for i, n := range slices.Backward(shape) {
		if n == 1 {
			continue
		}
		run := &runs[len(runs)-1]
		if run.Len%n != 0 {
			return View{}, fmt.Errorf("a view of shape %s and strides %s cannot have shape %s without a copy; To makes one",
				Format(v.Shape()), Format(v.strides[:v.rank]), Format(shape))
		}
		w.strides[i] = run.Src
		run.Len, run.Src = run.Len/n, run.Src*n
		if run.Len == 1 {
			runs = runs[:len(runs)-1]
		}
	}
	return w, nil
}

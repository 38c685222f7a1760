package core

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sheaf/sheaf/device"
)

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

// Select takes position i of an axis, and drops the axis. Both may count from the end.
func (v *View) Select(axis, i int) (View, error) {
	axis, err := Axis(axis, v.rank)
	if err != nil {
		return View{}, err
	}
	n := v.shape[axis]
	if i < -n || i >= n {
		return View{}, fmt.Errorf("position %d is out of range [%d, %d) on axis %d", i, -n, n, axis)
	}
	if i < 0 {
		i += n
	}
	w := v.Narrow(axis, i, 1)
	w.rank = len(slices.Delete(w.Shape(), axis, axis+1))
	_ = slices.Delete(w.strides[:v.rank], axis, axis+1)
	return w, nil
}

// Step keeps every step-th position of an axis, from the first.
func (v *View) Step(axis, step int) (View, error) {
	axis, err := Axis(axis, v.rank)
	if err != nil {
		return View{}, err
	}
	if step < 1 {
		return View{}, fmt.Errorf("step %d is not positive", step)
	}
	n := v.shape[axis]
	if step >= n { // the stride is never taken, and could overflow
		return v.Narrow(axis, 0, min(n, 1)), nil
	}
	w := v.Narrow(axis, 0, (n-1)/step+1)
	w.strides[axis] *= step
	return w, nil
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
		switch want := to[added+i]; {
		case n == 1 || n == want:
		case want == 1:
			return fmt.Errorf("shape %s does not broadcast to %s: shapes align at their last axes, where length %d meets an axis of length 1",
				Format(from), Format(to), n)
		default:
			return fmt.Errorf("shape %s does not broadcast to %s: length %d is neither 1 nor %d", Format(from), Format(to), n, want)
		}
	}
	return nil
}

// Reshape gives the same elements, in row-major order, another shape, in which
// one length may be -1.
func (v *View) Reshape(shape []int) (View, error) {
	if open := slices.Index(shape, -1); open >= 0 && len(shape) <= device.MaxRank {
		var room [device.MaxRank]int
		given := shape
		shape = append(room[:0], given...)
		if err := v.infer(shape, open); err != nil {
			return View{}, fmt.Errorf("shape %s %w", Format(given), err)
		}
	}
	if _, err := Bytes(v.DType, shape); err != nil {
		return View{}, err
	}
	w := Dense(v.Operand, shape)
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
			return View{}, fmt.Errorf("a view of shape %s and strides %s cannot have shape %s without a copy; "+
				"for an input To makes one, and for an output, reshape the dense tensor before taking a view of it",
				Format(v.Shape()), Format(v.Strides()), Format(shape))
		}
		w.strides[i] = run.Src
		run.Len, run.Src = run.Len/n, run.Src*n
		if run.Len == 1 {
			runs = runs[:len(runs)-1]
		}
	}
	return w, nil
}

// infer sets shape[open] so that the shape has as many elements as v.
// Its error completes a sentence that starts with the shape.
func (v *View) infer(shape []int, open int) error {
	shape[open] = 1
	if slices.Contains(shape, -1) {
		return errors.New("has more than one -1")
	}
	switch others, err := Bytes(device.Uint8, shape); {
	case err != nil:
		return errors.New("has a negative length, or overflows")
	case others == 0:
		return errors.New("has a length of 0, which leaves the -1 undecided")
	case v.count%others != 0:
		return fmt.Errorf("cannot hold the %d elements of %s, which are no multiple of %d", v.count, Format(v.Shape()), others)
	default:
		shape[open] = v.count / others
		return nil
	}
}

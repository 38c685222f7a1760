package core

import (
	"cmp"
	"slices"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/axes"
)

// Transfer copies the bytes of one dense view to another, to or from the host.
func (sc *Scope) Transfer(dst, src *View) error {
	return sc.device.Copy(sc.stream, dst.Span(), src.Span())
}

var noBytes = device.Span{Buffer: device.Host(nil)}

// Idle stands for the work of a call with nothing to write to dst. It copies no
// bytes, so that a closed stream is an error whatever the shapes.
func (sc *Scope) Idle(dst *View) error {
	return sc.device.Copy(sc.stream, device.Span{Buffer: dst.Buffer}, noBytes)
}

// Zero fills dst with zeros.
func (sc *Scope) Zero(dst *View) error {
	return sc.Move(dst, &View{rank: dst.rank, shape: dst.shape}, nil)
}

// Move copies src to dst, which has its shape, with a cyclic shift for each of the
// first len(shifts) axes.
func (sc *Scope) Move(dst, src *View, shifts []int) error {
	if dst.Len() == 0 {
		return sc.Idle(dst)
	}
	sc.move = device.Copy{Dst: dst.Operand, Src: src.Operand, Axes: sc.loops(dst, src, shifts)}
	err := sc.Launch(&sc.move)
	sc.move = device.Copy{}
	return err
}

// Convert is Move for views that may differ in dtype, and then are not complex.
func (sc *Scope) Convert(dst, src *View) error {
	if dst.DType == src.DType || dst.Len() == 0 {
		return sc.Move(dst, src, nil)
	}
	sc.cast = device.Cast{Dst: dst.Operand, Src: src.Operand, Axes: sc.loops(dst, src, nil)}
	err := sc.Launch(&sc.cast)
	sc.cast = device.Cast{}
	return err
}

// loops returns the merged axes of a move, by falling Dst stride.
func (sc *Scope) loops(dst, src *View, shifts []int) []device.Axis {
	var room [device.MaxRank]device.Axis
	loops := room[:dst.rank]
	for i := range loops {
		loops[i] = Pair(dst, src, i)
	}
	for i, shift := range shifts {
		loops[i].Shift = shift
	}
	slices.SortStableFunc(loops, func(a, b device.Axis) int { return cmp.Compare(b.Dst, a.Dst) })
	merged := sc.moveAxes[:0]
	for _, a := range loops {
		merged = axes.Append(merged, a)
	}
	return merged
}

// Packed returns a dense temporary that holds the elements of v, as dtype.
func (sc *Scope) Packed(v *View, dtype device.DType) (View, error) {
	packed, err := sc.Temp(dtype, v.Shape())
	if err != nil {
		return View{}, err
	}
	return packed, sc.Convert(&packed, v)
}

// Converted is like Packed, but an axis that v broadcasts stays a broadcast.
func (sc *Scope) Converted(v *View, dtype device.DType) (View, error) {
	distinct := *v
	for axis, n := range v.Shape() {
		if v.strides[axis] == 0 {
			distinct = distinct.Narrow(axis, 0, min(n, 1))
		}
	}
	packed, err := sc.Packed(&distinct, dtype)
	if err != nil {
		return View{}, err
	}
	return packed.Expand(v.Shape())
}

// Reshaped is v.Reshape, by way of a temporary where strides cannot express the shape.
func (sc *Scope) Reshaped(v *View, shape []int) (View, error) {
	if w, err := v.Reshape(shape); err == nil {
		return w, nil
	}
	packed, err := sc.Packed(v, v.DType)
	if err != nil {
		return View{}, err
	}
	return packed.Reshape(shape)
}

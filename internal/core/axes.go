package core

import "github.com/sheaf/sheaf/device"

// AppendAxis adds an inner loop to a kernel's list. It drops an axis of length 1,
// and merges one that continues the last in every operand.
func AppendAxis(axes []device.Axis, a device.Axis) []device.Axis {
	axes = append(axes, a)
	return axes[:Merge(axes)]
}

// Merge is AppendAxis for an axis that is already last in the list.
// It returns the list's new length.
func Merge(axes []device.Axis) int {
	last := len(axes) - 1
	a := &axes[last]
	if a.Len == 1 {
		return last
	}
	if last == 0 || a.Shift != 0 {
		return last + 1
	}
	outer := &axes[last-1]
	if outer.Dst != a.Dst*a.Len || outer.Src != a.Src*a.Len || outer.Index != a.Index*a.Len || outer.Weight != a.Weight*a.Len {
		return last + 1
	}
	a.Len, a.Shift = outer.Len*a.Len, outer.Shift*a.Len
	*outer = *a
	return last
}

// Pair returns the loop over one axis of src, and of dst beside it.
func Pair(dst, src *View, axis int) device.Axis {
	return device.Axis{Len: src.shape[axis], Dst: dst.strides[axis], Src: src.strides[axis]}
}

// AppendPairs adds the Pair of each axis from start up to end.
func AppendPairs(axes []device.Axis, dst, src *View, start, end int) []device.Axis {
	for axis := start; axis < end; axis++ {
		axes = AppendAxis(axes, Pair(dst, src, axis))
	}
	return axes
}

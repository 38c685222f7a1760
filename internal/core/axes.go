package core

import (
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/axes"
)

// Pair returns the loop over one axis of src, and of dst beside it.
func Pair(dst, src *View, axis int) device.Axis {
	return device.Axis{Len: src.shape[axis], Dst: dst.strides[axis], Src: src.strides[axis]}
}

// AppendPairs adds the Pair of each axis from start up to end.
func AppendPairs(list []device.Axis, dst, src *View, start, end int) []device.Axis {
	for axis := start; axis < end; axis++ {
		list = axes.Append(list, Pair(dst, src, axis))
	}
	return list
}

// Package axes merges the loops of a kernel, for ops and for the devices that
// rearrange them.
package axes

import "github.com/sheaf/sheaf/device"

// Append adds an inner loop to a list. It drops an axis of length 1, and merges one
// that continues the last in every operand.
func Append(list []device.Axis, a device.Axis) []device.Axis {
	list = append(list, a)
	return list[:Merge(list)]
}

// Merge is Append for an axis that is already last in the list.
// It returns the list's new length.
func Merge(list []device.Axis) int {
	last := len(list) - 1
	a := &list[last]
	if a.Len == 1 {
		return last
	}
	if last == 0 || a.Shift != 0 {
		return last + 1
	}
	outer := &list[last-1]
	if outer.Dst != a.Dst*a.Len || outer.Src != a.Src*a.Len || outer.Index != a.Index*a.Len || outer.Weight != a.Weight*a.Len {
		return last + 1
	}
	a.Len, a.Shift = outer.Len*a.Len, outer.Shift*a.Len
	*outer = *a
	return last
}

package core

import "slices"

// sameSpace reports whether the starts of a and b can be compared.
func sameSpace(a, b *Tensor) bool {
	return a.store == b.store || a.store.owner == nil && b.store.owner == nil
}

// Same reports whether a and b are the same elements in the same order.
func Same(a, b *Tensor) bool {
	if a == nil || b == nil || a.store == nil || b.store == nil {
		return false
	}
	v, w := &a.view, &b.view
	if !sameSpace(a, b) || a.start != b.start || v.DType != w.DType || !slices.Equal(v.Shape(), w.Shape()) {
		return false
	}
	for axis, n := range v.Shape() {
		if n > 1 && v.strides[axis] != w.strides[axis] {
			return false
		}
	}
	return true
}

// MayOverlap reports whether a and b could share a byte. It is exact for row
// and column ranges of one matrix, and otherwise errs towards true.
func MayOverlap(a, b *Tensor) bool {
	return a.start < b.end && b.start < a.end && !keepApart(a, b)
}

// keepApart reports whether two tensors that span the same addresses are disjoint
// all the same. They are if, modulo some stride, each keeps to its own bytes.
func keepApart(a, b *Tensor) bool {
	if a.start > b.start {
		a, b = b, a
	}
	v, w, gap := &a.view, &b.view, b.start-a.start
	if !sameSpace(a, b) || v.count == 0 || w.count == 0 {
		return true
	}
	for _, u := range [...]*View{v, w} {
		for _, stride := range u.strides[:u.rank] {
			pitch := uintptr(stride * u.DType.Size())
			if pitch != 0 && v.extent(pitch) <= gap%pitch && gap%pitch+w.extent(pitch) <= pitch {
				return true
			}
		}
	}
	return false
}

// extent returns the bytes from the start of v to its end. With a pitch, it leaves
// out the axes that step by whole pitches.
func (v *View) extent(pitch uintptr) uintptr {
	size := uintptr(v.DType.Size())
	bytes := size
	for axis, n := range v.Shape() {
		if step := uintptr(v.strides[axis]) * size; pitch == 0 || step%pitch != 0 {
			bytes += uintptr(n-1) * step
		}
	}
	return bytes
}

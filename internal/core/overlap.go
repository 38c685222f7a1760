package core

import "slices"

// sameSpace reports whether the starts of a and b can be compared.
func sameSpace(a, b *Tensor) bool {
	s, t := a.store, b.store
	return s == t || s.address != 0 && t.address != 0 && s.owner == t.owner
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

// mayRepeat reports whether some element could be in v twice. None is if each
// stride reaches past all that the smaller ones span together.
func (v *View) mayRepeat() bool {
	for i, n := range v.Shape() {
		spanned := 0
		for j, m := range v.Shape() {
			if j != i && v.strides[j] <= v.strides[i] {
				spanned += (m - 1) * v.strides[j]
			}
		}
		if n > 1 && spanned >= v.strides[i] {
			return true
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

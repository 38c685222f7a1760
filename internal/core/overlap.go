package core

import "slices"

// distance returns how many bytes after the start of a that of b lies, which may be
// negative. It reports false if the two cannot share memory.
func distance(a, b *Tensor) (bytes int64, ok bool) {
	if a.store == b.store {
		return int64(b.view.Offset - a.view.Offset), true
	}
	from, to := a.store.address.Load(), b.store.address.Load()
	return int64(to) - int64(from) + int64(b.view.Offset-a.view.Offset), from != 0 && to != 0 && a.store.owner == b.store.owner
}

// Same reports whether a and b are the same elements in the same order.
func Same(a, b *Tensor) bool {
	if a == nil || b == nil || a.store == nil || b.store == nil {
		return false
	}
	v, w := &a.view, &b.view
	if gap, ok := distance(a, b); !ok || gap != 0 || v.DType != w.DType || !slices.Equal(v.Shape(), w.Shape()) {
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
	gap, ok := distance(a, b)
	if gap < 0 {
		a, b, gap = b, a, -gap
	}
	return ok && uintptr(gap) < a.size && b.size > 0 && !keepApart(&a.view, &b.view, uintptr(gap))
}

// keepApart reports whether w, which starts gap bytes into the span of v, is disjoint
// from it all the same. It is if, modulo some stride, each keeps to its own bytes.
func keepApart(v, w *View, gap uintptr) bool {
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

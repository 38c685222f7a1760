//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/sheaf/sheaf/device"
)

// limits say how large work is cut up. Only tests change them.
type limits struct {
	tile int // the elements that one round of steps works on, so that its scratch is bounded
	slab int // the elements of a table that one operator is given
}

var defaultLimits = limits{tile: 1 << 24, slab: maxElements}

// A span is some neighbouring positions of an axis.
type span struct{ start, len int }

// A tile is a part of nested loops, with a span for each.
type tile []span

// tiles cuts nested loops into tiles of at most limit positions, or of one. They come in
// row-major order, and each is a run in that order. A tile's temporaries end with it.
func (j *job) tiles(limit int, lens ...int) iter.Seq[tile] {
	return func(yield func(tile) bool) {
		if slices.Contains(lens, 0) {
			return
		}
		t, steps := make(tile, len(lens)), slices.Clone(lens)
		for i, n := range slices.Backward(lens) {
			if n > limit {
				steps[i] = 1 << bits.Len(uint(limit/2)) // a power of two keeps the parts aligned
			}
			limit /= n
		}
		for more := true; more && j.err == nil; {
			for i := range t {
				t[i].len = min(steps[i], lens[i]-t[i].start)
			}
			j.scope(func() { more = yield(t) && t.advance(lens) })
		}
	}
}

// spans is tiles for a part of one axis.
func (j *job) spans(limit int, whole span) iter.Seq[span] {
	return func(yield func(span) bool) {
		for t := range j.tiles(limit, whole.len) {
			if !yield(span{whole.start + t[0].start, t[0].len}) {
				return
			}
		}
	}
}

// advance moves the starts to the next tile, and reports whether there is one.
func (t tile) advance(lens []int) bool {
	for i := range slices.Backward(t) {
		if t[i].start += t[i].len; t[i].start < lens[i] {
			return true
		}
		t[i].start = 0
	}
	return false
}

func (t tile) len() int {
	n := 1
	for _, s := range t {
		n *= s.len
	}
	return n
}

// first returns the row-major number of the first position of t among a kernel's axes.
func (t tile) first(axes []device.Axis) int {
	n := 0
	for i, s := range t {
		n = n*axes[i].Len + s.start
	}
	return n
}

// operand moves o to the first position of t.
func (t tile) operand(o device.Operand, axes []device.Axis, stride side) device.Operand {
	for i, s := range t {
		o.Offset += s.start * stride(axes[i]) * o.DType.Size()
	}
	return o
}

// index returns the part of x that has the entries of t.
func (t tile) index(x *device.Index) *device.Index {
	part := *x
	part.Values, part.Weights = t.operand(x.Values, x.Entries, indexSide), t.operand(x.Weights, x.Entries, weightSide)
	part.Entries = slices.Clone(x.Entries)
	for i, s := range t {
		part.Entries[i].Len = s.len
	}
	return &part
}

// tile narrows the last axes of v.
func (v view) tile(t tile) view {
	v.axes = slices.Clone(v.axes)
	for i, s := range t {
		a := &v.axes[len(v.axes)-len(t)+i]
		v.location, a.len = v.plus(s.start*a.stride), s.len
	}
	return v
}

// sliceTiles cuts the slices of an indexed view, so that a tile of all the entries is within the limit.
func (j *job) sliceTiles(v view) iter.Seq[tile] { return j.tiles(j.tile/v.entries, v.lens()...) }

func lengths(lists ...[]device.Axis) []int {
	var lens []int
	for _, a := range slices.Concat(lists...) {
		lens = append(lens, a.Len)
	}
	return lens
}

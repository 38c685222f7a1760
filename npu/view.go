//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"cmp"
	"slices"

	"github.com/sheaf/sheaf/device"
)

// An axis is a loop over a view. With a shift, position i reads (i-shift) mod len.
type axis struct {
	len    int
	stride int // in bytes
	shift  int
}

// A pick is an axis of a table along which each entry of an index has its own position.
type pick struct {
	positions array // one for each entry, all in range
	bound     int
	stride    int // in bytes
}

// A view is a strided operand. Its elements are ordered by entry, then row-major by axes.
type view struct {
	location
	size    int // of an element
	axes    []axis
	entries int    // 0 if it has no index
	picks   []pick // by falling stride
}

// A side chooses one operand's stride from a kernel's axis.
type side func(device.Axis) int

func dstSide(a device.Axis) int    { return a.Dst }
func srcSide(a device.Axis) int    { return a.Src }
func indexSide(a device.Axis) int  { return a.Index }
func weightSide(a device.Axis) int { return a.Weight }

// viewOf returns the view that lists of axes make of an operand.
func viewOf(o device.Operand, stride side, lists ...[]device.Axis) view {
	v := view{location: locate(o.Buffer, o.Offset), size: o.DType.Size()}
	for _, a := range slices.Concat(lists...) {
		v.axes = append(v.axes, axis{len: a.Len, stride: stride(a) * v.size})
	}
	return v
}

// like returns a dense view at l with the lengths of v, which has no index.
func (v view) like(l location) view {
	v.location, v.axes = l, slices.Clone(v.axes)
	stride := v.size
	for i, a := range slices.Backward(v.axes) {
		v.axes[i] = axis{len: a.len, stride: stride}
		stride = product(stride, a.len)
	}
	return v
}

// indexed returns v with an index. Picks that cannot move are dropped.
func (v view) indexed(entries int, picks ...pick) view {
	v.entries = entries
	v.picks = slices.DeleteFunc(slices.Clone(picks), func(p pick) bool { return p.bound == 1 || p.stride == 0 })
	slices.SortStableFunc(v.picks, func(a, b pick) int { return cmp.Compare(b.stride, a.stride) })
	return v
}

// withEntries returns v with n other entries, whose positions choose derives from the old ones.
func (v view) withEntries(n int, choose func(positions array) array) view {
	v.entries, v.picks = n, slices.Clone(v.picks)
	for i, p := range v.picks {
		v.picks[i].positions = choose(p.positions)
	}
	return v
}

// narrow returns a part of axis i, without its shift.
func (v view) narrow(i int, s span) view {
	v.axes = slices.Clone(v.axes)
	v.location, v.axes[i].len, v.axes[i].shift = v.plus(s.start*v.axes[i].stride), s.len, 0
	return v
}

// shifted returns the numbers of the axes that have a shift.
func (v view) shifted() []int {
	var found []int
	for i, a := range v.axes {
		if a.shift != 0 {
			found = append(found, i)
		}
	}
	return found
}

func (v view) lens() []int {
	lens := make([]int, len(v.axes))
	for i, a := range v.axes {
		lens[i] = a.len
	}
	return lens
}

// reach returns the bytes from the first element of v, which has no index, to the end of the last.
func (v view) reach() int {
	n := v.size
	for _, a := range v.axes {
		n += (a.len - 1) * a.stride
	}
	return n
}

func (v view) len() int { return product(max(v.entries, 1), product(v.lens()...)) }

func (v view) bytes() int { return product(v.len(), v.size) }

// runs splits v into runs of neighbouring bytes. It returns their length, and the
// merged axes that lead from one run to the next.
func (v view) runs() (length int, outer []axis) {
	merged := []axis{{len: v.size, stride: 1}} // innermost first
	for _, a := range slices.Backward(v.axes) {
		switch inner := &merged[len(merged)-1]; {
		case a.len == 1:
		case a.shift == 0 && inner.shift == 0 && a.stride == inner.len*inner.stride:
			inner.len = product(inner.len, a.len)
		default:
			merged = append(merged, a)
		}
	}
	slices.Reverse(merged[1:])
	return merged[0].len, merged[1:]
}

// dense reports whether v is one run.
func (v view) dense() bool {
	_, outer := v.runs()
	return v.entries == 0 && len(outer) == 0
}

// inMemoryOrder orders the axes of two views of one shape by the first's falling strides.
func inMemoryOrder(v, w view) (view, view) {
	order := make([]int, len(v.axes))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(v.axes[b].stride, v.axes[a].stride) })
	return v.permute(order), w.permute(order)
}

func (v view) permute(order []int) view {
	axes := make([]axis, len(order))
	for i, from := range order {
		axes[i] = v.axes[from]
	}
	v.axes = axes
	return v
}

// table returns all that an indexed view can reach, with its picks as leading axes.
func (v view) table() view {
	var axes []axis
	for _, p := range v.picks {
		axes = append(axes, axis{len: p.bound, stride: p.stride})
	}
	return view{location: v.location, size: v.size, axes: append(axes, v.axes...)}
}

// over returns the index of v over another layout of v.table().
func (v view) over(table view) view {
	picks := slices.Clone(v.picks)
	for i := range picks {
		picks[i].stride = table.axes[i].stride
	}
	table.axes = table.axes[len(picks):]
	return table.indexed(v.entries, picks...)
}

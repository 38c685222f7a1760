package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/sheaf/sheaf/device"
)

// maxAxes allows for the axis that splits a complex number.
const maxAxes = device.MaxRank + 1

// offsets count the elements of each operand. Each kernel says what extra is.
type offsets struct{ dst, src, index, extra int64 }

func (o offsets) times(n int64) offsets {
	return offsets{o.dst * n, o.src * n, o.index * n, o.extra * n}
}

// A loop is one axis of a kernel.
type loop struct {
	len int64
	offsets
}

// loops are listed from the outermost inwards.
type loops []loop

// appendLoops appends axes, with the weights' strides as extra. Dst and Src
// strides are multiplied by parts.
func appendLoops(to loops, axes []device.Axis, parts int64) loops {
	for _, a := range axes {
		to = append(to, loop{int64(a.Len), offsets{int64(a.Dst) * parts, int64(a.Src) * parts, int64(a.Index), int64(a.Weight)}})
	}
	return to
}

// partsLoop runs over the parts of an element.
func partsLoop(parts int64) loop { return loop{parts, offsets{dst: 1, src: 1}} }

func (l loops) count() int64 {
	count := int64(1)
	for _, a := range l {
		count *= a.len
	}
	return count
}

// split returns the outer loops and the innermost, which has one position if l is empty.
func (l loops) split() (outer loops, inner loop) {
	if len(l) == 0 {
		return l, partsLoop(1)
	}
	return l[:len(l)-1], l[len(l)-1]
}

// merged drops the loops of one position and joins neighbours where every
// operand allows. It reuses l.
func (l loops) merged() loops {
	out := l[:0]
	for _, a := range l {
		switch last := len(out) - 1; {
		case a.len == 1:
		case last >= 0 && out[last].offsets == a.times(a.len):
			out[last] = loop{out[last].len * a.len, a.offsets}
		default:
			out = append(out, a)
		}
	}
	return out
}

// dropSingles drops the loops of one position. It reuses l.
func dropSingles(l loops) loops { return slices.DeleteFunc(l, func(a loop) bool { return a.len == 1 }) }

// keeping returns a merged copy of l with only the strides that are 1 in mask.
// It is inlined, so that a short copy can lie on the caller's stack.
func (l loops) keeping(mask offsets) loops { return l.appendKept(make(loops, 0, 3), mask) }

func (l loops) appendKept(out loops, mask offsets) loops {
	for _, a := range l {
		out = append(out, loop{a.len, offsets{a.dst * mask.dst, a.src * mask.src, a.index * mask.index, a.extra * mask.extra}})
	}
	return out.merged()
}

func (l loops) sortByDst() {
	slices.SortStableFunc(l, func(a, b loop) int { return cmp.Compare(b.dst, a.dst) })
}

// denseDst reports whether the positions are neighbours in dst, in order.
func (l loops) denseDst() bool {
	want := int64(1)
	for _, a := range slices.Backward(l) {
		if a.len > 1 && a.dst != want {
			return false
		}
		want *= a.len
	}
	return true
}

// strides ors the dst and src strides together. A power of two divides the
// result if it divides them all.
func (l loops) strides() (dst, src int64) {
	for _, a := range l {
		dst, src = dst|a.dst, src|a.src
	}
	return dst, src
}

// splitsSectors reports whether the innermost loop is a dense row of dst that may
// start or end inside a sector. Elements have the given size, and start at address.
func (l loops) splitsSectors(size int64, address uint64) bool {
	outer, row := l.split()
	strides, _ := outer.strides()
	return row.dst == 1 && ((strides|row.len)*size|int64(address))%sectorBytes != 0
}

// rowsTouch reports whether each innermost loop starts in dst where the last one ended.
func (l loops) rowsTouch() bool { return l[max(len(l)-2, 0):].denseDst() }

// ragged describes rows of dst whose ends a kernel fetches before it writes them.
type ragged struct {
	width     int64
	positions divisor
}

// ragged returns the innermost loop of l if it leaves sectors of dst written in part.
func (l loops) ragged(size int64, address uint64) ragged {
	if l.rowsTouch() || !l.splitsSectors(size, address) {
		return ragged{}
	}
	_, row := l.split()
	return ragged{row.len, newDivisor(row.len)}
}

// reach returns the offsets of the last position.
func (l loops) reach() (r offsets) {
	for _, a := range l {
		last := a.times(a.len - 1)
		r = offsets{r.dst + last.dst, r.src + last.src, r.index + last.index, r.extra + last.extra}
	}
	return r
}

// fits reports whether 32-bit arithmetic will do for so many positions, whose
// offsets reach so far.
func (p *Planner) fits(positions int64, r offsets) bool {
	return positions < p.Narrow && max(r.dst, r.src, r.index, r.extra) < 2*p.Narrow
}

// inUnits restates dst and src strides in units of n elements.
func (l loops) inUnits(n int64) {
	for i := range l {
		l[i].dst /= n
		l[i].src /= n
	}
}

// unitLen returns the most elements of a size that move as one unit. The unit
// must divide each of the counts that are or-ed in elements, and each of the
// addresses.
func unitLen(size, elements int64, addresses uint64) int64 {
	bytes := elements*size | int64(addresses) | vectorBytes
	return max(bytes&-bytes/size, 1)
}

// A divisor turns division by len into multiplication.
type divisor struct {
	len          int64
	reciprocal   uint64
	magic, shift uint32
}

func newDivisor(n int64) divisor {
	d := divisor{len: n, reciprocal: math.MaxUint64 / uint64(n)}
	if n < narrow {
		d.shift = uint32(ceilLog(n))
		d.magic = uint32((1<<d.shift-uint64(n))<<32/uint64(n) + 1)
	}
	return d
}

type axis struct {
	len    divisor
	stride offsets
}

func (a loop) axis() axis { return axis{newDivisor(a.len), a.offsets} }

type walk struct {
	count, rank int64
	axes        [maxAxes]axis // innermost first
}

func (p *Planner) setWalk(w *walk, l loops) {
	if len(l) > maxAxes {
		p.unsupported("a kernel with more axes than a tensor can have")
		return
	}
	w.count, w.rank = l.count(), int64(max(len(l), 1))
	w.axes[0] = loop{len: 1}.axis()
	for i, a := range l {
		w.axes[len(l)-1-i] = a.axis()
	}
}

//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"cmp"
	"slices"

	"github.com/sheaf/sheaf/device"
)

func (j *job) sum(k *device.Sum) {
	if !j.claim(k.Dst.Buffer, k.Src.Buffer) {
		return
	}
	outer, inner := splitAroundTerms(k)
	dst, src := viewOf(k.Dst, dstSide, outer, inner), viewOf(k.Src, srcSide, outer, k.Terms, inner)
	rows, count := positionCount(outer), positionCount(k.Terms)
	if count == 1 && k.Dst.DType == k.Src.DType {
		j.move(dst, viewOf(k.Src, srcSide, outer, inner))
		return
	}
	x := j.load(src, lane(k.Src.DType))
	if count == 1 {
		j.fillCast(dst, k.Dst.DType, x)
		return
	}
	columns := x.len() / rows / count
	x = x.reshape(rows, count, columns)
	if !x.dtype.IsInteger() {
		x = j.cast(x, x.dtype.Wide())
		j.fillWide(dst, k.Dst.DType, func(out location) {
			j.run("ReduceSum", array{location: out, dtype: x.dtype, shape: []int{rows, columns}}, x, list(1))
		})
		return
	}
	// ReduceSum may add narrower integers as floats, and Cast may saturate. The low
	// bytes of an int64 sum, which come first, are the wrapped sum.
	sums := j.run("ReduceSum", j.alloc(device.Int64, rows, columns), j.cast(x, device.Int64), list(1))
	low := dst
	low.size = sums.dtype.Size()
	low = low.like(sums.location)
	low.size = dst.size
	j.move(dst, low)
}

// splitAroundTerms sorts the kept axes by falling Src stride, so that a dense Src is
// used where it lies, and divides them into those outside the terms and the rest.
func splitAroundTerms(k *device.Sum) (outer, inner []device.Axis) {
	kept := slices.SortedStableFunc(slices.Values(k.Kept), func(a, b device.Axis) int { return cmp.Compare(b.Src, a.Src) })
	n := 0
	for n < len(kept) && (len(k.Terms) == 0 || kept[n].Src > k.Terms[0].Src) {
		n++
	}
	return kept[:n], kept[n:]
}

func positionCount(axes []device.Axis) int {
	n := 1
	for _, a := range axes {
		n *= a.Len
	}
	return n
}

//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"cmp"
	"slices"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/acl"
)

func (j *job) sum(k *device.Sum) {
	if !j.claim(k.Dst.Buffer, k.Src.Buffer) {
		return
	}
	outer, inner := splitAroundTerms(k)
	dst, src := viewOf(k.Dst, dstSide, outer, inner), viewOf(k.Src, srcSide, outer, k.Terms, inner)
	count := product(lengths(k.Terms)...)
	if count == 1 {
		j.convertView(dst, viewOf(k.Src, srcSide, outer, inner), k.Dst.DType, k.Src.DType)
		return
	}
	// ReduceSum may add narrower integers as floats. The low bytes of an int64 sum are the wrapped sum.
	dtype := lane(k.Src.DType).Wide()
	if dtype.IsInteger() {
		dtype = device.Int64
	}
	lanes := k.Src.DType.Size() / lane(k.Src.DType).Size()
	for kept := range j.tiles(j.tile/count, dst.lens()...) {
		rows, columns := kept[:len(outer)], kept[len(outer):]
		sums := j.alloc(dtype, rows.len(), columns.len()*lanes)
		for terms := range j.tiles(j.tile, lengths(k.Terms)...) {
			x := j.load(src.tile(slices.Concat(rows, terms, columns)), k.Src.DType)
			x = j.cast(x, dtype).reshape(sums.shape[0], terms.len(), sums.shape[1])
			if terms.first(k.Terms) == 0 {
				j.run(acl.ReduceSum, sums, x)
			} else {
				j.assign(sums, j.add(sums, j.run(acl.ReduceSum, j.alloc(dtype, sums.shape...), x)))
			}
		}
		if dtype.IsInteger() {
			sums = j.lowBytes(sums, k.Dst.DType)
		}
		j.store(dst.tile(kept), k.Dst.DType, sums)
	}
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

//go:build cgo && linux && (amd64 || arm64)

package npu

import "github.com/sheaf/sheaf/device"

func (j *job) scatter(k *device.Scatter) {
	if k.Combiner != device.Assign && k.Combiner != device.Add {
		j.unsupported("a scatter with %v", k.Combiner)
		return
	}
	if !j.claim(k.Dst.Buffer, k.Src.Buffer, k.Index.Values.Buffer, k.Index.Weights.Buffer) {
		return
	}
	e := j.check(&k.Index)
	if k.Clear && (e.count == 0 || k.Combiner == device.Assign) {
		j.zero(wholeTable(&k.Index, k.Dst, k.Slice))
	}
	if e.count == 0 {
		return
	}
	dst, src := j.places(e, k.Dst, dstSide, k.Slice), j.own(e, k.Src, srcSide, k.Slice)
	switch {
	case k.Combiner == device.Assign:
		j.replace(dst, j.stage(src), j.lastDuplicates(dst))
	case k.ExcludeSelf:
		j.assignSums(dst, k.Dst.DType, j.terms(e, src, k.Src.DType))
	default:
		j.add(dst, k.Dst.DType, j.terms(e, src, k.Src.DType), k.Clear)
	}
}

// lastDuplicates returns, for each entry of v, the number of the last entry with the same place.
func (j *job) lastDuplicates(v view) array {
	places := view{size: 1, entries: v.entries, picks: v.picks}
	table := places.table()
	ids := j.number(places.over(table.like(location{})), nil, 1, 0)
	last := j.run("UnsortedSegmentMax", j.alloc(device.Int64, table.len()), j.sequence(0, v.entries), ids, scalar(table.len()))
	return j.take(last, ids)
}

// replace gives each entry of dst the dense slice at src that from names.
// Entries with one place must name one slice.
func (j *job) replace(dst view, src location, from array) {
	if j.err != nil {
		return
	}
	bytes := dst.bytes() / dst.entries
	chosen := j.stage(view{location: src, size: bytes}.indexed(dst.entries, pick{from, dst.entries, bytes}))
	// ACL runs on after a fault, with whatever the failed step left. So the one
	// step that changes the caller's table waits for the others to succeed.
	if a := j.addressFlat(dst, true); j.wait() {
		j.update(a, chosen)
	}
}

//go:build cgo && linux && (amd64 || arm64)

package npu

import "github.com/sheaf/sheaf/device"

func (j *job) gather(k *device.Gather) {
	if !j.claim(k.Dst.Buffer, k.Src.Buffer, k.Index.Values.Buffer) {
		return
	}
	e := j.check(&k.Index)
	if j.err != nil || k.Dst.Buffer == nil {
		return
	}
	dst := viewOf(k.Dst, dstSide, k.Index.Entries, k.Slice)
	if e.skips() {
		j.zero(dst)
	}
	if e.count == 0 {
		return
	}
	src := j.places(e, k.Src, srcSide, k.Slice)
	widens := k.Dst.DType != k.Src.DType
	switch {
	case e.skips() && widens:
		j.write(j.own(e, k.Dst, dstSide, k.Slice), j.cast(j.load(src, k.Src.DType), k.Dst.DType).location)
	case e.skips():
		j.write(j.own(e, k.Dst, dstSide, k.Slice), j.stage(src))
	case widens:
		j.fillCast(dst, k.Dst.DType, j.load(src, k.Src.DType))
	default:
		j.fill(dst, func(out location) { j.read(out, src) })
	}
}

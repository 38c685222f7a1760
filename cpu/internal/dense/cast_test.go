package dense

import (
	"bytes"
	"testing"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/guard"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

// Package asm holds the conversions to their definition. This test is of the tiles.
func TestCast(t *testing.T) {
	r := newRig(t)
	for trial := range trials(400) {
		k := &device.Cast{}
		for k.Dst.DType == k.Src.DType {
			k.Dst.DType, k.Src.DType = device.Bool+device.DType(r.random.IntN(int(device.Float64))), device.Bool+device.DType(r.random.IntN(int(device.Float64)))
		}
		shape := r.shape([]int{5000, 5000, 5000, 300_000}[trial%4])
		to, dstLen := r.layout(len(shape), false).strides(shape)
		from, srcLen := r.layout(len(shape), true).strides(shape)
		for i, n := range shape {
			k.Axes = append(k.Axes, device.Axis{Len: n, Dst: to[i], Src: from[i]})
		}
		dstSize, srcSize := k.Dst.DType.Size(), k.Src.DType.Size()
		src := r.place(r.src, srcLen*srcSize)
		for i := range src {
			src[i] = r.noise[i] &^ 0x40 // so that none is a NaN, whose bits may vary
		}
		old := r.noise[1:][:dstLen*dstSize]
		want := bytes.Clone(old)
		first, second := converters(&routine.Dense[routine.Generic], k.Dst.DType, k.Src.DType)
		between := unsafe.Pointer(new(float32))
		visit(k.Axes, 0, 0, func(d, s int) {
			if out, in := unsafe.Pointer(&want[d*dstSize]), unsafe.Pointer(&src[s*srcSize]); second == nil {
				first(out, in, 1)
			} else {
				first(between, in, 1)
				second(out, between, 1)
			}
		})
		r.check(t, old, want, k, func(e *Engine, dst []byte) error { return e.Cast(guard.Pointer(dst), guard.Pointer(src), k) })
	}
}

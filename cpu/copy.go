package cpu

import (
	"unsafe"

	"github.com/sheaf/sheaf/device"
)

func (p *processor) copyBytes(dst, src unsafe.Pointer, n int) {
	copy(unsafe.Slice((*byte)(dst), n), unsafe.Slice((*byte)(src), n))
}

func (p *processor) copy(k *device.Copy) error {
	p.copyAxes(base(&k.Dst), base(&k.Src), k.Axes, k.Dst.DType.Size())
	return nil
}

func (p *processor) copyAxes(dst, src unsafe.Pointer, axes []device.Axis, size int) {
	switch {
	case len(axes) > 0:
		a := &axes[0]
		for i := range a.Len {
			from := src
			if src != nil {
				from = unsafe.Add(src, i*a.Src*size)
			}
			p.copyAxes(unsafe.Add(dst, (i+a.Shift)%a.Len*a.Dst*size), from, axes[1:], size)
		}
	case src == nil:
		clear(unsafe.Slice((*byte)(dst), size))
	default:
		p.copyBytes(dst, src, size)
	}
}

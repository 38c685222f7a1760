package indexed

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// few is a gather so small that planning it would take longer than a plain loop.
type few struct {
	dst, src, values unsafe.Pointer
	outer, inner     *device.Axis
	coord            device.Coord
	size, width      int
}

var onePosition = device.Axis{Len: 1}

// gatherFew runs k if it is small and plain, and reports whether it has. It gives
// up at any value that is not in [0, Bound).
func (e *Engine) gatherFew(k *device.Gather) bool {
	x := &k.Index
	if len(x.Coords) > 1 || len(x.Entries) > 2 || len(k.Slice) > 1 || x.HasSkip || k.Dst.DType != k.Src.DType {
		return false
	}
	size := k.Src.DType.Size()
	f := few{outer: &onePosition, inner: &onePosition, coord: x.Coords[0], size: size, width: size}
	for i := range x.Entries {
		f.outer, f.inner = f.inner, &x.Entries[i]
	}
	if len(k.Slice) == 1 {
		row := &k.Slice[0]
		if row.Dst != 1 || row.Src != 1 {
			return false
		}
		f.width *= row.Len
	}
	if n := f.outer.Len * f.inner.Len; n > e.Few || f.width > e.Stage || n*f.width > e.Stage {
		return false
	}
	f.dst, f.src, f.values = start(&k.Dst), start(&k.Src), start(&x.Values)
	if x.Values.DType == device.Int32 {
		return runFew[int32](&f)
	}
	return runFew[int64](&f)
}

func runFew[I int32 | int64](f *few) bool {
	valueSize := int(unsafe.Sizeof(I(0)))
	dstStep, srcStep, valueStep := f.inner.Dst*f.size, f.inner.Src*f.size, f.inner.Index*valueSize
	bound, stride, width := uint64(f.coord.Bound), f.coord.Stride*f.size, f.width
	for i := range f.outer.Len {
		to, from, at := i*f.outer.Dst*f.size, i*f.outer.Src*f.size, i*f.outer.Index*valueSize
		for range f.inner.Len {
			v := scalar.Load[I](unsafe.Add(f.values, at))
			if uint64(v) >= bound {
				return false
			}
			if dst, src := unsafe.Add(f.dst, to), unsafe.Add(f.src, from+int(v)*stride); width == 4 {
				scalar.Store(dst, scalar.Load[uint32](src))
			} else {
				copy(scalar.Bytes(dst, width), scalar.Bytes(src, width))
			}
			to, from, at = to+dstStep, from+srcStep, at+valueStep
		}
	}
	return true
}

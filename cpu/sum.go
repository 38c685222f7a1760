package cpu

import (
	"math/bits"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/cpu/internal/walk"
	"github.com/sheaf/sheaf/device"
)

func (p *processor) sum(k *device.Sum) error {
	switch k.Src.DType.Wide() {
	case device.Int8, device.Uint8:
		sumAs(k, scalar.Load[uint8], scalar.Store[uint8])
	case device.Int16, device.Uint16:
		sumAs(k, scalar.Load[uint16], scalar.Store[uint16])
	case device.Int32, device.Uint32:
		sumAs(k, scalar.Load[uint32], scalar.Store[uint32])
	case device.Int64, device.Uint64:
		sumAs(k, scalar.Load[uint64], scalar.Store[uint64])
	case device.Float64:
		sumAs(k, scalar.Load[float64], scalar.Store[float64])
	case device.Complex64:
		sumAs(k, scalar.Load[complex64], scalar.Store[complex64])
	case device.Complex128:
		sumAs(k, scalar.Load[complex128], scalar.Store[complex128])
	default:
		sumAs(k, func(p unsafe.Pointer) float32 {
			switch k.Src.DType {
			case device.Float16:
				return scalar.WidenFloat16(scalar.Load[uint16](p))
			case device.BFloat16:
				return scalar.WidenBFloat16(scalar.Load[uint16](p))
			}
			return scalar.Load[float32](p)
		}, func(p unsafe.Pointer, v float32) {
			switch k.Dst.DType {
			case device.Float16:
				scalar.Store(p, scalar.RoundFloat16(v))
			case device.BFloat16:
				scalar.Store(p, scalar.RoundBFloat16(v))
			default:
				scalar.Store(p, v)
			}
		})
	}
	return nil
}

func sumAs[T uint8 | uint16 | uint32 | uint64 | float32 | float64 | complex64 | complex128](
	k *device.Sum, load func(unsafe.Pointer) T, store func(unsafe.Pointer, T),
) {
	dst, src := base(&k.Dst), base(&k.Src)
	var kept, term walk.Odometer
	var next func(n int) T
	next = func(n int) T {
		if n == 1 {
			v := load(unsafe.Add(src, (kept.Src+term.Src)*k.Src.DType.Size()))
			term.Next()
			return v
		}
		half := 1 << (bits.Len(uint(n-1)) - 1)
		left := next(half)
		return left + next(n-half)
	}
	kept.Seek(k.Kept, 0)
	term.Seek(k.Terms, 0)
	for range walk.Count(k.Kept) {
		store(unsafe.Add(dst, kept.Dst*k.Dst.DType.Size()), next(walk.Count(k.Terms)))
		kept.Next()
	}
}

package asm

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
)

func genericMoves(t *routine.DenseTable) {
	t.Stream, t.StreamZero, t.Fence = streamGeneric, streamZeroGeneric, func() {}
	t.Fill = fillGeneric
	t.Blend, t.StreamBlend = blendGeneric, blendGeneric
	t.WidenFloat16, t.WidenBFloat16 = widenFloat16Generic, widenBFloat16Generic
	t.RoundFloat16, t.RoundBFloat16 = roundFloat16Generic, roundBFloat16Generic
}

func streamGeneric(dst, src unsafe.Pointer, n int) { copy(scalar.Bytes(dst, n), scalar.Bytes(src, n)) }

func streamZeroGeneric(dst unsafe.Pointer, n int) { clear(scalar.Bytes(dst, n)) }

func fillGeneric(dst unsafe.Pointer, n int, pattern [2]uint64) {
	const size = int(unsafe.Sizeof(pattern))
	for i := 0; i < n-size; i += size {
		scalar.Store(unsafe.Add(dst, i), pattern)
	}
	scalar.Store(unsafe.Add(dst, n-size), pattern)
}

func blendGeneric(dst, a, b, mask unsafe.Pointer, period, n int) {
	for i, phase := 0, 0; i < n; i += 8 {
		m := scalar.Load[uint64](unsafe.Add(mask, phase))
		scalar.Store(unsafe.Add(dst, i), scalar.Load[uint64](unsafe.Add(a, i))&^m|scalar.Load[uint64](unsafe.Add(b, i))&m)
		if phase += 8; phase >= period {
			phase -= period
		}
	}
}

func widenFloat16Generic(dst, src unsafe.Pointer, n int) {
	for i := range n {
		scalar.Store(unsafe.Add(dst, 4*i), scalar.WidenFloat16(scalar.Load[uint16](unsafe.Add(src, 2*i))))
	}
}

func widenBFloat16Generic(dst, src unsafe.Pointer, n int) {
	for i := range n {
		scalar.Store(unsafe.Add(dst, 4*i), scalar.WidenBFloat16(scalar.Load[uint16](unsafe.Add(src, 2*i))))
	}
}

func roundFloat16Generic(dst, src unsafe.Pointer, n int) {
	for i := range n {
		scalar.Store(unsafe.Add(dst, 2*i), scalar.RoundFloat16(scalar.Load[float32](unsafe.Add(src, 4*i))))
	}
}

func roundBFloat16Generic(dst, src unsafe.Pointer, n int) {
	for i := range n {
		scalar.Store(unsafe.Add(dst, 2*i), scalar.RoundBFloat16(scalar.Load[float32](unsafe.Add(src, 4*i))))
	}
}

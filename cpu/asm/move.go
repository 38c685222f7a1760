package asm

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
)

func genericMoves(t *routine.DenseTable) {
	t.Stream, t.Fence = streamGeneric, func() {}
	t.FillRows = [...]fillFunc{
		fillRowsGeneric[uint8], fillRowsGeneric[uint16], fillRowsGeneric[uint32], fillRowsGeneric[uint64], fillRowsGeneric[[16]byte],
	}
	t.Blend, t.StreamBlend = blendGeneric, blendGeneric
}

func streamGeneric(dst, src unsafe.Pointer, n int) { copy(scalar.Bytes(dst, n), scalar.Bytes(src, n)) }

type fillFunc = func(dst, src unsafe.Pointer, n, rows, dstStep, srcStep int)

func fillRowsGeneric[E any](dst, src unsafe.Pointer, n, rows, dstStep, srcStep int) {
	for i := range rows {
		e, row := scalar.Load[E](unsafe.Add(src, i*srcStep)), unsafe.Add(dst, i*dstStep)
		// Doubling pays once a call moves more than a line.
		done := min(n, 2*routine.Line)
		for at := 0; at < done; at += int(unsafe.Sizeof(e)) {
			scalar.Store(unsafe.Add(row, at), e)
		}
		for all := scalar.Bytes(row, n); done < n; {
			done += copy(all[done:], all[:done])
		}
	}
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

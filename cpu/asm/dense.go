package asm

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
)

func init() {
	for i := range routine.Dense {
		routine.Dense[i] = routine.DenseTable{
			Stream:        func(dst, src unsafe.Pointer, n int) { copy(scalar.Bytes(dst, n), scalar.Bytes(src, n)) },
			StreamZero:    func(dst unsafe.Pointer, n int) { clear(scalar.Bytes(dst, n)) },
			Fence:         func() {},
			WidenFloat16:  convert(scalar.WidenFloat16),
			WidenBFloat16: convert(scalar.WidenBFloat16),
			RoundFloat16:  convert(scalar.RoundFloat16),
			RoundBFloat16: convert(scalar.RoundBFloat16),
		}
	}
}

func convert[D, S any](f func(S) D) func(dst, src unsafe.Pointer, n int) {
	return func(dst, src unsafe.Pointer, n int) {
		var d D
		var s S
		for i := range uintptr(n) {
			scalar.Store(unsafe.Add(dst, i*unsafe.Sizeof(d)), f(scalar.Load[S](unsafe.Add(src, i*unsafe.Sizeof(s)))))
		}
	}
}

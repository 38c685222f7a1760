package asm

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
)

func sumBagsGeneric[I int32 | int64, T float32 | float64](sums, table, values unsafe.Pointer, ends []int, _, bound, stride, width int) bool {
	clear(scalar.Bytes(sums, len(ends)*width))
	i := 0
	for bag, end := range ends {
		for sum := unsafe.Add(sums, bag*width); i < end; i++ {
			v := element[I](values, i)
			if uint64(v) >= uint64(bound) {
				return false
			}
			row := unsafe.Add(table, int(v)*stride)
			for j := uintptr(0); j < uintptr(width); j += unsafe.Sizeof(T(0)) {
				scalar.Store(unsafe.Add(sum, j), scalar.Load[T](unsafe.Add(sum, j))+scalar.Load[T](unsafe.Add(row, j)))
			}
		}
	}
	return true
}

func sumHalfBagsGeneric[I int32 | int64](widen func(uint16) float32) routine.BagSummer {
	return func(sums, table, values unsafe.Pointer, ends []int, _, bound, stride, width int) bool {
		clear(scalar.Bytes(sums, len(ends)*2*width))
		i := 0
		for bag, end := range ends {
			for sum := unsafe.Add(sums, bag*2*width); i < end; i++ {
				v := element[I](values, i)
				if uint64(v) >= uint64(bound) {
					return false
				}
				row := unsafe.Add(table, int(v)*stride)
				for j := range width / 2 {
					scalar.Store(unsafe.Add(sum, 4*j), element[float32](sum, j)+widen(element[uint16](row, j)))
				}
			}
		}
		return true
	}
}

package asm

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
)

// eachMember calls add with the number, the row of sums and the row of the table of each
// entry, until one is out of range. The rows of sums lie pitch apart, and are cleared first.
func eachMember[I int32 | int64](sums, table, values unsafe.Pointer, ends []int, bound, stride, pitch int, add func(i int, sum, row unsafe.Pointer)) bool {
	clear(scalar.Bytes(sums, len(ends)*pitch))
	i := 0
	for bag, end := range ends {
		for ; i < end; i++ {
			v := element[I](values, i)
			if uint64(v) >= uint64(bound) {
				return false
			}
			add(i, unsafe.Add(sums, bag*pitch), unsafe.Add(table, int(v)*stride))
		}
	}
	return true
}

func sumBagsGeneric[I int32 | int64, T float32 | float64](sums, table, values, _ unsafe.Pointer, ends []int, _, bound, stride, width int) bool {
	return eachMember[I](sums, table, values, ends, bound, stride, width, func(_ int, sum, row unsafe.Pointer) {
		for j := uintptr(0); j < uintptr(width); j += unsafe.Sizeof(T(0)) {
			scalar.Store(unsafe.Add(sum, j), scalar.Load[T](unsafe.Add(sum, j))+scalar.Load[T](unsafe.Add(row, j)))
		}
	})
}

func sumHalfBagsGeneric[I int32 | int64](widen func(uint16) float32) routine.BagSummer {
	return func(sums, table, values, _ unsafe.Pointer, ends []int, _, bound, stride, width int) bool {
		return eachMember[I](sums, table, values, ends, bound, stride, 2*width, func(_ int, sum, row unsafe.Pointer) {
			for j := range width / 2 {
				scalar.Store(unsafe.Add(sum, 4*j), element[float32](sum, j)+widen(element[uint16](row, j)))
			}
		})
	}
}

func weighBagsGeneric[I int32 | int64](sums, table, values, weights unsafe.Pointer, ends []int, _, bound, stride, width int) bool {
	return eachMember[I](sums, table, values, ends, bound, stride, width, func(i int, sum, row unsafe.Pointer) {
		weight := element[float32](weights, i)
		for j := range width / 4 {
			scalar.Store(unsafe.Add(sum, 4*j), element[float32](sum, j)+float32(weight*element[float32](row, j)))
		}
	})
}

package asm

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
)

// eachMember calls add with the number, the row of sums and the row of the table of each
// entry, until one is out of range. The rows of sums lie pitch apart. It clears them
// first, and for a mean divides them last.
func eachMember[I int32 | int64, T float32 | float64](sums, table, values unsafe.Pointer, ends []int, bound, stride, pitch int, mean bool, add func(i int, sum, row unsafe.Pointer)) bool {
	clear(scalar.Bytes(sums, len(ends)*pitch))
	i := 0
	for bag, end := range ends {
		sum, count := unsafe.Add(sums, bag*pitch), end-i
		for ; i < end; i++ {
			v := element[I](values, i)
			if uint64(v) >= uint64(bound) {
				return false
			}
			add(i, sum, unsafe.Add(table, int(v)*stride))
		}
		if mean && count > 0 {
			divideGeneric(sum, pitch/int(unsafe.Sizeof(T(0))), T(count))
		}
	}
	return true
}

func sumBagsGeneric[I int32 | int64, T float32 | float64](sums, table, values, _ unsafe.Pointer, ends []int, _, bound, stride, width int, mean bool) bool {
	return eachMember[I, T](sums, table, values, ends, bound, stride, width, mean, func(_ int, sum, row unsafe.Pointer) {
		for j := uintptr(0); j < uintptr(width); j += unsafe.Sizeof(T(0)) {
			scalar.Store(unsafe.Add(sum, j), scalar.Load[T](unsafe.Add(sum, j))+scalar.Load[T](unsafe.Add(row, j)))
		}
	})
}

func sumHalfBagsGeneric[I int32 | int64](widen func(uint16) float32) routine.BagSummer {
	return func(sums, table, values, _ unsafe.Pointer, ends []int, _, bound, stride, width int, mean bool) bool {
		return eachMember[I, float32](sums, table, values, ends, bound, stride, 2*width, mean, func(_ int, sum, row unsafe.Pointer) {
			for j := range width / 2 {
				scalar.Store(unsafe.Add(sum, 4*j), element[float32](sum, j)+widen(element[uint16](row, j)))
			}
		})
	}
}

func weighBagsGeneric[I int32 | int64](sums, table, values, weights unsafe.Pointer, ends []int, _, bound, stride, width int, mean bool) bool {
	return eachMember[I, float32](sums, table, values, ends, bound, stride, width, mean, func(i int, sum, row unsafe.Pointer) {
		weight := element[float32](weights, i)
		for j := range width / 4 {
			scalar.Store(unsafe.Add(sum, 4*j), element[float32](sum, j)+float32(weight*element[float32](row, j)))
		}
	})
}

package asm

import (
	"math"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

func multipliersGeneric() [device.Float64 + 1]routine.Multiplier {
	return [...]routine.Multiplier{
		device.Float16:  multiplyHalvesGeneric(scalar.WidenFloat16),
		device.BFloat16: multiplyHalvesGeneric(scalar.WidenBFloat16),
		device.Float32:  multiplyGeneric[float32],
		device.Float64:  multiplyGeneric[float64],
	}
}

func multiplyGeneric[T float32 | float64](sums, src, other unsafe.Pointer, to, from []int, n int) {
	done := 0
	for i, offset := range to {
		a, b := unsafe.Add(src, from[i]), unsafe.Add(other, offset)
		for first := 0; first < n; first, done = first+routine.Fan, done+1 {
			var p [routine.Fan]T
			terms := min(n-first, routine.Fan)
			for j := range terms {
				p[j] = T(element[T](a, first+j) * element[T](b, first+j)) //nolint:unconvert // it forbids a fused multiply-add
			}
			setElement(sums, done, addPairwise(&p, terms))
		}
	}
}

func multiplyHalvesGeneric(widen func(uint16) float32) routine.Multiplier {
	return func(sums, src, other unsafe.Pointer, to, from []int, n int) {
		done := 0
		for i, offset := range to {
			a, b := unsafe.Add(src, from[i]), unsafe.Add(other, offset)
			for first := 0; first < n; first, done = first+routine.Fan, done+1 {
				var p [routine.Fan]float32
				terms := min(n-first, routine.Fan)
				for j := range terms {
					p[j] = float32(widen(element[uint16](a, first+j)) * element[float32](b, first+j))
				}
				setElement(sums, done, addPairwise(&p, terms))
			}
		}
	}
}

// addPairwise adds the first n terms. It pads them with -0, which changes no sum.
func addPairwise[T float32 | float64](t *[routine.Fan]T, n int) T {
	for i := n; i < routine.Fan; i++ {
		t[i] = T(math.Copysign(0, -1))
	}
	return ((t[0] + t[1]) + (t[2] + t[3])) + ((t[4] + t[5]) + (t[6] + t[7]))
}

package asm

import (
	"math"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
)

// genericGradients fills in the routines that only the gradients of bags and the training steps use.
func genericGradients(t *routine.IndexedTable) {
	t.AddDivided32, t.Adagrad32, t.Adagrad64 = addDividedGeneric, adagradGeneric[float32], adagradGeneric[float64]
}

func addDividedGeneric(dst, src unsafe.Pointer, to, from []int, divisors unsafe.Pointer, width int) {
	for i, offset := range to {
		d, s, divisor := unsafe.Add(dst, offset), unsafe.Add(src, from[i]), element[float32](divisors, i)
		for j := range width / 4 {
			setElement(d, j, element[float32](d, j)+element[float32](s, j)/divisor)
		}
	}
}

func adagradGeneric[T float32 | float64](table, state, grad unsafe.Pointer, places, states []int, width int, rate, epsilon T) {
	for i, place := range places {
		for j := 0; j < width; j += int(unsafe.Sizeof(rate)) {
			w, h, g := unsafe.Add(table, place+j), unsafe.Add(state, states[i]+j), scalar.Load[T](unsafe.Add(grad, i*width+j))
			sum := scalar.Load[T](h) + T(g*g) //nolint:unconvert // it forbids a fused multiply-add
			scalar.Store(h, sum)
			// The root of a float32, taken in float64, is still correctly rounded.
			scalar.Store(w, scalar.Load[T](w)+rate*g/(T(math.Sqrt(float64(sum)))+epsilon))
		}
	}
}

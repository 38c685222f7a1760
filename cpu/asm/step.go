package asm

import (
	"math"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/scalar"
)

func adagradGeneric[T float32 | float64](table, state, grad unsafe.Pointer, places, states []int, width int, rate, epsilon T) {
	for i, place := range places {
		for j := 0; j < width; j += int(unsafe.Sizeof(rate)) {
			w, h, g := unsafe.Add(table, place+j), unsafe.Add(state, states[i]+j), scalar.Load[T](unsafe.Add(grad, i*width+j))
			sum := scalar.Load[T](h) + T(g*g) // the conversion forbids a fused multiply-add
			scalar.Store(h, sum)
			// The root of a float32, taken in float64, is still correctly rounded.
			scalar.Store(w, scalar.Load[T](w)+rate*g/(T(math.Sqrt(float64(sum)))+epsilon))
		}
	}
}

package rowio

import (
	"slices"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
)

// DivideRows divides each of some dense rows of floats by its count, unless that is 0.
func DivideRows(e *engine.Engine, rows unsafe.Pointer, size, columns int, counts []int) {
	if size == 4 {
		divideEach(rows, columns, counts, e.Routines.Divide32)
	} else {
		divideEach(rows, columns, counts, e.Routines.Divide64)
	}
}

func divideEach[T float32 | float64](rows unsafe.Pointer, columns int, counts []int, divide func(unsafe.Pointer, int, T)) {
	size := int(unsafe.Sizeof(T(0)))
	if members := counts[0]; members > 0 && !slices.ContainsFunc(counts, func(n int) bool { return n != members }) {
		divide(rows, len(counts)*columns, T(members))
		return
	}
	for i, members := range counts {
		row, divisor := unsafe.Add(rows, i*columns*size), T(max(members, 1))
		if columns*size >= routine.Vector {
			divide(row, columns, divisor)
			continue
		}
		for at := 0; at < columns*size; at += size {
			scalar.Store(unsafe.Add(row, at), scalar.Load[T](unsafe.Add(row, at))/divisor)
		}
	}
}

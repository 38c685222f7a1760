//go:build (amd64 || arm64) && !purego

package asm

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/race"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

//go:noescape
func adagradFloat32(table, state, grad unsafe.Pointer, places, states []int, width int, rate, epsilon float32)

//go:noescape
func adagradFloat64(table, state, grad unsafe.Pointer, places, states []int, width int, rate, epsilon float64)

//go:noescape
func addDividedFloat32(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func argmaxFloat16(winners, table unsafe.Pointer, rows []int, n, stride, columns int)

//go:noescape
func argmaxBFloat16(winners, table unsafe.Pointer, rows []int, n, stride, columns int)

//go:noescape
func argmaxFloat32(winners, table unsafe.Pointer, rows []int, n, stride, columns int)

// vectorGradients replaces what genericGradients has filled in.
func vectorGradients(t *routine.IndexedTable) {
	t.AddDivided32 = watchCombiner(addDividedFloat32, device.Float32)
	t.Adagrad32, t.Adagrad64 = watchAdagrad(adagradFloat32), watchAdagrad(adagradFloat64)
	for dtype, argmax := range map[device.DType]routine.Argmax{device.Float16: argmaxFloat16, device.BFloat16: argmaxBFloat16, device.Float32: argmaxFloat32} {
		t.Argmax[dtype] = watchArgmax(argmax, dtype.Size())
	}
}

// watchArgmax tells the race detector what argmax uses.
func watchArgmax(argmax routine.Argmax, size int) routine.Argmax {
	if !race.Enabled {
		return argmax
	}
	return func(winners, table unsafe.Pointer, rows []int, n, stride, columns int) {
		race.Write(winners, 4*columns)
		for _, row := range rows[:n] {
			if row != routine.Nowhere {
				race.Read(unsafe.Add(table, row*stride), columns*size)
			}
		}
		argmax(winners, table, rows, n, stride, columns)
	}
}

// watchAdagrad tells the race detector what update uses.
func watchAdagrad[T float32 | float64](update routine.Adagrad[T]) routine.Adagrad[T] {
	if !race.Enabled {
		return update
	}
	return func(table, state, grad unsafe.Pointer, places, states []int, width int, rate, epsilon T) {
		race.Read(grad, len(places)*width)
		for i, place := range places {
			race.Write(unsafe.Add(table, place), width)
			race.Write(unsafe.Add(state, states[i]), width)
		}
		update(table, state, grad, places, states, width, rate, epsilon)
	}
}

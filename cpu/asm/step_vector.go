//go:build (amd64 || arm64) && !purego

package asm

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/race"
	"github.com/sheaf/sheaf/cpu/internal/routine"
)

//go:noescape
func adagradFloat32(table, state, grad unsafe.Pointer, places, states []int, width int, rate, epsilon float32)

//go:noescape
func adagradFloat64(table, state, grad unsafe.Pointer, places, states []int, width int, rate, epsilon float64)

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

package routine

import "unsafe"

// An Adagrad updates, for each i, the width bytes of floats w at table+places[i] and h at
// state+states[i], from the next row g of the dense gradients:
//
//	h += g*g
//	w += (rate*g) / (sqrt(h) + epsilon)
type Adagrad[T float32 | float64] func(table, state, grad unsafe.Pointer, places, states []int, width int, rate, epsilon T)

package routine

import "unsafe"

// An Adagrad updates, for each i, the width bytes of floats w at table+places[i] and h at
// state+states[i], from the next row g of the dense gradients:
//
//	h += g*g
//	w += (rate*g) / (sqrt(h) + epsilon)
type Adagrad[T float32 | float64] func(table, state, grad unsafe.Pointer, places, states []int, width int, rate, epsilon T)

// An Argmax sets the int32 winner of each column to the first of n rows that has the greatest
// element in that column, where NaN is greatest and +0 beats -0. Rows lie stride apart in the
// table. It passes over any that is [Nowhere], and gives that if all are. It may prefetch
// the rows beyond n, which is not 0.
type Argmax func(winners, table unsafe.Pointer, rows []int, n, stride, columns int)

// ArgmaxColumns is the fewest columns that an Argmax takes.
const ArgmaxColumns = Vector / 4

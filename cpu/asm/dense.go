package asm

import "github.com/sheaf/sheaf/cpu/internal/routine"

//go:generate go run -C _gen ./dense

func init() {
	table := &routine.Dense[routine.Generic]
	genericMoves(table)
	genericCasts(table)
	genericSums(table)
}

//go:build (amd64 || arm64) && !purego

package asm

import "github.com/sheaf/sheaf/cpu/internal/routine"

// The routines have the same names and contracts in AVX2 and in NEON.
func init() {
	table := &routine.Dense[vectorISA]
	vectorMoves(table)
	vectorCasts(table)
	vectorSums(table)
}

// Package asm holds the inner loops of the CPU device: assembly for AVX2 and
// NEON, each routine beside the plain Go loop that it stands for.
//
// It exports nothing. Importing it fills in the tables that package cpu calls
// through, with the instruction sets that this processor has. The purego build
// tag removes all assembly.
//
// The assembly is written by the programs in _gen, a module of its own.
// Run "go generate" here after changing them, or the formats in cpu/internal/ggml.
package asm

// Package routine declares the inner loops of the CPU's kernels, as one table of
// functions for each family and instruction set. Package asm fills the tables in.
//
// Routines check nothing, take operands at any alignment, and touch no byte
// outside them. Assembly cannot be preempted, so a caller hands a routine about
// [ChunkBytes] of work at most, and passes a [SafePoint] before the next.
package routine

import "slices"

// An ISA is an instruction set, and indexes the tables.
type ISA int

// The instruction sets, and their number.
const (
	Generic ISA = iota
	AVX2
	NEON
	ISAs
)

func (i ISA) String() string { return [ISAs]string{"generic", "avx2", "neon"}[i] }

var usable = []ISA{Generic}

// Enable says, during initialization, that this build and processor can run isa.
func Enable(isa ISA) { usable = slices.Insert(usable, 0, isa) }

// Usable lists the instruction sets that can run here, best first.
func Usable() []ISA { return slices.Clone(usable) }

const (
	// ChunkBytes takes some tens of microseconds to move: long enough to hide the
	// cost of a call, and short enough not to hold up the garbage collector.
	ChunkBytes = 256 << 10

	// StreamBytes is the size of a whole output from which streaming stores pay.
	// With its input it fills a core's share of a last-level cache, so the next
	// op would not find it there anyway.
	StreamBytes = 8 << 20
)

// SafePoint lets the runtime preempt the goroutine. A loop that calls only assembly needs
// it: the runtime's signal nearly always finds such a loop where it cannot stop, and its
// other request is seen only by the prologue of a Go function that itself calls one.
//
//go:noinline
func SafePoint() { nothing() }

//go:noinline
func nothing() {}

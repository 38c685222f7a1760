package routine

import (
	"unsafe"

	"github.com/sheaf/sheaf/device"
)

// Dense holds the routines of the kernels that have no index.
var Dense [ISAs]DenseTable

// A DenseTable holds the routines of Copy, Cast and Sum for one instruction set.
type DenseTable struct {
	// Stream copies n bytes past the cache.
	// The goroutine must call Fence before another may read them.
	Stream func(dst, src unsafe.Pointer, n int)
	Fence  func()

	// FillRows[i] repeats an element of 1<<i bytes over n bytes, at least Vector.
	// It does so for one row or more, which with their elements are steps apart.
	FillRows [5]func(dst, src unsafe.Pointer, n, rows, dstStep, srcStep int)

	// Blend writes n bytes, a multiple of Line. Byte i comes from b if
	// mask[i%period] is 0xFF, and from a if it is 0. The period is at least Line,
	// and the mask repeats for Line more bytes. StreamBlend is to Blend as Stream
	// is to copy, and its dst is aligned to Line.
	Blend, StreamBlend func(dst, a, b, mask unsafe.Pointer, period, n int)

	// Transpose is indexed by the size of an element, and has only some sizes.
	Transpose [9]Transposer

	// Convert is indexed by the dtype of dst, and then by that of src. It has every
	// pair that a [device.Cast] takes, except that a half meets only Float32.
	Convert [device.Float64 + 1][device.Float64 + 1]Converter

	// RoundToOdd is indexed by the dtype of src, which is not a half or Float32. It gives
	// a float32 with at least two bits more than any half, of which the last is set if any
	// were dropped. Rounding that to a half is the same as rounding the source once.
	RoundToOdd [device.Float64 + 1]Converter

	// Adders is indexed by the dtype of the terms: a real float or an unsigned
	// integer, which serves for the signed one too.
	Adders [device.Float64 + 1]Adder
}

// A Transposer copies element j of row i of src to element i of row j of dst. Src has at
// least a [Vector]'s worth of rows, and half as many columns. It may prefetch the next rows.
type Transposer func(dst, src unsafe.Pointer, rows, columns, dstStep, srcStep int)

// A Converter converts n elements that lie side by side.
type Converter func(dst, src unsafe.Pointer, n int)

// Line is the size of a cache line in bytes.
const Line = 64

// Vector is the size of an AVX2 register, and of a pair of NEON's.
const Vector = 32

// Fan is the most terms that an [Adder] joins into one: three levels of the tree.
const Fan = 8

// MinRun is the size of a word, in which short integers are added together.
const MinRun = 8

// An Adder adds groups of terms pairwise, in their dtype's Wide.
type Adder struct {
	// Lanes is the number of sums in a vector, a power of two.
	Lanes int

	// AddRows adds across rows, Lanes columns at a time. So it rounds Width up to
	// a multiple of Lanes, reading and writing that far beyond each row. It writes
	// in rising order, so the next row of sums replaces the surplus.
	AddRows func(*Block)

	// AddRuns, if present, sets element i of dst to the sum of the n terms that lie side by
	// side from src+i*step on. Those are at least [MinRun] bytes. It takes them in any order,
	// so only integers have it.
	AddRuns func(dst, src unsafe.Pointer, runs, step, n int)

	// Fold, if present, adds along rows, Lanes of them at a time. Width is 1, Terms
	// are adjacent, and Batches is a multiple of Lanes. It reads Fan terms of each
	// group even where it adds fewer.
	Fold func(*Block)
}

// A Block is three loops of sums, none of them empty. Its steps are in bytes.
// With D the size of a sum and S that of a term, for each group g, batch b and
// column c,
//
//	Dst + g*GroupStep + (b*Width + c)*D
//
// gets the pairwise sum, over each t below Terms, of
//
//	Src + (g*Fan + t)*TermStep + b*BatchStep + c*S.
type Block struct {
	Dst, Src           unsafe.Pointer
	Groups, GroupStep  int
	Batches, BatchStep int
	Terms, TermStep    int // Terms is at most Fan
	Width              int

	// If AheadStep is not 0, the adder prefetches a run that starts at Src + Ahead,
	// and moves on by AheadStep with each vector of sums.
	Ahead, AheadStep int

	// Fold does it all this many more times, each with Src RepeatStep further on, and with
	// Dst just after the last batch of the time before.
	Repeats, RepeatStep int
}

// Dense writes the assembly of the Copy and Sum kernels.
//
// Package routine states what each routine does, and the plain Go that it stands
// for is in ../move.go and ../sum.go.
package main

import (
	"github.com/sheaf/sheaf/cpu/asm/_gen/arm"
	"github.com/sheaf/sheaf/cpu/asm/_gen/x86"
)

// As in package routine.
const (
	line = 64
	fan  = 8
)

// vectorBytes is the size of an AVX2 register. NEON routines work on pairs of
// registers, so that their vectors have as many lanes.
const vectorBytes = 32

// blendAhead is how far a blend prefetches. Its two streams overlap, which the
// processor's own prefetcher follows less well than one.
const blendAhead = 2 << 10

// elementSizes lists the sizes of the dtypes.
var elementSizes = []int{1, 2, 4, 8, 16}

const (
	copySignature  = "func(dst, src unsafe.Pointer, n int)"
	fillSignature  = "func(dst, src unsafe.Pointer, n, rows, dstStep, srcStep int)"
	blendSignature = "func(dst, a, b, mask unsafe.Pointer, period, n int)"
	blockSignature = "func(k *struct{Dst, Src unsafe.Pointer; Groups, GroupStep, Batches, BatchStep, Terms, TermStep, Width, Ahead, AheadStep, Repeats, RepeatStep int})"
)

// A term is a type that can be summed.
type term struct {
	name       string
	size, wide int // bytes in a term, and in a sum
	float      bool
}

var terms = []term{
	{"Uint8", 1, 1, false},
	{"Uint16", 2, 2, false},
	{"Uint32", 4, 4, false},
	{"Uint64", 8, 8, false},
	{"Float16", 2, 4, true},
	{"BFloat16", 2, 4, true},
	{"Float32", 4, 4, true},
	{"Float64", 8, 8, true},
}

func (t term) half() bool { return t.size != t.wide }

// folds reports whether a group of sums fills at least two 128-bit pieces.
// Narrower integers have routine.Adder.AddRuns instead.
func (t term) folds() bool { return t.wide >= 4 }

// pieces returns the number of 128-bit pieces in a group of widened terms.
func (t term) pieces() int { return fan * t.wide / 16 }

// lines returns the number of cache lines in a vector's worth of groups.
func (t term) lines() int { return fan * vectorBytes / t.wide * t.size / line }

func main() {
	avx2Moves()
	avx2Sums()
	x86.Write("../dense_amd64.s")

	neonMoves()
	neonSums()
	arm.Write("../dense_arm64.s")
}

// A tree emits the pairwise sum of between 1 and fan rows, into the first of four
// accumulators. One body with early exits serves every count of rows, and its
// branches go the same way throughout a call.
type tree struct {
	load, addRow func(row, acc int)
	add, move    func(from, to int)
	compare      func(count int) // with the number of rows; the others keep the flags
	ifFewer      func(label string)
	ifEqual      func(label string)
	label        func(name string)
}

func (t tree) emit() {
	for acc, exit := range []string{"store", "join2", "join3", "join4"} {
		t.compare(2*acc + 2)
		t.load(2*acc, acc)
		t.ifFewer(exit)
		t.addRow(2*acc+1, acc)
		if exit != "join4" {
			t.ifEqual(exit)
		}
	}
	t.label("join4")
	t.add(3, 2)
	t.label("join3")
	t.add(1, 0)
	t.move(2, 1)
	t.label("join2")
	t.add(1, 0)
	t.label("store")
}

// fold joins neighbours, level by level, until one value is left. A pairwise
// addition of two vectors adds the neighbouring lanes of both, in order, so this
// leaves the sum of each group in a lane of its own. Depth comes first, to keep
// few registers live.
func fold[V any](first, n int, leaf func(i int) V, pairwise func(a, b V) V) V {
	if n == 1 {
		return leaf(first)
	}
	left := fold(first, n/2, leaf, pairwise)
	return pairwise(left, fold(first+n/2, n/2, leaf, pairwise))
}

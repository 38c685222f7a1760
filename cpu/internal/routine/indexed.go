package routine

import (
	"unsafe"

	"github.com/sheaf/sheaf/device"
)

// Indexed holds the routines of the kernels that have an index.
var Indexed [ISAs]IndexedTable

// An IndexedTable holds the routines of Gather, Scatter, Bag and BagGrad for one
// instruction set. Their offsets and widths count bytes, no list or row is empty,
// and the first list's length is the number of entries.
type IndexedTable struct {
	By32, By64 ValueRoutines // for an index of int32, and of int64

	// Pick is indexed by the size of an element: 1, 2, 4 or 8.
	// StreamPick writes past the cache, and is only for aligned elements of 4 or 8.
	Pick, StreamPick [9]Picker

	// Move copies rows, and may prefetch those of from that lie beyond len(to).
	// StreamRows copies past the cache, as [DenseTable.Stream]
	// does, for rows of Dst that begin and end on multiples of [StreamAlign].
	Move, StreamRows Combiner

	// Combine is indexed by the dtype of Src, whose Wide is that of Dst and of
	// the weights. It has no complex dtypes: they are pairs of floats.
	Combine [Ops][device.Float64 + 1]Combiner

	// VectorAdd says for which dtypes the Add of Combine uses vectors.
	VectorAdd [device.Float64 + 1]bool

	// The first moves any dtype, and the others round float32.
	Drain, DrainFloat16, DrainBFloat16 Drainer

	// Decoders is indexed by the format, and has none for Plain.
	Decoders [Formats]Decoder
	Scale    Scaler

	// Multiply is indexed by the dtype of src, a real float.
	Multiply [device.Float64 + 1]Multiplier

	// These divide n floats in place.
	Divide32 func(row unsafe.Pointer, n int, divisor float32)
	Divide64 func(row unsafe.Pointer, n int, divisor float64)

	// AddDivided32 is like the AddWeighted of float32, but divides each term by its weight.
	AddDivided32 Combiner

	// Assign is like Move, but converts between Float32 and a half. It is indexed by the
	// dtype of dst, and then by that of src.
	Assign [device.Float32 + 1][device.Float32 + 1]Combiner

	// Argmax is indexed by the dtype of the table, and has none for Float64 or without vectors.
	// Package baggrad has the plain loop, which also takes any strides.
	Argmax [device.Float64 + 1]Argmax

	Adagrad32 Adagrad[float32]
	Adagrad64 Adagrad[float64]
}

// ValueRoutines are the routines that read the values of an index.
type ValueRoutines struct {
	Resolve Resolver

	// Take sets each element of the data to table[v], and is indexed by its size.
	// StreamTake writes past the cache, and is only for aligned elements of 4 or 8.
	// AddFloat32 adds each to table[v]. These three need the data of a run to be dense.
	Take, StreamTake [9]Runner
	AddFloat32       Runner

	// Put assigns each element to table[v], and is indexed by its size. Join combines
	// it, is indexed by a real dtype that is its own Wide, and lacks AddWeighted.
	Put  [9]Runner
	Join [device.Float64 + 1][Ops]Runner

	// TakeRows is for rows of at least a [Line], and TakeShortRows for the others.
	TakeRows, TakeShortRows RowTaker

	// SumBags is indexed by the dtype of the table, a real float. Only WeighBags reads
	// the weights, of which there is one for each value; it is for float32.
	SumBags   [device.Float64 + 1]BagSummer
	WeighBags BagSummer

	// These have only some formats. They take whole rows of at least [Fan] values, without
	// scales from elsewhere, and their width is that of the codes.
	SumDecodedBags, WeighDecodedBags [Formats]BagSummer
}

// A Runner checks and applies runs of single elements in one pass. Within a run the
// table and the values are dense. It stops and returns false at a value v that is not
// in [0, r.Bound).
type Runner func(table, data, values unsafe.Pointer, r Runs) bool

// Runs describes a Runner's work.
type Runs struct {
	Count, Len                     int // runs, and entries in each; at least one
	Bound                          int
	TableStep, DataStep, ValueStep int // from one run to the next
	Step                           int // of the data, within a run
	Ahead, AheadStep               int // as for a [Picker], anew in each run
}

// A RowTaker is like one run of a Take, for a few rows that lie stride apart in the
// table. It prefetches nothing.
type RowTaker func(table, data, values unsafe.Pointer, n, bound, stride, width int) bool

// A BagSummer sets row b of sums to +0 plus, in order, the rows of the table that the
// values from ends[b-1], or 0, up to ends[b] pick. Those have the given width and lie
// stride apart; the sums are dense, and of their dtype's Wide. It may read as far as
// value last, to prefetch rows. At a value that is not in [0, bound) it returns false,
// and the sums are unspecified. There is at least one bag. With mean, each sum is
// divided by its number of rows, unless that is 0.
type BagSummer func(sums, table, values, weights unsafe.Pointer, ends []int, last, bound, stride, width int, mean bool) bool

// StreamAlign is the size of the widest streaming store.
const StreamAlign = 32

// A Resolver turns a dense run of index values into offsets in a table:
//
//	places[i] = starts[i] + values[i]*rule.Stride
//
// The two lists may be the same. After [Bad] the places are unspecified.
type Resolver func(places, starts []int, values unsafe.Pointer, rule *Rule) Finding

// A Rule says what the values of one coordinate mean.
type Rule struct {
	Bound, Stride int
	Wrap          int   // is added to a negative value: 0, or Bound to count from the end
	Skip          int64 // with HasSkip, this value gives the place Nowhere
	HasSkip       bool
}

// Nowhere is the place of a skipped entry.
const Nowhere = -1

// A Finding is a set of things that a Resolver met.
type Finding uint8

// The findings.
const (
	Bad     Finding = 1 << iota // a value is out of range
	Skipped                     // a place is Nowhere
)

// A Picker copies the element at src+from[i] to element i of dst. Meanwhile it may
// prefetch from src+ahead onwards, moving on by aheadStep for every [PickGroup] elements.
type Picker func(dst, src unsafe.Pointer, from []int, ahead, aheadStep int)

// PickGroup is the number of elements for which a Picker prefetches one line.
const PickGroup = 4

// A Combiner joins, for each i in turn, the width bytes at src+from[i] to the row
// at dst+to[i]. Two rows of dst are the same or disjoint. Only [AddWeighted] reads
// the weights, of which there is one for each entry.
type Combiner func(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

// A Drainer fills a multiple of [Line] bytes of dst from tile, and clears what it
// has read. If it is to stream, dst must be aligned to a Line.
type Drainer func(dst, tile unsafe.Pointer, bytes int, stream bool)

// An Op is the arithmetic of a Combiner.
type Op int

// The ops, and their number.
const (
	Add Op = iota
	AddWeighted
	Mul
	Min
	Max
	Ops
)

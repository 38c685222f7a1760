package suite

import (
	"fmt"
	"math"
	"slices"

	"github.com/sheaf/sheaf/conformance/internal/reference"
	"github.com/sheaf/sheaf/device"
)

// dims is short for the shapes in the tables of cases.
type dims = []int

// byDType returns a trait for each dtype, which sets a field of the recipe and is named by a format.
func byDType(format string, field func(*recipe) *device.DType, dtypes []device.DType) traits {
	var list traits
	for _, d := range dtypes {
		list = append(list, trait{fmt.Sprintf(format, d), func(r *recipe) { *field(r) = d }})
	}
	return list
}

func typed(dtypes ...device.DType) traits {
	return byDType("%v", func(r *recipe) *device.DType { return &r.dtype }, dtypes)
}

func converted(dtypes ...device.DType) traits {
	return byDType("as-%v", func(r *recipe) *device.DType { return &r.as }, dtypes)
}

var (
	halves  = typed(device.Float16, device.BFloat16)
	floats  = slices.Concat(halves, typed(device.Float32, device.Float64))
	inexact = slices.Concat(floats, typed(device.Complex64))
	single  = typed(device.Float32)
	widest  = typed(device.Complex128) // the most bytes for the least work in the reference

	everyDType = slices.Concat(typed(device.Bool, device.Int8, device.Int16, device.Int32, device.Int64,
		device.Uint8, device.Uint16, device.Uint32, device.Uint64), inexact, widest)

	// everySize is enough where only the size of an element matters.
	everySize = typed(device.Uint8, device.Float16, device.Float32, device.Int64, device.Complex128)

	// everyAdder has each float, and integers of the least and the usual width.
	everyAdder = slices.Concat(floats, typed(device.Int8, device.Int32))
)

var indexTypes = traits{
	{"i32", func(r *recipe) { r.indexType = device.Int32 }},
	{"i64", func(r *recipe) { r.indexType = device.Int64 }},
}

func holding(name string, v values) trait { return trait{name, func(r *recipe) { r.values = v }} }

var oddValues = traits{
	holding("special", special), holding("subnormal", subnormal), holding("zeros", zeroes),
	holding("minus-zero", minusZero), holding("ties", ties), holding("cancelling", cancelling), holding("enormous", enormous),
}

func distributed(name string, s distribution) trait {
	return trait{name, func(r *recipe) { r.distribution = s }}
}

var (
	skewed           = traits{distributed("crowded", heavyTailed), distributed("same", same), distributed("sorted", sorted), distributed("unique", unique)}
	anyDistribution  = append(traits{plain}, skewed...)
	twoDistributions = anyDistribution[:2]
)

func laid(layouts ...layout) traits {
	var list traits
	for _, l := range layouts {
		list = append(list, trait{l.String(), func(r *recipe) { r.layout = l }})
	}
	return list
}

var (
	views = laid(misaligned, exact, pageStart, columns, strided, transposed, repeatedRows, repeatedColumns, assorted)

	// edges are the layouts that a sweep needs, to show a wrong head or tail.
	edges = append(traits{plain}, laid(misaligned, exact)...)

	// bulkViews are those on which fast paths still run.
	bulkViews = append(traits{plain}, laid(misaligned, columns, assorted)...)
)

func combining(combiners ...device.Combiner) traits {
	var list traits
	for _, c := range combiners {
		list = append(list, trait{c.String(), func(r *recipe) { r.combiner = c }})
	}
	return list
}

func skipping(name string, value int64) trait {
	return trait{name, func(r *recipe) { r.skip = &value }}
}

var (
	combiners = combining(device.Assign, device.Add, device.Mul, device.Min, device.Max)

	fromEnd          = trait{"from-end", func(r *recipe) { r.fromEnd = true }}
	overwriting      = trait{"overwrite", func(r *recipe) { r.overwrite = true }}
	excluding        = trait{"exclude-self", func(r *recipe) { r.excludeSelf = true }}
	inPlace          = trait{"in-place", func(r *recipe) { r.inPlace = true }}
	accumulating     = trait{"accumulate", inPlace.set}
	intoTable        = trait{"into-table", func(r *recipe) { r.inPlace, r.intoTable = true, true }}
	widened          = converted(device.Float32)[0]
	broadcastUpdates = trait{"broadcast-updates", func(r *recipe) { r.broadcastUpdates = true }}

	skips = traits{skipping("skip", -100), skipping("skip-0", 0), skipping("skip-last", -1).and(fromEnd)}

	weighted = traits{
		{"weights", func(r *recipe) { r.weights = sameWeights }},
		{"wide-weights", func(r *recipe) { r.weights = wideWeights }},
		{"broadcast-weights", func(r *recipe) { r.weights = broadcastWeights }},
	}
)

// A badValue returns a value that is out of range for the bound.
type badValue func(bound int64, dtype device.DType) int64

// badPlaces returns the positions, in an index of n values, that hold one.
type badPlaces func(n int) []int

func bad(name string, v badValue) trait {
	return trait{"bad-" + name, func(r *recipe) { r.badValue, r.badPlaces = v, several }}
}

// several leaves good entries first, and races later bad ones against the first.
func several(n int) []int { return []int{n / 3, n / 2, n * 3 / 4, n - 1} }

// largest returns the largest value of an integer dtype that an int64 holds.
func largest(dtype device.DType) int64 {
	if dtype.IsSigned() {
		return math.MaxInt64 >> (64 - 8*dtype.Size())
	}
	return math.MaxInt64 >> max(63-8*dtype.Size(), 0)
}

func smallest(dtype device.DType) int64 {
	if dtype.IsSigned() {
		return -largest(dtype) - 1
	}
	return 0
}

var (
	atBound = bad("bound", func(bound int64, _ device.DType) int64 { return bound })

	badIndices = traits{
		atBound,
		atBound.and(trait{"first", func(r *recipe) { r.badPlaces = func(int) []int { return []int{0} } }}),
		atBound.and(trait{"last", func(r *recipe) { r.badPlaces = func(n int) []int { return []int{n - 1} } }}),
		bad("negative", func(int64, device.DType) int64 { return -1 }),
		bad("before-start", func(bound int64, _ device.DType) int64 { return -bound - 1 }).and(fromEnd),
		bad("largest", func(_ int64, d device.DType) int64 { return largest(d) }),
		bad("smallest", func(_ int64, d device.DType) int64 { return -largest(d) - 1 }).and(fromEnd),
		bad("low-half-good", func(int64, device.DType) int64 { return 1 << 32 }).and(indexTypes[1]),
	}
)

// badOffsets returns a position in good offsets, and a value that is out of place there.
type badOffsets func(offsets *reference.Array) (position int, value int64)

func misplaced(name string, b badOffsets) trait {
	return trait{"bad-offset-" + name, func(r *recipe) { r.badOffsets = b }}
}

var badBoundaries = traits{
	misplaced("first", func(*reference.Array) (int, int64) { return 0, 1 }),
	misplaced("negative", func(o *reference.Array) (int, int64) { return o.Len() / 2, -1 }),
	misplaced("falling", func(o *reference.Array) (int, int64) { return o.Len() - 2, o.Int(o.Len()-3) - 1 }),
	misplaced("largest", func(o *reference.Array) (int, int64) { return o.Len() / 2, largest(o.DType) }),
	misplaced("short", func(o *reference.Array) (int, int64) { return o.Len() - 1, o.Int(o.Len()-1) - 1 }),
	misplaced("long", func(o *reference.Array) (int, int64) { return o.Len() - 1, o.Int(o.Len()-1) + 1 }).and(atBound),
	misplaced("low-half-good", func(o *reference.Array) (int, int64) { return 1, o.Int(1) + 1<<32 }).and(indexTypes[1]),
}

func upTo(n int) []int {
	sizes := make([]int, n)
	for i := range sizes {
		sizes[i] = i + 1
	}
	return sizes
}

// around returns each size with its two neighbours.
func around(sizes ...int) []int {
	var list []int
	for _, n := range sizes {
		list = append(list, n-1, n, n+1)
	}
	return list
}

// Devices change method at multiples of their vectors, warps and tiles, which are powers of two.
var (
	rowWidths = slices.Concat(upTo(18), around(24, 32, 48, 64, 128, 256, 512, 1024), []int{40, 96, 100, 300, 768, 2052})
	runCounts = slices.Concat(upTo(9), around(16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192))
)

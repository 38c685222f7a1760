package suite

import (
	"slices"

	"github.com/sheaf/sheaf/conformance/internal/reference"
)

// The extended cases of the bag ops: Window, Tables, weighted means, other dtypes,
// and the gradient of weights.

func windowed(name string, window func(entries int) (first, last int)) trait {
	return trait{name, func(r *recipe) { r.window = window }}
}

func tabled(name string, tables int) trait { return trait{name, func(r *recipe) { r.tables = tables }} }

func misplacedTable(name string, spoil badOffsets) trait {
	return trait{"bad-table-" + name, func(r *recipe) { r.badFirstRows = spoil }}
}

var (
	window = windowed("window", func(n int) (int, int) { return (n + 4) / 5, n - n/7 })
	tables = tabled("tables", 3)

	// partitions are the ways in which an entry's bound may depend on where it lies.
	partitions = traits{
		window, tables, tables.and(window), tabled("one-table", 1), tabled("many-tables", 67),
		windowed("empty-window", func(n int) (int, int) { return n / 2, n / 2 }),
		windowed("whole-window", func(n int) (int, int) { return 0, n }),
	}

	// badTables are for three tables.
	badTables = traits{
		misplacedTable("first", func(*reference.Array) (int, int64) { return 0, 1 }),
		misplacedTable("negative", func(*reference.Array) (int, int64) { return 1, -1 }),
		misplacedTable("falling", func(a *reference.Array) (int, int64) { return 2, a.Int(1) - 1 }),
		misplacedTable("largest", func(a *reference.Array) (int, int64) { return 1, largest(a.DType) }).and(atBound),
		misplacedTable("short", func(a *reference.Array) (int, int64) { return 3, a.Int(3) - 1 }),
		misplacedTable("long", func(a *reference.Array) (int, int64) { return 3, a.Int(3) + 1 }).and(badBoundaries[0]),
		misplacedTable("low-half-good", func(a *reference.Array) (int, int64) { return 1, a.Int(1) + 1<<32 }).and(indexTypes[1]),
	}

	// badPartitions have a bad index, bad offsets or a bad table, and where they
	// have several, the error is that of the first to be checked.
	badPartitions = slices.Concat(
		traits{window}.and(slices.Concat(badIndices[:4], badBoundaries[1:4], badBoundaries[5:])...),
		traits{tables}.and(slices.Concat(badIndices[:5], badBoundaries[:3], badTables)...),
	)

	sumAndMean    = bagModes[:2]
	bagOptions    = slices.Concat(traits{fromEnd}, skips)
	weightedMeans = bagModes[1:2].and(weighted...)
)

// bagIndexGroups vary the index and the boundaries of a bag op, which runs in the given ways.
// The first way is the usual one.
func bagIndexGroups(ways traits) []group {
	usual := ways[:1]
	return []group{
		cross(most, floats, usualBags, ways, partitions[:3]),
		cross(whole, single, usualBags[:1], usual, slices.Concat(partitions, badPartitions, otherIndexTypes, preparations, badPreparations)),
		cross(whole, single, usualBags[:1], usual, uint64Index, slices.Concat(badUnsigned[:4], badBoundaries[1:2], traits{tables.and(badTables[1])})),
		cross(sampled, single, slices.Concat(usualBags, oddBags), ways, partitions),
		cross(sampled, single, usualBags, ways, partitions[:2], slices.Concat(bagOptions, skewed, views, otherIndexTypes, preparations[:1])).thinned(2),
		cross(sparse, slices.Concat(single, halves[:1]), usualBags, ways, badPartitions),
		cross(sparse, single, usualBags, ways, slices.Concat(otherIndexTypes, preparations), slices.Concat(bagOptions, badIndices[:1], badBoundaries[:3])).thinned(2),
		cross(sampled, single, traits{oddBags[0], oddBags[9]}, usual, badPartitions),
		cross(sparse, floats, bagSweeps, ways, partitions[:2]).thinned(4),
		cross(sampleRate{16, 4, 1}, single, mediumBags, usual, slices.Concat(partitions[:2], partitions[4:5], preparations[:1])),
		cross(veryCostly, floats, mediumBags, ways, slices.Concat(partitions[:3], uint64Index, preparations[:1]), twoDistributions),
		cross(sampleRate{0, 32, 2}, single, mediumBags[1:3], usual, badPartitions),
		cross(fullOnly, single, largeBags, usual, slices.Concat(partitions[2:3], partitions[4:5], preparations[:1])),
	}
}

// bagMixGroups vary the arithmetic of a bag op, which may have the given mixes of dtypes.
func bagMixGroups(modes, mixes, weights traits) []group {
	options := slices.Concat(bagOptions, weights)
	return []group{
		cross(whole, meeting, usualBags[:1], modes, mixes),
		cross(whole, single, usualBags[:1], modes[:1], mixes[:1], slices.Concat(weights, conversionValues)),
		cross(sparse, meeting, usualBags, modes, mixes, slices.Concat(options, oddValues, conversionValues[:1], views, skewed, partitions[:2])),
		cross(sparse, meeting, slices.Concat(oddBags, bagSweeps), modes, mixes).thinned(2),
		cross(most, floats, modes, randomized(4, randomBags, options, options, mixes, partitions, traits{anyIntegers}, preparations, skewed, oddValues, views).and(allOptions)),
		cross(costly, meeting, mediumBags, modes, mixes).thinned(2),
		cross(fullOnly, single, largeBags, modes[:1], mixes[:1]),
	}
}

func weightedMeanGroups(ways traits) []group {
	return []group{
		cross(whole, floats, usualBags, weightedMeans, ways),
		cross(sampled, floats, usualBags, weightedMeans[:1], slices.Concat(skips, oddValues, views, partitions[:2])),
		cross(sparse, floats, slices.Concat(oddBags, bagSweeps), weightedMeans[:1], ways),
		cross(sampleRate{0, 16, 1}, floats, mediumBags, weightedMeans[:1]),
	}
}

func extendedBagGroups() []group {
	return slices.Concat(
		bagIndexGroups(slices.Concat(bagModes, sumAndMean.and(weighted[0]))),
		bagMixGroups(bagModes, narrowed, slices.Concat(weighted, halfWeights)),
		weightedMeanGroups(optional(widened)),
		[]group{cross(whole, single, usualBags, sumAndMean, halfWeights)},
	)
}

func extendedBagGradGroups() []group {
	mixes := slices.Concat(anyConversion, otherGrads, otherGrads.and(intoTable), otherGrads[:1].and(narrowed[0]))
	return slices.Concat(
		bagIndexGroups(slices.Concat(traits{bagModes[0].and(intoTable)}, bagModes, sumAndMean.and(weighted[0]), bagModes[1:].and(accumulating))),
		bagMixGroups(bagModes, mixes, slices.Concat(weighted, halfWeights)),
		weightedMeanGroups(optional(intoTable)),
	)
}

func weightsGradGroups() []group {
	return slices.Concat(
		bagIndexGroups(sumAndMean),
		bagMixGroups(sumAndMean, slices.Concat(otherGrads, anyConversion, otherGrads[:1].and(narrowed[0])), nil),
		[]group{
			cross(whole, floats, usualBags, sumAndMean, indexTypes),
			cross(whole, single, usualBags[:1], sumAndMean[1:], slices.Concat(bagOptions, oddValues, views, skewed, badIndices, badBoundaries)),
			cross(most, floats, oddBags, sumAndMean),
			cross(sampled, floats, usualBags, sumAndMean, slices.Concat(bagOptions, oddValues, views)),
			cross(sampled, floats, bagSweeps, sumAndMean[:1], edges),
			cross(sparse, floats, bagSweeps, sumAndMean, traits{oddValues[3], oddValues[5]}),
			cross(bulk, single, mediumBags, sumAndMean[:1]),
			cross(costly, floats, mediumBags, sumAndMean, slices.Concat(bulkViews, skips[:1], badIndices[:1])),
			cross(fullOnly, slices.Concat(single, halves[1:]), largeBags, sumAndMean[1:]),
		},
		decodedGroups(usualBags, sumAndMean, slices.Concat(bagOptions, partitions[:2], otherGrads, narrowed), decodedBags),
	)
}

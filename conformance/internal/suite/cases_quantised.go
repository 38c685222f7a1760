package suite

import (
	"slices"

	"github.com/sheaf/sheaf/device"
)

// The dtype in the name of a quantised case is that of the decoded table, and its
// width is rounded up to whole blocks.

func encoded(first, last device.Format) traits {
	var list traits
	for f := first; f <= last; f++ {
		list = append(list, trait{f.String(), func(r *recipe) { r.format = f }})
	}
	return list
}

func scaled(name string, scale, bias scaleShape) trait {
	return trait{name, func(r *recipe) { r.scale, r.bias = scale, bias }}
}

func forAll(int, int) []int                { return dims{} }
func byRow(rows, _ int) []int              { return dims{rows, 1} }
func byGroup(_, groups int) []int          { return dims{1, groups} }
func byRowAndGroup(rows, groups int) []int { return dims{rows, groups} }

var (
	formats = encoded(device.Q8_0, device.Uint4Codes)
	codes   = encoded(device.E4M3, device.Uint4Codes)

	scalings = traits{
		scaled("row-scales", byRow, nil), scaled("group-scales-and-biases", byRowAndGroup, byRowAndGroup),
		scaled("one-scale", forAll, nil), scaled("group-scales", byRowAndGroup, nil), scaled("shared-group-scales", byGroup, byRow),
		scaled("row-scales-and-biases", byRow, byRow), scaled("group-biases", forAll, byRowAndGroup), scaled("one-bias", byRowAndGroup, forAll),
	}

	// encodings are every format, and the codes with the two usual kinds of scales.
	encodings = slices.Concat(formats, codes.and(scalings[:2]...))

	// scaleValues have both signs, as ordinary ones do.
	scaleValues = traits{oddValues[1], holding("infinite", infinite), oddValues[0], oddValues[2], oddValues[6]}

	signedTable = trait{"int8-table", func(r *recipe) { r.signedTable = true }}
	everyCode   = holding("every-pattern", everyPattern)
)

// decodedShapes are the shapes of an op that reads quantised rows, beyond its usual ones.
type decodedShapes struct {
	odd, medium, large traits
	ofWidth            func(width int) geometry
	random             func(*source) geometry
}

var (
	decodedRows = decodedShapes{
		odd: byAxis.odd,
		medium: traits{
			shaped("many-rows", geometry{x: dims{211, 256}, index: dims{1031}}),
			shaped("many-narrow-rows", geometry{x: dims{521, 24}, index: dims{3001}}),
			shaped("many-wide-rows", geometry{x: dims{7, 20011}, index: dims{11}}),
		},
		large:   traits{shaped("large-rows", geometry{x: dims{1009, 768}, index: dims{11003}})},
		ofWidth: func(n int) geometry { return geometry{x: dims{5, n}, index: dims{7}} },
		random:  randomRows,
	}
	decodedBags = decodedShapes{
		odd: oddBags,
		medium: traits{
			shaped("many-level", fixedLength(211, 256, 37, 32)), shaped("many-ragged", ragged(521, 24, 3001, 401)),
			shaped("many-in-few-bags", ragged(101, 64, 2003, 3)), shaped("many-wide", ragged(7, 9001, 17, 4)),
		},
		large:   traits{shaped("large-ragged", ragged(5003, 256, 20011, 2053))},
		ofWidth: func(n int) geometry { return ragged(5, n, 9, 3) },
		random:  randomBags,
	}
)

// decodedGroups are for an op that decodes, given its usual shapes, the ways in which it runs, and its options.
func decodedGroups(usual, ways, options traits, shapes decodedShapes) []group {
	blocks := sweep("blocks", append(upTo(9), 17), func(n int) geometry {
		g := shapes.ofWidth(n)
		g.inBlocks = true
		return g
	})
	grouped := traits{shaped("even-groups", shapes.ofWidth(192))}
	return []group{
		cross(whole, single, usual[:1], ways, encodings),
		cross(whole, single, grouped, ways[:1], codes, scalings),
		cross(whole, single, grouped, ways[:1], encodings, scaleValues[:2]),
		cross(whole, single, grouped, ways[:1], codes, traits{everyCode, signedTable, signedTable.and(scalings[0])}),
		cross(whole, single, usual[:1], ways[:1], formats[:1], slices.Concat(options, views, scaleValues, badIndices[:1])),
		cross(sampled, single, grouped, ways, encodings, scaleValues),
		cross(sparse, single, usual, ways, encodings, slices.Concat(options, views, badIndices[:1])),
		cross(sparse, single, grouped, ways, codes, scalings, slices.Concat(views, scaleValues)),
		cross(sampled, single, blocks, ways[:1], formats[:14], edges),
		cross(sparse, single, sweep("width", rowWidths, shapes.ofWidth), ways[:1], encodings[12:], edges),
		cross(sparse, single, shapes.odd, ways[:1], encodings),
		cross(most, single, ways[:1], formats, randomized(2, shapes.random, options, options, scalings, traits{anyIntegers}, scaleValues, views)),
		cross(sampleRate{64, 16, 1}, single, shapes.medium, ways[:1], encodings),
		cross(veryCostly, single, shapes.medium, ways, encodings, slices.Concat(options, badIndices[:1])).thinned(4),
		cross(sampleRate{0, 0, 4}, single, shapes.large, ways[:1], encodings),
	}
}

func decodedGatherGroups() []group {
	return decodedGroups(traits{byAxis.usual[0], byAxis.usual[4]}, optional(narrowed...), slices.Concat(bagOptions, uint64Index), decodedRows)
}

func decodedBagGroups() []group {
	ways := slices.Concat(bagModes, sumAndMean.and(weighted[0]))
	return decodedGroups(usualBags, ways, slices.Concat(bagOptions, partitions[:2], narrowed, halfWeights, badPartitions[:1]), decodedBags)
}

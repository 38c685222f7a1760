package suite

import (
	"slices"

	"github.com/sheaf/sheaf/device"
)

func reducing(mode device.BagMode) trait {
	return trait{mode.String(), func(r *recipe) { r.mode = mode }}
}

// ragged returns bags of unequal lengths, given by offsets.
func ragged(rows, width, entries, bags int) geometry {
	return geometry{x: dims{rows, width}, index: dims{entries}, bags: bags}
}

// fixedLength returns bags of one length, given by a 2-D index.
func fixedLength(rows, width, bags, members int) geometry {
	return geometry{x: dims{rows, width}, index: dims{bags, members}}
}

var (
	bagModes  = traits{reducing(device.BagSum), reducing(device.BagMean), reducing(device.BagMax)}
	usualBags = traits{shaped("ragged", ragged(23, 19, 61, 13)), shaped("level", fixedLength(17, 40, 7, 5))}
	oddBags   = traits{
		shaped("mostly-empty", ragged(5, 3, 4, 19)), shaped("all-empty", ragged(5, 3, 0, 4)), shaped("no-bags", ragged(5, 3, 0, 0)),
		shaped("one-bag", ragged(5, 3, 29, 1)), shaped("one-entry", ragged(5, 3, 1, 1)), shaped("one-row", ragged(1, 9, 11, 3)),
		shaped("no-members", fixedLength(5, 3, 4, 0)), shaped("no-level-bags", fixedLength(5, 3, 0, 4)), shaped("one-member", fixedLength(5, 9, 11, 1)),
		shaped("no-columns", ragged(5, 0, 7, 3)), shaped("no-rows", ragged(0, 3, 0, 2)), shaped("no-valid-index", ragged(0, 3, 4, 2)),
	}
	bagSweeps = slices.Concat(
		sweep("width", rowWidths, func(n int) geometry { return ragged(11, n, 19, 5) }),
		sweep("members", runCounts, func(n int) geometry { return fixedLength(61, 2, 2, n) }),
	)
	mediumBags = traits{
		shaped("many-level", fixedLength(1009, 64, 131, 32)), shaped("many-ragged", ragged(1009, 25, 6007, 401)),
		shaped("many-tiny-bags", ragged(70001, 1, 100003, 66001)), shaped("many-in-few-bags", ragged(101, 12, 12007, 3)),
		shaped("many-wide", ragged(7, 9001, 17, 4)),
	}
	largeBags = traits{shaped("large-level", fixedLength(100003, 64, 2053, 32)), shaped("large-ragged", ragged(5003, 100, 40009, 20011))}
)

func randomBags(s *source) geometry {
	x := s.shape(2, randomElements)
	index := s.shape(2, randomElements/beside(x, 0, 1))
	if s.oneIn(3) {
		return fixedLength(x[0], x[1], index[0], index[1])
	}
	return ragged(x[0], x[1], index[0]*index[1], index[0])
}

// bagGroups returns the groups of the bag op that has the given options of its own.
func bagGroups(own ...trait) func() []group {
	return func() []group {
		options, ways := slices.Concat(traits{fromEnd}, skips, weighted), traits{plain, own[0]}
		return []group{
			cross(whole, floats, usualBags, bagModes, ways, indexTypes),
			cross(whole, floats, usualBags, bagModes, own, traits{plain, weighted[0], atBound}),
			cross(whole, single, usualBags[:1], bagModes, slices.Concat(options, oddValues)),
			cross(whole, single, usualBags[:1], bagModes[:1], slices.Concat(views, skewed, badIndices, badBoundaries)),
			cross(most, floats, oddBags, bagModes, ways),
			cross(most, floats, usualBags, bagModes, ways, slices.Concat(options, skewed, oddValues)),
			cross(sampled, floats, usualBags, bagModes, ways, views),
			cross(sampled, floats, usualBags, bagModes[:1], weighted, slices.Concat(views, skips, oddValues)),
			cross(sparse, floats, bagSweeps, append(traits{bagModes[0].and(weighted[0])}, bagModes...), ways, edges),
			cross(most, slices.Concat(single, halves[:1]), usualBags, bagModes, ways, slices.Concat(badIndices, badBoundaries)),
			cross(most, single, traits{oddBags[0], oddBags[9]}, bagModes[:1], slices.Concat(badIndices[:1], badBoundaries)),
			cross(whole, floats, bagModes, randomized(4, randomBags, options, options, ways[1:], skewed, oddValues, views)),
			cross(sampleRate{0, 2, 1}, single, mediumBags, bagModes),
			cross(veryCostly, floats, mediumBags, bagModes, ways, twoDistributions, slices.Concat(options, bulkViews[1:])),
			cross(sampleRate{0, 16, 2}, single, mediumBags[:3], bagModes[:1], ways, slices.Concat(badIndices[:3], badBoundaries)),
			cross(fullOnly, single, largeBags, bagModes),
		}
	}
}

package suite

import (
	"math"
	"slices"
)

func rolling(name string, x, shifts, axes []int) trait {
	return shaped(name, geometry{x: x, shifts: shifts, axes: axes})
}

func rollGroups() []group {
	usual := traits{
		rolling("two-axes", dims{5, 7, 19}, dims{2, -3}, dims{0, 1}),
		rolling("last-axis", dims{11, 37}, dims{5}, dims{-1}),
		rolling("every-axis", dims{3, 5, 13}, dims{1, 2, 3}, dims{0, 1, 2}),
		rolling("flat", dims{7, 3, 5}, dims{17}, nil),
	}
	odd := traits{
		rolling("whole-turn", dims{4, 6}, dims{-12}, dims{1}),
		rolling("no-shifts", dims{4, 6}, nil, nil),
		rolling("flat-shifts", dims{4, 6}, dims{5, 9, -1}, nil),
		rolling("one-shift", dims{4, 5, 6}, dims{3}, dims{0, 2}),
		rolling("one-axis", dims{4, 7}, dims{3, 2}, dims{1}),
		rolling("ten-shifts", dims{3, 5, 7}, dims{1, 2, 3, 4, 5, 6, 7, 8, 9, 11}, dims{0, 1, 2, -1, -2, -3, 2, 2, 1, 0}),
		// These lengths divide 2**32-1, so that 32-bit hosts give the same digest.
		rolling("extreme-shifts", dims{5, 17}, dims{math.MinInt, math.MaxInt, math.MaxInt, math.MinInt}, dims{0, 1, 1, 1}),
		rolling("rank-12", dims{2, 2, 2, 2, 2, 3, 2, 2, 2, 2, 2, 3}, dims{1}, dims{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}),
		rolling("0-d", dims{}, dims{3}, nil),
		rolling("empty", dims{0, 4}, dims{3}, dims{1}),
	}
	widths := sweep("width", rowWidths, func(n int) geometry { return geometry{x: dims{37, n}, shifts: dims{1 + n/3}, axes: dims{1}} })
	medium := traits{
		rolling("many-windows", dims{3, 28, 28, 96}, dims{-3, -3}, dims{1, 2}),
		rolling("many-odd-planes", dims{3, 255, 257}, dims{127, 128}, dims{1, 2}),
		rolling("many-short-rows", dims{66001, 7}, dims{1}, dims{1}),
		rolling("many-flat", dims{300007}, dims{100003}, nil),
	}
	bulky := traits{rolling("bulky-planes", dims{2, 521, 509}, dims{260, 255}, dims{1, 2})}
	large := traits{
		rolling("large-planes", dims{9, 511, 511}, dims{255, 255}, dims{1, 2}),
		rolling("large-windows", dims{31, 56, 56, 96}, dims{-3, -3}, dims{1, 2}),
		rolling("large-short-rows", dims{1300021, 7}, dims{1}, dims{1}),
	}
	random := func(s *source) geometry {
		g := geometry{x: s.shape(pick(s, 1, 2, 3, 4, 9), randomElements)}
		for range pick(s, 1, 2, 3, 9) {
			g.axes = append(g.axes, s.below(2*len(g.x))-len(g.x))
			g.shifts = append(g.shifts, pick(s, 1, -1, 3, -5, 64, 1001))
		}
		return g
	}
	return []group{
		cross(whole, everyDType, usual),
		cross(whole, single, odd),
		cross(whole, single, usual[:1], views),
		cross(most, everySize, odd),
		cross(most, everySize, usual, views),
		cross(sampled, everySize, widths, edges),
		cross(most, everyDType, randomized(4, random, views)),
		cross(sampleRate{0, 8, 1}, everySize, medium, bulkViews),
		cross(notShort, widest, bulky),
		cross(fullOnly, widest, bulky, bulkViews[1:3]),
		cross(fullOnly, single, large[1:]),
		cross(fullOnly, widest, large[:1]),
	}
}

func broadcasting(name string, x, full []int) trait { return shaped(name, geometry{x: x, full: full}) }

// A broadcast and the sum that is its gradient share their shapes.
var (
	usualBroadcasts = traits{
		broadcasting("leading", dims{19}, dims{5, 13, 19}),
		broadcasting("trailing", dims{11, 1}, dims{11, 67}),
		broadcasting("both-ends", dims{1, 5, 1, 1}, dims{7, 5, 3, 9}),
		broadcasting("alternate", dims{3, 1, 5, 1, 2}, dims{2, 3, 7, 5, 3, 2}),
		broadcasting("scalar", dims{}, dims{23, 29}),
	}
	oddBroadcasts = traits{
		broadcasting("equal", dims{7, 5}, dims{7, 5}),
		broadcasting("only-ones", dims{7, 1}, dims{1, 1, 7, 1}),
		broadcasting("across-a-one", dims{1, 1, 1, 3}, dims{5, 1, 7, 3}),
		broadcasting("0-d", dims{}, dims{}),
		broadcasting("rank-12", dims{2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1}, dims{2, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3}),
		broadcasting("one-to-none", dims{1, 5}, dims{0, 5}),
		broadcasting("empty", dims{0, 1}, dims{0, 5}),
	}
	broadcastSweeps = slices.Concat(
		sweep("along", slices.Concat(rowWidths, around(4096, 8192)), func(n int) geometry { return geometry{x: dims{11, 1}, full: dims{11, n}} }),
		sweep("width", rowWidths, func(n int) geometry { return geometry{x: dims{n}, full: dims{21, n}} }),
		sweep("across", runCounts, func(n int) geometry { return geometry{x: dims{3}, full: dims{n, 3}} }),
		sweep("across-wide", runCounts[:27], func(n int) geometry { return geometry{x: dims{72}, full: dims{n, 72}} }),
	)
	mediumBroadcasts = traits{
		broadcasting("many-bias", dims{768}, dims{7, 59, 768}),
		broadcasting("many-channels", dims{1, 16, 1, 1}, dims{19, 16, 28, 28}),
		broadcasting("many-rows", dims{401, 1}, dims{401, 768}),
		broadcasting("many-narrow", dims{3}, dims{100003, 3}),
		broadcasting("many-short-runs", dims{66001, 1}, dims{66001, 3}),
		broadcasting("many-wide", dims{70001}, dims{3, 70001}),
		broadcasting("many-middle", dims{5, 1, 36}, dims{5, 1531, 36}),
		broadcasting("many-to-one", dims{1}, dims{300007}),
		broadcasting("many-to-few", dims{3, 1}, dims{3, 1<<16 + 1}),
	}
	bulkyBroadcasts = traits{broadcasting("bulky-leading", dims{255}, dims{2063, 255}), broadcasting("bulky-trailing", dims{521, 1}, dims{521, 1009})}
	largeBroadcasts = traits{
		broadcasting("large-mask", dims{11, 1, 1, 256}, dims{11, 12, 257, 256}),
		broadcasting("large-bias", dims{768}, dims{23, 512, 768}),
		broadcasting("large-rows", dims{12007, 1}, dims{12007, 768}),
		broadcasting("large-narrow", dims{3}, dims{3000017, 3}),
		broadcasting("large-to-one", dims{}, dims{1<<23 + 9}),
	}
)

func randomBroadcast(s *source) geometry {
	full := s.shape(pick(s, 1, 2, 3, 4, 5), randomElements)
	return geometry{x: s.narrowed(full), full: full}
}

func listGroups() []group {
	return []group{
		cross(whole, everyDType, usualBroadcasts[:2]),
		cross(whole, single, oddBroadcasts),
		cross(whole, single, usualBroadcasts[:1], views),
		cross(most, everySize, slices.Concat(usualBroadcasts[2:], oddBroadcasts)),
		cross(sampled, everySize, usualBroadcasts, views),
		cross(most, everyDType, randomized(2, randomBroadcast, oddValues, views)),
	}
}

func broadcastGroups() []group {
	return append(listGroups(),
		cross(sampled, everySize, broadcastSweeps, edges),
		cross(sampleRate{0, 8, 1}, everySize, mediumBroadcasts, bulkViews[:3]),
		cross(notShort, widest, bulkyBroadcasts),
		cross(fullOnly, widest, bulkyBroadcasts, bulkViews[1:3]),
		cross(fullOnly, single, largeBroadcasts),
	)
}

func sumGroups() []group {
	return []group{
		cross(whole, everyDType, usualBroadcasts),
		cross(whole, single, oddBroadcasts),
		cross(whole, single, usualBroadcasts[:2], slices.Concat(views, oddValues)),
		cross(most, everyAdder, oddBroadcasts),
		cross(most, everyAdder, usualBroadcasts, views),
		cross(most, inexact, slices.Concat(usualBroadcasts, oddBroadcasts[:1]), oddValues),
		cross(sampled, slices.Concat(everyAdder, widest), broadcastSweeps, edges),
		cross(sampled, floats, broadcastSweeps, traits{holding("minus-zero", minusZero), holding("cancelling", cancelling)}),
		cross(whole, everyDType, randomized(4, randomBroadcast, oddValues, views)),
		cross(bulk, single, mediumBroadcasts),
		cross(sampleRate{0, 16, 2}, slices.Concat(everyAdder, widest), mediumBroadcasts, bulkViews[1:]),
		cross(sampleRate{0, 4, 1}, halves, mediumBroadcasts, traits{holding("cancelling", cancelling)}),
		cross(fullOnly, slices.Concat(single, halves[:1]), largeBroadcasts),
	}
}

package suite

import (
	"math"
	"slices"

	"github.com/sheaf/sheaf/device"
)

// The dtype in the name of a case of Group, Unique or Prepare is that of the index.

// vastBound is a bound that no table could have. An op that spends time or memory on it never returns.
const vastBound = min(1<<40, math.MaxInt>>2)

func keys(bound int, shape ...int) geometry {
	return geometry{x: dims{bound}, index: append(dims{}, shape...)}
}

var (
	everyInteger = typed(integerTypes...)
	usualKeyType = typed(device.Int32, device.Int64)

	usualKeys = traits{
		shaped("dense", keys(37, 131)), shaped("sparse", keys(1009, 53)), shaped("matrix", keys(16, 29, 4)), shaped("rank-3", keys(101, 5, 7, 3)),
	}
	oddKeys = traits{
		shaped("0-d", keys(7)), shaped("one-entry", keys(5, 1)), shaped("one-value", keys(1, 29)), shaped("empty", keys(5, 0, 3)),
		shaped("empty-and-no-bound", keys(0, 0)), shaped("no-valid-index", keys(0, 4)),
		shaped("rank-12", keys(9, 2, 1, 2, 2, 1, 3, 2, 1, 2, 1, 2, 2)),
	}
	keySweeps = slices.Concat(
		sweep("entries", runCounts, func(n int) geometry { return keys(61, n) }),
		sweep("sparse-entries", runCounts[9:], func(n int) geometry { return keys(20011, n) }),
		sweep("bound", around(2, 8, 32, 256, 1024, 2048, 4096, 65536), func(n int) geometry { return keys(n, 5003) }),
	)
	mediumKeys = traits{
		shaped("many-entries", keys(1009, 150001)), shaped("many-on-few", keys(8, 70001, 2)),
		shaped("many-values", keys(600011, 40009)), shaped("many-of-both", keys(70001, 100003)), shaped("few-of-many", keys(300007, 997)),
	}
	largeKeys = traits{
		shaped("large-entries", keys(64, 1<<22+17)), shaped("large-graph", keys(169343, 2, 1166243)), shaped("large-bound", keys(1<<24+43, 1<<21+17)),
	}

	narrowKeys = trait{"as-int32", func(r *recipe) { r.narrow = true }}
)

func randomKeys(s *source) geometry {
	return keys(s.shape(1, randomElements)[0], s.shape(pick(s, 0, 1, 1, 2, 3), randomElements)...)
}

func sortGroups() []group {
	return []group{
		cross(whole, everyInteger, usualKeys[:2]),
		cross(whole, usualKeyType[1:], usualKeys[:1], slices.Concat(bagOptions, skewed, badIndices, preparations, badPreparations)),
		cross(whole, usualKeyType[:1], usualKeys[2:3], views),
		cross(whole, usualKeyType[1:], oddKeys, optional(skips[1])),
		cross(whole, everyInteger[7:], usualKeys[:1], badUnsigned),
		cross(sampled, everyInteger, slices.Concat(usualKeys, oddKeys), slices.Concat(bagOptions, badIndices[:4])).thinned(2),
		cross(sampled, usualKeyType, usualKeys, slices.Concat(views, skewed)),
		cross(sampled, usualKeyType, keySweeps, slices.Concat(twoDistributions, skips[:1], edges[2:])),
		cross(most, everyInteger, randomized(4, randomKeys, bagOptions, skewed, views, preparations)),
		cross(bulk, usualKeyType[1:], mediumKeys),
		cross(sampleRate{0, 32, 2}, usualKeyType, mediumKeys, slices.Concat(skewed, bagOptions, bulkViews[1:], badIndices[:3])),
		cross(fullOnly, usualKeyType[1:], largeKeys),
		cross(fullOnly, usualKeyType[:1], largeKeys, skewed[:1], skips[:1]),
	}
}

// narrowSortGroups are for the ops whose results may be int32.
func narrowSortGroups() []group {
	as := traits{narrowKeys}
	return []group{
		cross(whole, usualKeyType, usualKeys, as),
		cross(sampled, usualKeyType, slices.Concat(usualKeys, oddKeys), as, slices.Concat(bagOptions, views, badIndices[:1])),
		cross(sampled, usualKeyType, keySweeps, as),
		cross(sampleRate{0, 8, 1}, usualKeyType, mediumKeys, as, twoDistributions),
		cross(fullOnly, usualKeyType[:1], largeKeys[1:2], as),
	}
}

// vastBoundGroups are for the ops whose cost does not follow the bound.
func vastBoundGroups() []group {
	vast := traits{shaped("vast-bound", keys(vastBound, 1031)), shaped("vaster-bound", keys(math.MaxInt>>1, 131))}
	return []group{
		cross(sampleRate{4, 1, 1}, typed(device.Int64, device.Uint64), vast, optional(skewed[0], fromEnd, skips[0], atBound)),
		cross(notShort, usualKeyType[:1], vast),
		cross(sampleRate{0, 4, 1}, usualKeyType[1:], traits{shaped("many-in-a-vast-bound", keys(vastBound, 150001))}, anyDistribution[:4]),
	}
}

package suite

import (
	"slices"

	"github.com/sheaf/sheaf/device"
)

func stepping(name string, rule device.Rule) trait {
	return trait{name, func(r *recipe) { r.rule = rule }}
}

var (
	rules = traits{stepping("adagrad", device.Adagrad), stepping("sgd", device.SGD), stepping("row-adagrad", device.RowAdagrad)}

	// stepOptions suit a step of either op. A first step of zeros divides 0 by 0.
	firstStep   = trait{"first-step", func(r *recipe) { r.firstStep = true }}
	stepOptions = slices.Concat(traits{firstStep, firstStep.and(oddValues[2])}, bagOptions, weighted, halfWeights, otherGrads)
)

// stepGroups are for the training steps of an op, given its shapes and the ways in which it runs.
func stepGroups(usual, odd, sweeps, medium, large, ways traits, random func(*source) geometry) []group {
	extras := slices.Concat(stepOptions, skewed, oddValues, views, preparations, otherIndexTypes[4:])
	return []group{
		cross(whole, floats, usual, ways, rules),
		cross(whole, single, usual[:1], ways[:1], rules[:1], slices.Concat(extras, badIndices, badPreparations)),
		cross(whole, halves[:1], usual[:1], ways[:1], rules[1:], slices.Concat(stepOptions, badIndices[:3])),
		cross(sampled, floats, usual, ways, rules, extras).thinned(2),
		cross(most, single, odd, ways[:1], rules),
		cross(sampled, floats, sweeps, ways[:1], rules).thinned(2),
		cross(sparse, floats, sweeps, ways[:1], rules, slices.Concat(edges[1:], skewed[:1], otherGrads)).thinned(2),
		cross(most, floats, ways, rules, randomized(2, random, stepOptions, stepOptions, traits{anyIntegers}, preparations, skewed, oddValues, views)),
		cross(sampleRate{8, 2, 1}, single, medium, ways[:1], rules),
		cross(veryCostly, floats, medium, ways, rules, slices.Concat(skewed, preparations[:1], weighted[:1], otherGrads, bulkViews[1:])),
		cross(sampleRate{0, 16, 1}, single, medium, ways[:1], rules[:1], badIndices[:3]),
		cross(fullOnly, single, large, ways[:1], rules, skewed[:1]),
		cross(fullOnly, halves[1:], large[:1], ways[:1], rules[2:], otherGrads, preparations[:1]),
	}
}

func rowStepGroups() []group {
	f := byAxis
	return stepGroups(traits{f.usual[0], f.usual[4]}, f.odd, f.sweeps, f.medium, f.large[:2], traits{plain}, randomRows)
}

func bagStepGroups() []group {
	return append(stepGroups(usualBags, oddBags, bagSweeps, mediumBags, largeBags, sumAndMean, randomBags),
		cross(whole, single, usualBags[:1], sumAndMean[:1], rules[:1], slices.Concat(partitions, badBoundaries, badPartitions)),
		cross(sampled, floats, usualBags, sumAndMean, rules, partitions[:3], optional(weighted[0], skips[1], fromEnd)),
		cross(sparse, halves, usualBags[:1], sumAndMean, rules[1:], slices.Concat(badBoundaries, badPartitions)),
		cross(costly, floats, mediumBags, sumAndMean, rules, partitions[:2]),
		cross(fullOnly, single, largeBags, sumAndMean[:1], rules[2:], partitions[4:5]),
	)
}

func randomRows(s *source) geometry {
	x := s.shape(2, randomElements)
	return geometry{x: x, index: s.shape(pick(s, 0, 1, 1, 1, 2), randomElements/beside(x, 0, 1))}
}

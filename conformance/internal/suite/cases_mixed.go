package suite

import (
	"math"
	"slices"

	"github.com/sheaf/sheaf/device"
)

// The extended cases of the gathers, scatters and sums: float32 beside a half,
// every integer dtype as an index, Mean, and prepared indices.

var (
	integerTypes = []device.DType{
		device.Int8, device.Int16, device.Int32, device.Int64, device.Uint8, device.Uint16, device.Uint32, device.Uint64,
	}
	meetingTypes = []device.DType{device.Float16, device.BFloat16, device.Float32}
	meeting      = typed(meetingTypes...)

	// otherIndexTypes are those that the first release did not take. The last is uint64.
	otherIndexTypes = byDType("%v-index", func(r *recipe) *device.DType { return &r.indexType },
		slices.Concat(integerTypes[:2], integerTypes[4:]))
	uint64Index = otherIndexTypes[5:]
	anyIntegers = trait{"any-integers", func(r *recipe) { r.anyIntegers = true }}

	narrowed      = converted(device.Float16, device.BFloat16)
	anyConversion = converted(meetingTypes...)
	otherUpdates  = otherTerms("%v-updates")
	otherGrads    = otherTerms("%v-grad")
	halfWeights   = traits{otherWeights(device.Float16), otherWeights(device.BFloat16)}

	// conversionValues are the floats on which a conversion can go wrong.
	conversionValues = traits{holding("rounding", rounding), oddValues[0], oddValues[1], oddValues[6]}

	averaging    = combining(device.Mean)
	allCombiners = slices.Concat(combiners, averaging)

	// badUnsigned are values that would be good, or skipped, if they were read as signed.
	badUnsigned = traits{
		atBound, badIndices[3], badIndices[3].and(fromEnd), badIndices[3].and(skipping("skip-minus-one", -1)), badIndices[5],
		bad("top-bit", func(_ int64, d device.DType) int64 { return math.MinInt64 >> (64 - 8*d.Size()) }),
		badIndices[3].and(skipping("skip-largest", math.MaxInt64)),
	}

	// allOptions tells the random recipes that draw on newer options from the first release's.
	allOptions = trait{"all-options", plain.set}
)

func otherTerms(format string) traits {
	return byDType(format, func(r *recipe) *device.DType { return &r.termType }, meetingTypes)
}

func otherWeights(d device.DType) trait {
	return trait{d.String() + "-weights", func(r *recipe) { r.weights, r.weightType = sameWeights, d }}
}

// indexGroups are the groups that try other kinds of index on an op of the family, with the given options.
func (f *family) indexGroups(ways traits) []group {
	return []group{
		cross(whole, single, f.usual[:1], ways, otherIndexTypes),
		cross(whole, single, f.usual[:1], ways[:1], slices.Concat(preparations, badPreparations)),
		cross(sampled, single, f.usual[:1], ways, otherIndexTypes, slices.Concat(f.options, views, badIndices[:4])),
		cross(whole, single, f.usual[:1], ways[:1], uint64Index, f.takes(badUnsigned)),
		cross(sampled, single, f.usual[:1], ways[:1], otherIndexTypes[2:5], f.takes(badUnsigned)),
		cross(sampled, single, slices.Concat(f.usual[1:], f.odd), ways, slices.Concat(uint64Index, otherIndexTypes[:1], preparations[:1])),
		cross(sampled, single, f.usual[:2], ways[:1], preparations, slices.Concat(f.options, otherIndexTypes[2:])),
		cross(sampleRate{0, 32, 2}, single, f.medium, ways[:1], otherIndexTypes[4:], optional(badUnsigned[1])),
	}
}

// takes leaves out the traits that skip, if the family has no Skip.
func (f *family) takes(list traits) traits {
	return slices.DeleteFunc(slices.Clone(list), func(t trait) bool {
		var r recipe
		t.set(&r)
		return r.skip != nil && len(f.options) == 1
	})
}

func (f *family) extendedReads() []group {
	conversions := anyConversion
	if len(f.readOptions) > 0 { // the first release's cases widen
		conversions = narrowed
	}
	return append(f.indexGroups(traits{plain}),
		cross(whole, meeting, f.usual[:1], conversions, optional(conversionValues...)),
		cross(sampled, meeting, slices.Concat(f.usual, f.odd), conversions),
		cross(sparse, meeting, f.usual, conversions, slices.Concat(f.options, views, badIndices[:1])),
		cross(sparse, meeting, f.sweeps, conversions, edges),
		cross(most, meeting, randomized(4, f.random, f.options, anyConversion, traits{anyIntegers}, preparations, skewed, views).and(allOptions)),
		cross(costly, meeting, f.medium, conversions, bulkViews),
		cross(fullOnly, single, f.large[:1], narrowed[1:]),
	)
}

func (f *family) extendedGrads() []group {
	mixes := slices.Concat(anyConversion, otherGrads.and(accumulating))
	own := slices.Concat(f.options, f.gradOptions)
	if len(f.gradOptions) > 0 {
		own = append(own, halfWeights...)
	}
	return append(f.indexGroups(optional(accumulating)),
		cross(whole, meeting, f.usual[:2], mixes),
		cross(whole, halves[:1], f.usual[:1], traits{widened}, slices.Concat(own, oddValues, views, skewed, conversionValues[:1])),
		cross(whole, single, f.usual[:1], narrowed[:1], own),
		cross(sampled, meeting, f.usual[:1], mixes, slices.Concat(own, skewed, oddValues, conversionValues[:1], badIndices[:1])),
		cross(sparse, meeting, slices.Concat(f.usual, f.odd), mixes, optional(views...)).thinned(2),
		cross(sparse, meeting, f.sweeps, mixes, edges).thinned(2),
		cross(most, meeting, randomized(4, f.random, own, mixes, traits{anyIntegers}, preparations, skewed, oddValues, views).and(allOptions)),
		cross(veryCostly, meeting, f.medium, mixes, anyDistribution),
		cross(fullOnly, halves[1:], f.large[:1], traits{widened}, skewed[:1]),
		cross(fullOnly, single, f.large[:1], narrowed[:1], skewed[:1]),
	)
}

func (f *family) extendedWrites() []group {
	options := slices.Concat(f.options, f.writeOptions, traits{excluding, broadcastUpdates})
	if len(f.writeOptions) > 0 {
		options = append(options, halfWeights...)
	}
	ways, means := optional(inPlace), averaging.and(inPlace, excluding, inPlace.and(excluding))
	return append(f.indexGroups(traits{combiners[1].and(inPlace), combiners[0]}),
		cross(whole, floats, f.usual[:2], slices.Concat(averaging, means)),
		cross(whole, single, f.usual[:1], averaging, slices.Concat(options, views, skewed, oddValues, badIndices[:1])),
		cross(sampled, floats, slices.Concat(f.usual, f.odd), means),
		cross(sampled, floats, f.usual[:1], means[:2], slices.Concat(f.options, skewed, oddValues, badIndices[:3])),
		cross(sparse, floats, f.sweeps, means[:2], twoDistributions),
		cross(costly, floats, f.medium, means[:2], anyDistribution),
		cross(fullOnly, single, f.large[:1], means[1:2], twoDistributions[1:]),

		cross(most, meeting, f.usual[:1], allCombiners, otherUpdates, ways),
		cross(whole, halves[:1], f.usual[:1], combiners[:2], otherUpdates, optional(conversionValues...)),
		cross(whole, single, f.usual[:1], combiners[1:2], otherUpdates, optional(options...)),
		cross(sparse, meeting, f.usual[:2], allCombiners, otherUpdates, slices.Concat(options, skewed, oddValues, views, badIndices[:1])),
		cross(sparse, meeting, slices.Concat(f.usual, f.odd, f.sweeps), allCombiners, otherUpdates, ways).thinned(4),
		cross(most, floats, allCombiners, randomized(2, f.random, options, otherUpdates, ways[1:], traits{anyIntegers}, preparations, skewed, oddValues, views).and(allOptions)),
		cross(veryCostly, meeting, f.medium, allCombiners, otherUpdates, twoDistributions, ways),
		cross(fullOnly, halves[:1], f.large[:1], combiners[1:2], otherUpdates, ways[1:]),
	)
}

// preparedGroups are for the ops that use the sort of a prepared index, in the given ways.
func preparedGroups(ways traits) []group {
	f := byAxis
	return []group{
		cross(most, everyDType, f.usual[:2], ways, preparations[:1]),
		cross(sampled, single, f.usual, ways, preparations[:2], slices.Concat(optional(f.options...), skewed, weighted, badIndices[:1])).thinned(2),
		cross(sparse, single, f.usual[:2], ways, preparations[:1], slices.Concat(views, oddValues)),
		cross(sparse, everyAdder, f.sweeps, ways, preparations[:1], twoDistributions).thinned(4),
		cross(sampleRate{8, 2, 1}, single, f.medium, ways[:1], preparations[:1]),
		cross(veryCostly, everyAdder, f.medium, ways, preparations[:1], slices.Concat(skewed, skips[:1])),
		cross(sampleRate{0, 32, 2}, single, f.medium, ways[:1], badPreparations),
		cross(fullOnly, single, f.large, ways[:1], preparations[:1], twoDistributions[1:]),
	}
}

func preparedGradGroups() []group {
	return preparedGroups(traits{plain, accumulating, overwriting, widened})
}

func preparedScatterGroups() []group {
	ways := traits{combiners[1].and(inPlace), combiners[0], combiners[2].and(inPlace), combiners[3], combiners[4].and(excluding)}
	return preparedGroups(slices.Concat(ways, averaging, averaging.and(excluding), combiners[1:2].and(otherUpdates...)))
}

func extendedSumGroups() []group {
	return []group{
		cross(whole, meeting, usualBroadcasts[:3], anyConversion),
		cross(whole, single, usualBroadcasts[:1], narrowed[:1], conversionValues),
		cross(most, meeting, slices.Concat(usualBroadcasts[3:], oddBroadcasts), anyConversion),
		cross(sampled, meeting, usualBroadcasts, anyConversion, slices.Concat(views, oddValues)),
		cross(sparse, meeting, broadcastSweeps, anyConversion),
		cross(sampleRate{0, 16, 1}, meeting, mediumBroadcasts, anyConversion),
	}
}

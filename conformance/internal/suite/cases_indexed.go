package suite

import (
	"slices"

	"github.com/sheaf/sheaf/conformance/internal/reference"
)

// A family holds the shapes that a gather, its gradient and its scatter share.
type family struct {
	route reference.Family

	usual  traits // small, and crossed with every dtype, option and view
	odd    traits // small: empty, 0-D, of high rank
	sweeps traits
	medium traits // enough for workers, several blocks and sorts of several passes
	bulky  traits // of complex128, outputs that are just large enough for streaming stores
	large  traits // outputs beyond the last-level cache
	random func(*source) geometry

	options                                traits // of every op
	readOptions, gradOptions, writeOptions traits
}

func (f *family) reads() []group {
	options := slices.Concat(f.options, f.readOptions)
	return []group{
		cross(whole, everyDType, f.usual[:2], indexTypes),
		cross(whole, single, f.usual[:1], slices.Concat(options, views, skewed, badIndices)),
		cross(whole, halves, f.usual[:1], f.readOptions, append(traits{plain}, oddValues...)),
		cross(most, everySize, slices.Concat(f.usual[2:], f.odd), indexTypes),
		cross(most, slices.Concat(everySize, halves[1:]), f.usual, options),
		cross(most, everySize, f.usual, views),
		cross(sampled, halves, f.usual, f.readOptions, slices.Concat(views, oddValues, skips)),
		cross(sampled, everySize, f.sweeps, edges),
		cross(sampled, halves, f.sweeps, f.readOptions),
		cross(most, single, f.usual, badIndices),
		cross(sampled, single, slices.Concat(f.usual, f.odd), badIndices[:1], views),
		cross(most, everyDType, randomized(4, f.random, options, skewed, views)),
		cross(bulk, single, f.medium),
		cross(costly, everySize, f.medium, indexTypes, bulkViews, append(traits{plain}, options...)).thinned(2),
		cross(sampleRate{0, 16, 1}, single, f.medium, badIndices[:3]),
		cross(notShort, widest, f.bulky),
		cross(fullOnly, widest, f.bulky, slices.Concat(bulkViews[1:3], skips[:1])),
		cross(fullOnly, slices.Concat(single, halves[:1]), f.large),
		cross(fullOnly, halves[1:], f.large[:1], f.readOptions),
	}
}

func (f *family) grads() []group {
	own := slices.Concat(f.options, f.gradOptions)
	options := append(traits{accumulating}, own...)
	ways := traits{plain, accumulating}
	return []group{
		cross(whole, everyDType, f.usual[:2], indexTypes),
		cross(whole, single, f.usual[:1], slices.Concat(options, views, skewed, oddValues, badIndices)),
		cross(whole, halves, f.usual[:1], f.gradOptions),
		cross(most, everyAdder, slices.Concat(f.usual[2:], f.odd), ways),
		cross(most, everyAdder, f.usual, slices.Concat(own, skewed)),
		cross(sampled, everyDType, f.usual[:2], traits{accumulating}, append(traits{plain}, own...)),
		cross(sampled, everyAdder, f.usual, views, ways).thinned(2),
		cross(sampled, inexact, f.usual[:2], oddValues, append(traits{plain}, options...)),
		cross(sparse, everyAdder, f.sweeps, edges, twoDistributions),
		cross(sparse, floats, f.sweeps, slices.Concat(f.gradOptions, traits{accumulating})),
		cross(most, slices.Concat(single, halves[:1]), f.usual, badIndices, ways).thinned(2),
		cross(most, everyDType, randomized(4, f.random, options, f.gradOptions, skewed, oddValues, views)),
		cross(bulk, single, f.medium),
		cross(costly, everyAdder, f.medium, skewed),
		cross(veryCostly, floats, f.medium, twoDistributions, bulkViews, options).thinned(2),
		cross(sampleRate{0, 16, 1}, single, f.medium, badIndices[:3], ways[1:]),
		cross(fullOnly, slices.Concat(single, halves[1:]), f.large, twoDistributions[1:]),
	}
}

func (f *family) writes() []group {
	options := slices.Concat(f.options, f.writeOptions, traits{excluding, broadcastUpdates})
	ways := traits{plain, inPlace}
	return []group{
		cross(whole, everyDType, f.usual[:1], combiners, ways),
		cross(whole, single, f.usual[:1], combiners[1:2], slices.Concat(options, views, skewed, oddValues, badIndices)),
		cross(whole, halves, f.usual[:1], combiners[1:2], f.writeOptions),
		cross(whole, single, f.usual[:1], combiners[2:], oddValues[:3]),
		cross(most, everyDType, f.usual[1:2], combiners, indexTypes),
		cross(sampled, everyAdder, slices.Concat(f.usual[2:], f.odd), combiners, ways).thinned(2),
		cross(sampled, everyAdder, f.usual[:3], combiners, slices.Concat(options, skewed), ways).thinned(2),
		cross(sparse, everyAdder, f.usual, combiners, views, ways),
		cross(sampled, inexact, f.usual[:2], combiners, oddValues, traits{plain, excluding, inPlace}),
		cross(sparse, everyAdder, f.sweeps, combiners, edges).thinned(2),
		cross(sampled, slices.Concat(single, halves[:1]), f.usual, combiners, badIndices, ways[1:]),
		cross(sampled, single, f.usual, combiners[:2], badIndices[:1], slices.Concat(traits{plain}, views, options)),
		cross(most, everyDType, combiners, randomized(2, f.random, options, options, ways[1:], skewed, oddValues, views)),
		cross(sampleRate{0, 2, 1}, single, f.medium, combiners[:2], ways[1:]),
		cross(veryCostly, everyAdder, f.medium, combiners, skewed, ways),
		cross(veryCostly, floats, f.medium, combiners, laid(assorted), options),
		cross(sampleRate{0, 32, 2}, single, f.medium, combiners[:2], badIndices[:3], ways[1:]),
		cross(fullOnly, single, f.large[:1], combiners[:2], ways),
	}
}

var byAxis = &family{
	route: reference.ByAxis,
	usual: traits{
		shaped("rows", geometry{x: dims{37, 19}, index: dims{53}}),
		shaped("elements", geometry{x: dims{41}, index: dims{131}}),
		shaped("last-axis", geometry{x: dims{13, 29}, index: dims{43}, axis: 1}),
		shaped("middle-axis", geometry{x: dims{5, 11, 7}, index: dims{3, 6}, axis: -2}),
		shaped("even-rows", geometry{x: dims{16, 64}, index: dims{4, 8}}),
	},
	odd: traits{
		shaped("0-d-index", geometry{x: dims{7, 5}, index: dims{}, axis: -1}),
		shaped("0-d-result", geometry{x: dims{9}, index: dims{}}),
		shaped("column-index", geometry{x: dims{11, 6}, index: dims{9, 1}, axis: -2}),
		shaped("one-row", geometry{x: dims{1, 8}, index: dims{5}}),
		shaped("rank-12", geometry{x: dims{2, 1, 2, 2, 1, 3, 2, 1, 2, 1, 2, 2}, index: dims{4}, axis: 5}),
		shaped("empty-index", geometry{x: dims{5, 3}, index: dims{0}}),
		shaped("empty-index-last-axis", geometry{x: dims{5, 3}, index: dims{2, 0}, axis: 1}),
		shaped("empty-rows", geometry{x: dims{5, 0}, index: dims{4}}),
		shaped("empty-batch", geometry{x: dims{0, 5}, index: dims{4}, axis: 1}),
		shaped("empty-axis", geometry{x: dims{0, 3}, index: dims{0}}),
		shaped("no-valid-index", geometry{x: dims{0, 3}, index: dims{2}}),
	},
	sweeps: slices.Concat(
		sweep("width", rowWidths, func(n int) geometry { return geometry{x: dims{11, n}, index: dims{23}} }),
		sweep("entries", runCounts, func(n int) geometry { return geometry{x: dims{61}, index: dims{n}} }),
		sweep("short-rows", runCounts[9:], func(n int) geometry { return geometry{x: dims{61, 4}, index: dims{n}} }),
		sweep("shared-by", around(4, 8, 16, 32, 64), func(n int) geometry { return geometry{x: dims{n, 23}, index: dims{37}, axis: 1} }),
		sweep("bound", around(256, 2048, 65536), func(n int) geometry { return geometry{x: dims{n}, index: dims{5003}} }),
	),
	medium: traits{
		shaped("many-rows", geometry{x: dims{1009, 64}, index: dims{4099}}),
		shaped("many-odd-rows", geometry{x: dims{521, 25}, index: dims{9001}}),
		shaped("many-narrow-rows", geometry{x: dims{5003, 3}, index: dims{50021}}),
		shaped("many-wide-rows", geometry{x: dims{7, 20011}, index: dims{11}}),
		shaped("many-in-a-row", geometry{x: dims{2, 70001}, index: dims{3}}),
		shaped("many-elements", geometry{x: dims{70001}, index: dims{150001}}),
		shaped("many-on-few-rows", geometry{x: dims{3, 40}, index: dims{6007}}),
		shaped("many-share-index", geometry{x: dims{521, 509}, index: dims{263}, axis: 1}),
		shaped("many-share-long-index", geometry{x: dims{5, 30011}, index: dims{20011}, axis: 1}),
		shaped("many-batches", geometry{x: dims{66001, 3}, index: dims{2}, axis: 1}),
		shaped("many-middle", geometry{x: dims{17, 101, 36}, index: dims{211}, axis: 1}),
		shaped("many-places", geometry{x: dims{600011}, index: dims{40009}}),
		shaped("few-of-many-rows", geometry{x: dims{70001, 4}, index: dims{997}}),
	},
	bulky: traits{
		shaped("bulky-rows", geometry{x: dims{101, 64}, index: dims{8209}}),
		shaped("bulky-odd-rows", geometry{x: dims{101, 33}, index: dims{16007}}),
		shaped("bulky-wide-rows", geometry{x: dims{7, 1031}, index: dims{521}}),
	},
	large: traits{
		shaped("large-rows", geometry{x: dims{150001, 64}, index: dims{140009}}),
		shaped("large-wide-rows", geometry{x: dims{5003, 772}, index: dims{11003}}),
		shaped("large-last-axis", geometry{x: dims{2053, 4096}, index: dims{2048}, axis: 1}),
		shaped("large-bound", geometry{x: dims{1<<24 + 43}, index: dims{1<<21 + 17}}),
	},
	random: func(s *source) geometry {
		x := s.shape(pick(s, 1, 2, 2, 3, 4), randomElements)
		axis := s.below(len(x))
		index := s.shape(pick(s, 0, 1, 1, 1, 2), randomElements/beside(x, axis, axis+1))
		return geometry{x: x, index: index, axis: axis - pick(s, 0, len(x))}
	},
	options:      append(traits{fromEnd}, skips...),
	readOptions:  traits{widened},
	gradOptions:  append(traits{overwriting}, weighted...),
	writeOptions: weighted,
}

// randomElements bounds the operands of a randomized recipe.
const randomElements = 6000

// beside returns the number of elements outside a range of axes, or 1 if there are none.
func beside(shape []int, first, end int) int {
	return max(reference.Count(shape[:first])*reference.Count(shape[end:]), 1)
}

var byTuple = &family{
	route: reference.ByTuple,
	usual: traits{
		shaped("slices", geometry{x: dims{5, 7, 19}, index: dims{47, 2}}),
		shaped("points", geometry{x: dims{3, 5, 7}, index: dims{11, 13, 3}}),
		shaped("batch", geometry{x: dims{3, 7, 5, 4}, index: dims{3, 29, 2}, batch: 1}),
		shaped("two-batch-dims", geometry{x: dims{2, 3, 11}, index: dims{2, 3, 17, 1}, batch: 2}),
	},
	odd: traits{
		shaped("one-tuple", geometry{x: dims{4, 5, 6}, index: dims{2}}),
		shaped("0-d-result", geometry{x: dims{4, 5}, index: dims{2}}),
		shaped("tuple-per-batch", geometry{x: dims{5, 4, 3}, index: dims{5, 1}, batch: 1}),
		shaped("no-coordinates", geometry{x: dims{5, 4}, index: dims{7, 0}}),
		shaped("batch-no-coordinates", geometry{x: dims{3, 4}, index: dims{3, 5, 0}, batch: 1}),
		shaped("rank-12", geometry{x: dims{2, 1, 2, 2, 1, 3, 2, 1, 2, 1, 2, 2}, index: dims{31, 12}}),
		shaped("empty-index", geometry{x: dims{5, 3}, index: dims{0, 2}}),
		shaped("empty-slices", geometry{x: dims{5, 3, 0}, index: dims{4, 2}}),
		shaped("no-valid-index", geometry{x: dims{5, 0}, index: dims{4, 2}}),
	},
	sweeps: slices.Concat(
		sweep("width", around(4, 8, 32, 128), func(n int) geometry { return geometry{x: dims{3, 5, n}, index: dims{23, 2}} }),
		sweep("entries", runCounts, func(n int) geometry { return geometry{x: dims{7, 11}, index: dims{n, 2}} }),
		sweep("coordinates", upTo(6), func(n int) geometry { return geometry{x: dims{2, 3, 4, 5, 3, 2}[:n], index: dims{67, n}} }),
	),
	medium: traits{
		shaped("many-points", geometry{x: dims{31, 64, 67}, index: dims{70001, 3}}),
		shaped("many-slices", geometry{x: dims{31, 37, 128}, index: dims{2003, 2}}),
		shaped("many-batches", geometry{x: dims{257, 9, 11, 3}, index: dims{257, 131, 2}, batch: 1}),
	},
	large: traits{
		shaped("large-points", geometry{x: dims{67, 256, 256}, index: dims{1<<21 + 17, 3}}),
		shaped("large-slices", geometry{x: dims{131, 512, 128}, index: dims{66001, 2}}),
	},
	random: func(s *source) geometry {
		x := s.shape(pick(s, 1, 2, 3, 3, 4), randomElements)
		batch := s.below(min(len(x), 3))
		width := 1 + s.below(len(x)-batch)
		entries := s.shape(pick(s, 0, 1, 1, 2), randomElements/beside(x, batch, batch+width))
		return geometry{x: x, index: slices.Concat(x[:batch], entries, dims{width}), batch: batch}
	},
	options: traits{fromEnd},
}

var alongAxis = &family{
	route: reference.AlongAxis,
	usual: traits{
		shaped("last-axis", geometry{x: dims{7, 23}, index: dims{7, 41}, axis: -1}),
		shaped("first-axis", geometry{x: dims{11, 19}, index: dims{29, 19}}),
		shaped("middle-axis", geometry{x: dims{3, 7, 5}, index: dims{3, 13, 5}, axis: 1}),
		shaped("index-reused", geometry{x: dims{3, 7, 17}, index: dims{3, 13, 1}, axis: 1}),
		shaped("x-reused", geometry{x: dims{1, 7, 5}, index: dims{4, 9, 5}, axis: 1}),
	},
	odd: traits{
		shaped("vector", geometry{x: dims{13}, index: dims{29}}),
		shaped("both-reused", geometry{x: dims{4, 5, 1}, index: dims{1, 9, 3}, axis: 1}),
		shaped("x-reused-after-index", geometry{x: dims{5, 1, 4}, index: dims{9, 3, 1}}),
		shaped("one-each", geometry{x: dims{9, 7}, index: dims{9, 1}, axis: 1}),
		shaped("rank-12", geometry{x: dims{2, 1, 2, 2, 1, 3, 2, 1, 2, 1, 2, 2}, index: dims{1, 2, 2, 1, 2, 4, 1, 2, 2, 1, 1, 2}, axis: 5}),
		shaped("empty-index", geometry{x: dims{5, 3}, index: dims{5, 0}, axis: 1}),
		shaped("empty-batch", geometry{x: dims{0, 3}, index: dims{1, 4}, axis: 1}),
		shaped("x-reused-never", geometry{x: dims{1, 3}, index: dims{0, 4}, axis: 1}),
		shaped("no-valid-index", geometry{x: dims{2, 0}, index: dims{2, 3}, axis: 1}),
	},
	sweeps: sweep("width", slices.Concat(upTo(9), around(16, 32, 256)), func(n int) geometry {
		return geometry{x: dims{11, n}, index: dims{23, n}}
	}),
	medium: traits{
		shaped("many-first-axis", geometry{x: dims{257, 331}, index: dims{401, 331}}),
		shaped("many-middle", geometry{x: dims{37, 101, 13}, index: dims{37, 211, 13}, axis: 1}),
		shaped("many-index-reused", geometry{x: dims{19, 101, 48}, index: dims{19, 151, 1}, axis: 1}),
		shaped("many-x-reused", geometry{x: dims{1, 1009}, index: dims{131, 1013}, axis: 1}),
	},
	large: traits{shaped("large-first-axis", geometry{x: dims{1031, 2053}, index: dims{2003, 2053}})},
	random: func(s *source) geometry {
		x := s.shape(pick(s, 1, 2, 3, 3, 4), randomElements/4)
		axis, index := s.below(len(x)), slices.Clone(x)
		index[axis] = s.shape(1, randomElements/beside(x, axis, axis+1))[0]
		for other := range x {
			if other != axis && s.oneIn(3) {
				pick(s, x, index)[other] = 1
			}
		}
		return geometry{x: x, index: index, axis: axis - pick(s, 0, len(x))}
	},
	options: append(traits{fromEnd}, skips...),
}

func sampling(batch, bound, entries int) geometry {
	return geometry{x: dims{batch, bound}, index: dims{batch, entries}}
}

var bySample = &family{
	route: reference.BySample,
	usual: traits{shaped("few", sampling(7, 101, 13)), shaped("more-than-x", sampling(5, 11, 67))},
	odd: traits{
		shaped("one-each", sampling(37, 7, 1)), shaped("one-row", sampling(1, 19, 23)), shaped("one-column", sampling(5, 1, 9)),
		shaped("empty-index", sampling(5, 3, 0)), shaped("empty-batch", sampling(0, 3, 4)), shaped("no-valid-index", sampling(2, 0, 3)),
	},
	sweeps: slices.Concat(
		sweep("entries", runCounts, func(n int) geometry { return sampling(3, 61, n) }),
		sweep("bound", around(32, 256, 1024, 4096, 8192, 16384), func(n int) geometry { return sampling(3, n, 301) }),
	),
	medium: traits{
		shaped("many-sparse", sampling(13, 32003, 256)), shaped("many-dense", sampling(131, 1024, 1024)),
		shaped("many-batches", sampling(66001, 3, 2)), shaped("many-long", sampling(2, 70001, 66001)),
		shaped("many-short", sampling(1031, 67, 100)), shaped("many-places", sampling(2, 530003, 20011)),
	},
	large: traits{
		shaped("large-dense", sampling(8209, 1024, 1024)), shaped("large-sparse", sampling(307, 32000, 256)),
		shaped("large-long", sampling(3, 600011, 500009)),
	},
	random: func(s *source) geometry {
		x := s.shape(2, randomElements)
		return sampling(x[0], x[1], s.shape(1, randomElements/beside(x, 1, 2))[0])
	},
	options: append(traits{fromEnd}, skips...),
}

//go:build cgo && linux && (amd64 || arm64)

package npu

import "github.com/sheaf/sheaf/device"

func (j *job) scatter(k *device.Scatter) {
	if !j.claim(k.Dst.Buffer, k.Src.Buffer, k.Index.Values.Buffer, k.Index.Weights.Buffer) {
		return
	}
	all := k.Index.Entries
	if product(lengths(all)...) <= j.tile || !divisible(k) {
		j.scatterEntries(j.check(&k.Index, 0), k)
		return
	}
	// The whole index is checked before any part of it is used.
	for t := range j.tiles(j.tile, lengths(all)...) {
		j.check(t.index(&k.Index), t.first(all))
	}
	if k.Clear {
		j.zero(wholeTable(&k.Index, k.Dst, k.Slice))
	}
	part := *k
	for t := range j.tiles(j.tile, lengths(all)...) {
		part.Dst, part.Src, part.Clear = t.operand(k.Dst, all, dstSide), t.operand(k.Src, all, srcSide), false
		j.scatterEntries(j.check(t.index(&k.Index), t.first(all)), &part)
	}
}

// divisible reports whether scattering some entries and then the rest gives the same result.
func divisible(k *device.Scatter) bool {
	roundsAtTheEnd := k.Dst.DType != k.Dst.DType.Wide() && (k.Combiner == device.Add || k.Combiner == device.Mul)
	return !k.ExcludeSelf && k.Combiner != device.Mean && !roundsAtTheEnd
}

// scatterEntries runs k, with e in place of its index.
func (j *job) scatterEntries(e *entries, k *device.Scatter) {
	if k.Clear && (e.count == 0 || k.Combiner != device.Add) {
		j.zero(wholeTable(e.index, k.Dst, k.Slice))
	}
	if e.count == 0 {
		return
	}
	dst, src, dtype := j.places(e, k.Dst, dstSide, k.Slice), j.own(e, k.Src, srcSide, k.Slice), k.Dst.DType
	weights := j.weights(e)
	terms := func(t tile) array { return j.weigh(j.loadRows(src.tile(t), k.Src.DType, e.count), weights) }
	switch {
	case k.Combiner == device.Add && !k.ExcludeSelf:
		j.addTo(dst, dtype, k.Clear, terms)
	case k.Combiner == device.Assign:
		d := j.findDuplicates(dst)
		j.rewrite(dst, d, dtype, func(t tile) array {
			x := j.load(src.tile(t), k.Src.DType)
			return j.take(x.reshape(e.count, x.len()/e.count), d.last)
		})
	case k.Combiner == device.Add || k.Combiner == device.Mean:
		d := j.findDuplicates(dst)
		j.rewrite(dst, d, dtype, func(t tile) array { return j.total(k, d, t, terms(t)) })
	default:
		d := j.sortByPlace(dst)
		j.rewrite(dst, d, dtype, func(t tile) array {
			var start array
			if !k.ExcludeSelf {
				start = j.oldRows(d, dtype, t)
			}
			if k.Combiner == device.Mul {
				return j.products(d.runs, start, j.take(terms(t), d.order))
			}
			return j.extremes(d.runs, start, j.take(terms(t), d.order), dtype.Wide(), k.Combiner)
		})
	}
}

// total returns the sum or the mean of a tile of each distinct place.
func (j *job) total(k *device.Scatter, d duplicates, t tile, terms array) array {
	var sums array
	switch shape := terms.withRows(d.places.entries); {
	case !k.ExcludeSelf:
		sums = j.oldRows(d, k.Dst.DType, t)
	case terms.dtype.IsInteger():
		sums = j.zeros(terms.dtype, shape...)
	default:
		sums = j.broadcast(array{dtype: terms.dtype, bits: int64(device.Add.Identity(terms.dtype))}, shape...)
	}
	if j.addRows(sums, d.slots, terms); k.Combiner == device.Add {
		return sums
	}
	counts := j.histogram(d.slots, d.places.entries)
	if !k.ExcludeSelf {
		counts = j.plus(counts, 1)
	}
	return j.mean(sums, counts)
}

//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"slices"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/acl"
)

// An operator's order of addition may depend on the shape of its terms. Floats always
// reach it as one row for each entry, so that the layout of the table changes no bit.

// lane returns the dtype, of those that ACL adds, whose sums have the same bits as
// those of d: integers wrap alike with or without a sign, and complex numbers are pairs.
func lane(d device.DType) device.DType {
	switch {
	case d.IsFloat():
		return d
	case d == device.Complex64:
		return device.Float32
	case d == device.Complex128:
		return device.Float64
	}
	return integerOf(d.Size())
}

// A source returns a tile of the columns of a matrix, such as the terms of a write, widened.
type source func(slice tile) array

// weigh multiplies each row of terms by its weight, if there are weights.
func (j *job) weigh(terms, weights array) array {
	if weights.buffer == nil {
		return terms
	}
	return j.mul(terms, weights)
}

// addTo adds terms to the elements of dst, which are of dtype, or else to zeros in all its table.
func (j *job) addTo(dst view, dtype device.DType, fromZero bool, terms source) {
	if fromZero && max(dst.len(), dst.table().len()) <= j.tile {
		for whole := range j.sliceTiles(dst) {
			j.addToZeros(dst, dtype, terms(whole))
		}
		return
	}
	if fromZero {
		j.zero(dst.table())
	}
	if dtype != dtype.Wide() || !dtype.IsInteger() && j.cut(dst, true).piece < dst.bytes()/dst.entries {
		d := j.findDuplicates(dst) // so that halves are rounded once
		j.rewrite(dst, d, dtype, func(t tile) array { return j.addRows(j.oldRows(d, dtype, t), d.slots, terms(t)) })
		return
	}
	for t := range j.sliceTiles(dst) {
		x, a := terms(t), j.addressFlat(dst.tile(t), true)
		j.commit(j.plan(acl.ScatterNdAdd, a, a.pieces(x.location, x.dtype)))
	}
}

// addToZeros sums into a dense table, which is that of dst itself if it can be.
func (j *job) addToZeros(dst view, dtype device.DType, terms array) {
	sumAt := func(out location) {
		sums := dst.table()
		sums.size = dtype.Wide().Size()
		var a addressing
		if places := dst.over(sums.like(out)); slices.Contains(j.abilities.AddsByCoordinates, terms.dtype) {
			a = j.address(places)
		} else {
			a = j.addressFlat(places, false)
		}
		j.run(acl.ScatterNd, a.table(terms.dtype), a.indices, a.pieces(terms.location, terms.dtype))
	}
	if dtype == dtype.Wide() {
		j.fill(dst.table(), sumAt)
		return
	}
	wide := j.alloc(dtype.Wide(), dst.table().len())
	sumAt(wide.location)
	j.store(dst.table(), dtype, wide)
}

// oldRows returns a widened copy of a tile of the distinct places.
func (j *job) oldRows(d duplicates, dtype device.DType, t tile) array {
	return j.loadRows(d.places.tile(t), dtype, d.places.entries)
}

// rewrite gives the distinct places of dst the rows that compute returns for each tile.
func (j *job) rewrite(dst view, d duplicates, dtype device.DType, compute source) {
	for t := range j.sliceTiles(dst) {
		j.commit(j.planWrite(d.places.tile(t), j.round(compute(t), dtype).location))
	}
}

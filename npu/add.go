//go:build cgo && linux && (amd64 || arm64)

package npu

import "github.com/sheaf/sheaf/device"

// An operator's order of addition may depend on the shape of its terms. Floats always
// reach it as one row for each entry, so that the layout of the table changes no bit.

// lane returns the dtype, of those that ACL adds, whose sums have the same bits as
// those of d: integers wrap alike with or without a sign, and complex numbers are pairs.
func lane(d device.DType) device.DType {
	switch d {
	case device.Uint8:
		return device.Int8
	case device.Uint16:
		return device.Int16
	case device.Uint32:
		return device.Int32
	case device.Uint64:
		return device.Int64
	case device.Complex64:
		return device.Float32
	case device.Complex128:
		return device.Float64
	default:
		return d
	}
}

// terms returns a row for each entry: its slice of src, widened and weighted.
func (j *job) terms(e *entries, src view, dtype device.DType) array {
	wide := lane(dtype).Wide()
	terms := j.cast(j.load(src, lane(dtype)), wide)
	terms = terms.reshape(e.count, terms.len()/e.count)
	if w := e.index.Weights; w.Buffer != nil {
		weights := j.cast(j.load(j.own(e, w, weightSide, nil), w.DType), wide)
		terms = j.apply("Mul", terms, column(weights))
	}
	return terms
}

// add adds terms to the elements of dst, which are of dtype.
func (j *job) add(dst view, dtype device.DType, terms array, fromZero bool) {
	switch {
	case j.err != nil:
	case fromZero:
		j.addToZeros(dst, dtype, terms)
	case dtype != dtype.Wide(), !dtype.IsInteger() && cut(dst, true).piece < dst.bytes()/dst.entries:
		j.addToCopies(dst, dtype, terms)
	default:
		if a := j.addressFlat(dst, true); j.wait() { // as in replace
			j.addInPlace(a.table(terms.dtype), a.indices, a.pieces(terms.location, terms.dtype))
		}
	}
}

func (j *job) addInPlace(table, indices, terms array) {
	j.run("ScatterNdAdd", table, table, indices, terms)
}

// addToZeros sums into a dense table, which is that of dst itself if it can be.
func (j *job) addToZeros(dst view, dtype device.DType, terms array) {
	j.fillWide(dst.table(), dtype, func(out location) {
		if j.err != nil {
			return
		}
		sums := dst.table()
		sums.size = dtype.Wide().Size()
		a := j.address(dst.over(sums.like(out)))
		j.scatterSum(a.table(terms.dtype), a.indices, a.pieces(terms.location, terms.dtype))
	})
}

// addToCopies reads a wide copy of each entry's slice, adds the terms of all duplicates
// to the last one's copy, and writes that back. So halves are rounded once.
func (j *job) addToCopies(dst view, dtype device.DType, terms array) {
	sums := j.cast(j.load(dst, lane(dtype)), terms.dtype).reshape(terms.shape...)
	last := j.lastDuplicates(dst)
	j.addInPlace(sums, column(last), terms)
	j.replace(dst, j.cast(sums, lane(dtype)).location, last)
}

// assignSums gives each place of dst the sum of its terms alone. The last of them is
// the start, since one of +0 would lose a -0, and so is itself added to a spare row.
func (j *job) assignSums(dst view, dtype device.DType, terms array) {
	n, last := dst.entries, j.lastDuplicates(dst)
	sums := j.alloc(terms.dtype, n+1, terms.shape[1])
	j.copyBytes(sums.location, terms.location, terms.bytes())
	rows := j.where(j.compare("Equal", last, j.sequence(0, n)), scalar(n), last)
	j.addInPlace(sums, column(rows), terms)
	j.replace(dst, j.cast(sums, lane(dtype)).location, last)
}

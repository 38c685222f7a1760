//go:build cgo && linux && (amd64 || arm64)

package npu

import "github.com/sheaf/sheaf/device"

func (j *job) scatter(k *device.Scatter) {
	if k.Combiner != device.Assign && k.Combiner != device.Add {
		j.unsupported("a scatter with %v", k.Combiner)
		return
	}
	if !j.claim(k.Dst.Buffer, k.Src.Buffer, k.Index.Values.Buffer, k.Index.Weights.Buffer) {
		return
	}
	e := j.check(&k.Index)
	if k.Clear && (e.count == 0 || k.Combiner == device.Assign) {
		j.zero(wholeTable(&k.Index, k.Dst, k.Slice))
	}
	if e.count == 0 {
		return
	}
	dst, src := j.places(e, k.Dst, dstSide, k.Slice), j.own(e, k.Src, srcSide, k.Slice)
	switch {
	case k.Combiner == device.Assign:
		j.assign(dst, j.stage(src))
	case k.ExcludeSelf:
		j.assignSums(dst, k.Dst.DType, j.terms(e, src, k.Src.DType))
	default:
		j.add(dst, k.Dst.DType, j.terms(e, src, k.Src.DType), k.Clear)
	}
}

// assign gives each piece of dst the last of the pieces at src that name it.
func (j *job) assign(dst view, src location) {
	if j.err != nil {
		return
	}
	a := j.addressFlat(dst, true)
	j.replace(a, src, j.lastDuplicates(a))
}

// replace gives each piece of a the piece at src that from names.
//
// ACL runs on after a fault, with whatever the failed step left. So here and in add,
// the one step that changes the caller's table waits for the others to succeed.
func (j *job) replace(a addressing, src location, from array) {
	if pieces := j.take(a.pieces(src, a.carrier()), from); j.wait() {
		j.update(a, pieces.location)
	}
}

// lastDuplicates returns, for each piece of a flat addressing, the number of the
// last piece that has the same index.
func (j *job) lastDuplicates(a addressing) array {
	indices := a.indices.reshape(a.indices.len())
	last := j.alloc(device.Int64, a.bounds[0])
	j.run("UnsortedSegmentMax", last, j.sequence(0, indices.len()), indices, scalar(last.len()))
	return j.take(last, indices)
}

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
	terms := j.cast(j.load(src, lane(dtype)), wide).matrix(wide, e.count)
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
	case dtype != dtype.Wide():
		j.addToHalves(dst, dtype, terms)
	default:
		if a := j.addressFlat(dst, true); j.wait() {
			j.addInPlace(a.table(terms.dtype), a.indices, a.pieces(terms.location, terms.dtype))
		}
	}
}

func (j *job) addInPlace(table, indices, terms array) {
	j.run("ScatterNdAdd", table, table, indices, terms)
}

// addToZeros sums into a dense table, which is that of dst itself if it can be.
func (j *job) addToZeros(dst view, dtype device.DType, terms array) {
	sums := dst.table().compact(dtype.Wide().Size())
	table, _ := inMemoryOrder(dst.table(), sums)
	j.fillWide(table, dtype, func(out location) {
		if sums.location = out; j.err == nil {
			a := j.address(dst.over(sums))
			j.scatterSum(a.table(terms.dtype), a.indices, a.pieces(terms.location, terms.dtype))
		}
	})
}

// addToHalves rounds once and touches only the indexed pieces. It reads a wide copy
// of each, sums into the copy that belongs to its last duplicate, and writes that back.
func (j *job) addToHalves(dst view, dtype device.DType, terms array) {
	a := j.addressFlat(dst, true)
	old := j.take(a.table(a.carrier()), a.indices).matrix(dtype, a.indices.len())
	sums, last := j.cast(old, terms.dtype), j.lastDuplicates(a)
	j.addInPlace(sums, column(last), terms.reshape(sums.shape...))
	j.replace(a, j.cast(sums, dtype).location, last)
}

// assignSums gives each piece of dst the sum of its terms alone. The last of them is
// the start, since one of +0 would lose a -0, and so is itself added to a spare row.
func (j *job) assignSums(dst view, dtype device.DType, terms array) {
	if j.err != nil {
		return
	}
	a := j.addressFlat(dst, true)
	n, last := a.indices.len(), j.lastDuplicates(a)
	terms = terms.matrix(terms.dtype, n)
	sums := j.alloc(terms.dtype, n+1, terms.shape[1])
	j.copyBytes(sums.location, terms.location, terms.bytes())
	rows := j.where(j.compare("Equal", last, j.sequence(0, n)), scalar(n), last)
	j.addInPlace(sums, column(rows), terms)
	j.replace(a, j.cast(sums, lane(dtype)).location, last)
}

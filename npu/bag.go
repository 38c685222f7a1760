//go:build cgo && linux && (amd64 || arm64)

package npu

import "github.com/sheaf/sheaf/device"

func (j *job) bag(k *device.Bag) {
	b := &k.Bags
	if k.Dst.Buffer == nil {
		if j.claim(nil, b.Index.Values.Buffer, b.Offsets.Buffer) {
			j.checkOffsets(b)
			j.check(&b.Index)
		}
		return
	}
	e, bags := j.checkBags(b, k.Dst, k.Src)
	if j.err != nil {
		return
	}
	columns := []device.Axis{b.Columns}
	dst := viewOf(k.Dst, dstSide, []device.Axis{b.Rows}, columns)
	if e.count == 0 {
		j.zero(dst)
		return
	}
	terms := j.terms(e, j.places(e, k.Src, srcSide, columns), k.Src.DType)
	j.add(bagRows(b, bags, k.Dst, dstSide), k.Dst.DType, terms, true)
}

func (j *job) bagGrad(k *device.BagGrad) {
	b := &k.Bags
	e, bags := j.checkBags(b, k.Dst, k.Src)
	if j.err != nil {
		return
	}
	columns := []device.Axis{b.Columns}
	if e.count > 0 {
		terms := j.terms(e, bagRows(b, bags, k.Src, srcSide), k.Src.DType)
		j.add(j.places(e, k.Dst, dstSide, columns), k.Dst.DType, terms, k.Clear)
	} else if k.Clear {
		j.zero(wholeTable(&b.Index, k.Dst, columns))
	}
}

// bagRows returns, for each entry, its bag's row of the bags' matrix.
func bagRows(b *device.Bags, bags array, matrix device.Operand, stride side) view {
	rows := pick{bags, b.Rows.Len, stride(b.Rows) * matrix.DType.Size()}
	return viewOf(matrix, stride, []device.Axis{b.Columns}).indexed(bags.len(), rows)
}

// checkBags claims and checks the operands, and returns the entries and the bag of each.
// ACL says neither how its division rounds nor what its maximum makes of NaN and
// of zeros, so only sums are taken.
func (j *job) checkBags(b *device.Bags, dst, src device.Operand) (e *entries, bags array) {
	if b.Mode != device.BagSum {
		j.unsupported("the bag mode %v", b.Mode)
		return nil, bags
	}
	if !j.claim(dst.Buffer, src.Buffer, b.Index.Values.Buffer, b.Index.Weights.Buffer, b.Offsets.Buffer) {
		return nil, bags
	}
	offsets := j.checkOffsets(b)
	if e = j.check(&b.Index); e.count == 0 {
		return e, bags
	}
	if b.Offsets.Buffer == nil {
		return e, j.along(e, 0)
	}
	// An entry's bag is one less than the number of boundaries at or before it.
	ones := j.broadcast(j.sequence(1, 1), offsets.len())
	boundaries := j.scatterSum(j.alloc(device.Int64, e.total+1), column(offsets), ones)
	bags = j.apply("Add", j.runningSum(boundaries.reshape(e.total)), scalar(-1))
	return e, j.withoutSkipped(e, bags)
}

// checkOffsets returns the boundaries, if there are any, or fails the job at the first bad one.
func (j *job) checkOffsets(b *device.Bags) array {
	if b.Offsets.Buffer == nil {
		return array{}
	}
	last, entries := b.Rows.Len, b.Index.Entries[0].Len
	all := viewOf(b.Offsets, indexSide, []device.Axis{{Len: last + 1, Index: b.Rows.Index}})
	offsets := j.cast(j.load(all, b.Offsets.DType), device.Int64)

	bad := 0
	if j.fetch(offsets, 0) == 0 {
		before := j.sequence(-1, last+1)
		before = j.where(j.compare("Less", before, scalar(0)), scalar(0), before)
		bad = j.firstOutside(offsets, j.take(offsets, before), entries)
	}
	if bad > last && j.fetch(offsets, last) != int64(entries) {
		bad = last
	}
	if bad <= last {
		j.fail(&device.OffsetError{Op: b.Index.Op, Position: bad, Value: j.fetch(offsets, bad), Bags: last, Entries: entries})
	}
	return offsets
}

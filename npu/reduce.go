//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/acl"
)

// The vendor's operators do not say what they make of NaN and of signed zeros, nor in
// what order they multiply. So extremes are found among integers, and products are
// taken one term at a time.

// orderKeys maps the bits of values of dtype to int64s, of which the one that the
// combiner Min or Max prefers is the greatest. The dtype is not a half.
func (j *job) orderKeys(bits array, dtype device.DType, c device.Combiner) array {
	not := func(x array) array { return j.plus(j.times(x, -1), -1) }
	keys, sign := bits, -1<<(8*dtype.Size()-1)
	switch {
	case dtype.IsFloat(): // a negative one becomes minus its magnitude, less 1
		keys = j.where(j.less(bits, scalar(0)), j.plus(not(bits), sign), bits)
	case !dtype.IsSigned():
		keys = j.where(j.less(bits, scalar(0)), j.plus(bits, -sign), j.plus(bits, sign))
	}
	if c == device.Min {
		keys = not(keys)
	}
	if dtype.IsFloat() { // NaN lies beyond the infinities at both ends
		infinity := int64(device.Min.Identity(dtype))
		keys = j.where(j.less(keys, scalar(^infinity)), scalar(infinity+1), j.least(keys, scalar(infinity+1)))
	}
	return keys
}

// firstGreatest returns, for each run of rows and each column, the element of payload
// that goes with the first of the greatest keys. Both are matrices of int64.
//
// After each round a row holds the winner among twice as many rows from itself on.
func (j *job) firstGreatest(r runs, keys, payload array) array {
	rows, longest := keys.shape[0], int(j.fetch(j.reduce(acl.ReduceMax, r.lens), 0))
	keys, payload, ends := j.clone(keys), j.clone(payload), j.take(j.ends(r), r.of)
	for distance := 1; distance < longest && j.err == nil; distance *= 2 {
		j.scope(func() {
			others := j.least(j.sequence(distance, rows), ends)
			otherKeys := j.take(keys, others)
			beaten := j.less(keys, otherKeys)
			j.assign(keys, j.where(beaten, otherKeys, keys))
			j.assign(payload, j.where(beaten, j.take(payload, others), payload))
		})
	}
	return j.take(payload, r.starts)
}

// extremes returns the least or the greatest of each run of rows, and of its row
// of start unless that is absent. They hold values of dtype.
func (j *job) extremes(r runs, start, rows array, dtype device.DType, c device.Combiner) array {
	bits := j.bitsOf(rows)
	best := j.firstGreatest(r, j.orderKeys(bits, dtype, c), bits)
	if start.buffer != nil {
		old := j.bitsOf(start)
		best = j.where(j.less(j.orderKeys(old, dtype, c), j.orderKeys(best, dtype, c)), best, old)
	}
	return j.lowBytes(best, dtype)
}

// products multiplies the rows of each run in order, from its row of start unless that is absent.
//
// Each round takes the next row of every run that has one. The runs are put in order
// of falling length, so that those are always the first.
func (j *job) products(r runs, start, rows array) array {
	dtype := rows.dtype
	widen := func(x array) array {
		if dtype.IsInteger() { // narrower ones may be multiplied as floats
			return j.cast(x, device.Int64)
		}
		return x
	}
	order := j.sort(j.plus(j.times(r.lens, -1), rows.shape[0]), rows.shape[0])
	lens, starts := j.fetchAll(j.take(r.lens, order)), j.take(r.starts, order)
	rows = widen(rows)
	totals := j.take(rows, starts)
	if start.buffer != nil {
		totals = j.mul(j.take(widen(start), order), totals)
	}
	for round, active := 1, r.count; j.err == nil && int64(round) < lens[0]; round++ {
		for lens[active-1] <= int64(round) {
			active--
		}
		j.scope(func() { j.assign(totals, j.mul(totals.head(active), j.take(rows, j.plus(starts.head(active), round)))) })
	}
	totals = j.put(j.alloc(totals.dtype, totals.shape...), order, totals)
	if dtype.IsInteger() {
		return j.lowBytes(totals, dtype)
	}
	return totals
}

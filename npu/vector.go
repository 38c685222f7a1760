//go:build cgo && linux && (amd64 || arm64)

package npu

import "github.com/sheaf/sheaf/device"

// Steps on vectors of int64 for which the vendor has no single operator.

// histogram counts how often each number below n is among the values.
func (j *job) histogram(values array, n int) array {
	ones := j.broadcast(array{dtype: device.Int32, bits: 1}, values.len())
	return j.cast(j.addRows(j.zeros(device.Int32, n), values, ones), device.Int64)
}

// find returns the positions at which a vector of 0 and 1 holds 1, and the running sum
// of the flags. It waits for their number, and if that is 0 the positions have no memory.
func (j *job) find(flags array) (positions, counts array) {
	counts = j.runningSum(flags)
	n := int(j.fetch(counts, flags.len()-1))
	if n == 0 {
		return array{dtype: device.Int64, shape: []int{0}}, counts
	}
	// Each 1 goes to the slot of its count, and each 0 to slot 0, which is then dropped.
	slots := j.put(j.alloc(device.Int64, n+1), j.mul(counts, flags), j.sequence(0, flags.len()))
	return j.slice(slots, span{1, n}), counts
}

// flags returns 1 where a condition holds, and 0 elsewhere.
func (j *job) flags(condition array) array { return j.cast(condition, device.Int64) }

// flagsWithin marks the elements of x that lie in a span.
func (j *job) flagsWithin(x array, s span) array {
	return j.where(j.less(x, scalar(s.start)), scalar(0), j.flags(j.less(x, scalar(s.start+s.len))))
}

// previous returns the vector x moved up by one, with first in front.
func (j *job) previous(x array, first int) array {
	before := j.sequence(-1, x.len())
	none := j.less(before, scalar(0))
	return j.where(none, scalar(first), j.take(x, j.where(none, scalar(0), before)))
}

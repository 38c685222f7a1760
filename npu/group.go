//go:build cgo && linux && (amd64 || arm64)

package npu

import "github.com/sheaf/sheaf/device"

func (j *job) group(k *device.Group) {
	if !j.claimAll([]device.Buffer{k.Order.Buffer, k.Place.Buffer, k.Offsets.Buffer}, k.Index.Values.Buffer) {
		return
	}
	e, bound := j.check(&k.Index, 0), k.Index.Coords[0].Bound
	order, place := j.minusOnes(e.total), j.minusOnes(e.total)
	if e.count > 0 {
		sorted := j.amongAll(e, j.sort(e.coords[0], bound))
		j.assign(order, sorted)
		j.put(place, sorted, j.sequence(0, e.count))
	}
	j.storePositions(k.Order, 0, order)
	j.storePositions(k.Place, 0, place)
	for values := range j.spans(j.tile, span{0, bound + 1}) {
		j.storePositions(k.Offsets, values.start, j.countBelow(e, values))
	}
}

// countBelow returns, for each of some values, the number of entries that are less.
func (j *job) countBelow(e *entries, values span) array {
	if e.count == 0 {
		return j.zeros(device.Int64, values.len)
	}
	// An entry counts from the value after its own. The slot after the last takes those that count for none.
	slots := j.least(j.greatest(j.plus(e.coords[0], 1-values.start), scalar(0)), scalar(values.len))
	return j.runningSum(j.histogram(slots, values.len+1).head(values.len))
}

func (j *job) unique(k *device.Unique) {
	if !j.claimAll([]device.Buffer{k.Values.Buffer, k.Inverse.Buffer, k.Count.Buffer}, k.Index.Values.Buffer) {
		return
	}
	e, bound := j.check(&k.Index, 0), k.Index.Coords[0].Bound
	values, inverse, count := j.minusOnes(min(e.total, bound)), j.minusOnes(e.total), 0
	if e.count > 0 {
		order := j.sort(e.coords[0], bound)
		sorted := j.take(e.coords[0], order)
		r := j.runsOf(sorted)
		j.assign(values, j.take(sorted, r.starts))
		j.put(inverse, j.amongAll(e, order), r.of)
		count = r.count
	}
	j.storePositions(k.Values, 0, values)
	j.storePositions(k.Inverse, 0, inverse)
	j.storePositions(k.Count, 0, j.sequence(count, 1))
}

func (j *job) minusOnes(n int) array { return j.broadcast(scalar(-1), n) }

// storePositions writes the vector x, whose values fit the dtype of a dense operand, from its element start on.
func (j *job) storePositions(o device.Operand, start int, x array) {
	x = j.cast(x, o.DType)
	j.move(x.view().like(locate(o.Buffer, o.Offset+start*o.DType.Size())), x.view())
}

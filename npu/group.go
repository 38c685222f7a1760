//go:build cgo && linux && (amd64 || arm64)

package npu

import "github.com/sheaf/sheaf/device"

func (j *job) group(k *device.Group) {
	if !j.claimAll([]device.Buffer{k.Order.Buffer, k.Place.Buffer, k.Offsets.Buffer}, k.Index.Values.Buffer) {
		return
	}
	e, bound := j.check(&k.Index, 0), k.Index.Coords[0].Bound
	order, place := j.minusOnes(e.total), j.minusOnes(e.total)
	var offsets array
	if e.count == 0 {
		offsets = j.zeros(device.Int64, bound+1)
	} else {
		sorted := j.amongAll(e, j.sort(e.coords[0], bound))
		j.assign(order, sorted)
		j.put(place, sorted, j.sequence(0, e.count))
		offsets = j.runningSum(j.histogram(j.plus(e.coords[0], 1), bound+1))
	}
	j.storePositions(k.Order, order)
	j.storePositions(k.Place, place)
	j.storePositions(k.Offsets, offsets)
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
	j.storePositions(k.Values, values)
	j.storePositions(k.Inverse, inverse)
	j.storePositions(k.Count, j.sequence(count, 1))
}

func (j *job) minusOnes(n int) array { return j.broadcast(scalar(-1), n) }

// storePositions gives a dense operand the vector x, whose values fit its dtype.
func (j *job) storePositions(o device.Operand, x array) {
	x = j.cast(x, o.DType)
	j.move(viewOf(o, dstSide, []device.Axis{{Len: x.len(), Dst: 1}}), x.view())
}

//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"slices"

	"github.com/sheaf/sheaf/device"
)

// entries are those of an index that are not skipped, checked and counted from the start.
type entries struct {
	index  *device.Index
	total  int     // with the skipped ones
	count  int     // without them
	kept   array   // the number that each has among the total, if any is skipped
	coords []array // a vector for each of index.Coords
}

func (e *entries) skips() bool { return e.count < e.total }

// check reads an index and fails the job at its first bad value. ACL checks none,
// so this waits for a verdict from the device before any operator uses the index.
// A result with a count of 0, as after a failure, holds nothing else.
func (j *job) check(x *device.Index) *entries {
	e := &entries{index: x}
	if slices.ContainsFunc(x.Entries, func(a device.Axis) bool { return a.Len == 0 }) {
		return e
	}
	values := viewOf(x.Values, indexSide, x.Entries)
	if !j.fits(values.len()) {
		return e
	}
	e.total, e.count = values.len(), values.len()
	for c := range x.Coords {
		v := values
		v.location = values.plus(c * x.CoordStride * v.size)
		e.coords = append(e.coords, j.cast(j.load(v, x.Values.DType), device.Int64))
	}
	if x.HasSkip {
		j.dropSkipped(e)
	}
	if e.count > 0 {
		j.checkRanges(e)
	}
	if j.err != nil {
		e.count = 0
	}
	return e
}

// dropSkipped removes entries outright, because no term leaves every float as it was.
func (j *job) dropSkipped(e *entries) {
	skipped := j.compare("Equal", e.coords[0], scalar(e.index.Skip))
	counts := j.runningSum(j.where(skipped, scalar(0), scalar(1)))
	if e.count = int(j.fetch(counts, e.total-1)); e.count == 0 || !e.skips() {
		return
	}
	// Each kept entry adds its number to a slot of its own, and the others add 0 to the first.
	slots := j.where(skipped, scalar(0), j.apply("Add", counts, scalar(-1)))
	numbers := j.where(skipped, scalar(0), j.sequence(0, e.total))
	e.kept = j.scatterSum(j.alloc(device.Int64, e.count), column(slots), numbers)
	e.coords[0] = j.take(e.coords[0], e.kept)
}

// checkRanges brings back the least and the greatest value of each coordinate, and
// looks for a position only if one of them is out of range.
func (j *job) checkRanges(e *entries) {
	var first *device.IndexError
	for c, values := range e.coords {
		low, bound := 0, e.index.Coords[c].Bound
		if e.index.FromEnd {
			low = -bound
		}
		minimum, maximum := j.reduce("ReduceMin", values), j.reduce("ReduceMax", values)
		switch least, greatest := j.fetch(minimum, 0), j.fetch(maximum, 0); {
		case least < int64(low) || greatest >= int64(bound):
			if bad := j.firstBad(e, c, low); first == nil || bad.Position < first.Position {
				first = bad
			}
		case least < 0:
			e.coords[c] = j.fromEnd(values, bound)
		}
	}
	if first != nil {
		j.fail(first)
	}
}

// firstBad describes the first value of coordinate c that is out of range.
func (j *job) firstBad(e *entries, c, low int) *device.IndexError {
	x, values := e.index, e.coords[c]
	entry := j.firstOutside(values, scalar(low), x.Coords[c].Bound-1)
	value := j.fetch(values, entry)
	if e.skips() {
		entry = int(j.fetch(e.kept, entry))
	}
	return &device.IndexError{Op: x.Op, Position: entry*len(x.Coords) + c, Value: value, Bound: x.Coords[c].Bound, FromEnd: x.FromEnd}
}

// firstOutside returns the position of the first value that is below low, which may
// be a vector, or above high. If there is none it returns the number of values.
func (j *job) firstOutside(values, low array, high int) int {
	positions := j.sequence(0, values.len())
	found := j.where(j.compare("Less", values, low), positions, scalar(values.len()))
	found = j.where(j.compare("Less", scalar(high), values), positions, found)
	return int(j.fetch(j.reduce("ReduceMin", found), 0))
}

// withoutSkipped narrows a vector that has an element for each entry of the index.
func (j *job) withoutSkipped(e *entries, x array) array {
	if e.skips() {
		return j.take(x, e.kept)
	}
	return x
}

// along returns each entry's position on axis i of the index.
func (j *job) along(e *entries, i int) array {
	before, n, after := 1, e.index.Entries[i].Len, 1
	for k, a := range e.index.Entries {
		if k < i {
			before *= a.Len
		} else if k > i {
			after *= a.Len
		}
	}
	positions := j.sequence(0, n)
	if n < e.total {
		positions = j.broadcast(positions.reshape(1, n, 1), before, n, after).reshape(e.total)
	}
	return j.withoutSkipped(e, positions)
}

// batchPicks returns the axes of the index along which an operand has a stride.
func (j *job) batchPicks(e *entries, o device.Operand, stride side) []pick {
	var picks []pick
	for i, a := range e.index.Entries {
		if a.Len > 1 && stride(a) != 0 {
			picks = append(picks, pick{j.along(e, i), a.Len, stride(a) * o.DType.Size()})
		}
	}
	return picks
}

// places returns the slices of a table that the entries name.
func (j *job) places(e *entries, table device.Operand, stride side, slice []device.Axis) view {
	picks := j.batchPicks(e, table, stride)
	for c, coord := range e.index.Coords {
		picks = append(picks, pick{e.coords[c], coord.Bound, coord.Stride * table.DType.Size()})
	}
	return viewOf(table, stride, slice).indexed(e.count, picks...)
}

// own returns the entries' slices of an operand that has one for each entry of the index.
func (j *job) own(e *entries, o device.Operand, stride side, slice []device.Axis) view {
	if !e.skips() {
		return viewOf(o, stride, e.index.Entries, slice)
	}
	return viewOf(o, stride, slice).indexed(e.count, j.batchPicks(e, o, stride)...)
}

// wholeTable returns all that the index can reach of the table that it writes.
func wholeTable(x *device.Index, table device.Operand, slice []device.Axis) view {
	axes := slices.DeleteFunc(slices.Clone(x.Entries), func(a device.Axis) bool { return a.Dst == 0 })
	for _, c := range x.Coords {
		axes = append(axes, device.Axis{Len: c.Bound, Dst: c.Stride})
	}
	return viewOf(table, dstSide, axes, slice)
}

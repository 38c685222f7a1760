//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"math"
	"slices"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/acl"
)

// entries are those of an index that are not skipped, checked and counted from the start.
type entries struct {
	index  *device.Index
	first  int     // the number of the first, if the index is part of a longer one
	total  int     // with the skipped ones
	count  int     // without them
	kept   array   // the number that each has among the total, if any is skipped
	coords []array // a vector for each of index.Coords
}

func (e *entries) skips() bool { return e.count < e.total }

// check reads an index and fails the job at its first bad value. ACL checks none,
// so this waits for a verdict from the device before any operator uses the index.
// A result with a count of 0, as after a failure, has no coordinates.
func (j *job) check(x *device.Index, first int) *entries {
	e := j.readEntries(x, nil)
	e.first = first
	j.checkRanges(e)
	return e
}

// readEntries returns the entries, as yet unchecked, that are neither skipped nor outside a window.
// They are dropped outright, because no term leaves every float as it was.
func (j *job) readEntries(x *device.Index, window *span) *entries {
	e, values := &entries{index: x}, viewOf(x.Values, indexSide, x.Entries)
	if values.len() == 0 || !j.fits(values.len()) {
		return e
	}
	e.total, e.count = values.len(), values.len()
	for c := range x.Coords {
		v := values
		v.location = values.plus(c * x.CoordStride * v.size)
		e.coords = append(e.coords, j.cast(j.load(v, x.Values.DType), device.Int64))
	}
	keep := scalar(1)
	if window != nil {
		keep = j.flagsWithin(j.sequence(0, e.total), *window)
	}
	if x.HasSkip {
		keep = j.where(j.equal(e.coords[0], scalar(x.Skip)), scalar(0), keep)
	}
	if window != nil || x.HasSkip {
		e.kept, _ = j.find(keep)
		if e.count = e.kept.len(); e.count > 0 {
			e.coords[0] = j.withoutSkipped(e, e.coords[0])
		}
	}
	return e
}

// checkRanges brings back the least and the greatest value of each coordinate, and
// looks for a position only if one of them is out of range.
func (j *job) checkRanges(e *entries) {
	var first *device.IndexError
	for c := 0; c < len(e.coords) && e.count > 0; c++ {
		values, low, bound := e.coords[c], 0, e.index.Coords[c].Bound
		if e.index.FromEnd {
			low = -bound
		}
		minimum, maximum := j.reduce(acl.ReduceMin, values), j.reduce(acl.ReduceMax, values)
		switch least, greatest := j.fetch(minimum, 0), j.fetch(maximum, 0); {
		case least < int64(low) || greatest >= int64(bound):
			entry := j.firstOutside(values, scalar(low), scalar(bound-1))
			if bad := j.indexError(e, c, entry, bound); first == nil || bad.Position < first.Position {
				first = bad
			}
		case least < 0:
			e.coords[c] = j.fromEnd(values, scalar(bound))
		}
	}
	if first != nil {
		j.fail(first)
	}
	if j.err != nil {
		e.count = 0
	}
}

// indexError describes coordinate c of an entry.
func (j *job) indexError(e *entries, c, entry, bound int) *device.IndexError {
	x, value := e.index, j.fetch(e.coords[c], entry)
	if x.Values.DType == device.Uint64 && value < 0 {
		value = math.MaxInt64
	}
	if e.skips() {
		entry = int(j.fetch(e.kept, entry))
	}
	return &device.IndexError{Op: x.Op, Position: (e.first+entry)*len(x.Coords) + c, Value: value, Bound: bound, FromEnd: x.FromEnd}
}

// firstOutside returns the position of the first value that is below low or above
// high, which may be vectors. If there is none it returns the number of values.
func (j *job) firstOutside(values, low, high array) int {
	positions := j.sequence(0, values.len())
	found := j.where(j.less(values, low), positions, scalar(values.len()))
	found = j.where(j.less(high, values), positions, found)
	return int(j.fetch(j.reduce(acl.ReduceMin, found), 0))
}

// withoutSkipped narrows a vector that has an element for each entry of the index.
func (j *job) withoutSkipped(e *entries, x array) array {
	if e.skips() {
		return j.take(x, e.kept)
	}
	return x
}

// amongAll turns numbers of entries into their numbers when the skipped ones are counted.
func (j *job) amongAll(e *entries, numbers array) array {
	if e.skips() {
		return j.take(e.kept, numbers)
	}
	return numbers
}

// along returns, for each position of nested loops, its position in loop i.
func (j *job) along(i int, lens ...int) array {
	positions := j.sequence(0, lens[i])
	if lens[i] == product(lens...) {
		return positions
	}
	return j.broadcast(positions.reshape(1, lens[i], 1), product(lens[:i]...), lens[i], product(lens[i+1:]...)).flat()
}

// batchPicks returns the axes of the index along which an operand has a stride.
func (j *job) batchPicks(e *entries, o device.Operand, stride side) []pick {
	var picks []pick
	for i, a := range e.index.Entries {
		if a.Len > 1 && stride(a) != 0 {
			picks = append(picks, pick{j.withoutSkipped(e, j.along(i, lengths(e.index.Entries)...)), a.Len, stride(a) * o.DType.Size()})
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

// rowsOf returns the entries' rows of a matrix that has one for each of the table's.
func (e *entries) rowsOf(m device.Matrix, width int) view {
	rows := pick{e.coords[0], e.index.Coords[0].Bound, m.Row * m.DType.Size()}
	return viewOf(m.Operand, srcSide, []device.Axis{{Len: width, Src: m.Column}}).indexed(e.count, rows)
}

// own returns the entries' slices of an operand that has one for each entry of the index.
func (j *job) own(e *entries, o device.Operand, stride side, slice []device.Axis) view {
	if !e.skips() {
		return viewOf(o, stride, e.index.Entries, slice)
	}
	return viewOf(o, stride, slice).indexed(e.count, j.batchPicks(e, o, stride)...)
}

// weights returns the entries' weights, if they have any, widened and as a column.
func (j *job) weights(e *entries) array {
	w := e.index.Weights
	if w.Buffer == nil {
		return array{}
	}
	return j.loadRows(j.own(e, w, weightSide, nil), w.DType, e.count)
}

// chooseEntries returns an indexed view with only the entries that have these numbers.
func (j *job) chooseEntries(v view, numbers array) view {
	return v.withEntries(numbers.len(), func(positions array) array { return j.take(positions, numbers) })
}

// someEntries is chooseEntries for neighbours.
func (j *job) someEntries(v view, s span) view {
	return v.withEntries(s.len, func(positions array) array { return j.slice(positions, s) })
}

// wholeTable returns all that the index can reach of the table that it writes.
func wholeTable(x *device.Index, table device.Operand, slice []device.Axis) view {
	axes := slices.DeleteFunc(slices.Clone(x.Entries), func(a device.Axis) bool { return a.Dst == 0 })
	for _, c := range x.Coords {
		axes = append(axes, device.Axis{Len: c.Bound, Dst: c.Stride})
	}
	return viewOf(table, dstSide, axes, slice)
}

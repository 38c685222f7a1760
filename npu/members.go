//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"math"

	"github.com/sheaf/sheaf/device"
)

// members are the entries of a kernel's bags. Their coordinate counts from the
// start of the whole matrix, also if that holds several tables.
type members struct {
	*entries
	*device.Bags
	bag     array // for each entry; it never falls
	weights array // a column with a row for each entry, if there are weights
	sizes   array // for each bag, unless the mode is BagSum
}

// checkBags checks the boundaries and the index. The result has a count of 0 after a failure.
func (j *job) checkBags(b *device.Bags) *members {
	var firstRows, offsets array
	var window *span
	if b.FirstRows.Buffer != nil {
		firstRows = j.checkBoundaries(b.FirstRows, b.Tables, device.OffsetError{Op: b.Index.Op, Entries: b.Index.Coords[0].Bound, Tables: true})
	}
	if b.Offsets.Buffer != nil {
		offsets = j.checkBoundaries(b.Offsets, b.Rows, device.OffsetError{Op: b.Index.Op, Entries: b.Index.Entries[0].Len, Window: b.Window})
		if b.Window {
			start, end := int(j.fetch(offsets, 0)), int(j.fetch(offsets, b.Rows.Len))
			window = &span{start, end - start}
		}
	}
	m := &members{entries: j.readEntries(&b.Index, window), Bags: b}
	if m.count == 0 {
		return m
	}
	if offsets.buffer == nil {
		m.bag = j.along(0, lengths(b.Index.Entries)...)
	} else { // an entry's bag is one less than the number of boundaries at or before it
		m.bag = j.plus(j.runningSum(j.histogram(offsets, m.total+1).head(m.total)), -1)
	}
	m.bag = j.withoutSkipped(m.entries, m.bag)
	if firstRows.buffer == nil {
		j.checkRanges(m.entries)
	} else {
		j.checkWithinTables(m, firstRows)
	}
	if m.count > 0 {
		if m.weights = j.weights(m.entries); b.Mode != device.BagSum {
			m.sizes = j.histogram(m.bag, b.Rows.Len)
		}
	}
	return m
}

// checkBoundaries returns the boundaries of the parts along an axis, or fails the
// job at the first bad one. The rules are those that fault names.
func (j *job) checkBoundaries(o device.Operand, parts device.Axis, fault device.OffsetError) array {
	last := parts.Len
	x := j.cast(j.load(viewOf(o, indexSide, []device.Axis{{Len: last + 1, Index: parts.Index}}), o.DType), device.Int64)
	if o.DType == device.Uint64 {
		x = j.where(j.less(x, scalar(0)), scalar(math.MaxInt64), x)
	}
	bad := 0
	if fault.Window || j.fetch(x, 0) == 0 {
		bad = j.firstOutside(x, j.previous(x, 0), scalar(fault.Entries))
	}
	if bad > last && !fault.Window && j.fetch(x, last) != int64(fault.Entries) {
		bad = last
	}
	if bad <= last {
		fault.Position, fault.Value, fault.Bags = bad, j.fetch(x, bad), last
		j.fail(&fault)
	}
	return x
}

// checkWithinTables is checkRanges for entries that count within the table of their bag.
func (j *job) checkWithinTables(m *members, firstRows array) {
	tables, values := j.take(j.along(0, m.grid()...), m.bag), m.coords[0]
	starts := j.take(firstRows, tables)
	bounds, low := j.add(j.take(firstRows, j.plus(tables, 1)), j.times(starts, -1)), scalar(0)
	if m.Index.FromEnd {
		low = j.times(bounds, -1)
	}
	if bad := j.firstOutside(values, low, j.plus(bounds, -1)); bad < m.count {
		j.fail(j.indexError(m.entries, 0, bad, int(j.fetch(bounds, bad))))
	}
	if m.coords[0] = j.add(j.fromEnd(values, bounds), starts); j.err != nil {
		m.count = 0
	}
}

// entriesOf returns the entries of some bags, which are neighbours too.
func (j *job) entriesOf(m *members, bags span) span {
	if bags.len == m.Rows.Len {
		return span{0, m.count}
	}
	firstFrom := func(bag int) int { return j.firstOutside(m.bag, scalar(0), scalar(bag-1)) }
	start, end := firstFrom(bags.start), firstFrom(bags.start+bags.len)
	return span{start, max(end-start, 0)} // after a failure they mean nothing
}

// grid returns the number of tables, and of the bags of each.
func (m *members) grid() []int {
	if m.FirstRows.Buffer == nil {
		return []int{1, m.Rows.Len}
	}
	return []int{m.Tables.Len, m.Rows.Len / m.Tables.Len}
}

// matrix returns the bags' matrix, in the order of the bags.
func (m *members) matrix(o device.Operand, stride side) view {
	tables, rows, grid := m.Tables, m.Rows, m.grid()
	tables.Len, rows.Len = grid[0], grid[1]
	return viewOf(o, stride, []device.Axis{tables, rows, m.Columns})
}

// bagRows returns, for each of a list of bags, its row of the bags' matrix.
func (j *job) bagRows(m *members, bags array, o device.Operand, stride side) view {
	v := m.matrix(o, stride)
	tables, rows := v.axes[0], v.axes[1]
	v.axes = v.axes[2:]
	if tables.len == 1 {
		return v.indexed(bags.len(), pick{bags, rows.len, rows.stride})
	}
	return v.indexed(bags.len(),
		pick{j.take(j.along(0, m.grid()...), bags), tables.len, tables.stride},
		pick{j.take(j.along(1, m.grid()...), bags), rows.len, rows.stride})
}

// someWeights returns the weights of some entries, if there are weights.
func (j *job) someWeights(m *members, entries span) array {
	if m.weights.buffer == nil {
		return array{}
	}
	return j.slice(m.weights, entries)
}

// bagInputs lists the buffers that a kernel on bags reads, with others of its own.
func bagInputs(b *device.Bags, others ...device.Buffer) []device.Buffer {
	return append(others, b.Index.Values.Buffer, b.Index.Weights.Buffer, b.Offsets.Buffer, b.FirstRows.Buffer)
}

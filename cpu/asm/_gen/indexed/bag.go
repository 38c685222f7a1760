package main

import "fmt"

// A bagging emits a routine.BagSummer. Like a combining it takes a bag panel by
// panel, but it reads the index itself, and prefetches past the bags it is given.
// So memory never waits for a pass over the index.
//
// A sum is only ever stored, so it may be made twice. The last vector of a row
// therefore ends with the row, and overlaps its neighbour where the width is odd.
type bagging struct {
	joining
	values, last, bound, stride gp
	valueSize                   int

	first, i, end gp // the bag's entries
	d, s          gp // the panel in the bag's sums, and in row 0 of the table
	rowEnd        gp // where that row ends
	row           gp
}

const (
	zero  = weight + 1 // starts each sum
	count = weight + 2 // divides it, for a mean
)

func sumBags(target machine, o op, t dtype, valueSize int) {
	target.begin(fmt.Sprint(o, "Bags", t, "By", 8*valueSize),
		"func(sums, table, values, weights unsafe.Pointer, ends []int, last, bound, stride, width int, mean bool) bool")
	m := bagging{joining: joining{target, o, t}, valueSize: valueSize}
	m.values, m.last, m.bound, m.stride = m.arg("values"), m.arg("last"), m.arg("bound"), m.arg("stride")
	m.first, m.i, m.end = m.register(), m.register(), m.register()
	m.d, m.s, m.rowEnd, m.row = m.arg("sums"), m.register(), m.arg("width"), m.register()
	table, ends, lastEnd := m.arg("table"), m.base("ends"), m.lastOf("ends")
	m.address(sum(table, m.rowEnd), m.rowEnd)
	m.address(item(ends, lastEnd), lastEnd)
	m.set(0, m.first)
	m.splat(m.first, zero)

	m.label("bag")
	m.load(intBytes, at(ends), m.end)
	m.address(at(table), m.s)
	m.measure()
	for size := t.wide().size(); size < vectorBytes; size *= 2 {
		m.lastPanel(size, 1, size)
		if size > t.wide().size() {
			m.lastPanel(size, 2, 2*size-t.wide().size())
		}
	}
	m.label("vectors")
	m.branch(m.row, gt, widestPanel/m.growth(), "widest")
	for bytes := vectorBytes; bytes <= widestPanel; bytes += vectorBytes {
		m.lastPanel(vectorBytes, bytes/vectorBytes, bytes)
	}

	m.label("widest")
	m.sumEntries("widest", vectorBytes, widestPanel/vectorBytes, func() {
		m.address(sum(m.row, m.s), m.row)
		m.joinPanel(widestPanel, m.row)
	})
	m.storePanel(widestPanel, m.d)
	m.address(at(m.d).plus(widestPanel), m.d)
	m.address(at(m.s).plus(widestPanel/m.growth()), m.s)
	m.measure()
	m.jump("vectors")

	m.label("bagDone")
	m.address(at(m.end), m.first)
	m.address(at(ends).plus(intBytes), ends)
	m.branch(lastEnd, notBelow, ends, "bag")
	m.answer(true)
	m.label("bad")
	m.answer(false)
}

// measure sets row to the bytes of a row of the table from the panel on.
func (m bagging) measure() {
	m.address(at(m.rowEnd), m.row)
	m.subtract(m.s, m.row)
}

// lastPanel ends the bag with n vectors of the given size, if at most so many bytes of sums are left.
func (m bagging) lastPanel(size, n, most int) {
	name, tail := fmt.Sprint("upTo", most), vec(n-1)
	m.branch(m.row, gt, most/m.growth(), name+"Not")
	m.sumEntries(name, size, n, func() {
		m.join(size, sum(m.row, m.rowEnd).plus(-size/m.growth()), tail)
		if n > 1 {
			m.address(sum(m.row, m.s), m.row)
			m.joinPanel((n-1)*size, m.row)
		}
	})
	if n > 1 {
		m.storePanel((n-1)*size, m.d)
	}
	m.measure()
	m.address(mem{m.d, m.row, m.growth(), 0}, m.d)
	m.storeVector(size, tail, at(m.d).plus(-size))
	m.jump("bagDone")
	m.label(name + "Not")
}

// sumEntries clears n vectors of the given size. It then calls join for each of the
// bag's entries, with the offset of its row in row, and divides the vectors for a mean.
func (m bagging) sumEntries(name string, size, n int, join func()) {
	for v := range vec(n) {
		m.apply(and, i64, size, zero, zero, v) // the machines have no plain move
	}
	m.branch(m.first, eq, m.end, name+"Done")
	m.address(at(m.first), m.i)

	m.label(name + "Entry")
	m.address(at(m.i).plus(rowsAhead), m.row)
	m.limit(m.last, m.row)
	m.loadValue(m.row)
	m.times(m.stride, m.row) // unchecked, since a prefetch cannot fault
	m.address(sum(m.row, m.s), m.row)
	m.prefetchAll(m.row, n*size/m.growth())
	if m.op == addWeighted {
		m.reload("weights", m.row)
		m.broadcast(m.t.wide(), mem{m.row, m.i, m.t.wide().size(), 0}, weight)
	}
	m.loadValue(m.i)
	m.branch(m.row, notBelow, m.bound, "bad")
	m.times(m.stride, m.row)
	join()
	m.address(at(m.i).plus(1), m.i)
	m.branch(m.i, lt, m.end, name+"Entry")

	m.reloadFlag("mean", m.row)
	m.branch(m.row, eq, 0, name+"Done")
	m.subtract(m.first, m.i)
	m.splatFloat(m.t.wide(), m.i, count)
	for v := range vec(n) {
		m.apply(divide, m.t.wide(), size, v, count, v)
	}
	m.label(name + "Done")
}

func (m bagging) loadValue(i gp) { m.loadSigned(m.valueSize, mem{m.values, i, m.valueSize, 0}, m.row) }

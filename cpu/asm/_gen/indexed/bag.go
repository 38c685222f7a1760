package main

import "fmt"

// A bagging emits a routine.BagSummer. Like a combining it takes a bag panel by
// panel, but it reads the index itself, and prefetches past the bags it is given.
// So memory never waits for a pass over the index.
type bagging struct {
	joining
	values, last, bound, stride gp
	valueSize                   int

	first, end gp // the bag's entries
	d, s       gp // the panel in the bag's sums, and in row 0 of the table
	rowEnd     gp // where that row ends
	row        gp
}

// zero is the vector that starts each sum.
const zero = weight

func sumBags(target machine, t dtype, valueSize int) {
	target.begin(fmt.Sprint("sumBags", t, "By", 8*valueSize),
		"func(sums, table, values unsafe.Pointer, ends []int, last, bound, stride, width int) bool")
	m := bagging{joining: joining{target, add, t}, valueSize: valueSize}
	m.values, m.last, m.bound, m.stride = m.arg("values"), m.arg("last"), m.arg("bound"), m.arg("stride")
	m.first, m.end, m.d, m.s, m.rowEnd, m.row = m.register(), m.register(), m.arg("sums"), m.register(), m.arg("width"), m.register()
	table, ends, lastEnd, i := m.arg("table"), m.base("ends"), m.lastOf("ends"), m.register()
	m.address(sum(table, m.rowEnd), m.rowEnd)
	m.address(item(ends, lastEnd), lastEnd)
	m.set(0, m.first)
	m.splat(m.first, zero)

	m.label("bag")
	m.load(intBytes, at(ends), m.end)
	m.address(at(table), m.s)
	for bytes := widestPanel; bytes >= t.wide().size(); bytes /= 2 {
		m.panel(bytes, i)
	}
	m.label("bagDone")
	m.address(at(m.end), m.first)
	m.address(at(ends).plus(intBytes), ends)
	m.branch(lastEnd, notBelow, ends, "bag")
	m.answer(true)
	m.label("bad")
	m.answer(false)
}

// panel takes so many bytes of sums, if the row has them left.
func (m bagging) panel(bytes int, i gp) {
	name, srcBytes := fmt.Sprint("panel", bytes), bytes/m.growth()
	m.label(name)
	m.address(at(m.rowEnd), m.row)
	m.subtract(m.s, m.row)
	m.branch(m.row, lt, srcBytes, name+"Done")
	eachVector(bytes, func(size int, v vec, _ int) { m.apply(and, i64, size, zero, zero, v) })
	m.branch(m.first, eq, m.end, name+"Store")
	m.address(at(m.first), i)

	m.label(name + "Entry")
	m.address(at(i).plus(rowsAhead), m.row)
	m.limit(m.last, m.row)
	m.loadValue(m.row)
	m.locate() // unchecked, since a prefetch cannot fault
	m.prefetchAll(m.row, srcBytes)
	m.loadValue(i)
	m.branch(m.row, notBelow, m.bound, "bad")
	m.locate()
	m.joinPanel(bytes, m.row)
	m.address(at(i).plus(1), i)
	m.branch(i, lt, m.end, name+"Entry")

	m.label(name + "Store")
	m.storePanel(bytes, m.d)
	m.address(at(m.d).plus(bytes), m.d)
	m.address(at(m.s).plus(srcBytes), m.s)
	m.branch(m.s, eq, m.rowEnd, "bagDone")
	if bytes == widestPanel {
		m.jump(name)
	}
	m.label(name + "Done")
}

func (m bagging) loadValue(i gp) { m.loadSigned(m.valueSize, mem{m.values, i, m.valueSize, 0}, m.row) }

// locate turns a value into the address of the panel in its row.
func (m bagging) locate() {
	m.times(m.stride, m.row)
	m.address(sum(m.row, m.s), m.row)
}

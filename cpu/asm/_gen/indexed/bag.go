package main

import (
	"fmt"
	"math"
)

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

	// A prefetch that misses the TLB holds up retirement. Where each entry takes many
	// instructions, a loop that only touches each row lets more of those misses overlap.
	touchFirst bool

	first, i, end gp // the bag's entries
	d, s          gp // the panel in the bag's sums, and in row 0 of the table
	rowEnd        gp // where that row ends
	row           gp
	ahead         gp // entries from a row's prefetch to its use
}

// With touchFirst, a row is touched touchAhead entries before its use, and its end is
// prefetched restAhead entries before.
const touchAhead, restAhead = 40, 14

// count is the vector that divides the sums, for a mean.
const count = weight + 1

// eachBag emits a BagSummer whose body sums a bag, and goes on to the label bagDone.
func eachBag(target machine, o op, t dtype, valueSize int, body func(m bagging)) {
	m := bagging{joining: joining{target, o, t}, valueSize: valueSize}
	m.values, m.last, m.bound, m.stride = m.arg("values"), m.arg("last"), m.arg("bound"), m.arg("stride")
	m.first, m.i, m.end = m.register(), m.register(), m.register()
	m.d, m.s, m.rowEnd, m.row = m.arg("sums"), m.register(), m.arg("width"), m.register()
	m.ahead = m.register()
	ends, lastEnd := m.base("ends"), m.lastOf("ends")
	chooseAhead(target, m.rowEnd, m.ahead)
	m.reload("table", m.s)
	m.address(sum(m.s, m.rowEnd), m.rowEnd)
	m.address(item(ends, lastEnd), lastEnd)
	m.set(0, m.first)

	m.label("bag")
	m.load(intBytes, at(ends), m.end)
	m.reload("table", m.s)
	m.measure()
	body(m)

	m.label("bagDone")
	m.address(at(m.end), m.first)
	m.address(at(ends).plus(intBytes), ends)
	m.branch(lastEnd, notBelow, ends, "bag")
	m.answer(true)
	m.label("bad")
	m.answer(false)
}

const summerSignature = "func(sums, table, values, weights unsafe.Pointer, ends []int, last, bound, stride, width int, mean bool) bool"

func sumBags(m machine, o op, t dtype, valueSize int) {
	m.begin(fmt.Sprint(o, "Bags", t, "By", 8*valueSize), summerSignature)
	eachBag(m, o, t, valueSize, bagging.floats)
}

// floats sums a bag of a plain table.
func (m bagging) floats() {
	t := m.t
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
	m.sumEntries("widest", vectorBytes, widestPanel/vectorBytes, m.prefetchPanel(widestPanel), func() {
		m.address(sum(m.row, m.s), m.row)
		m.joinPanel(widestPanel, m.row)
	})
	m.storePanel(widestPanel, m.d)
	m.address(at(m.d).plus(widestPanel), m.d)
	m.address(at(m.s).plus(widestPanel/m.growth()), m.s)
	m.measure()
	m.jump("vectors")
}

func codeSummerName(o op, f codeFormat, valueSize int) string {
	return fmt.Sprint(o, "Bags_", f.format, "_By", 8*valueSize)
}

// sumCodeBags emits a BagSummer for whole rows of at least eight codes. To keep the code
// small, its panels are powers of two.
func sumCodeBags(target machine, o op, f codeFormat, valueSize int) {
	target.begin(codeSummerName(o, f, valueSize), summerSignature)
	hoistConstants(target, []vec{rowBias + 1}, func(h hoisting) {
		eachBag(target, o, f32, valueSize, func(m bagging) {
			m.touchFirst = true
			for n := widestPanel / vectorBytes; n > 0; n /= 2 {
				name := fmt.Sprint("panel", n)
				m.label(name)
				m.branch(m.row, lt, n*f.bits, name+"Not")
				m.sumEntries(name, vectorBytes, n, func() {
					m.prefetch(sum(m.row, m.rowEnd).plus(2*f.trailer.size() - 1))
				}, func() {
					if f.trailer != "" {
						f.loadTrailer(target, sum(m.row, m.rowEnd), rowScale, rowBias)
					}
					m.address(sum(m.row, m.s), m.row)
					for v := range vec(n) {
						addCodes(h, o, f, at(m.row).plus(int(v)*f.bits), v)
					}
				})
				m.storePanel(n*vectorBytes, m.d)
				m.address(at(m.d).plus(n*vectorBytes), m.d)
				m.address(at(m.s).plus(n*f.bits), m.s)
				m.measure()
				m.branch(m.row, eq, 0, "bagDone")
				m.jump(name)
				m.label(name + "Not")
			}
			// Step back, so that one more vector ends with the row.
			m.address(mem{m.d, m.row, vectorBytes / f.bits, -vectorBytes}, m.d)
			m.address(at(m.rowEnd).plus(-f.bits), m.s)
			m.measure()
			m.jump("panel1")
		})
	})
}

// The vectors for a row's trailer, which is done with before there is a count.
const rowScale, rowBias = count, count + 1

// addCodes decodes eight values, and adds them to the accumulator v.
func addCodes(m hoisting, o op, f codeFormat, src mem, v vec) {
	if f.trailer == f16 {
		// The 11 bits of a float16 times a code of 4 are exact in float32, and never subnormal there.
		f.load(m, src, term)
		m.scaleExactly(term, rowScale, rowBias)
	} else {
		f.values(m, src, rowScale, rowBias, term)
	}
	switch {
	case o == addWeighted:
		m.apply(multiply, f32, vectorBytes, weight, term, term)
		m.apply(add, f32, vectorBytes, v, term, v)
	case f.bits == 8:
		m.addBy(m.held(repeated(4, uint64(math.Float32bits(1))), weight), term, v)
	default:
		m.apply(add, f32, vectorBytes, v, term, v)
	}
}

// measure sets row to the bytes of a row of the table from the panel on.
func (m bagging) measure() {
	m.address(at(m.rowEnd), m.row)
	m.subtract(m.s, m.row)
}

// lastPanel ends the bag with n vectors of the given size, if at most the given number of bytes of
// sums are left.
func (m bagging) lastPanel(size, n, most int) {
	name, tail := fmt.Sprint("upTo", most), vec(n-1)
	m.branch(m.row, gt, most/m.growth(), name+"Not")
	m.sumEntries(name, size, n, m.prefetchPanel(n*size), func() {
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

// prefetchPanel returns an emitter that prefetches the terms for the given number of bytes of sums.
func (m bagging) prefetchPanel(bytes int) func() {
	return func() {
		m.address(sum(m.row, m.s), m.row)
		m.prefetchAll(m.row, bytes/m.growth())
	}
}

// sumEntries clears n vectors of the given size, sums the bag in them, and divides them
// for a mean. For each entry it calls prefetch with the offset of a later entry's row in
// row, and join with that of its own.
func (m bagging) sumEntries(name string, size, n int, prefetch, join func()) {
	for v := range vec(n) {
		m.apply(subtract, i64, size, v, v, v)
	}
	m.branch(m.first, eq, m.end, name+"Done")
	m.address(at(m.first), m.i)

	// later sets row to the offset of the row that is the given number of entries ahead.
	later := func(entry mem) {
		m.address(entry, m.row)
		m.limit(m.last, m.row)
		m.loadValue(m.row)
		m.times(m.stride, m.row) // unchecked, since a prefetch cannot fault
	}
	ahead := sum(m.i, m.ahead)
	if m.touchFirst {
		m.label(name + "Touch")
		later(at(m.i).plus(touchAhead))
		m.prefetch(sum(m.row, m.s))
		m.address(at(m.i).plus(1), m.i)
		m.branch(m.i, lt, m.end, name+"Touch")
		m.address(at(m.first), m.i)
		ahead = at(m.i).plus(restAhead)
	}
	m.label(name + "Entry")
	later(ahead)
	prefetch()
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

package main

import "fmt"

// A running emits a routine.Runner.
type running struct {
	machine
	table, data gp
	i, v        gp // the entry, and its value
}

// run emits a Runner whose body deals with entry i+k of a run once its value has
// passed. Each group of entries prefetches the values, and whatever before asks for.
func run(target machine, name string, valueSize int, before func(m running), body func(m running, k int)) {
	target.begin(fmt.Sprint(name, "By", 8*valueSize),
		"func(table, data, values unsafe.Pointer, r struct{Count, Len, Bound, TableStep, DataStep, ValueStep, Step, Ahead, AheadStep int}) bool")
	m := running{target, target.arg("table"), target.arg("data"), target.register(), target.register()}
	field := func(name string) gp {
		r := m.register()
		m.field("r", name, r)
		return r
	}
	values, left, last, bound, aheadStep, ahead := m.arg("values"), field("Count"), field("Len"), field("Bound"), field("AheadStep"), m.register()
	m.address(at(last).plus(-1), last)

	m.label("run")
	m.field("r", "Ahead", ahead)
	unrolled(m, "entry", m.i, last, m.register(), func() {
		m.prefetch(mem{values, m.i, valueSize, bytesAhead})
		m.prefetch(sum(m.table, ahead))
		m.address(sum(ahead, aheadStep), ahead)
		before(m)
	}, func(k int) {
		m.loadSigned(valueSize, mem{values, m.i, valueSize, k * valueSize}, m.v)
		m.branch(m.v, notBelow, bound, "bad")
		body(m, k)
	})
	for i, operand := range []gp{m.table, m.data, values} {
		m.field("r", []string{"TableStep", "DataStep", "ValueStep"}[i], m.v)
		m.address(sum(operand, m.v), operand)
	}
	m.address(at(left).plus(-1), left)
	m.branch(left, gt, 0, "run")
	m.answer(true)
	m.label("bad")
	m.answer(false)
}

func take(target machine, size, valueSize int, stream bool) {
	name, store := "take", target.store
	if stream {
		name, store = "streamTake", target.streamScalar
	}
	run(target, fmt.Sprint(name, 8*size), valueSize, func(m running) {
		if !stream {
			m.prefetch(mem{m.data, m.i, size, bytesAhead / 2})
		}
	}, func(m running, k int) {
		m.load(size, mem{m.table, m.v, size, 0}, m.v)
		store(size, m.v, mem{m.data, m.i, size, k * size})
	})
}

func addRun(target machine, t dtype, valueSize int) {
	size := t.size()
	run(target, "add"+string(t), valueSize, func(m running) {
		m.prefetch(mem{m.data, m.i, size, bytesAhead / 2})
	}, func(m running, k int) {
		place := mem{m.table, m.v, size, 0}
		m.loadVector(size, place, 0)
		m.applyLoaded(add, t, size, 0, mem{m.data, m.i, size, k * size}, 0)
		m.storeVector(size, 0, place)
	})
}

// takeRows copies each row by lines, the last of which may overlap the one before.
func takeRows(m machine, valueSize int) {
	m.begin(fmt.Sprint("takeRowsBy", 8*valueSize), "func(table, data, values unsafe.Pointer, n, bound, stride, width int) bool")
	table, data, values, n := m.arg("table"), m.arg("data"), m.arg("values"), m.arg("n")
	bound, stride, width := m.arg("bound"), m.arg("stride"), m.arg("width")
	i, row, k, tail := m.register(), m.register(), m.register(), m.register()
	line := func(k gp) {
		for offset := 0; offset < lineBytes; offset += vectorBytes {
			m.loadVector(vectorBytes, sum(row, k).plus(offset), 0)
			m.storeVector(vectorBytes, 0, sum(data, k).plus(offset))
		}
	}
	m.address(at(width).plus(-lineBytes), tail)
	m.set(0, i)
	m.label("row")
	m.loadSigned(valueSize, mem{values, i, valueSize, 0}, row)
	m.branch(row, notBelow, bound, "bad")
	m.times(stride, row)
	m.address(sum(row, table), row)
	m.set(0, k)
	m.label("line")
	line(k)
	m.address(at(k).plus(lineBytes), k)
	m.branch(k, lt, tail, "line")
	line(tail)
	m.address(sum(data, width), data)
	m.address(at(i).plus(1), i)
	m.branch(i, lt, n, "row")
	m.answer(true)
	m.label("bad")
	m.answer(false)
}

package main

import (
	"fmt"
	"strings"
)

// adagrad emits a routine.Adagrad.
func adagrad(m machine, t dtype) {
	// A row takes so long to divide that a few cover the latency of memory.
	const ahead = 6
	m.begin("adagrad"+string(t),
		"func(table, state, grad unsafe.Pointer, places, states []int, width int, rate, epsilon "+strings.ToLower(string(t))+")")
	grad, places, states, last, width := m.arg("grad"), m.base("places"), m.base("states"), m.lastOf("places"), m.arg("width")
	i, k, end, w, h, nextW, nextH, base := m.register(), m.register(), m.register(), m.register(), m.register(), m.register(), m.register(), m.register()
	const rate, epsilon, g, v vec = 0, 1, 2, 3
	m.broadcastArg(t, "rate", rate)
	m.broadcastArg(t, "epsilon", epsilon)
	m.set(0, i)

	m.label("row")
	m.address(at(i).plus(ahead), k)
	m.limit(last, k)
	for _, side := range []struct {
		name            string
		list, row, next gp
	}{{"table", places, w, nextW}, {"state", states, h, nextH}} {
		m.reload(side.name, base)
		for _, r := range [][2]gp{{i, side.row}, {k, side.next}} {
			m.load(intBytes, item(side.list, r[0]), r[1])
			m.address(sum(base, r[1]), r[1])
		}
		m.prefetch(sum(side.next, width).plus(-1))
	}
	m.set(0, k)
	for _, bytes := range []int{vectorBytes, t.size()} {
		name := fmt.Sprint("by", bytes)
		m.address(at(width).plus(-bytes), end)
		m.branch(k, gt, end, name+"Done")
		m.label(name)
		m.prefetch(sum(nextW, k))
		m.prefetch(sum(nextH, k))
		m.loadVector(bytes, sum(grad, k), g)
		m.apply(multiply, t, bytes, g, g, v)
		m.applyLoaded(add, t, bytes, v, sum(h, k), v)
		m.storeVector(bytes, v, sum(h, k))
		m.apply(root, t, bytes, v, v, v)
		m.apply(add, t, bytes, v, epsilon, v)
		m.apply(multiply, t, bytes, rate, g, g)
		m.apply(divide, t, bytes, g, v, v)
		m.applyLoaded(add, t, bytes, v, sum(w, k), v)
		m.storeVector(bytes, v, sum(w, k))
		m.address(at(k).plus(bytes), k)
		m.branch(k, le, end, name)
		m.label(name + "Done")
	}
	m.address(sum(grad, width), grad)
	m.address(at(i).plus(1), i)
	m.branch(i, le, last, "row")
	m.end()
}

// argmax emits a routine.Argmax. It compares floats by ranks, which are int32s: the bits of
// the magnitude, made one value for every NaN, and inverted for a negative number.
func argmax(m machine, t dtype) {
	const (
		lanes, infinity = vectorBytes / 4, 0x7F800000
		widest          = 2 // vectors in a panel; each has a greatest rank and a winner

		magnitude, nan, negative, number, x, mask, tops, winners vec = 0, 1, 2, 3, 4, 5, 6, 6 + widest
	)
	m.begin("argmax"+string(t), "func(winners, table unsafe.Pointer, rows []int, n, stride, columns int)")
	out, table, rows, last, n, stride, columns := m.arg("winners"), m.arg("table"), m.base("rows"), m.lastOf("rows"), m.arg("n"), m.arg("stride"), m.arg("columns")
	column, end, i, row, panel := m.register(), m.register(), m.register(), m.register(), m.register()
	do := func(o op, t dtype, a, b, dst vec) { m.apply(o, t, vectorBytes, a, b, dst) }
	m.constant(repeated(4, 1<<31-1), magnitude)
	m.constant(repeated(4, infinity+1), nan)
	m.constant(repeated(4, 1<<31|infinity+1), negative) // only negative numbers are below it
	m.set(0, column)
	for vectors := widest; vectors > 0; vectors-- {
		name := fmt.Sprint("panel", vectors)
		m.address(at(columns).plus(-vectors*lanes), end)
		m.label(name)
		if vectors == 1 { // the last one ends with the row, and may overlap its neighbour
			m.branch(column, ge, columns, name+"Done")
			m.limit(end, column)
		} else {
			m.branch(column, gt, end, name+"Done")
		}
		m.address(mem{table, column, t.size(), 0}, panel)
		for v := range vec(vectors) {
			m.constant(repeated(4, 1<<31), tops+v)
			m.constant(repeated(4, 1<<32-1), winners+v)
		}
		m.set(0, i)

		m.label(name + "Row")
		m.address(at(i).plus(rowsAhead), row)
		m.limit(last, row)
		m.load(intBytes, item(rows, row), row)
		m.times(stride, row)
		m.prefetch(sum(panel, row).plus(vectors*lanes*t.size() - 1))
		m.load(intBytes, item(rows, i), row)
		m.branch(row, lt, 0, name+"Next")
		m.broadcast(f32, item(rows, i), number) // its low half
		m.times(stride, row)
		m.address(sum(panel, row), row)
		for v := range vec(vectors) {
			if src := at(row).plus(int(v) * lanes * t.size()); t == f32 {
				m.loadVector(vectorBytes, src, x)
			} else {
				m.loadWidened(t, vectorBytes, src, x)
			}
			do(greater, i32, negative, x, mask)
			do(and, i64, x, magnitude, x)
			do(minimum, i32, x, nan, x)
			do(xor, i64, x, mask, x)
			do(greater, i32, x, tops+v, mask)
			do(maximum, i32, x, tops+v, tops+v)
			do(andNot, i64, winners+v, mask, winners+v)
			do(and, i64, number, mask, mask)
			do(or, i64, winners+v, mask, winners+v)
		}
		m.label(name + "Next")
		m.address(at(i).plus(1), i)
		m.branch(i, lt, n, name+"Row")

		for v := range vectors {
			m.storeVector(vectorBytes, winners+vec(v), mem{out, column, 4, v * vectorBytes})
		}
		m.address(at(column).plus(vectors*lanes), column)
		m.jump(name)
		m.label(name + "Done")
	}
	m.end()
}

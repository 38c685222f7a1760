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

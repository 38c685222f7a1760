package main

import (
	"fmt"
	"strings"
)

const (
	// rowsAhead covers the latency of memory for rows from a line to a panel.
	rowsAhead = 24

	// bytesAhead does so for an operand that is read in order.
	bytesAhead = 2048

	// group is the unrolling of loops over single elements; see routine.PickGroup.
	group = 4
)

// resolve takes a multiple of four values, and a bound and a stride that fit 32 bits.
// A value v is in range if neither v nor bound-1-v is negative.
func resolve(m machine, size int) {
	m.begin(fmt.Sprint("resolve", 8*size),
		"func(places, starts []int, values unsafe.Pointer, top, stride, wrap int, skip, skipMask int64) (bad, skipped int)")
	places, last, starts, values := m.base("places"), m.lastOf("places"), m.base("starts"), m.arg("values")
	wrapArg, maskArg, i := m.arg("wrap"), m.arg("skipMask"), m.register()
	const top, stride, wrap, skip, skipMask, zero, bad, skipped, v, hit, t vec = 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
	do := func(o op, a, b, dst vec) { m.apply(o, i64, vectorBytes, a, b, dst) }
	m.splat(m.arg("top"), top)
	m.splat(m.arg("stride"), stride)
	m.set(0, i)
	m.splat(i, bad)
	m.splat(i, skipped)
	loop := func(name string, options bool) {
		m.label(name)
		next := mem{values, i, size, 0}
		m.prefetch(next.plus(bytesAhead))
		if size == 4 {
			m.loadExtended(next, v)
		} else {
			m.loadVector(vectorBytes, next, v)
		}
		if options {
			do(equal, v, skip, hit)
			do(and, hit, skipMask, hit)
			do(or, skipped, hit, skipped)
			do(greater, zero, v, t)
			do(and, t, wrap, t)
			do(add, v, t, v)
		}
		do(subtract, top, v, t)
		do(or, t, v, t)
		if options {
			do(andNot, t, hit, t)
		}
		do(or, bad, t, bad)
		do(multiply, v, stride, v)
		m.loadVector(vectorBytes, item(starts, i), t)
		do(add, v, t, v)
		if options {
			do(or, v, hit, v)
		}
		m.storeVector(vectorBytes, v, item(places, i))
		m.address(at(i).plus(vectorBytes/intBytes), i)
		m.branch(i, le, last, name)
	}
	m.branch(wrapArg, ne, 0, "prepare")
	m.branch(maskArg, ne, 0, "prepare")
	loop("plain", false)
	m.jump("done")

	m.label("prepare")
	m.splat(wrapArg, wrap)
	m.splat(m.arg("skip"), skip)
	m.splat(maskArg, skipMask)
	m.splat(i, zero)
	loop("options", true)

	m.label("done")
	for n, found := range []vec{bad, skipped} {
		m.anyNegative(found, i)
		m.result(i, n)
	}
	m.end()
}

// unrolled emits a loop of i from 0 to last. It calls body for element i+k, and
// before once for each whole group.
func unrolled(m machine, name string, i, last, spare gp, before func(), body func(k int)) {
	m.set(0, i)
	m.address(at(last).plus(1-group), spare)
	m.branch(i, gt, spare, name+"Tail")
	m.label(name + "Group")
	before()
	for k := range group {
		body(k)
	}
	m.address(at(i).plus(group), i)
	m.branch(i, le, spare, name+"Group")
	m.branch(i, gt, last, name+"Done")
	m.label(name + "Tail")
	body(0)
	m.address(at(i).plus(1), i)
	m.branch(i, le, last, name+"Tail")
	m.label(name + "Done")
}

// pick uses scalar loads, which most processors run faster than a vector gather.
func pick(m machine, size int, stream bool) {
	name, store := "pick", m.store
	if stream {
		name, store = "streamPick", m.streamScalar
	}
	m.begin(fmt.Sprint(name, 8*size), "func(dst, src unsafe.Pointer, from []int, ahead, aheadStep int)")
	dst, src, from, last := m.arg("dst"), m.arg("src"), m.base("from"), m.lastOf("from")
	ahead, aheadStep, i, v := m.arg("ahead"), m.arg("aheadStep"), m.register(), m.register()
	unrolled(m, "pick", i, last, m.register(), func() {
		m.prefetch(sum(src, ahead))
		if !stream {
			m.prefetch(mem{dst, i, size, bytesAhead / 2})
		}
		m.address(sum(ahead, aheadStep), ahead)
	}, func(k int) {
		m.load(intBytes, item(from, i).plus(k*intBytes), v)
		m.load(size, sum(src, v), v)
		store(size, v, mem{dst, i, size, k * size})
	})
	m.end()
}

// rows holds the arguments of a routine.Combiner.
type rows struct {
	machine
	dst, src, to, from, last, width gp
	ahead                           gp // entries from a row's prefetch to its use; each routine finds it a register
}

func beginRows(m machine, name string) rows {
	m.begin(name, "func(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)")
	return rows{m, m.arg("dst"), m.arg("src"), m.base("to"), m.base("from"), m.lastOf("to"), m.arg("width"), 0}
}

// row sets r to the address of row i of a list.
func (m rows) row(base, list, i, r gp) {
	m.load(intBytes, item(list, i), r)
	m.address(sum(r, base), r)
}

// rowAhead is like row, for the row to prefetch.
func (m rows) rowAhead(base, list, i, last, r gp) {
	m.address(sum(i, m.ahead), r)
	m.limit(last, r)
	m.row(base, list, r, r)
}

// chooseAhead sets ahead to rowsAhead, halved for each doubling of the width beyond a panel.
// More wide rows than that would push each other out of the first-level cache before their turn.
func chooseAhead(m machine, width, ahead gp) {
	const least = 2
	for n, widest := rowsAhead, widestPanel; n > least; n, widest = n/2, 2*widest {
		m.set(n, ahead)
		m.branch(width, le, widest, "aheadChosen")
	}
	m.set(least, ahead)
	m.label("aheadChosen")
}

// each emits the rest of a routine: a loop of i, which is 0, over the rows.
func (m rows) each(name string, i gp, body func()) {
	m.label(name)
	body()
	m.address(at(i).plus(1), i)
	m.branch(i, le, m.last, name)
	m.end()
}

// move copies an element whole, a short row as two pieces, which may overlap, and a
// long one by lines.
func move(target machine) {
	m := beginRows(target, "moveRows")
	i, d, s, nextD, nextS, tail, k := m.register(), m.register(), m.register(), m.register(), m.register(), m.register(), m.register()
	lastFrom := m.lastOf("from")
	locate := func() {
		m.rowAhead(m.src, m.from, i, lastFrom, nextS)
		m.rowAhead(m.dst, m.to, i, m.last, nextD)
		m.row(m.src, m.from, i, s)
		m.row(m.dst, m.to, i, d)
	}
	piece := func(bytes int, from, to mem) {
		if bytes <= intBytes {
			m.load(bytes, from, k)
			m.store(bytes, k, to)
			return
		}
		for done := 0; done < bytes; done += vectorBytes {
			m.loadVector(min(bytes, vectorBytes), from.plus(done), 0)
			m.storeVector(min(bytes, vectorBytes), 0, to.plus(done))
		}
	}
	for size := 1; size <= intBytes; size *= 2 {
		name := fmt.Sprint("exactly", size)
		m.branch(m.width, ne, size, name+"Not")
		unrolled(m, name, i, m.last, tail, func() {
			// One side or the other is likely to be walked in order.
			for _, side := range [][2]gp{{m.src, m.from}, {m.dst, m.to}} {
				m.load(intBytes, item(side[1], i), k)
				m.prefetch(sum(side[0], k).plus(bytesAhead))
			}
		}, func(n int) {
			m.load(intBytes, item(m.from, i).plus(n*intBytes), s)
			m.load(intBytes, item(m.to, i).plus(n*intBytes), d)
			piece(size, sum(m.src, s), sum(m.dst, d))
		})
		m.end()
		m.label(name + "Not")
	}
	m.set(0, i)
	for bytes := lineBytes; bytes >= 2; bytes /= 2 {
		name, shorter := fmt.Sprint("above", bytes), fmt.Sprint("upTo", bytes)
		if bytes > 2 {
			m.branch(m.width, le, bytes, shorter)
		}
		m.address(at(m.width).plus(-bytes), tail)
		if m.ahead = m.width; bytes == lineBytes { // the tail stands for the width from here on
			m.address(at(m.width), k)
			chooseAhead(m, k, m.ahead)
		} else {
			m.set(rowsAhead, m.ahead)
		}
		m.each(name, i, func() {
			locate()
			if bytes == lineBytes {
				m.set(0, k)
				m.label("line")
				m.prefetch(sum(nextS, k))
				m.prefetch(sum(nextD, k))
				piece(bytes, sum(s, k), sum(d, k))
				m.address(at(k).plus(bytes), k)
				m.branch(k, lt, tail, "line")
			} else {
				m.prefetch(at(nextS))
				m.prefetch(at(nextD))
				piece(bytes, at(s), at(d))
			}
			if bytes > intBytes {
				m.prefetch(sum(nextS, tail).plus(bytes - 1))
				m.prefetch(sum(nextD, tail).plus(bytes - 1))
			}
			piece(bytes, sum(s, tail), sum(d, tail))
		})
		if bytes > 2 {
			m.label(shorter)
		}
	}
}

func streamRows(target machine) {
	m := beginRows(target, "streamRows")
	i, d, s, next, k := m.register(), m.register(), m.register(), m.register(), m.register()
	m.ahead = m.register()
	chooseAhead(m, m.width, m.ahead)
	m.set(0, i)
	m.each("row", i, func() {
		m.rowAhead(m.src, m.from, i, m.last, next)
		m.row(m.src, m.from, i, s)
		m.row(m.dst, m.to, i, d)
		m.set(0, k)
		m.label("line")
		m.prefetch(sum(next, k))
		for _, exit := range []struct {
			condition
			label string
		}{{ge, "end"}, {lt, "line"}} {
			m.loadVector(vectorBytes, sum(s, k), 0)
			m.stream(0, sum(d, k))
			m.address(at(k).plus(vectorBytes), k)
			m.branch(k, exit.condition, m.width, exit.label)
		}
		m.label("end")
		m.prefetch(sum(next, k).plus(-1))
	})
}

// drain takes whole lines of dst. Rounding is slower than memory, so for halves it
// first looks for zeros, of which a gradient is mostly made.
func drain(m machine, name string, t dtype) {
	m.begin("drain"+name, "func(dst, tile unsafe.Pointer, bytes int, stream bool)")
	dst, tile, end, stream := m.arg("dst"), m.arg("tile"), m.arg("bytes"), m.flag("stream")
	const zero, all vec = 4, 5
	growth := t.wide().size() / t.size()
	var round func(low, high vec)
	if growth > 1 {
		round = m.rounder(t)
	}
	m.address(sum(dst, end), end)
	r := m.register()
	m.set(0, r)
	m.splat(r, zero)
	loop := func(label string, store func(v vec, to mem)) {
		m.label(label)
		n := growth * lineBytes / vectorBytes
		for v := range n {
			m.loadVector(vectorBytes, at(tile).plus(v*vectorBytes), vec(v))
		}
		if growth > 1 {
			m.apply(or, i64, vectorBytes, 0, 1, all)
			m.apply(or, i64, vectorBytes, all, 2, all)
			m.apply(or, i64, vectorBytes, all, 3, all)
			m.branchIfZero(all, label+"Store")
			round(0, 1)
			round(2, 3)
		}
		for v := range n {
			m.storeVector(vectorBytes, zero, at(tile).plus(v*vectorBytes))
		}
		if growth > 1 {
			m.label(label + "Store")
		}
		store(0, at(dst))
		store(vec(growth), at(dst).plus(vectorBytes))
		m.address(at(dst).plus(lineBytes), dst)
		m.address(at(tile).plus(growth*lineBytes), tile)
		m.branch(dst, ne, end, label)
		m.end()
	}
	m.branch(stream, ne, 0, "streamed")
	loop("cached", func(v vec, to mem) {
		if v == 0 {
			m.prefetch(to.plus(bytesAhead))
		}
		m.storeVector(vectorBytes, v, to)
	})
	loop("streamed", m.stream)
}

// quotients takes whole vectors.
func quotients(m machine, t dtype) {
	m.begin("divide"+string(t), "func(row unsafe.Pointer, bytes int, divisor "+strings.ToLower(string(t))+")")
	row, bytes, k := m.arg("row"), m.arg("bytes"), m.register()
	const v, divisor vec = 0, 1
	m.broadcastArg(t, "divisor", divisor)
	m.set(0, k)
	m.label("vector")
	m.loadVector(vectorBytes, sum(row, k), v)
	m.apply(divide, t, vectorBytes, v, divisor, v)
	m.storeVector(vectorBytes, v, sum(row, k))
	m.address(at(k).plus(vectorBytes), k)
	m.branch(k, lt, bytes, "vector")
	m.end()
}

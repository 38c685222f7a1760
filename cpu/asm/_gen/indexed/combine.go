package main

import "fmt"

// A panel is a range of columns whose accumulators stay in registers.
// The widest takes eight vectors, which hides the latency of an addition.
const widestPanel = 8 * vectorBytes

// The vectors after the accumulators.
const (
	term vec = widestPanel/vectorBytes + iota
	weight
)

// A combining emits a routine.Combiner. Neighbouring entries with one destination,
// such as those of a bag, make a run. For each panel in turn, the run's
// accumulators are loaded once, meet each of its entries, and are stored once.
type combining struct {
	rows
	op      op
	t       dtype
	weights gp

	first, i gp // the run's first entry, and the present one
	key      gp // the run's offset in dst
	d, s     gp // the panel in the run's row of dst, and in a row of src at offset 0
	left     gp // bytes of a row of src from the panel on
	spare    gp
}

func combine(target machine, o op, t dtype) {
	r := beginRows(target, string(o)+string(t))
	m := combining{r, o, t, r.arg("weights"), r.register(), r.register(), r.register(), r.register(), r.register(), r.register(), r.register()}
	m.set(0, m.first)
	m.branch(m.width, ne, t.size(), "run")
	m.elements()

	m.label("run")
	m.load(intBytes, item(m.to, m.first), m.key)
	m.address(sum(m.dst, m.key), m.d)
	m.address(at(m.src), m.s)
	m.address(at(m.width), m.left)
	for bytes := widestPanel; bytes >= t.wide().size(); bytes /= 2 {
		m.panel(bytes)
	}
	m.label("runDone")
	m.address(at(m.i), m.first)
	m.branch(m.i, le, m.last, "run")
	m.end()
}

// elements takes rows of one element without looking for runs, since that branch
// is hard to predict. If three entries suggest a single run, it goes on to those.
func (m combining) elements() {
	m.load(intBytes, at(m.to), m.key)
	m.address(at(m.last), m.i)
	for _, exit := range []struct {
		condition
		label string
	}{{ne, "elements"}, {eq, "run"}} {
		m.load(intBytes, item(m.to, m.i), m.spare)
		m.halve(m.i)
		m.branch(m.spare, exit.condition, m.key, exit.label)
	}
	m.label("elements")
	size := m.t.wide().size()
	unrolled(m, "elements", m.i, m.last, m.left, func() {
		m.load(intBytes, item(m.from, m.i), m.s)
		m.prefetch(sum(m.src, m.s).plus(bytesAhead))
	}, func(k int) {
		m.load(intBytes, item(m.to, m.i).plus(k*intBytes), m.d)
		m.load(intBytes, item(m.from, m.i).plus(k*intBytes), m.s)
		m.loadVector(size, sum(m.dst, m.d), 0)
		m.loadWeight(k)
		m.join(size, sum(m.src, m.s), 0)
		m.storeVector(size, 0, sum(m.dst, m.d))
	})
	m.end()
}

// panel takes so many bytes of accumulators, if the row has them left.
func (m combining) panel(bytes int) {
	growth := m.t.wide().size() / m.t.size()
	name, srcBytes, each := fmt.Sprint("panel", bytes), bytes/growth, min(bytes, vectorBytes)
	vectors := func(f func(v vec, offset int)) {
		for v := range bytes / each {
			f(vec(v), v*each)
		}
	}
	m.label(name)
	m.branch(m.left, lt, srcBytes, name+"Done")
	m.rowAhead(m.d, m.to, m.first, m.last, m.spare)
	m.subtract(m.key, m.spare)
	m.prefetchAll(m.spare, bytes)
	vectors(func(v vec, offset int) { m.loadVector(each, at(m.d).plus(offset), v) })
	m.address(at(m.first), m.i)

	m.label(name + "Entry")
	m.rowAhead(m.s, m.from, m.i, m.last, m.spare)
	m.prefetchAll(m.spare, srcBytes)
	m.row(m.s, m.from, m.i, m.spare)
	m.loadWeight(0)
	vectors(func(v vec, offset int) { m.join(each, at(m.spare).plus(offset/growth), v) })
	m.address(at(m.i).plus(1), m.i)
	m.branch(m.i, gt, m.last, name+"Store")
	m.load(intBytes, item(m.to, m.i), m.spare)
	m.branch(m.spare, eq, m.key, name+"Entry")

	m.label(name + "Store")
	vectors(func(v vec, offset int) { m.storeVector(each, v, at(m.d).plus(offset)) })
	m.branch(m.left, eq, srcBytes, "runDone")
	m.address(at(m.d).plus(bytes), m.d)
	m.address(at(m.s).plus(srcBytes), m.s)
	m.address(at(m.left).plus(-srcBytes), m.left)
	if bytes == widestPanel {
		m.jump(name)
	}
	m.label(name + "Done")
}

// prefetchAll prefetches every line of some bytes at any alignment.
func (m combining) prefetchAll(r gp, bytes int) {
	for offset := 0; offset < bytes; offset += lineBytes {
		m.prefetch(at(r).plus(offset))
	}
	if bytes > intBytes {
		m.prefetch(at(r).plus(bytes - 1))
	}
}

// loadWeight loads the weight of entry i+k, if the op has weights.
func (m combining) loadWeight(k int) {
	if size := m.t.wide().size(); m.op == addWeighted {
		m.broadcast(m.t.wide(), mem{m.weights, m.i, size, k * size}, weight)
	}
}

// join combines the terms at src with so many bytes of the accumulator v.
func (m combining) join(bytes int, src mem, v vec) {
	wide, o, a, dst := m.t.wide(), m.op, v, v
	if wide == i64 && o != add {
		m.choose(bytes, src, v)
		return
	}
	if o == addWeighted {
		o, a, dst = multiply, weight, term
	}
	if wide == m.t {
		m.applyLoaded(o, wide, bytes, a, src, dst)
	} else {
		m.loadWidened(m.t, bytes, src, term)
		m.apply(o, wide, bytes, a, term, dst)
	}
	if m.op == addWeighted {
		m.apply(add, wide, bytes, v, term, v)
	}
}

// choose is join for minima and maxima of int64, which neither machine has.
func (m combining) choose(bytes int, src mem, v vec) {
	const better = weight
	m.loadVector(bytes, src, term)
	if m.op == minimum {
		m.apply(greater, i64, bytes, v, term, better)
	} else {
		m.apply(greater, i64, bytes, term, v, better)
	}
	m.apply(and, i64, bytes, term, better, term)
	m.apply(andNot, i64, bytes, v, better, v)
	m.apply(or, i64, bytes, v, term, v)
}

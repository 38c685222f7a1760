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
	m.branch(m.width, gt, vectorBytes/m.growth(), "run")
	m.chooseRuns()
	m.branch(m.width, ne, t.size(), "rows")
	m.elements()
	m.label("rows")
	for bytes := 2 * t.wide().size(); bytes <= vectorBytes; bytes += t.wide().size() {
		m.shortRows(bytes)
	}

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

// growth is how many times as wide as an element an accumulator is.
func (m combining) growth() int { return m.t.wide().size() / m.t.size() }

// chooseRuns goes to the runs if the first or the last entries suggest long ones.
// Otherwise rows of up to a vector are taken without looking for runs, since that
// branch is hard to predict.
func (m combining) chooseRuns() {
	const long = 8
	probe := func(start gp, otherwise string) {
		m.address(item(m.to, start), m.d)
		m.load(intBytes, at(m.d), m.key)
		m.address(at(m.left), m.i)
		for _, exit := range []struct {
			condition
			label string
		}{{ne, otherwise}, {eq, "run"}} {
			m.load(intBytes, item(m.d, m.i), m.spare)
			m.halve(m.i)
			m.branch(m.spare, exit.condition, m.key, exit.label)
		}
		m.label(otherwise)
	}
	m.set(long-1, m.left)
	m.limit(m.last, m.left)
	probe(m.first, "lastEntries")
	m.address(at(m.last), m.s)
	m.subtract(m.left, m.s)
	probe(m.s, "short")
}

// elements takes rows of one element.
func (m combining) elements() {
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

// shortRows takes the rows if they have just so many bytes of accumulators.
func (m combining) shortRows(bytes int) {
	name := fmt.Sprint("rows", bytes)
	m.branch(m.width, ne, bytes/m.growth(), name+"Not")
	m.set(0, m.i)
	m.each(name, m.i, func() {
		m.address(at(m.i).plus(rowsAhead), m.spare)
		m.limit(m.last, m.spare)
		for _, side := range [][2]gp{{m.src, m.from}, {m.dst, m.to}} {
			m.load(intBytes, item(side[1], m.spare), m.key)
			m.prefetch(sum(side[0], m.key))
		}
		m.load(intBytes, item(m.to, m.i), m.d)
		m.load(intBytes, item(m.from, m.i), m.s)
		m.loadWeight(0)
		for done, piece := 0, vectorBytes; done < bytes; piece /= 2 {
			if done+piece <= bytes {
				m.loadVector(piece, sum(m.dst, m.d).plus(done), 0)
				m.join(piece, sum(m.src, m.s).plus(done/m.growth()), 0)
				m.storeVector(piece, 0, sum(m.dst, m.d).plus(done))
				done += piece
			}
		}
	})
	m.label(name + "Not")
}

// panel takes so many bytes of accumulators, if the row has them left.
func (m combining) panel(bytes int) {
	growth := m.growth()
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

package main

import "fmt"

// A combining emits a routine.Combiner. Neighbouring entries with one destination,
// such as those of a bag, make a run. For each panel in turn, the run's
// accumulators are loaded once, meet each of its entries, and are stored once.
type combining struct {
	machine
	joining
	rows
	weights gp

	first, i gp // the run's first entry, and the present one
	key      gp // the run's offset in dst
	d, s     gp // the panel in the run's row of dst, and in a row of src at offset 0
	left     gp // bytes of a row of src from the panel on
	spare    gp
}

func combine(target machine, o op, t dtype) {
	r := beginRows(target, string(o)+string(t))
	m := combining{target, joining{target, o, t}, r, r.arg("weights"), r.register(), r.register(), r.register(), r.register(), r.register(), r.register(), r.register()}
	m.set(0, m.first)
	m.branch(m.width, gt, lineBytes/m.growth(), "runs")
	m.chooseRuns()
	m.branch(m.width, ne, t.size(), "rows")
	m.elements()
	m.label("rows")
	for bytes := 2 * t.wide().size(); bytes <= vectorBytes; bytes += t.wide().size() {
		m.shortRows(bytes)
	}
	for bytes := vectorBytes + halfBytes; bytes <= lineBytes; bytes += halfBytes {
		m.shortRows(bytes)
	}

	m.label("runs")
	m.ahead = m.width // which each run loads again
	m.address(at(m.width), m.left)
	chooseAhead(target, m.left, m.ahead)
	m.label("run")
	m.load(intBytes, item(m.to, m.first), m.key)
	m.address(sum(m.dst, m.key), m.d)
	m.address(at(m.src), m.s)
	m.reload("width", m.left)
	for bytes := widestPanel; bytes >= t.wide().size(); bytes /= 2 {
		m.panel(bytes)
	}
	m.label("runDone")
	m.address(at(m.i), m.first)
	m.branch(m.i, le, m.last, "run")
	m.end()
}

// chooseRuns goes to the runs if the first or the last entries suggest long ones.
// Otherwise most rows of up to a line are taken without looking for runs, since that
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
		}{{ne, otherwise}, {eq, "runs"}} {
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

// shortRows takes the rows if they have exactly the given number of bytes of accumulators.
func (m combining) shortRows(bytes int) {
	name := fmt.Sprint("rows", bytes)
	m.branch(m.width, ne, bytes/m.growth(), name+"Not")
	m.set(0, m.i)
	m.each(name, m.i, func() {
		m.address(at(m.i).plus(rowsAhead), m.spare)
		m.limit(m.last, m.spare)
		for _, side := range [][2]gp{{m.src, m.from}, {m.dst, m.to}} {
			m.load(intBytes, item(side[1], m.spare), m.key)
			if m.prefetch(sum(side[0], m.key)); bytes > vectorBytes {
				m.prefetch(sum(side[0], m.key).plus(bytes/m.growth() - 1))
			}
		}
		m.load(intBytes, item(m.to, m.i), m.d)
		m.load(intBytes, item(m.from, m.i), m.s)
		m.loadWeight(0)
		for done, piece := 0, vectorBytes; done < bytes; piece /= 2 {
			for done+piece <= bytes {
				m.loadVector(piece, sum(m.dst, m.d).plus(done), 0)
				m.join(piece, sum(m.src, m.s).plus(done/m.growth()), 0)
				m.storeVector(piece, 0, sum(m.dst, m.d).plus(done))
				done += piece
			}
		}
	})
	m.label(name + "Not")
}

// panel takes the given number of bytes of accumulators, if the row has them left.
func (m combining) panel(bytes int) {
	name, srcBytes := fmt.Sprint("panel", bytes), bytes/m.growth()
	m.label(name)
	m.branch(m.left, lt, srcBytes, name+"Done")
	m.rowAhead(m.d, m.to, m.first, m.last, m.spare)
	m.subtract(m.key, m.spare)
	m.prefetchAll(m.spare, bytes)
	m.loadPanel(bytes, m.d)
	m.address(at(m.first), m.i)

	m.label(name + "Entry")
	m.rowAhead(m.s, m.from, m.i, m.last, m.spare)
	m.prefetchAll(m.spare, srcBytes)
	m.row(m.s, m.from, m.i, m.spare)
	m.loadWeight(0)
	m.joinPanel(bytes, m.spare)
	m.address(at(m.i).plus(1), m.i)
	m.branch(m.i, gt, m.last, name+"Store")
	m.load(intBytes, item(m.to, m.i), m.spare)
	m.branch(m.spare, eq, m.key, name+"Entry")

	m.label(name + "Store")
	m.storePanel(bytes, m.d)
	m.branch(m.left, eq, srcBytes, "runDone")
	m.address(at(m.d).plus(bytes), m.d)
	m.address(at(m.s).plus(srcBytes), m.s)
	m.address(at(m.left).plus(-srcBytes), m.left)
	if bytes == widestPanel {
		m.jump(name)
	}
	m.label(name + "Done")
}

// loadWeight loads the weight of entry i+k, if the op has weights.
func (m combining) loadWeight(k int) {
	if size := m.t.wide().size(); m.op == addWeighted || m.op == addDivided {
		m.broadcast(m.t.wide(), mem{m.weights, m.i, size, k * size}, weight)
	}
}

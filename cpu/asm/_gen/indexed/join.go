package main

// A panel is a range of columns whose accumulators stay in registers.
// The widest takes eight vectors, which hides the latency of an addition.
const widestPanel = 8 * vectorBytes

// The vectors after the accumulators.
const (
	term vec = widestPanel/vectorBytes + iota
	weight
)

// A joining emits one op's arithmetic on accumulators in registers.
type joining struct {
	machine
	op op
	t  dtype // of the terms
}

// growth is how many times as wide as an element an accumulator is.
func (m joining) growth() int { return m.t.wide().size() / m.t.size() }

// eachVector calls f for the accumulators of a panel of the given number of bytes.
func eachVector(bytes int, f func(size int, v vec, offset int)) {
	size := min(bytes, vectorBytes)
	for v := range bytes / size {
		f(size, vec(v), v*size)
	}
}

func (m joining) loadPanel(bytes int, src gp) {
	eachVector(bytes, func(size int, v vec, offset int) { m.loadVector(size, at(src).plus(offset), v) })
}

func (m joining) joinPanel(bytes int, terms gp) {
	eachVector(bytes, func(size int, v vec, offset int) { m.join(size, at(terms).plus(offset/m.growth()), v) })
}

func (m joining) storePanel(bytes int, dst gp) {
	eachVector(bytes, func(size int, v vec, offset int) { m.storeVector(size, v, at(dst).plus(offset)) })
}

// prefetchAll prefetches every line of some bytes at any alignment.
func (m joining) prefetchAll(r gp, bytes int) {
	for offset := 0; offset < bytes; offset += lineBytes {
		m.prefetch(at(r).plus(offset))
	}
	if bytes > intBytes {
		m.prefetch(at(r).plus(bytes - 1))
	}
}

// join combines the terms at src with the given number of bytes of the accumulator v.
func (m joining) join(bytes int, src mem, v vec) {
	wide, o, a, dst := m.t.wide(), m.op, v, v
	if wide == i64 && o != add {
		m.choose(bytes, src, v)
		return
	}
	if o == addDivided {
		m.loadVector(bytes, src, term)
		m.apply(divide, wide, bytes, term, weight, term)
		m.apply(add, wide, bytes, v, term, v)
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
func (m joining) choose(bytes int, src mem, v vec) {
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

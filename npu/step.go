//go:build cgo && linux && (amd64 || arm64)

package npu

import "github.com/sheaf/sheaf/device"

func (j *job) step(k *device.Step) {
	if !j.claimAll([]device.Buffer{k.Dst.Buffer, k.State.Buffer}, bagInputs(&k.Bags, k.Src.Buffer)...) {
		return
	}
	m, dtype, width := j.checkBags(&k.Bags), k.Dst.DType, k.Bags.Columns.Len
	if m.count == 0 {
		return
	}
	d := j.findDuplicates(j.places(m.entries, k.Dst, dstSide, []device.Axis{m.Columns}))
	gradient := j.gradientOf(k, m, d)
	rate := realScalar(dtype.Wide(), -k.Rate) // adding with the rate negated gives the same bits as subtracting

	var rowRates array
	var writes []func() // of the state, which changes together with the table
	if k.Rule == device.RowAdagrad {
		squares := j.zeros(rate.dtype, d.places.entries, 1)
		for columns := range j.sliceTiles(d.places) {
			g := gradient(columns)
			j.assign(squares, j.add(squares, j.rowSums(j.mul(g, g))))
		}
		growth := j.quotient(squares, j.broadcast(realScalar(rate.dtype, float64(width)), 1, 1))
		divisor, write := j.planState(k, j.chooseEntries(m.rowsOf(k.State, 1), d.last), growth)
		rowRates, writes = j.quotient(j.broadcast(rate, 1, 1), divisor), append(writes, write)
	}
	for columns := range j.sliceTiles(d.places) {
		var change array
		switch g := gradient(columns); k.Rule {
		case device.SGD:
			change = j.mul(g, rate)
		case device.RowAdagrad:
			change = j.mul(g, rowRates)
		case device.Adagrad:
			divisor, write := j.planState(k, j.chooseEntries(m.rowsOf(k.State, width), d.last).tile(columns), j.mul(g, g))
			change, writes = j.quotient(j.mul(g, rate), divisor), append(writes, write)
		}
		rows := j.round(j.add(j.oldRows(d, dtype, columns), change), dtype)
		j.commit(append(writes, j.planWrite(d.places.tile(columns), rows.location))...)
		writes = nil
	}
}

// gradientOf returns the source of the gradient of the distinct rows. If one tile holds
// it, it is summed once, however often it is asked for.
func (j *job) gradientOf(k *device.Step, m *members, d duplicates) source {
	grad := j.bagRows(m, m.bag, k.Src, srcSide)
	sum := func(columns tile) array {
		g := j.zeros(k.Dst.DType.Wide(), d.places.entries, columns.len())
		for entries := range j.spans(j.tile/columns.len(), span{0, m.count}) {
			j.addRows(g, j.slice(d.slots, entries), j.gradTerms(m, grad.tile(columns), k.Src.DType, entries))
		}
		return g
	}
	if d.places.len() > j.tile {
		return sum
	}
	whole := sum(tile{{0, m.Columns.Len}})
	return func(tile) array { return whole }
}

// planState returns Adagrad's divisor once the state has grown, and the steps that write the new state.
func (j *job) planState(k *device.Step, state view, growth array) (divisor array, write func()) {
	h := j.add(j.loadRows(state, growth.dtype, state.entries), growth)
	return j.add(j.root(h), realScalar(h.dtype, k.Epsilon)), j.planWrite(state, h.location)
}

//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"math"

	"github.com/sheaf/sheaf/device"
)

func (j *job) step(k *device.Step) {
	if !j.claimAll([]device.Buffer{k.Dst.Buffer, k.State.Buffer}, bagInputs(&k.Bags, k.Src.Buffer)...) {
		return
	}
	m, dtype, wide := j.checkBags(&k.Bags), k.Dst.DType, k.Dst.DType.Wide()
	if m.count == 0 {
		return
	}
	d := j.findDuplicates(j.places(m.entries, k.Dst, dstSide, []device.Axis{m.Columns}))
	grad, rows := j.bagRows(m, m.bag, k.Src, srcSide), d.places.entries
	limit, state := j.tile/rows, m.rowsOf(k.State, m.Columns.Len)
	if k.Rule == device.RowAdagrad {
		limit, state = math.MaxInt, m.rowsOf(k.State, 1)
	}
	state = j.chooseEntries(state, d.last)
	for columns := range j.tiles(limit, m.Columns.Len) {
		g, state := j.zeros(wide, rows, columns.len()), state
		j.accumulate(g, d.slots, func(entries span) array { return j.gradTerms(m, grad.tile(columns), k.Src.DType, entries) })
		if k.Rule == device.Adagrad {
			state = state.tile(columns)
		}
		change, h := j.stepRule(k, g, state)
		w := j.add(j.oldRows(d, dtype, columns), change)
		writes := []func(){j.planWrite(d.places.tile(columns), j.round(w, dtype).location)}
		if k.Rule != device.SGD {
			writes = append(writes, j.planWrite(state, h.location))
		}
		j.commit(writes...)
	}
}

// stepRule returns what a step adds to the rows whose gradient is g, and their new state.
// Adding with the rate negated gives the same bits as subtracting.
func (j *job) stepRule(k *device.Step, g array, state view) (change, h array) {
	rate := realScalar(g.dtype, -k.Rate)
	if k.Rule == device.SGD {
		return j.mul(g, rate), h
	}
	growth := j.mul(g, g)
	if k.Rule == device.RowAdagrad {
		growth = j.quotient(j.rowSums(growth), j.broadcast(realScalar(g.dtype, float64(g.shape[1])), 1, 1))
	}
	h = j.add(j.loadRows(state, g.dtype, state.entries), growth)
	divisor := j.add(j.root(h), realScalar(g.dtype, k.Epsilon))
	if k.Rule == device.RowAdagrad {
		return j.mul(g, j.quotient(j.broadcast(rate, 1, 1), divisor)), h
	}
	return j.quotient(j.mul(g, rate), divisor), h
}

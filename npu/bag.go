//go:build cgo && linux && (amd64 || arm64)

package npu

import "github.com/sheaf/sheaf/device"

func (j *job) bag(k *device.Bag) {
	if !j.claim(k.Dst.Buffer, bagInputs(&k.Bags, k.Src.Buffer, k.Encoding.Scale.Buffer, k.Encoding.Bias.Buffer)...) {
		return
	}
	m := j.checkBags(&k.Bags)
	if j.err != nil || k.Dst.Buffer == nil {
		return
	}
	dst, bags := m.matrix(k.Dst, dstSide), m.Rows.Len
	if m.count == 0 {
		j.zero(dst)
		return
	}
	table, wide := j.tableOf(m.entries, k.Src, []device.Axis{m.Columns}, &k.Encoding), k.Dst.DType.Wide()
	var r runs
	if m.Mode == device.BagMax {
		r = j.runsOf(m.bag)
	}
	for columns := range j.tiles(table.tileWidth(j.tile/max(m.count, bags)), m.Columns.Len) {
		table, out := table.tile(columns), j.zeros(wide, bags, columns.len())
		if m.Mode == device.BagMax {
			j.put(out, j.take(m.bag, r.starts), j.extremes(r, array{}, j.readRows(table), wide, device.Max))
		} else {
			j.accumulate(out, m.bag, func(entries span) array {
				return j.weigh(j.readRows(j.someRows(table, entries)), j.someWeights(m, entries))
			})
		}
		if m.Mode == device.BagMean {
			out = j.mean(out, j.greatest(m.sizes, scalar(1)))
		}
		j.store(dst.tile(columns), k.Dst.DType, out)
	}
}

// accumulate adds a row of terms for each entry to the row of sums that it names.
// It asks for as many at a time as a tile holds.
func (j *job) accumulate(sums, positions array, terms func(entries span) array) {
	for t := range j.tiles(j.tile/sums.shape[1], positions.len()) {
		j.addRows(sums, j.slice(positions, t[0]), terms(t[0]))
	}
}

// gradTerms returns what some entries add to their rows of the table. The view has each entry's row of the gradient.
func (j *job) gradTerms(m *members, grad view, dtype device.DType, entries span) array {
	terms := j.loadRows(j.someEntries(grad, entries), dtype, entries.len)
	if m.Mode == device.BagMean {
		terms = j.mean(terms, j.take(m.sizes, j.slice(m.bag, entries)))
	}
	return j.weigh(terms, j.someWeights(m, entries))
}

func (j *job) bagGrad(k *device.BagGrad) {
	if !j.claim(k.Dst.Buffer, bagInputs(&k.Bags, k.Src.Buffer, k.Table.Buffer)...) {
		return
	}
	m, columns := j.checkBags(&k.Bags), []device.Axis{k.Bags.Columns}
	if k.Clear && (m.count == 0 || m.Mode == device.BagMax) {
		j.zero(wholeTable(&m.Index, k.Dst, columns))
	}
	switch {
	case m.count == 0:
	case m.Mode == device.BagMax:
		j.bagMaxGrad(m, k)
	default:
		grad := j.bagRows(m, m.bag, k.Src, srcSide)
		j.addTo(j.places(m.entries, k.Dst, dstSide, columns), k.Dst.DType, k.Clear, func(t tile) array {
			return j.gradTerms(m, grad.tile(t), k.Src.DType, span{0, m.count})
		})
	}
}

// bagMaxGrad adds element by element, because each column of a bag has its own winner.
func (j *job) bagMaxGrad(m *members, k *device.BagGrad) {
	r, size := j.runsOf(m.bag), k.Dst.DType.Size()
	table := m.rowsOf(device.Matrix{Operand: k.Table, Row: k.TableRow, Column: k.TableColumn}, m.Columns.Len)
	grad := j.bagRows(m, j.take(m.bag, r.starts), k.Src, srcSide)
	for columns := range j.sliceTiles(table) {
		values, width := j.loadRows(table.tile(columns), k.Table.DType, m.count), columns.len()
		keys := j.orderKeys(j.bitsOf(values), values.dtype, device.Max)
		winners := j.firstGreatest(r, keys, j.broadcast(m.coords[0].column(), m.count, width)).flat()

		first := columns.operand(k.Dst, []device.Axis{m.Columns}, dstSide)
		dst := viewOf(first, dstSide).indexed(winners.len(),
			pick{winners, m.Index.Coords[0].Bound, m.Index.Coords[0].Stride * size},
			pick{j.along(1, r.count, width), width, m.Columns.Dst * size})
		j.addTo(dst, k.Dst.DType, false, func(tile) array { return j.loadRows(grad.tile(columns), k.Src.DType, dst.entries) })
	}
}

func (j *job) bagWeightsGrad(k *device.BagWeightsGrad) {
	if !j.claim(k.Dst.Buffer, bagInputs(&k.Bags, k.Src.Buffer, k.Grad.Buffer, k.Encoding.Scale.Buffer, k.Encoding.Bias.Buffer)...) {
		return
	}
	m := j.checkBags(&k.Bags)
	if m.skips() {
		j.zero(viewOf(k.Dst, weightSide, m.Index.Entries))
	}
	if m.count == 0 {
		return
	}
	table, grad := j.tableOf(m.entries, k.Src, []device.Axis{m.Columns}, &k.Encoding), j.bagRows(m, m.bag, k.Grad, dstSide)
	dots := j.alloc(k.Dst.DType.Wide(), m.count, 1)
	for t := range j.tiles(j.tile/m.Columns.Len, m.count) {
		products := j.mul(j.readRows(j.someRows(table, t[0])), j.loadRows(j.someEntries(grad, t[0]), k.Grad.DType, t.len()))
		j.move(dots.view().tile(t), j.rowSums(products).view())
	}
	if m.Mode == device.BagMean {
		dots = j.mean(dots, j.take(m.sizes, m.bag))
	}
	j.store(j.own(m.entries, k.Dst, weightSide, nil), k.Dst.DType, dots)
}

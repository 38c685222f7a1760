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
	dst := m.matrix(k.Dst, dstSide)
	if m.count == 0 {
		j.zero(dst)
		return
	}
	table := j.tableOf(m.entries, k.Src, []device.Axis{m.Columns}, &k.Encoding)
	for t := range j.tiles(table.tileLimit(j.tile), dst.lens()...) {
		tables, rows, columns := t[0], t[1], t[2:]
		bags := span{tables.start*m.grid()[1] + rows.start, tables.len * rows.len}
		j.store(dst.tile(t), k.Dst.DType, j.reduceBags(m, bags, table.tile(columns), columns.len(), k.Dst.DType.Wide()))
	}
}

// reduceBags returns a row of so many columns for each of some bags.
func (j *job) reduceBags(m *members, bags span, table table, width int, dtype device.DType) array {
	var out array
	if m.Mode == device.BagMax { // an empty bag gives 0
		starts := j.times(j.least(j.slice(m.sizes, bags), scalar(1)), int(device.Max.Identity(dtype)))
		out = j.lowBytes(j.broadcast(starts.column(), bags.len, width), dtype)
	} else {
		out = j.zeros(dtype, bags.len, width)
	}
	for entries := range j.spans(j.tile/width, j.entriesOf(m, bags)) {
		positions, rows := j.plus(j.slice(m.bag, entries), -bags.start), j.readRows(j.someRows(table, entries))
		if m.Mode != device.BagMax {
			j.addRows(out, positions, j.weigh(rows, j.someWeights(m, entries)))
			continue
		}
		r := j.runsOf(positions)
		positions = j.take(positions, r.starts)
		j.put(out, positions, j.extremes(r, j.take(out, positions), rows, dtype, device.Max))
	}
	if m.Mode == device.BagMean {
		return j.mean(out, j.greatest(j.slice(m.sizes, bags), scalar(1)))
	}
	return out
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
	for entries := range j.spans(j.tile/m.Columns.Len, span{0, m.count}) {
		products := j.mul(j.readRows(j.someRows(table, entries)), j.loadRows(j.someEntries(grad, entries), k.Grad.DType, entries.len))
		j.move(dots.view().narrow(0, entries), j.rowSums(products).view())
	}
	if m.Mode == device.BagMean {
		dots = j.mean(dots, j.take(m.sizes, m.bag))
	}
	j.store(j.own(m.entries, k.Dst, weightSide, nil), k.Dst.DType, dots)
}

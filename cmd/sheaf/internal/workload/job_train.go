package workload

import (
	"cmp"
	"math"
	"slices"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
)

// The optimizers' settings.
const rate, epsilon = 0.01, 1e-8

// trainBags sums Index[0] bags of Index[1] rows of X, and takes a row-wise Adagrad step.
func trainBags(c *instance, w *Spec, dtype device.DType) {
	n, width, batch := w.X[0], w.X[1], w.Index[0]
	b := evenBags(randomIndex[int64](w.Dist, w.X[:1], count(w.Index)), w.Index[1])
	x, h, g := randomArray(dtype, inputSeed, w.X...), zeros(n), randomArray(dtype, gradSeed, batch, width)
	step := func(row int64, g []float32) {
		h, x := &view[float32](h.data)[row], view[float32](x.row(row))
		*h += dot(slices.Clone(g), g) / float32(width)
		factor := rate / (sqrt(*h) + epsilon)
		for i, g := range g {
			x[i] -= float32(factor * g)
		}
	}

	index, offsets, grad := c.input(integers(device.Int64, b.ids)), c.input(integers(device.Int64, b.offsets)), c.input(g)
	sums := c.output("sums", dtype, g.shape, func(want array) { b.sums(want, x) })
	table := c.updated("table", x, func() { b.transpose(n).eachSum(g, step) })
	state := c.updated("state", h, func() {}) // the table's step has updated it
	c.bytes = 8*len(b.ids) + 2*len(g.data) + 3*distinct(b.ids, n)*len(x.row(0))
	c.run = func() error {
		return cmp.Or(
			errOf(ops.EmbeddingBag(c.stream, table, index, offsets, ops.BagSum, ops.Into(sums))),
			errOf(ops.EmbeddingBagGrad(c.stream, table, index, offsets, grad, ops.BagSum, ops.Into(table), ops.Adagrad(state, rate, epsilon))),
		)
	}
}

// trainRows gathers Index[0] rows of X, and takes an element-wise Adagrad step.
func trainRows(c *instance, w *Spec, dtype device.DType) {
	n, ids := w.X[0], randomIndex[int64](w.Dist, w.X[:1], w.Index[0])
	x, h, g := randomArray(dtype, inputSeed, w.X...), zeros(w.X...), randomArray(dtype, gradSeed, len(ids), w.X[1])
	step := func(row int64, g []float32) {
		h, x := view[float32](h.row(row)), view[float32](x.row(row))
		for i, g := range g {
			h[i] += float32(g * g)
			x[i] -= rate * g / (sqrt(h[i]) + epsilon)
		}
	}

	index, grad := c.input(integers(device.Int64, ids)), c.input(g)
	picked := c.output("rows", dtype, g.shape, func(want array) { gatherRows(want, x, ids) })
	table := c.updated("table", x, func() { evenBags(ids, 1).transpose(n).eachSum(g, step) })
	state := c.updated("state", h, func() {}) // the table's step has updated it
	c.bytes = 8*len(ids) + 2*len(g.data) + 5*distinct(ids, n)*len(x.row(0))
	c.run = func() error {
		return cmp.Or(
			errOf(ops.Gather(c.stream, table, index, 0, ops.Into(picked))),
			errOf(ops.GatherGrad(c.stream, w.X, index, grad, 0, ops.Into(table), ops.Adagrad(state, rate, epsilon))),
		)
	}
}

// trainTables sums Index[0] bags of 1 to Index[1] rows from each of Tables, and takes an SGD step.
func trainTables(c *instance, w *Spec, dtype device.DType) {
	batch, width, tables := w.Index[0], w.X[1], len(w.Tables)
	b, ids, firstRows := randomTableBags(w)
	n := int(firstRows[tables])
	x, g := randomArray(dtype, inputSeed, n, width), randomArray(dtype, gradSeed, batch, tables, width)
	// Bags come table by table, and the rows of a result sample by sample.
	rowOf := func(bag int64) int64 { return bag%int64(batch)*int64(tables) + bag/int64(batch) }
	step := func() {
		t := b.transpose(n)
		for i, bag := range t.ids {
			t.ids[i] = rowOf(bag)
		}
		t.eachSum(g, func(row int64, g []float32) {
			x := view[float32](x.row(row))
			for i, g := range g {
				x[i] -= float32(rate * g)
			}
		})
	}

	index, offsets, grad := c.input(integers(device.Int64, ids)), c.input(integers(device.Int64, b.offsets)), c.input(g)
	first := c.input(integers(device.Int64, firstRows))
	sums := c.output("sums", dtype, g.shape, func(want array) {
		b.eachSum(x, func(bag int64, sum []float32) { want.store(rowOf(bag), sum) })
	})
	table := c.updated("table", x, step)
	c.bytes = 8*len(ids) + 2*len(g.data) + 3*distinct(b.ids, n)*len(x.row(0))
	c.run = func() error {
		return cmp.Or(
			errOf(ops.EmbeddingBag(c.stream, table, index, offsets, ops.BagSum, ops.Tables(first), ops.Into(sums))),
			errOf(ops.EmbeddingBagGrad(c.stream, table, index, offsets, grad, ops.BagSum, ops.Tables(first), ops.Into(table), ops.SGD(rate))),
		)
	}
}

// randomTableBags returns bags whose ids count through all the tables, the same
// ids within their own tables, and the tables' boundaries.
func randomTableBags(w *Spec) (b bags, ids, firstRows []int64) {
	b.offsets, firstRows = []int64{0}, []int64{0}
	for t, n := range w.Tables {
		draw := w.Dist.sampler(n)
		for range w.Index[0] {
			for range 1 + random(countSeed, len(b.offsets))%uint64(w.Index[1]) {
				id := int64(draw(random(indexSeed, len(ids))))
				ids, b.ids = append(ids, id), append(b.ids, firstRows[t]+id)
			}
			b.offsets = append(b.offsets, int64(len(ids)))
		}
		firstRows = append(firstRows, firstRows[t]+int64(n))
	}
	return b, ids, firstRows
}

func sqrt(v float32) float32 { return float32(math.Sqrt(float64(v))) }

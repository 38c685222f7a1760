package workload

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// A graph has a row of features, X, for each node, and Index[0] edges. All that
// follows from the edges alone is made beforehand: CSR in int32, and Prepare.
type graph struct {
	edges                            bags // the sources of each target
	x, g                             array
	features, grad, sources, offsets *tensor.Tensor
}

func newGraph(c *instance, w *Spec, dtype device.DType) *graph {
	g := &graph{x: randomArray(dtype, inputSeed, w.X...), g: randomArray(dtype, gradSeed, w.X...)}
	g.edges.ids, g.edges.offsets = randomGraph(w.X[0], w.Index[0], w.Skew[0], w.Skew[1])
	g.features, g.grad = c.input(g.x), c.input(g.g)
	g.sources = c.prepared(c.input(integers(device.Int32, g.edges.ids)), w.X[0])
	g.offsets = c.input(integers(device.Int32, g.edges.offsets))
	c.bytes = 4*len(g.x.data) + 2*4*len(g.edges.ids)
	return g
}

// graphMean takes the mean of each node's sources, and the gradient of the features.
func graphMean(c *instance, w *Spec, dtype device.DType) {
	g := newGraph(c, w, dtype)
	divide := func(a array) array {
		for node := range int64(w.X[0]) {
			row, degree := view[float32](a.row(node)), float32(max(1, g.edges.size(node)))
			for i := range row {
				row[i] /= degree
			}
		}
		return a
	}
	means := c.output("means", dtype, w.X, func(want array) {
		g.edges.sums(want, g.x)
		divide(want)
	})
	back := c.output("gradient", dtype, w.X, func(want array) { g.edges.transpose(w.X[0]).sums(want, divide(g.g)) })
	features, sources, offsets, grad := g.features, g.sources, g.offsets, g.grad
	c.run = func() error {
		return cmp.Or(
			errOf(ops.EmbeddingBag(c.stream, features, sources, offsets, ops.BagMean, ops.Into(means))),
			errOf(ops.EmbeddingBagGrad(c.stream, features, sources, offsets, grad, ops.BagMean, ops.Into(back))),
		)
	}
}

// graphWeighted takes the weighted sum of each node's sources, and the gradients
// of the features and the weights.
func graphWeighted(c *instance, w *Spec, dtype device.DType) {
	g, p := newGraph(c, w, dtype), randomArray(dtype, weightSeed, w.Index...)
	g.edges.weights = p.floats()
	weights := c.input(p)
	sums := c.output("sums", dtype, w.X, func(want array) { g.edges.sums(want, g.x) })
	back := c.output("gradient", dtype, w.X, func(want array) { g.edges.transpose(w.X[0]).sums(want, g.g) })
	dots := c.output("gradient of the weights", dtype, w.Index, func(want array) { g.edges.dots(want, g.x, g.g) })
	features, sources, offsets, grad := g.features, g.sources, g.offsets, g.grad
	c.bytes += len(g.x.data) + 3*len(p.data)
	c.run = func() error {
		return cmp.Or(
			errOf(ops.EmbeddingBag(c.stream, features, sources, offsets, ops.BagSum, ops.Weights(weights), ops.Into(sums))),
			errOf(ops.EmbeddingBagGrad(c.stream, features, sources, offsets, grad, ops.BagSum, ops.Weights(weights), ops.Into(back))),
			errOf(ops.EmbeddingBagWeightsGrad(c.stream, features, sources, offsets, grad, ops.BagSum, ops.Into(dots))),
		)
	}
}

// randomGraph returns distinct edges in CSR form, by target and then source. The
// rank of an end is nodes * uniform^skew, and the ranks are shuffled.
func randomGraph(nodes, edges int, sourceSkew, targetSkew float64) (sources, offsets []int64) {
	rng := rand.New(rand.NewPCG(indexSeed, 0))
	ends := func(skew float64) func() int64 {
		byRank := rng.Perm(nodes)
		return func() int64 { return int64(byRank[int(float64(nodes)*math.Pow(rng.Float64(), skew))]) }
	}
	source, target := ends(sourceSkew), ends(targetSkew)
	seen := make(map[int64]bool, edges)
	for len(seen) < edges {
		seen[target()<<32|source()] = true
	}
	sources, targets := slices.Sorted(maps.Keys(seen)), make([]int64, edges)
	for i, edge := range sources {
		targets[i], sources[i] = edge>>32, edge&(1<<32-1)
	}
	_, _, offsets = sortByValue(targets, nodes)
	return sources, offsets
}

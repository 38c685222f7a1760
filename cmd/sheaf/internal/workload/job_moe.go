package workload

import (
	"cmp"
	"math/rand/v2"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// A routing sends each token, a row of X, to Index[1] of the experts. A slot is
// one such pair, and slots are numbered expert by expert.
type routing struct {
	slots                   bags  // of each token, with the router's weights
	y                       array // the experts' output for each slot
	place, weights, outputs *tensor.Tensor
}

// route sets c up to sort the router's ids, permute the tokens, and combine the experts' outputs.
func route(c *instance, w *Spec, dtype device.DType) routing {
	tokens, k, slots := w.Index[0], w.Index[1], count(w.Index)
	rng, ids := rand.New(rand.NewPCG(indexSeed, 0)), make([]int64, 0, slots)
	for range tokens {
		for _, expert := range rng.Perm(w.Experts)[:k] {
			ids = append(ids, int64(expert))
		}
	}
	wantOrder, wantPlace, wantOffsets := sortByValue(ids, w.Experts)
	x, p := randomArray(dtype, inputSeed, w.X...), randomArray(dtype, weightSeed, slots)
	r := routing{slots: evenBags(wantPlace, k), y: randomArray(dtype, slotSeed, slots, w.X[1])}
	r.slots.weights = p.floats()
	owners := r.slots.owners()
	wantTokens := pick(owners, wantOrder)
	positions := func(name string, values []int64, shape ...int) *tensor.Tensor {
		return c.output(name, device.Int64, shape, func(want array) { copy(view[int64](want.data), values) })
	}

	index, tokenOf := c.input(integers(device.Int64, ids, w.Index...)), c.input(integers(device.Int64, owners))
	in, outputs, weights := c.input(x), c.input(r.y), c.input(array{dtype, w.Index, p.data})
	order, place := positions("order", wantOrder, slots), positions("place", wantPlace, w.Index...)
	offsets, token := positions("offsets", wantOffsets, w.Experts+1), positions("tokens", wantTokens, slots)
	permuted := c.output("permuted tokens", dtype, r.y.shape, func(want array) { gatherRows(want, x, wantTokens) })
	combined := c.output("combined outputs", dtype, w.X, func(want array) { r.slots.sums(want, r.y) })
	grouped := ops.Into(order, place, offsets)
	c.bytes = 2*len(x.data) + 2*len(r.y.data)
	c.run = func() error {
		_, _, _, err := ops.Group(c.stream, index, w.Experts, grouped)
		return cmp.Or(
			err,
			errOf(ops.Gather(c.stream, tokenOf, order, 0, ops.Into(token))),
			errOf(ops.Gather(c.stream, in, token, 0, ops.Into(permuted))),
			errOf(ops.EmbeddingBag(c.stream, outputs, place, nil, ops.BagSum, ops.Weights(weights), ops.Into(combined))),
		)
	}
	r.place, r.weights, r.outputs = place, weights, outputs
	return r
}

func expertsForward(c *instance, w *Spec, dtype device.DType) { route(c, w, dtype) }

// expertsBothWays adds the gradients of the experts' outputs, the router's weights and the tokens.
func expertsBothWays(c *instance, w *Spec, dtype device.DType) {
	r := route(c, w, dtype)
	g, gPermuted := randomArray(dtype, gradSeed, w.X...), randomArray(dtype, slotGradSeed, r.y.shape...)
	grad, gradPermuted := c.input(g), c.input(gPermuted)
	toOutputs := c.output("gradient of the outputs", dtype, r.y.shape, func(want array) {
		r.slots.transpose(count(w.Index)).sums(want, g)
	})
	toWeights := c.output("gradient of the weights", dtype, w.Index, func(want array) { r.slots.dots(want, r.y, g) })
	toTokens := c.output("gradient of the tokens", dtype, w.X, func(want array) {
		evenBags(r.slots.ids, w.Index[1]).sums(want, gPermuted)
	})
	forward, outputs, place, weights := c.run, r.outputs, r.place, r.weights
	c.bytes += 2*len(g.data) + 3*len(r.y.data)
	c.run = func() error {
		return cmp.Or(
			forward(),
			errOf(ops.EmbeddingBagGrad(c.stream, outputs, place, nil, grad, ops.BagSum, ops.Weights(weights), ops.Into(toOutputs))),
			errOf(ops.EmbeddingBagWeightsGrad(c.stream, outputs, place, nil, grad, ops.BagSum, ops.Into(toWeights))),
			errOf(ops.EmbeddingBag(c.stream, gradPermuted, place, nil, ops.BagSum, ops.Into(toTokens))),
		)
	}
}

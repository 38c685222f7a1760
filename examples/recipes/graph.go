package recipes

import (
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// A graph is in CSR form: node v's sources are sources[offsets[v]:offsets[v+1]].
type graph struct{ sources, offsets *tensor.Tensor }

// newGraph takes edges between n nodes, in any order.
func newGraph(s device.Stream, sources, targets *tensor.Tensor, n int) (g graph, err error) {
	order, _, offsets, err := ops.Group(s, targets, n)
	if err != nil {
		return g, err
	}
	if sources, err = ops.Gather(s, sources, order, 0); err != nil {
		return g, err
	}
	sources, err = ops.Prepare(s, sources, n) // so that no backward pass sorts
	return graph{sources, offsets}, err
}

// forward gives each node the weighted mean of its sources' features.
// The weights are in CSR order.
func (g graph) forward(s device.Stream, features, weights *tensor.Tensor) (*tensor.Tensor, error) {
	return ops.EmbeddingBag(s, features, g.sources, g.offsets, ops.BagMean, ops.Weights(weights))
}

// backward returns the gradients of forward's arguments.
func (g graph) backward(s device.Stream, features, weights, grad *tensor.Tensor) (ofFeatures, ofWeights *tensor.Tensor, err error) {
	ofFeatures, err = ops.EmbeddingBagGrad(s, features, g.sources, g.offsets, grad, ops.BagMean, ops.Weights(weights))
	if err != nil {
		return nil, nil, err
	}
	ofWeights, err = ops.EmbeddingBagWeightsGrad(s, features, g.sources, g.offsets, grad, ops.BagMean)
	return ofFeatures, ofWeights, err
}

package recipes

import (
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// A routing sends each of N tokens to K experts. Expert e works on the rows from
// offsets[e] up to offsets[e+1], and place, of shape [N, K], holds each choice's row.
type routing struct{ place, offsets *tensor.Tensor }

// dispatch returns the tokens, of shape [N, H], as N·K rows in the order of their
// experts. Choices is [N, K], with -1 where one is dropped. TokenOf is the constant
// vector whose element i is i/K.
func dispatch(s device.Stream, tokens, choices, tokenOf *tensor.Tensor, experts int) (r routing, rows *tensor.Tensor, err error) {
	order, place, offsets, err := ops.Group(s, choices, experts, ops.Skip(-1))
	if err != nil {
		return r, nil, err
	}
	if order, err = ops.Gather(s, tokenOf, order, 0, ops.Skip(-1)); err != nil {
		return r, nil, err
	}
	rows, err = ops.Gather(s, tokens, order, 0)
	return routing{place, offsets}, rows, err
}

// combine sums each token's rows of the experts' outputs, weighted by the router's gates.
func (r routing) combine(s device.Stream, outputs, gates *tensor.Tensor) (*tensor.Tensor, error) {
	return ops.EmbeddingBag(s, outputs, r.place, nil, ops.BagSum, ops.Weights(gates), ops.Skip(-1))
}

// combineGrad returns the gradients of combine's arguments.
func (r routing) combineGrad(s device.Stream, outputs, gates, grad *tensor.Tensor) (ofOutputs, ofGates *tensor.Tensor, err error) {
	ofOutputs, err = ops.EmbeddingBagGrad(s, outputs, r.place, nil, grad, ops.BagSum, ops.Weights(gates), ops.Skip(-1))
	if err != nil {
		return nil, nil, err
	}
	ofGates, err = ops.EmbeddingBagWeightsGrad(s, outputs, r.place, nil, grad, ops.BagSum, ops.Skip(-1))
	return ofOutputs, ofGates, err
}

// dispatchGrad returns the gradient of the tokens from that of their rows.
func (r routing) dispatchGrad(s device.Stream, grad *tensor.Tensor) (*tensor.Tensor, error) {
	return ops.EmbeddingBag(s, grad, r.place, nil, ops.BagSum, ops.Skip(-1))
}

package recipes

import (
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// A recommender has T tables that lie end to end in one matrix.
type recommender struct {
	rows      *tensor.Tensor // [V, D]
	firstRows *tensor.Tensor // [T+1]
	state     *tensor.Tensor // [V], for row-wise Adagrad
}

// step looks up T·B bags, the first table's B first, and trains the rows that they
// name. The rest of the model turns the sums, of shape [B, T, D], into their gradient.
func (r *recommender) step(s device.Stream, ids, offsets *tensor.Tensor, rest func(*tensor.Tensor) *tensor.Tensor) error {
	sums, err := ops.EmbeddingBag(s, r.rows, ids, offsets, ops.BagSum, ops.Tables(r.firstRows))
	if err != nil {
		return err
	}
	_, err = ops.EmbeddingBagGrad(s, r.rows, ids, offsets, rest(sums), ops.BagSum, ops.Tables(r.firstRows),
		ops.Adagrad(r.state, 0.01, 1e-8), ops.Into(r.rows))
	return err
}

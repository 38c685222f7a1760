package recipes

import (
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// sparseGrad returns the gradient of Gather(table, ids, 0) for a table of n rows:
// row i of sums belongs to row rows[i] of the table. Past the last, rows holds -1
// and sums zeros.
func sparseGrad(s device.Stream, n int, ids, grad *tensor.Tensor) (rows, sums *tensor.Tensor, err error) {
	rows, inverse, _, err := ops.Unique(s, ids, n)
	if err != nil {
		return nil, nil, err
	}
	width := grad.Shape()[len(ids.Shape())]
	sums, err = ops.GatherGrad(s, []int{rows.Len(), width}, inverse, grad, 0)
	return rows, sums, err
}

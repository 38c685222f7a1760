package recipes

import (
	"slices"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// assignGrad returns the gradients of Scatter(x, index, updates, 0, Assign), for
// matrices and a 1-D index. Positions is the int64 vector 0, 1, ..., as long as the index.
func assignGrad(s device.Stream, index, positions, grad *tensor.Tensor) (ofX, ofUpdates *tensor.Tensor, err error) {
	zero, err := tensor.Zeros(s, grad.DType())
	if err != nil {
		return nil, nil, err
	}
	if ofX, err = ops.Scatter(s, grad, index, zero, 0, ops.Assign); err != nil { // what was overwritten gets nothing
		return nil, nil, err
	}
	none, err := tensor.Vector(slices.Repeat([]int64{-1}, grad.Shape()[0])).To(s)
	if err != nil {
		return nil, nil, err
	}
	winners, err := ops.Scatter(s, none, index, positions, 0, ops.Assign) // the entry that wrote each row last
	if err != nil {
		return nil, nil, err
	}
	ofUpdates, err = ops.GatherGrad(s, []int{index.Len(), grad.Shape()[1]}, winners, grad, 0, ops.Skip(-1))
	return ofX, ofUpdates, err
}

package recipes

import (
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// selectRows moves the rows of x whose mask is true to the front, in order, and fills
// the rest with zeros. Count is 0-D, so nothing waits for the device.
func selectRows(s device.Stream, x, mask *tensor.Tensor) (rows, count *tensor.Tensor, err error) {
	keep, err := ops.Cast(s, mask, tensor.Int32)
	if err != nil {
		return nil, nil, err
	}
	order, _, offsets, err := ops.Group(s, keep, 2, ops.Skip(0))
	if err != nil {
		return nil, nil, err
	}
	if count, err = offsets.Select(0, -1); err != nil {
		return nil, nil, err
	}
	rows, err = ops.Gather(s, x, order, 0, ops.Skip(-1))
	return rows, count, err
}

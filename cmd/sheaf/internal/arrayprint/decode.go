package arrayprint

import (
	"slices"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// DecodedShape returns the shape of the values in a tensor whose last axis holds
// rows in the given format.
func DecodedShape(shape []int, format tensor.Format) (decoded []int, err error) {
	decoded = slices.Clone(shape)
	if last := len(shape) - 1; last >= 0 {
		decoded[last], err = format.Width(shape[last])
	}
	return decoded, err
}

// decode returns the float32 values of a dense tensor in host memory, which is not empty.
func decode(s device.Stream, t *tensor.Tensor, format tensor.Format) (*tensor.Tensor, error) {
	shape, rowBytes := t.Shape(), 1
	if len(shape) > 0 {
		rowBytes = shape[len(shape)-1]
	}
	table, err := t.Reshape(-1, rowBytes)
	if err != nil {
		return nil, err
	}
	every := make([]int64, table.Shape()[0])
	for i := range every {
		every[i] = int64(i)
	}
	rows, err := ops.Gather(s, table, tensor.Vector(every), 0, ops.Decode(format))
	if err != nil {
		return nil, err
	}
	if shape, err = DecodedShape(shape, format); err != nil {
		return nil, err
	}
	return rows.Reshape(shape...)
}

package workload

import (
	"bytes"
	"slices"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
)

// place returns a copy of data that is laid out as asked.
func place(s device.Stream, layout Layout, dtype device.DType, data []byte, shape []int) (*tensor.Tensor, error) {
	switch layout {
	case GoMemory:
		return tensor.FromBytes(dtype, bytes.Clone(data), shape...)
	case Unaligned:
		return tensor.FromBytes(dtype, append([]byte{0}, data...)[1:], shape...)
	}
	src, err := tensor.FromBytes(dtype, data, shape...)
	if err != nil {
		return nil, err
	}
	if layout == Dense {
		return src.To(s)
	}
	dst, err := interior(s, layout, dtype, shape)
	if err != nil {
		return nil, err
	}
	if err := tensor.Copy(s, dst, src); err != nil {
		dst.Free()
		return nil, err
	}
	return dst, nil
}

// margin is the number of columns on each side of a ColumnRange. It keeps rows of
// float32 as well aligned for 16-byte vectors as dense ones are.
const margin = 4

// interior returns an Offset or ColumnRange view of a new tensor.
func interior(s device.Stream, layout Layout, dtype device.DType, shape []int) (*tensor.Tensor, error) {
	outer, pad := []int{count(shape)}, 1
	if layout == ColumnRange {
		outer, pad = slices.Clone(shape), margin
	}
	last := len(outer) - 1
	outer[last] += 2 * pad
	whole, err := tensor.Zeros(s, dtype, outer...)
	if err != nil {
		return nil, err
	}
	t, err := whole.Slice(last, pad, outer[last]-pad)
	if err == nil && layout == Offset {
		t, err = t.Reshape(shape...)
	}
	if err != nil {
		whole.Free()
	}
	return t, err
}

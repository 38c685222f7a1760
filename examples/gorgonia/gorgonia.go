//go:build gorgonia

// Package gorgonia shows Sheaf working on the memory and the stream of gorgonia.org/cu.
package gorgonia

import (
	"unsafe"

	"gorgonia.org/cu"

	_ "github.com/sheaf/sheaf/cuda"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// wrap returns a stream of gpu that queues its work on stream.
func wrap(gpu device.Device, stream cu.Stream) (device.Stream, error) {
	return device.WrapStream(gpu, uintptr(unsafe.Pointer(stream.C())))
}

// sumBags sums the rows of a [rows, width] table that each line of a [bags, size] index
// names. The result's memory is ready for later work on the stream, until the result is freed.
func sumBags(s device.Stream, table, index cu.DevicePtr, rows, width, bags, size int) (*tensor.Tensor, cu.DevicePtr, error) {
	t, err := tensor.FromPointer(s, tensor.Float32, table.Uintptr(), []int{rows, width}, nil)
	if err != nil {
		return nil, 0, err
	}
	i, err := tensor.FromPointer(s, tensor.Int32, index.Uintptr(), []int{bags, size}, nil)
	if err != nil {
		return nil, 0, err
	}
	sums, err := ops.EmbeddingBag(s, t, i, nil, ops.BagSum)
	if err != nil {
		return nil, 0, err
	}
	address, err := sums.Pointer(s)
	return sums, cu.DevicePtr(address), err
}

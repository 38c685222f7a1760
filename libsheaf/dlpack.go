//go:build cgo && linux

package main

/*
#include <stdlib.h>
#include "sheaf.h"

void adopt_result(sheaf_result *result, uintptr_t handle, uintptr_t data);
uintptr_t handle_of(const sheaf_result *result);
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/cgo"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core/bridge"
	"github.com/sheaf/sheaf/tensor"
)

// DLPack's device types, and its flag.
const (
	dlCPU, dlCUDA, dlPinned, dlManaged = 1, 2, 3, 13

	dlReadOnly = 1
)

// A place is a device, as DLPack numbers it.
type place struct{ kind, ordinal int32 }

var host = place{kind: dlCPU}

func (p place) String() string {
	if p == host {
		return "cpu"
	}
	return fmt.Sprintf("cuda:%d", p.ordinal)
}

func placeOf(t *C.sheaf_tensor) (place, error) {
	switch t.device.device_type {
	case dlCPU, dlPinned:
		return host, nil
	case dlCUDA, dlManaged:
		return place{dlCUDA, int32(t.device.device_id)}, nil
	}
	return place{}, fmt.Errorf("%w: DLPack's device type %d is neither the CPU nor CUDA", device.ErrUnsupported, t.device.device_type)
}

// A dlType is one of DLPack's dtypes.
type dlType struct {
	code, bits uint8
	lanes      uint16
}

var dlTypes = [...]dlType{
	tensor.Int8: {0, 8, 1}, tensor.Int16: {0, 16, 1}, tensor.Int32: {0, 32, 1}, tensor.Int64: {0, 64, 1},
	tensor.Uint8: {1, 8, 1}, tensor.Uint16: {1, 16, 1}, tensor.Uint32: {1, 32, 1}, tensor.Uint64: {1, 64, 1},
	tensor.Float16: {2, 16, 1}, tensor.Float32: {2, 32, 1}, tensor.Float64: {2, 64, 1}, tensor.BFloat16: {4, 16, 1},
	tensor.Complex64: {5, 64, 1}, tensor.Complex128: {5, 128, 1}, tensor.Bool: {6, 8, 1},
}

// A layout is all that a DLTensor says.
type layout struct {
	address        uintptr
	place          place
	dtype          dlType
	rank           int32
	dense          bool
	shape, strides [device.MaxRank]int
}

// A borrowing is a tensor over a caller's memory.
type borrowing struct {
	layout
	tensor *tensor.Tensor
}

// borrowings remembers recent ones by hash. A training loop passes the same few again and
// again, and to make one costs an allocation and, on a GPU, three calls of the driver.
var borrowings [1 << borrowingBits]atomic.Pointer[borrowing]

const borrowingBits = 12

func init() { forgetHostBorrowings(struct{}{}) }

// forgetHostBorrowings runs after each garbage collection. An operand may be an earlier
// result in Go's heap, which its borrowing would keep long after the caller has deleted it.
func forgetHostBorrowings(struct{}) {
	for i := range borrowings {
		if b := borrowings[i].Load(); b != nil && b.place == host {
			borrowings[i].CompareAndSwap(b, nil)
		}
	}
	runtime.AddCleanup(new(borrowing), forgetHostBorrowings, struct{}{})
}

func importTensor(s device.Stream, at place, given *C.sheaf_arg) (*tensor.Tensor, error) {
	if given.kind == C.SHEAF_PREPARED {
		handle := C.handle_of((*C.sheaf_result)(given.pointer))
		if handle == 0 {
			return nil, errors.New("the prepared index is not a result of Sheaf's")
		}
		return cgo.Handle(handle).Value().(*tensor.Tensor), nil
	}
	l := layout{place: at}
	if err := l.read((*C.sheaf_tensor)(given.pointer)); err != nil {
		return nil, err
	}
	t, err := l.borrow(s)
	if err == nil && given.kind == C.SHEAF_READ_ONLY {
		t = t.ReadOnly()
	}
	return t, err
}

func (l *layout) read(t *C.sheaf_tensor) error {
	switch {
	case t.ndim < 0 || t.ndim > device.MaxRank:
		return fmt.Errorf("rank %d is out of range [0, %d]", t.ndim, device.MaxRank)
	case t.ndim > 0 && t.shape == nil:
		return errors.New("the shape is null")
	case t.data != nil:
		l.address = uintptr(t.data) + uintptr(t.byte_offset)
	}
	l.dtype = dlType{uint8(t.dtype.code), uint8(t.dtype.bits), uint16(t.dtype.lanes)}
	shape := unsafe.Slice(t.shape, t.ndim)
	l.rank, l.dense = int32(t.ndim), t.strides == nil || slices.Contains(shape, 0)
	for i, n := range shape {
		if l.shape[i] = int(n); n > 1 && !l.dense { // any other stride is never used, and may be negative
			l.strides[i] = int(unsafe.Slice(t.strides, t.ndim)[i])
		}
	}
	return nil
}

func (l *layout) hash() uint64 {
	const golden = 0x9e3779b97f4a7c15
	h := uint64(l.address) + uint64(l.dtype.bits)
	for i := range l.rank {
		h = h*golden + uint64(l.shape[i]+l.strides[i]<<20)
	}
	return h * golden >> (64 - borrowingBits)
}

func (l *layout) borrow(s device.Stream) (*tensor.Tensor, error) {
	slot := &borrowings[l.hash()]
	if known := slot.Load(); known != nil && known.layout == *l {
		return known.tensor, nil
	}
	dtype := slices.Index(dlTypes[:], l.dtype)
	if dtype <= 0 {
		return nil, fmt.Errorf("there is no dtype with DLPack's code %d, %d bits and %d lanes", l.dtype.code, l.dtype.bits, l.dtype.lanes)
	}
	b := &borrowing{layout: *l}
	strides := b.strides[:b.rank]
	if b.dense {
		strides = nil
	}
	var err error
	if b.tensor, err = tensor.FromPointer(s, tensor.DType(dtype), b.address, b.shape[:b.rank], strides); err != nil {
		return nil, errors.Unwrap(err) // without the name of a Go function
	}
	slot.Store(b)
	return b.tensor, nil
}

// exportResults hands tensors over to the caller, or frees them all.
func exportResults(s device.Stream, at place, made []*tensor.Tensor, results []*C.sheaf_result) error {
	for i, t := range made {
		var err error
		if results[i], err = export(s, at, t); err != nil {
			for _, t := range made {
				t.Free()
			}
			discard(results)
			return err
		}
	}
	return nil
}

// An exported result has its shape and strides in the same allocation.
type exported struct {
	result         C.sheaf_result
	shape, strides [device.MaxRank]C.int64_t
}

func export(s device.Stream, at place, t *tensor.Tensor) (_ *C.sheaf_result, err error) {
	var address uintptr
	sealed := bridge.Core(t).CheckWritable() != nil
	if !sealed {
		if address, err = t.Pointer(s); err != nil {
			return nil, err
		}
	}
	e := (*exported)(C.calloc(1, C.size_t(unsafe.Sizeof(exported{}))))
	if e == nil {
		return nil, device.ErrOutOfMemory
	}
	view := bridge.Core(t).View()
	for i, n := range view.Shape() {
		e.shape[i], e.strides[i] = C.int64_t(n), C.int64_t(view.Stride(i))
	}
	d, dtype := &e.result.dl_tensor, dlTypes[view.DType]
	d.device.device_type, d.device.device_id = C.int32_t(at.kind), C.int32_t(at.ordinal)
	d.dtype.code, d.dtype.bits, d.dtype.lanes = C.uint8_t(dtype.code), C.uint8_t(dtype.bits), 1
	d.ndim, d.shape, d.strides = C.int32_t(view.Rank()), &e.shape[0], &e.strides[0]
	if e.result.version.major = 1; sealed {
		e.result.flags = dlReadOnly
	}
	C.adopt_result(&e.result, C.uintptr_t(cgo.NewHandle(t)), C.uintptr_t(address))
	return &e.result, nil
}

// discard takes back the results of a call that has failed after all.
func discard(results []*C.sheaf_result) {
	for i, result := range results {
		if result != nil {
			sheafGoFree(C.handle_of(result))
			C.free(unsafe.Pointer(result))
			results[i] = nil
		}
	}
}

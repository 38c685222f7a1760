package core

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/sheaf/sheaf/device"
)

// A Tensor is a view of some storage, and never changes. It is the underlying
// type of tensor.Tensor, so a pointer to either converts to the other.
type Tensor struct {
	view  View
	store *storage

	// These follow from the rest. Every call needs them, so they are worked out once.
	start, end uintptr // of the bytes that it spans, in its address space
	repeats    bool    // some element is in the view twice
}

func (t *Tensor) init(v *View, store *storage) *Tensor {
	t.view, t.store = *v, store
	t.start = store.address + uintptr(v.Offset)
	t.end = t.start
	if v.count > 0 {
		t.end += v.extent(0)
		for axis, n := range v.Shape() {
			t.repeats = t.repeats || n > 1 && v.strides[axis] == 0
		}
	}
	return t
}

// A storage is what views of one another share.
type storage struct {
	lease   *Lease        // nil for the caller's memory, which the collector keeps
	owner   device.Device // nil for host memory
	address uintptr       // of host memory, only ever compared
	mapped  bool          // read-only, and the lease is a file's
	freed   atomic.Bool
}

// FromHost returns a dense tensor over data, which it must fill exactly.
func FromHost(dtype device.DType, data []byte, shape []int) (*Tensor, error) {
	size, err := Bytes(dtype, shape)
	if err != nil {
		return nil, err
	}
	if size != len(data) {
		have := fmt.Sprintf("%d bytes", len(data))
		if len(data)%dtype.Size() == 0 {
			have = fmt.Sprintf("%d (%s)", len(data)/dtype.Size(), have)
		}
		return nil, fmt.Errorf("shape %s of %v needs %d elements (%d bytes), but the data has %s",
			Format(shape), dtype, size/dtype.Size(), size, have)
	}
	v := dense(device.Operand{Buffer: device.Host(data), DType: dtype}, shape)
	return new(Tensor).init(&v, &storage{address: address(data)}), nil
}

// FromMapping is like FromHost for data inside a file's mapping. The tensor is
// read-only and ends when the mapping is closed. Its Free leaves the mapping open.
func FromMapping(mapping *Lease, dtype device.DType, data []byte, shape []int) (*Tensor, error) {
	t, err := FromHost(dtype, data, shape)
	if err != nil {
		return nil, err
	}
	t.store.lease, t.store.mapped = mapping, true
	return t, nil
}

func address(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }

// View returns the tensor's own view, which must not be changed.
func (t *Tensor) View() *View { return &t.view }

// WithView returns a tensor over the same storage.
func (t *Tensor) WithView(v View) *Tensor { return new(Tensor).init(&v, t.store) }

// Owner returns the device that holds the tensor, or nil for host memory.
func (t *Tensor) Owner() device.Device { return t.store.owner }

var (
	errNoTensor = errors.New("the tensor is nil or was never made")
	errReadOnly = errors.New("the tensor is mapped from a file and is read-only; To makes a copy")
	errRepeats  = errors.New("the tensor was expanded, and an output cannot repeat its elements")
)

// Check reports whether t is nil, zero or ended.
func (t *Tensor) Check() error {
	if t == nil || t.store == nil {
		return errNoTensor
	}
	if s := t.store; s.freed.Load() || s.mapped && s.lease.closed.Load() {
		return s.ended()
	}
	return nil
}

func (s *storage) ended() error {
	if s.freed.Load() {
		return fmt.Errorf("%w: the tensor was freed", device.ErrClosed)
	}
	return fmt.Errorf("%w: the tensor's file was closed", device.ErrClosed)
}

// Free ends t and every view that shares its storage.
func (t *Tensor) Free() {
	if t == nil || t.store == nil {
		return
	}
	t.store.freed.Store(true)
	if t.store.lease != nil && !t.store.mapped {
		t.store.lease.Close()
	}
}

// CheckWritable reports why t cannot be an output.
func (t *Tensor) CheckWritable() error {
	switch {
	case t.store.mapped:
		return errReadOnly
	case t.repeats:
		return errRepeats
	}
	return nil
}

package core

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/sheaf/sheaf/device"
)

// A Tensor is a view of some storage, and never changes. It is the only field of
// a tensor.Tensor.
type Tensor struct {
	view     View
	store    *storage
	whole    bool // it is all of a prepared index, in order
	readOnly bool

	// These follow from the rest. Every call needs them, so they are worked out once.
	size    uintptr // the bytes from its first element to the end of its last
	repeats bool    // some element may be in the view twice
}

func (t *Tensor) init(v *View, store *storage) *Tensor {
	t.view, t.store, t.size, t.repeats = *v, store, 0, false
	if v.count > 0 {
		t.size, t.repeats = v.extent(0), v.mayRepeat()
	}
	return t
}

// A storage is what views of one another share.
type storage struct {
	lease    *Lease        // nil for the caller's memory, which the collector keeps
	owner    device.Device // nil for host memory
	mapped   bool          // read-only, and the lease is a file's
	prepared *Prepared     // if not nil, the storage is a prepared index's, and read-only
	freed    atomic.Bool
	lent     atomic.Bool // it is in lentStorage

	// The address of host memory is always known. That of a device's is 0 until it is
	// borrowed or lent, since no other storage can overlap it before.
	address atomic.Uintptr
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
	v := Dense(device.Operand{DType: dtype}, shape)
	return overHost(&v, data), nil
}

// FromStrided is like FromHost for data that need only reach the last element.
func FromStrided(dtype device.DType, data []byte, shape, strides []int) (*Tensor, error) {
	v, size, err := Strided(device.Operand{DType: dtype}, shape, strides)
	if err != nil {
		return nil, err
	}
	if size > len(data) {
		return nil, fmt.Errorf("shape %s with strides %s reaches %d elements, but the data has %d",
			Format(shape), Format(v.Strides()), size/dtype.Size(), len(data)/dtype.Size())
	}
	return overHost(&v, data[:size]), nil
}

// overHost returns the tensor that v describes in data.
func overHost(v *View, data []byte) *Tensor {
	all := new(struct { // one allocation for the three
		tensor Tensor
		store  storage
		buffer callersBuffer
	})
	all.buffer.data = data
	all.store.address.Store(address(data))
	v.Buffer = &all.buffer
	return all.tensor.init(v, &all.store)
}

// A callersBuffer is what device.Host returns, in a form that can be embedded.
type callersBuffer struct{ data []byte }

func (b *callersBuffer) Len() int      { return len(b.data) }
func (b *callersBuffer) Bytes() []byte { return b.data }
func (b *callersBuffer) Free()         {}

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

// WithView returns a tensor over the same storage, which is read-only if t is.
func (t *Tensor) WithView(v View) *Tensor { return (&Tensor{readOnly: t.readOnly}).init(&v, t.store) }

// WithShape is WithView for the same elements in the same order, so that a prepared
// index stays prepared.
func (t *Tensor) WithShape(v View) *Tensor {
	u := t.WithView(v)
	u.whole = t.whole
	return u
}

// ReadOnly returns a copy of t that CheckWritable refuses, as it does its views.
func (t *Tensor) ReadOnly() *Tensor {
	u := *t
	u.readOnly = true
	return &u
}

// Owner returns the device that holds the tensor, or nil for host memory.
func (t *Tensor) Owner() device.Device { return t.store.owner }

var (
	errNoTensor = errors.New("the tensor is nil or was never made")
	errMapped   = errors.New("the tensor is mapped from a file and is read-only; To makes a copy")
	errSealed   = errors.New("the tensor is a prepared index and is read-only; To makes a plain copy")
	errReadOnly = errors.New("the tensor is a read-only view")
	errRepeats  = errors.New("the tensor was expanded, or its strides may overlap, and an output cannot repeat its elements")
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
	if t.store.lent.Load() {
		lentStorage.Delete(t.store)
	}
	if t.store.lease != nil && !t.store.mapped {
		t.store.lease.Close()
	}
}

// CheckWritable reports why t cannot be an output.
func (t *Tensor) CheckWritable() error {
	switch {
	case t.store.mapped:
		return errMapped
	case t.store.prepared != nil:
		return errSealed
	case t.readOnly:
		return errReadOnly
	case t.repeats:
		return errRepeats
	}
	return nil
}

package tensor

import (
	"fmt"
	"unsafe"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
)

// Data returns the memory itself of a dense, aligned tensor in host memory. T must
// match the dtype. Data waits for no stream, and refuses a prepared index.
//
// The memory stays where it is until [Tensor.Free], or until its file is closed, and
// must not be used afterwards. The caller must not write to a read-only tensor's.
func Data[T Element](t *Tensor) ([]T, error) {
	if err := checkElement[T](t); err != nil {
		return nil, fmt.Errorf("tensor.Data: %w", err)
	}
	bytes, err := t.core().Data(unsafe.Alignof(*new(T)))
	switch {
	case err != nil:
		return nil, fmt.Errorf("tensor.Data: %w", err)
	case len(bytes) == 0:
		return []T{}, nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&bytes[0])), t.Len()), nil
}

// checkElement refuses a T that does not match the dtype. A nil or zero tensor
// passes, and is refused when it is used.
func checkElement[T Element](t *Tensor) error {
	if have, want := t.DType(), dtypeOf[T](); have != want && have != 0 {
		return fmt.Errorf("the tensor holds %v, not %v", have, want)
	}
	return nil
}

// FromPointer returns a tensor over memory of the device of s that other code owns,
// and keeps alive until the work that uses the tensor has run. [Tensor.Free] never
// releases it. Strides are as for [FromStrided]. The address may be 0 only if the
// tensor is empty.
//
// On the CPU the address is of memory that Go did not allocate, or one from
// [Tensor.Pointer]. On other devices it is a multiple of the element's size, and
// a device that shares no memory returns [device.ErrUnsupported].
func FromPointer(s device.Stream, dtype DType, address uintptr, shape, strides []int) (*Tensor, error) {
	sc, err := begin(s)
	defer end(sc)
	var t *core.Tensor
	if err == nil {
		t, err = sc.Borrow(dtype, address, shape, strides)
	}
	return result("FromPointer", t, err)
}

// Pointer returns the address of the first element of t, which is on the device of
// s, ready for work that other code queues on s. It refuses a prepared index.
//
// The memory stays where it is until [Tensor.Free], or until its file is closed, even
// if t is forgotten. The caller must not write to a read-only tensor's.
func (t *Tensor) Pointer(s device.Stream) (uintptr, error) {
	sc, err := begin(s)
	defer end(sc)
	var address uintptr
	if err == nil {
		address, err = sc.Lend(t.core())
	}
	if err != nil {
		return 0, fmt.Errorf("tensor.Pointer: %w", err)
	}
	return address, nil
}

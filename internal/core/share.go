package core

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/hostmem"
)

// Borrow returns a tensor over memory of the device that other code owns.
func (sc *Scope) Borrow(dtype device.DType, at uintptr, shape, strides []int) (*Tensor, error) {
	v, bytes, err := Strided(device.Operand{DType: dtype}, shape, strides)
	switch {
	case err != nil:
		return nil, err
	case at == 0 && bytes > 0:
		return nil, errors.New("the address is null")
	case at+uintptr(bytes) < at:
		return nil, fmt.Errorf("%d bytes from address %#x pass the end of memory", bytes, at)
	case sc.host:
		t := overHost(&v, bytesAt(at, bytes))
		return t, sc.Idle(t.View())
	}
	sharer, err := sc.sharer()
	if err != nil {
		return nil, err
	}
	if size := uintptr(dtype.Size()); at%size != 0 {
		return nil, fmt.Errorf("address %#x is misaligned: on %s, %v needs a multiple of %d", at, sc.device.Info().Name, dtype, size)
	}
	if v.Buffer, err = sharer.Borrow(at, bytes); err != nil {
		return nil, err
	}
	t := sc.adopt(&v, 0)
	t.store.address.Store(at)
	return t, nil
}

// bytesAt returns host memory whose address the caller vouches for. That of an empty
// array is dropped: Rust and C++ give such addresses as 4, which Go may not hold as pointers.
func bytesAt(at uintptr, bytes int) []byte {
	if bytes == 0 {
		return nil
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&at)), bytes) // go vet refuses a plain conversion
}

func (sc *Scope) sharer() (device.MemorySharer, error) {
	sharer, ok := sc.device.(device.MemorySharer)
	if !ok {
		return nil, fmt.Errorf("%w: %s does not share its memory by address", device.ErrUnsupported, sc.device.Info().Name)
	}
	return sharer, sc.checkComparable()
}

// lentStorage keeps alive the Go memory of callers whose address has been given
// out, since the collector does not follow an address.
var lentStorage sync.Map

// Lend returns the address of the first element of t, ready for work on the stream.
// The memory stays where it is until it is freed.
func (sc *Scope) Lend(t *Tensor) (uintptr, error) {
	if err := sc.Use(t); err != nil {
		return 0, err
	}
	store := t.store
	if store.prepared != nil {
		return 0, errSealed
	}
	if store.owner != nil {
		at, err := sc.lend(t.view.Buffer)
		if err != nil {
			return 0, err
		}
		store.address.Store(at)
	} else if err := sc.Idle(t.View()); err != nil {
		return 0, err
	}
	store.keep()
	return store.address.Load() + uintptr(t.view.Offset), nil
}

func (sc *Scope) lend(b device.Buffer) (uintptr, error) {
	sharer, err := sc.sharer()
	if err != nil {
		return 0, err
	}
	placed, ok := b.(device.AddressedBuffer)
	if !ok {
		return 0, fmt.Errorf("%w: the buffer, of type %T, has no address", device.ErrUnsupported, b)
	}
	if err := sharer.Lend(sc.stream, b); err != nil {
		return 0, err
	}
	return placed.Address(), nil
}

// keep leaves the memory where it is until it is freed, even if it is forgotten.
func (s *storage) keep() {
	if s.lease != nil {
		s.lease.Keep()
		return
	}
	s.lent.Store(true)
	lentStorage.Store(s, nil)
	if s.freed.Load() { // Free may have looked first
		lentStorage.Delete(s)
	}
}

// Data returns the memory of a dense tensor in host memory, if it holds Go values
// of the given alignment. The memory stays where it is until it is freed.
func (t *Tensor) Data(alignment uintptr) ([]byte, error) {
	var sc Scope
	defer sc.End()
	if err := sc.Pin(t); err != nil {
		return nil, err
	}
	switch store := t.store; {
	case store.prepared != nil:
		return nil, errSealed
	case store.owner != nil:
		return nil, fmt.Errorf("the tensor is on %s, not in host memory; Values copies it", store.owner.Info().Name)
	case !t.view.IsDense():
		return nil, fmt.Errorf("a view of shape %s and strides %s is not dense; Values copies it", Format(t.view.Shape()), Format(t.view.Strides()))
	case t.view.Len() == 0:
		return nil, nil
	}
	span := t.view.Span()
	data := span.Buffer.(device.HostBuffer).Bytes()[span.Offset:][:span.Len:span.Len]
	switch lease := t.store.lease; {
	case address(data)%alignment != 0:
		return nil, fmt.Errorf("the tensor is not aligned to %d bytes; Values copies it", alignment)
	case t.view.DType == device.Bool && slices.Max(data) > 1:
		return nil, errors.New("the tensor holds bytes other than 0 and 1, which are no Go bools; Values converts them")
	case lease != nil && !hostmem.InGoHeap(lease.buffer): // in Go's heap, the slice itself keeps it
		lease.Keep()
	}
	return data, nil
}

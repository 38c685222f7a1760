package device

import (
	"errors"
	"fmt"
	"unsafe"
)

// A Buffer is a block of a device's memory. It must be comparable; a pointer is.
type Buffer interface {
	// Len returns the size in bytes.
	Len() int

	// Free gives the memory back, without waiting. Work that is already queued,
	// on any stream, still sees the buffer whole. Free is called once, from any
	// goroutine, and the buffer is not used afterwards.
	Free()
}

// A HostBuffer is a Buffer in the process's own address space.
type HostBuffer interface {
	Buffer

	// Bytes returns the memory itself, which is valid until Free.
	Bytes() []byte
}

// Host returns a buffer over the caller's memory. Its Free does nothing.
func Host(data []byte) HostBuffer { return &borrowed{data} }

type borrowed struct{ data []byte }

func (b *borrowed) Len() int      { return len(b.data) }
func (b *borrowed) Bytes() []byte { return b.data }
func (b *borrowed) Free()         {}

// A Span is a range of a buffer's bytes.
type Span struct {
	Buffer Buffer
	Offset int
	Len    int
}

// fits reports whether s has a buffer and lies in it.
func (s *Span) fits() bool {
	return s.Buffer != nil && s.Offset >= 0 && s.Len >= 0 && s.Len <= s.Buffer.Len()-s.Offset
}

// ValidateCopy reports why dst and src are not fit for [Device.Copy]: they must
// lie in their buffers, have one length, and not overlap.
func ValidateCopy(dst, src Span) error {
	for _, s := range [...]Span{dst, src} {
		if s.Buffer == nil {
			return errors.New("device: copy with a nil buffer")
		}
		if !s.fits() {
			return fmt.Errorf("device: %d bytes at offset %d do not lie in a buffer of %d", s.Len, s.Offset, s.Buffer.Len())
		}
	}
	if dst.Len != src.Len {
		return fmt.Errorf("device: copy of %d bytes into %d", src.Len, dst.Len)
	}
	if d, s, ok := starts(dst, src); ok && max(d, s)-min(d, s) < uintptr(dst.Len) {
		return errors.New("device: copy between overlapping spans")
	}
	return nil
}

// starts returns where two spans begin, if they are in one address space.
func starts(a, b Span) (aStart, bStart uintptr, ok bool) {
	if x, ok := a.Buffer.(AddressedBuffer); ok {
		if y, ok := b.Buffer.(AddressedBuffer); ok {
			return x.Address() + uintptr(a.Offset), y.Address() + uintptr(b.Offset), true
		}
	}
	aHost, aOK := a.Buffer.(HostBuffer)
	bHost, bOK := b.Buffer.(HostBuffer)
	if !aOK || !bOK {
		return uintptr(a.Offset), uintptr(b.Offset), a.Buffer == b.Buffer
	}
	aStart = uintptr(unsafe.Pointer(unsafe.SliceData(aHost.Bytes())))
	bStart = uintptr(unsafe.Pointer(unsafe.SliceData(bHost.Bytes())))
	return aStart + uintptr(a.Offset), bStart + uintptr(b.Offset), true
}

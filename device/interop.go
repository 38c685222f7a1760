package device

import (
	"errors"
	"fmt"
)

// A MemorySharer is a device that can exchange memory with other code in the
// process, by address. Its buffers are AddressedBuffers. A device that uses host
// memory shares it without this interface.
type MemorySharer interface {
	Device

	// Borrow returns a buffer over memory that other code owns, whose Free releases
	// nothing. The address is aligned for its elements, and is 0 only if bytes is.
	// Where the driver can tell that the range is not all this device's, that is an error.
	Borrow(address uintptr, bytes int) (Buffer, error)

	// Lend readies b for work that other code queues on s: such work sees what was
	// queued on s before, and b's memory is not reused until it has run.
	Lend(s Stream, b Buffer) error
}

// An AddressedBuffer is a Buffer at a fixed place in its device's address space.
// Two of them may overlap, if one is borrowed.
type AddressedBuffer interface {
	Buffer

	// Address returns where the first byte lies. It is asked only of a buffer that
	// is borrowed, lent or copied within its device, so others may be placed late.
	Address() uintptr
}

// A StreamWrapper is a device that can queue work on a stream that other code
// made. All its streams are NativeStreams.
type StreamWrapper interface {
	Device

	// WrapStream implements the function of that name.
	WrapStream(handle uintptr) (Stream, error)
}

// A NativeStream is a Stream that the device's driver knows by a handle.
type NativeStream interface {
	Stream

	// Handle implements [StreamHandle].
	Handle() (uintptr, error)
}

// WrapStream returns a stream of d that queues its work on the caller's own: a
// CUstream, where 0 is the legacy stream, or an aclrtStream. Closing it waits, but
// leaves the handle alive. A device without handles, such as the CPU, returns
// [ErrUnsupported].
func WrapStream(d Device, handle uintptr) (Stream, error) {
	switch d := d.(type) {
	case nil:
		return nil, errors.New("device.WrapStream: the device is nil")
	case StreamWrapper:
		return d.WrapStream(handle)
	}
	return nil, fmt.Errorf("device.WrapStream: %w: %s has no stream handles", ErrUnsupported, d.Info().Name)
}

// StreamHandle returns the driver's handle of s, on which other code may queue
// work in order with Sheaf's until s is closed. A stream without a handle, such as
// the CPU's, returns [ErrUnsupported].
func StreamHandle(s Stream) (uintptr, error) {
	switch s := s.(type) {
	case nil:
		return 0, errors.New("device.StreamHandle: the stream is nil")
	case NativeStream:
		return s.Handle()
	}
	return 0, fmt.Errorf("device.StreamHandle: %w: the stream has no handle", ErrUnsupported)
}

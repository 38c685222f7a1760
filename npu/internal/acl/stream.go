//go:build cgo && linux && (amd64 || arm64)

package acl

// #include "calls.h"
import "C"

// A Stream is a queue of work. One goroutine at a time may add to it.
type Stream struct {
	context *Context
	handle  C.uintptr_t
}

// NewStream returns a new stream.
func (c *Context) NewStream() (Stream, error) {
	var handle C.uintptr_t
	err := c.check(C.sheaf_create_stream(c.c, &handle))
	return Stream{c, handle}, err
}

// WrapStream returns the stream that has a handle.
func (c *Context) WrapStream(handle uintptr) Stream { return Stream{c, C.uintptr_t(handle)} }

// Handle returns the aclrtStream.
func (s Stream) Handle() uintptr { return uintptr(s.handle) }

// Destroy ends a stream that has been drained.
func (s Stream) Destroy() error {
	_, err := s.context.retry(func() C.sheaf_status { return C.sheaf_destroy_stream(s.context.c, s.handle) })
	return err
}

// Synchronize waits for the queued work. An error does not say whether the work
// failed or the wait did, but ACL reports a fault only once, so a second wait that
// succeeds shows that the stream is drained.
func (s Stream) Synchronize() (drained bool, err error) {
	return s.context.retry(func() C.sheaf_status { return C.sheaf_synchronize(s.context.c, s.handle) })
}

// Copy queues a copy of a positive number of bytes between aligned addresses.
func (s Stream) Copy(dst, src Address, bytes int) error {
	return s.context.check(C.sheaf_queue_copy(s.context.c, s.handle, C.uintptr_t(dst), C.uintptr_t(src), C.size_t(bytes)))
}

// Zero queues the clearing of a positive number of bytes.
func (s Stream) Zero(dst Address, bytes int) error {
	return s.context.check(C.sheaf_queue_zero(s.context.c, s.handle, C.uintptr_t(dst), C.size_t(bytes)))
}

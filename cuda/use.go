package cuda

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sheaf/sheaf/cuda/internal/driver"
	"github.com/sheaf/sheaf/device"
)

// errBehindCapture is the error for memory that cannot be reused yet, because there is no
// waiting for a stream while it is being captured.
var errBehindCapture = fmt.Errorf("%w: what is free is still in use by a stream that is being captured", device.ErrOutOfMemory)

// A use is a call on a stream that reads or writes a block of memory.
type use struct {
	stream *stream
	call   uint64
}

func (u use) pending() bool { return u.stream.finished.Load() < u.call }

// mark records e after u, unless u is finished. It may be called from any goroutine.
func (u use) mark(e driver.Event) (marked bool, err error) {
	s := u.stream
	s.handleMu.Lock()
	defer s.handleMu.Unlock()
	if !u.pending() {
		return false, nil
	}
	// A capture may begin at any moment. To record an event in it is harmless, but to wait for that is not.
	// The legacy stream is the exception: the record spoils a blocking stream's capture that begins
	// just after this test, and CUDA has no call that makes the two one step.
	if err := s.outsideCapture(); err != nil {
		return false, err
	}
	if err := s.gpu.driver.Record(e, s.handle); err != nil {
		return false, err
	}
	err = s.outsideCapture()
	return err == nil, err
}

// outsideCapture returns errBehindCapture if a capture keeps the host from waiting for s.
func (s *stream) outsideCapture() error {
	c, err := s.gpu.driver.CaptureOf(s.handle)
	if code, _ := errors.AsType[driver.Code](err); code.Fatal() {
		return err
	}
	if err != nil || c.Active() {
		return errBehindCapture
	}
	return nil
}

// wait returns when u is finished.
func (u use) wait() error {
	if !u.pending() {
		return nil
	}
	d := u.stream.gpu.driver
	e, err := d.NewEvent()
	if err != nil {
		return err
	}
	marked, err := u.mark(e)
	if marked {
		err = d.SyncEvent(e)
	}
	return cmp.Or(err, d.DestroyEvent(e))
}

// follow makes later work on s wait for u, without waiting itself.
func (s *stream) follow(u use) error {
	if u.stream == s || !u.pending() {
		return nil
	}
	marked, err := u.mark(s.event)
	if marked {
		err = s.gpu.driver.Await(s.handle, s.event)
	}
	return err
}

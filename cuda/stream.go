package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/sheaf/sheaf/cuda/internal/driver"
	"github.com/sheaf/sheaf/cuda/internal/plan"
	"github.com/sheaf/sheaf/device"
)

const statusBytes = int(unsafe.Sizeof(plan.Status{}))

// A stream numbers its calls, so that the pool can tell which are finished.
type stream struct {
	gpu    *gpu
	handle driver.Stream
	event  driver.Event // for waiting on other streams
	status *buffer      // where kernels record a failure
	mirror []byte       // pinned memory that the status is read into
	queue  queue

	mailbox *plan.Status // pinned memory that failures are moved to, if the stream is polled

	native  driver.Stream // the handle as other code knows it
	wrapped bool          // other code owns the handle
	shared  bool          // other code has the handle, and may begin a capture
	capture *capture      // which takes the stream's work, if any does
	graphs  map[*Graph]struct{}

	issued   atomic.Uint64
	finished atomic.Uint64
	closed   atomic.Bool
	handleMu sync.Mutex // held by another stream while it uses the handle, and to destroy it
}

// Stream implements [device.Device].
func (g *gpu) Stream() (device.Stream, error) {
	s := &stream{gpu: g}
	if err := g.call(s.open); err != nil {
		return nil, err
	}
	return s, nil
}

// open readies a new or wrapped stream, and adds it to its device.
func (s *stream) open() (err error) {
	g := s.gpu
	defer func() {
		if err != nil {
			_ = s.release() // err says more
		}
	}()
	if err = g.withRoom(s.acquire); err != nil {
		return err
	}
	if s.status, err = g.alloc(int64(statusBytes)); err != nil {
		return err
	}
	switch now, failure := s.foreignCapture(); {
	case failure != nil:
		err = failure
	case now.Active():
		err = s.status.prefill(func(aside driver.Stream) error { return g.driver.Zero(aside, s.status.address, statusBytes) })
	default:
		err = s.clearStatus()
	}
	if err != nil {
		return err
	}
	s.graphs = map[*Graph]struct{}{}
	s.queue.stream, s.queue.planner = s, plan.New(&s.queue, s.status.address, g.limits)
	g.streamsMu.Lock()
	defer g.streamsMu.Unlock()
	g.streams[s] = struct{}{}
	return nil
}

// acquire gets those of the driver's resources that s still lacks.
func (s *stream) acquire() (err error) {
	d := s.gpu.driver
	if s.handle == 0 && !s.wrapped {
		s.handle, err = d.NewStream()
		s.native = s.handle
	}
	if err == nil && s.event == 0 {
		s.event, err = d.NewEvent()
	}
	if err == nil {
		s.mirror, err = s.gpu.mirrors.get(d)
	}
	return err
}

func (s *stream) clearStatus() error {
	s.issued.Add(1)
	if err := s.status.useOn(s); err != nil {
		return err
	}
	return s.gpu.driver.Zero(s.handle, s.status.address, statusBytes)
}

// Device implements [device.Stream].
func (s *stream) Device() device.Device { return s.gpu }

// call runs f with the context current, unless the stream is closed, or its device is closed or lost.
func (s *stream) call(f func() error) error {
	return s.gpu.call(func() error {
		if s.closed.Load() {
			return fmt.Errorf("%s: the stream is %w", s.gpu.info.Name, device.ErrClosed)
		}
		return f()
	})
}

// usable returns the error that any call on s would.
func (s *stream) usable() error { return s.call(func() error { return nil }) }

// Sync implements [device.Stream].
func (s *stream) Sync() error { return s.call(s.sync) }

// wait returns when all work on s is finished.
func (s *stream) wait() error {
	call := s.issued.Add(1)
	if err := s.gpu.driver.SyncStream(s.handle); err != nil {
		return err
	}
	s.finished.Store(call)
	return nil
}

// sync waits for s, and returns the first failure of its kernels since the last report.
func (s *stream) sync() error {
	if err := s.refuseInCapture("wait"); err != nil {
		return err
	}
	d, reads := s.gpu.driver, s.queue.planner.MayHaveFailed()
	if reads {
		if err := d.Download(s.handle, s.mirror, s.status.address); err != nil {
			return err
		}
	}
	if err := s.wait(); err != nil {
		return err
	}
	var status plan.Status
	if reads {
		copy(unsafe.Slice((*byte)(unsafe.Pointer(&status)), statusBytes), s.mirror)
	}
	posted := s.TakeFailure()
	if failure := s.queue.planner.Failure(&status); failure != nil {
		return cmp.Or(s.clearStatus(), posted, failure)
	}
	return posted
}

// Close implements [device.Stream]. During a capture it fails, and leaves the stream open.
func (s *stream) Close() error {
	if s.closed.Load() {
		return nil
	}
	return s.gpu.unlessClosed(func() error {
		if err := s.refuseInCapture("close it"); errors.Is(err, errCapturing) {
			return err
		}
		return s.close()
	})
}

func (s *stream) close() error {
	s.gpu.streamsMu.Lock()
	delete(s.gpu.streams, s)
	graphs := slices.Collect(maps.Keys(s.graphs))
	s.gpu.streamsMu.Unlock()
	err := s.sync()
	for _, g := range graphs {
		if g.capture == s.capture { // the device is closed inside Record
			err = cmp.Or(err, g.end())
		}
		err = cmp.Or(err, g.release())
	}
	return cmp.Or(err, s.release())
}

// release waits for the stream and gives back all that it holds.
func (s *stream) release() error {
	d := s.gpu.driver
	var err error
	s.handleMu.Lock()
	defer s.handleMu.Unlock()
	if (s.wrapped || s.handle != 0) && s.outsideCapture() == nil {
		err = d.SyncStream(s.handle)
	}
	if !s.wrapped && s.handle != 0 {
		err = cmp.Or(err, d.DestroyStream(s.handle))
	}
	s.finished.Store(math.MaxUint64)
	s.closed.Store(true)
	if s.event != 0 {
		err = cmp.Or(err, d.DestroyEvent(s.event))
	}
	if s.mirror != nil {
		s.gpu.mirrors.put(s.mirror)
	}
	s.releaseMailbox()
	if s.status != nil {
		s.status.Free()
	}
	return err
}

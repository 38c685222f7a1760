package cuda

import (
	"cmp"
	"fmt"
	"math"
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
	queue  queue

	issued   uint64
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

func (s *stream) open() (err error) {
	g := s.gpu
	defer func() {
		if err != nil {
			_ = s.release() // err says more
		}
	}()
	if s.handle, err = g.driver.NewStream(); err != nil {
		return err
	}
	if s.event, err = g.driver.NewEvent(); err != nil {
		return err
	}
	if s.status, err = g.alloc(int64(statusBytes), nil); err != nil {
		return err
	}
	s.queue.stream, s.queue.planner = s, plan.New(&s.queue, s.status.address, g.limits)
	if err = s.clearStatus(); err != nil {
		return err
	}
	g.streamsMu.Lock()
	defer g.streamsMu.Unlock()
	g.streams[s] = struct{}{}
	return nil
}

func (s *stream) clearStatus() error {
	s.issued++
	if err := s.status.useOn(s); err != nil {
		return err
	}
	return s.gpu.driver.Zero(s.handle, s.status.address, statusBytes)
}

// Device implements [device.Stream].
func (s *stream) Device() device.Device { return s.gpu }

// call is gpu.call for a stream that may be closed.
func (s *stream) call(f func() error) error {
	return s.gpu.call(func() error {
		if s.closed.Load() {
			return fmt.Errorf("%s: the stream is %w", s.gpu.info.Name, device.ErrClosed)
		}
		return f()
	})
}

// Sync implements [device.Stream].
func (s *stream) Sync() error { return s.call(s.sync) }

func (s *stream) sync() error {
	var status plan.Status
	var err error
	if s.queue.planner.MayHaveFailed() {
		err = s.gpu.staging.download(s.handle, unsafe.Slice((*byte)(unsafe.Pointer(&status)), statusBytes), s.status.address)
	} else {
		err = s.gpu.driver.SyncStream(s.handle)
	}
	if err != nil {
		return err
	}
	s.finished.Store(s.issued)
	if failure := s.queue.planner.Failure(&status); failure != nil {
		return cmp.Or(s.clearStatus(), failure)
	}
	return nil
}

// Close implements [device.Stream].
func (s *stream) Close() error {
	g := s.gpu
	g.life.RLock()
	defer g.life.RUnlock()
	if s.closed.Load() || g.closed {
		return nil
	}
	return g.explain(g.bound(s.close))
}

func (s *stream) close() error {
	s.gpu.streamsMu.Lock()
	delete(s.gpu.streams, s)
	s.gpu.streamsMu.Unlock()
	return cmp.Or(s.sync(), s.release())
}

// release waits for the stream and gives back all that it holds.
func (s *stream) release() error {
	d := s.gpu.driver
	var err error
	s.handleMu.Lock()
	defer s.handleMu.Unlock()
	if s.handle != 0 {
		err = cmp.Or(d.SyncStream(s.handle), d.DestroyStream(s.handle))
	}
	s.finished.Store(math.MaxUint64)
	s.closed.Store(true)
	if s.event != 0 {
		err = cmp.Or(err, d.DestroyEvent(s.event))
	}
	if s.status != nil {
		s.status.Free()
	}
	return err
}

// A use is a call on a stream that reads or writes a block of memory.
type use struct {
	stream *stream
	call   uint64
}

func (u use) pending() bool { return u.stream.finished.Load() < u.call }

// with calls f with the handle of the stream, unless the use is finished.
func (u use) with(f func(driver.Stream) error) error {
	if !u.pending() {
		return nil
	}
	u.stream.handleMu.Lock()
	defer u.stream.handleMu.Unlock()
	if !u.pending() {
		return nil
	}
	return f(u.stream.handle)
}

// follow makes later work on s wait for u, without waiting itself.
func (s *stream) follow(u use) error {
	if u.stream == s {
		return nil
	}
	return u.with(func(other driver.Stream) error {
		d := s.gpu.driver
		if err := d.Record(s.event, other); err != nil {
			return err
		}
		return d.Await(s.handle, s.event)
	})
}

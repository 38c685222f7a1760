package cuda

import (
	"cmp"
	"fmt"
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
	if err = g.withRoom(s.acquire); err != nil {
		return err
	}
	if s.status, err = g.alloc(int64(statusBytes)); err != nil {
		return err
	}
	if err = s.clearStatus(); err != nil {
		return err
	}
	s.queue.stream, s.queue.planner = s, plan.New(&s.queue, s.status.address, g.limits)
	g.streamsMu.Lock()
	defer g.streamsMu.Unlock()
	g.streams[s] = struct{}{}
	return nil
}

// acquire gets those of the driver's resources that s still lacks.
func (s *stream) acquire() (err error) {
	d := s.gpu.driver
	if s.handle == 0 {
		s.handle, err = d.NewStream()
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
	d, reads := s.gpu.driver, s.queue.planner.MayHaveFailed()
	if reads {
		if err := d.Download(s.handle, s.mirror, s.status.address); err != nil {
			return err
		}
	}
	if err := d.SyncStream(s.handle); err != nil {
		return err
	}
	var status plan.Status
	if reads {
		copy(unsafe.Slice((*byte)(unsafe.Pointer(&status)), statusBytes), s.mirror)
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
	if s.mirror != nil {
		s.gpu.mirrors.put(s.mirror)
	}
	if s.status != nil {
		s.status.Free()
	}
	return err
}

// mirrors are pieces of pinned memory, each the size of a status. They are kept for
// the life of the process, because pinning is slow and unpinning waits for the GPU.
type mirrors struct {
	mu   sync.Mutex
	idle [][]byte
}

func (m *mirrors) get(d driver.Driver) ([]byte, error) {
	const perAllocation = 64
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.idle) == 0 {
		memory, err := d.AllocPinned(perAllocation * statusBytes)
		if err != nil {
			return nil, err
		}
		m.idle = slices.Collect(slices.Chunk(memory, statusBytes))
	}
	last := len(m.idle) - 1
	mirror := m.idle[last]
	m.idle = m.idle[:last]
	return mirror, nil
}

func (m *mirrors) put(mirror []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.idle = append(m.idle, mirror)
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

package cuda

import (
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/sheaf/sheaf/cuda/internal/plan"
	"github.com/sheaf/sheaf/internal/poll"
)

var _ poll.Stream = (*stream)(nil)

// StartPolling implements [poll.Stream].
func (s *stream) StartPolling() error {
	return s.gpu.submit(s, func(q *queue) {
		if q.planner.LoadPost(); q.err != nil {
			return
		}
		memory, err := s.gpu.mirrors.get(s.gpu.driver)
		if q.Fail(err); err == nil {
			clear(memory)
			s.mailbox = (*plan.Status)(unsafe.Pointer(&memory[0]))
		}
	})
}

// EndOp implements [poll.Stream]. Kernels reach pinned memory by the host's own address.
func (s *stream) EndOp() error {
	return s.gpu.submit(s, func(q *queue) { q.planner.Post(uint64(uintptr(unsafe.Pointer(s.mailbox)))) })
}

// HasFailure implements [poll.Stream].
func (s *stream) HasFailure() bool {
	return s.mailbox != nil && atomic.LoadUint64(&s.mailbox.Launch) != 0
}

// TakeFailure implements [poll.Stream].
func (s *stream) TakeFailure() error {
	if s.closed.Load() || !s.HasFailure() {
		return nil
	}
	defer atomic.StoreUint64(&s.mailbox.Launch, 0)
	return s.queue.planner.Explain(s.mailbox)
}

// SyncDevice implements [poll.Stream].
func (s *stream) SyncDevice() error {
	g := s.gpu
	return s.call(func() error {
		if g.isCaptured() {
			return fmt.Errorf("%s: cannot wait %w", g.info.Name, errCapturing)
		}
		return g.driver.SyncContext()
	})
}

// isCaptured reports whether any of the device's streams is under capture.
func (g *gpu) isCaptured() bool {
	g.streamsMu.Lock()
	defer g.streamsMu.Unlock()
	for s := range g.streams {
		if now, _ := g.driver.CaptureOf(s.handle); now.Active() { // the wait reports any failure
			return true
		}
	}
	return false
}

// releaseMailbox gives the mailbox back, unless a graph may yet write to it.
func (s *stream) releaseMailbox() {
	if s.mailbox != nil && !s.queue.planner.MayHaveFailed() {
		s.gpu.mirrors.put(unsafe.Slice((*byte)(unsafe.Pointer(s.mailbox)), statusBytes))
	}
}

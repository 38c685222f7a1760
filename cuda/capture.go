package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/sheaf/sheaf/cuda/internal/driver"
)

var errCapturing = errors.New("while the stream is being recorded or captured")

// A capture holds the memory of one graph, which [Record] or other code makes. A graph's
// addresses are frozen, so that memory stays out of the pool for as long as the graph lasts.
type capture struct {
	handle  driver.Stream  // which takes the work
	foreign driver.Capture // if other code began it
	refusal error          // of the first call that a capture does not allow

	scratch []block // the calls of one graph share these
	taken   int     // the first so many serve the current call

	mu   sync.Mutex
	held map[*buffer]struct{}
}

// beginCapture sends the work of later calls to c.
func (s *stream) beginCapture(c *capture) {
	c.held = map[*buffer]struct{}{}
	s.capture = c
	q := &s.queue
	q.use(s.status)
	q.planner.BeginGraph(q.newScratch(8).address)
}

func (s *stream) endCapture() {
	s.capture = nil
	s.queue.planner.EndGraph()
}

// recording reports whether a call of Record is in progress.
func (s *stream) recording() bool { return s.capture != nil && !s.capture.foreign.Active() }

// foreignCapture returns the capture that other code has begun on s, if any.
func (s *stream) foreignCapture() (driver.Capture, error) {
	if !s.shared || s.recording() {
		return driver.Capture{}, nil
	}
	return s.gpu.driver.CaptureOf(s.native)
}

// joinCapture keeps s in step with the captures that other code begins and ends.
func (s *stream) joinCapture() {
	now, err := s.foreignCapture()
	if s.queue.Fail(err); err != nil || s.recording() || s.capture != nil && s.capture.foreign == now {
		return
	}
	if s.capture != nil {
		s.endCapture()
	}
	if !now.Active() {
		return
	}
	c := &capture{handle: s.native, foreign: now}
	if s.queue.Fail(s.gpu.driver.AfterGraph(now.Graph, func() { c.release(nil) })); s.queue.err != nil {
		return
	}
	if s.beginCapture(c); s.queue.err != nil {
		s.endCapture() // so that the next call tries again
	}
}

// refuseInCapture returns an error, and leaves the capture as it is, if s is being captured.
// Record fails with that error even if its work ignores it.
func (s *stream) refuseInCapture(action string) error {
	now, err := s.foreignCapture()
	if err != nil || !now.Active() && !s.recording() {
		return err
	}
	err = fmt.Errorf("%s: cannot %s %w", s.gpu.info.Name, action, errCapturing)
	if s.recording() {
		s.capture.refusal = cmp.Or(s.capture.refusal, err)
	}
	return err
}

// hold keeps the memory of b for the graph.
func (c *capture) hold(b *buffer, s *stream) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, ok := c.held[b]; ok {
		b.mu.Lock()
		defer b.mu.Unlock()
		return b.place(s) // which fails if b has been freed since
	}
	err := b.hold(s)
	if err == nil {
		c.held[b] = struct{}{}
	}
	return err
}

// release gives up the graph's memory. Replays may still be queued on s, if it is not nil.
func (c *capture) release(s *stream) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for b := range c.held {
		b.release(s)
	}
	clear(c.held)
}

// takeScratch returns the smallest block of the graph's that fits and that the current
// call does not use yet, or else a new one.
func (c *capture) takeScratch(q *queue, bytes int64) block {
	best := -1
	for i := c.taken; i < len(c.scratch); i++ {
		if size := c.scratch[i].size; size >= bytes && (best < 0 || size < c.scratch[best].size) {
			best = i
		}
	}
	if best < 0 {
		b := q.newScratch(bytes)
		if q.err != nil {
			return b
		}
		best, c.scratch = len(c.scratch), append(c.scratch, b)
	}
	c.scratch[c.taken], c.scratch[best] = c.scratch[best], c.scratch[c.taken]
	c.taken++
	return c.scratch[c.taken-1]
}

// prefill writes a new buffer at once, by work on a stream of its own, which no capture takes.
func (b *buffer) prefill(work func(driver.Stream) error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.settle(nil); err != nil {
		return err
	}
	d := b.gpu.driver
	aside, err := d.NewStream()
	if err != nil {
		return err
	}
	return cmp.Or(work(aside), d.SyncStream(aside), d.DestroyStream(aside))
}

package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/sheaf/sheaf/cuda/internal/driver"
	"github.com/sheaf/sheaf/device"
)

// A Graph is work that [Record] has recorded on a stream. It holds the memory of its
// tensors, even of those that have been freed, and its scratch memory, until it or its
// stream is closed. Borrowed memory stays its owner's to keep alive.
type Graph struct {
	stream  *stream
	capture *capture

	mu         sync.Mutex
	executable driver.Executable // 0 once closed
}

// Record waits for s, and calls work. What work queues on s is recorded, not run: Sheaf's
// ops, and any that other code queues on the handle of s, unless that is a default stream.
// The results of the ops have no contents until the first replay. An upload is recorded
// with the values that it had.
//
// If work returns an error or tries to wait for s, Record returns that error, and nothing
// runs. A stream of any other device is [device.ErrUnsupported].
func Record(s device.Stream, work func() error) (*Graph, error) {
	own, ok := s.(*stream)
	switch {
	case s == nil || ok && own == nil || work == nil:
		return nil, errors.New("cuda.Record: the stream or the work is nil")
	case !ok:
		return nil, fmt.Errorf("cuda.Record: %w: the stream is not one of this package's", device.ErrUnsupported)
	}
	g := &Graph{stream: own, capture: new(capture)}
	if err := g.record(work); err != nil {
		return nil, fmt.Errorf("cuda.Record: %w", err)
	}
	return g, nil
}

func (g *Graph) record(work func() error) (err error) {
	s := g.stream
	if err := s.call(g.begin); err != nil {
		return err
	}
	returned := false
	defer func() { // work may panic
		if err = cmp.Or(err, s.gpu.unlessClosed(g.end), s.usable(), g.capture.refusal); err != nil || !returned {
			_ = g.Close() // err says more
		}
	}()
	if err = s.gpu.submit(s, func(*queue) { s.beginCapture(g.capture) }); err == nil {
		err = work()
	}
	returned = true
	return err
}

func (g *Graph) begin() (err error) {
	s, c, d := g.stream, g.capture, g.stream.gpu.driver
	// Nothing can wait for a stream in a capture, so none of its memory may be left pending.
	if err := s.refuseInCapture("record another graph"); err != nil {
		return err
	}
	if err := s.wait(); err != nil {
		return err
	}
	if c.handle = s.handle; c.handle <= driver.PerThread { // the legacy stream cannot be captured
		if c.handle, err = d.NewStream(); err != nil {
			return err
		}
	}
	if err := d.BeginCapture(c.handle); err != nil {
		return cmp.Or(err, g.dropSubstitute())
	}
	s.capture = c
	s.gpu.streamsMu.Lock()
	defer s.gpu.streamsMu.Unlock()
	s.graphs[g] = struct{}{}
	return nil
}

// dropSubstitute destroys the stream that was captured in place of the legacy one, if any was.
func (g *Graph) dropSubstitute() error {
	if g.capture.handle == g.stream.handle {
		return nil
	}
	return g.stream.gpu.driver.DestroyStream(g.capture.handle)
}

func (g *Graph) end() (err error) {
	g.stream.endCapture()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.executable, err = g.stream.gpu.driver.EndCapture(g.capture.handle)
	return cmp.Or(err, g.dropSubstitute())
}

// Replay queues the recorded work on its stream, as one launch. The work reads the present
// contents of its tensors, and the next wait reports a bad index as it would for the op.
// Like an op, Replay is for the goroutine that is using the stream.
func (g *Graph) Replay() error {
	if g == nil || g.stream == nil {
		return errors.New("cuda: the graph was not made by Record")
	}
	s := g.stream
	return s.call(func() error {
		if err := s.refuseInCapture("replay a graph"); err != nil {
			return err
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.executable == 0 {
			return fmt.Errorf("%s: the graph is %w", s.gpu.info.Name, device.ErrClosed)
		}
		return s.gpu.driver.LaunchGraph(s.handle, g.executable)
	})
}

// Close releases the graph, without waiting: queued replays still run. It may be repeated.
func (g *Graph) Close() error {
	if g == nil || g.stream == nil {
		return nil
	}
	return g.stream.gpu.unlessClosed(g.release)
}

func (g *Graph) release() error {
	s := g.stream
	s.gpu.streamsMu.Lock()
	delete(s.graphs, g)
	s.gpu.streamsMu.Unlock()

	g.mu.Lock()
	defer g.mu.Unlock()
	g.capture.release(s)
	x := g.executable
	if g.executable = 0; x == 0 {
		return nil
	}
	return s.gpu.driver.DestroyExecutable(x)
}

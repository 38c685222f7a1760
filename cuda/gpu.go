package cuda

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/sheaf/sheaf/cuda/internal/plan"
	"github.com/sheaf/sheaf/device"
)

// A gpu is one open of a card, with its own memory and streams.
type gpu struct {
	*card
	pool    *pool
	staging staging

	life   sync.RWMutex // read-locked by every call, so that Close waits for them
	closed bool

	streamsMu sync.Mutex // also guards their graphs
	streams   map[*stream]struct{}
}

func newGPU(c *card) *gpu {
	g := &gpu{card: c, staging: newStaging(c), streams: map[*stream]struct{}{}}
	g.pool = newPool(c.driver, g.call)
	c.poolsMu.Lock()
	defer c.poolsMu.Unlock()
	c.pools[g.pool] = struct{}{}
	return g
}

// Info implements [device.Device].
func (g *gpu) Info() device.Info { return g.info }

// call runs f with the context current, unless the device is closed or lost.
func (g *gpu) call(f func() error) error {
	return g.ifUsable(func() error { return g.bound(f) })
}

// unlessClosed runs release with the context current, even if the device is lost.
// It does nothing if the device is closed, since that has released everything.
func (g *gpu) unlessClosed(release func() error) error {
	g.life.RLock()
	defer g.life.RUnlock()
	if g.closed {
		return nil
	}
	return g.explain(g.bound(release))
}

// ifUsable runs f unless the device is closed or lost.
func (g *gpu) ifUsable(f func() error) error {
	g.life.RLock()
	defer g.life.RUnlock()
	if g.closed {
		return fmt.Errorf("%s: the device is %w", g.info.Name, device.ErrClosed)
	}
	if code := g.lost.Load(); code != nil {
		return g.explain(*code)
	}
	return g.explain(f())
}

// Alloc implements [device.Device].
func (g *gpu) Alloc(bytes int) (device.Buffer, error) {
	if bytes < 0 {
		return nil, fmt.Errorf("%s: cannot allocate %d bytes", g.info.Name, bytes)
	}
	var b *buffer
	err := g.ifUsable(func() (err error) {
		b, err = g.alloc(int64(bytes))
		return err
	})
	if err != nil {
		return nil, err
	}
	return b, nil
}

// Takes implements [device.Taker].
func (g *gpu) Takes(k device.Kernel) bool { return plan.Takes(k) }

// PreparedBytes implements [device.Preparer].
func (g *gpu) PreparedBytes(entries, bound int) int { return g.limits.PreparedBytes(entries, bound) }

// Launch implements [device.Device].
func (g *gpu) Launch(s device.Stream, k device.Kernel) error {
	if k == nil {
		return fmt.Errorf("%s: nil kernel", g.info.Name)
	}
	return g.submit(s, func(q *queue) {
		if err := k.Validate(); err != nil {
			q.Fail(err)
			return
		}
		q.planner.Run(k)
	})
}

// submit lets work add to one of the device's streams.
func (g *gpu) submit(to device.Stream, work func(*queue)) error {
	s, ok := to.(*stream)
	if !ok || s == nil || s.gpu != g {
		return fmt.Errorf("%s: the stream belongs to another device", g.info.Name)
	}
	return s.call(func() error {
		if s.queue.begin(); s.queue.err == nil {
			work(&s.queue)
		}
		return s.queue.end()
	})
}

// Close implements [device.Device]. It returns a failure that a stream has yet to report.
func (g *gpu) Close() error {
	g.life.Lock()
	defer g.life.Unlock()
	if g.closed {
		return nil
	}
	g.closed = true
	defer func() {
		g.poolsMu.Lock()
		defer g.poolsMu.Unlock()
		delete(g.pools, g.pool)
	}()
	return g.explain(g.bound(func() error {
		var err error
		for s := range g.streams {
			err = cmp.Or(err, s.close())
		}
		return cmp.Or(err, g.staging.close(), g.pool.close())
	}))
}

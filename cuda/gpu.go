package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/sheaf/sheaf/cuda/internal/driver"
	"github.com/sheaf/sheaf/device"
)

// A gpu is one open of a card, with its own memory and streams.
type gpu struct {
	*card
	pool    *pool
	staging staging

	life   sync.RWMutex // read-locked by every call, so that Close waits for them
	closed bool

	streamsMu sync.Mutex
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

// bound runs f with the context current. Contexts belong to OS threads, so the
// goroutine stays on its thread meanwhile. A thread that had another context gets
// it back. One that had none keeps ours, as it would under the CUDA runtime.
func (c *card) bound(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before, err := c.driver.Current()
	if err == nil && before != c.context {
		err = c.driver.SetCurrent(c.context)
	}
	if err != nil {
		return err
	}
	err = f()
	if before != c.context && before != 0 {
		err = cmp.Or(err, c.driver.SetCurrent(before))
	}
	return err
}

// call runs f, bound, unless the device is closed or lost.
func (g *gpu) call(f func() error) error {
	g.life.RLock()
	defer g.life.RUnlock()
	if g.closed {
		return fmt.Errorf("%s: the device is %w", g.info.Name, device.ErrClosed)
	}
	if code := g.lost.Load(); code != nil {
		return g.explain(*code)
	}
	return g.explain(g.bound(f))
}

// explain puts an error of the driver in the terms of package device.
func (c *card) explain(err error) error {
	if err == nil {
		return nil
	}
	code, ok := errors.AsType[driver.Code](err)
	switch {
	case !ok:
		return err
	case code.Fatal():
		c.lost.CompareAndSwap(nil, &code)
		return fmt.Errorf("%s: %w: %w", c.info.Name, device.ErrDeviceLost, err)
	case code == driver.OutOfMemory:
		return fmt.Errorf("%s: %w: %w", c.info.Name, device.ErrOutOfMemory, err)
	}
	return fmt.Errorf("%s: %w", c.info.Name, err)
}

// Alloc implements [device.Device].
func (g *gpu) Alloc(bytes int) (device.Buffer, error) {
	if bytes < 0 {
		return nil, fmt.Errorf("%s: cannot allocate %d bytes", g.info.Name, bytes)
	}
	var b *buffer
	err := g.call(func() (err error) {
		b, err = g.alloc(int64(bytes))
		return err
	})
	if err != nil {
		return nil, err
	}
	return b, nil
}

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
		s.queue.begin()
		work(&s.queue)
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

package cuda

import (
	"cmp"
	"errors"
	"math/bits"
	"slices"
	"sync"
	"time"

	"github.com/sheaf/sheaf/cuda/internal/driver"
)

const (
	// minBlock is the driver's own granule.
	minBlock = 512
	// classBits gives eight sizes to each doubling, so at most a ninth of a block is wasted.
	classBits = 3
	// keepFor is the least time that an idle block waits for reuse, and half the most.
	// A program that needs a block less often loses little to the driver's allocator.
	keepFor = 5 * time.Second
)

// A block is one allocation from the driver, or the part of one from a borrowed address on.
type block struct {
	address driver.Address
	size    int64
	earlier []use // by the buffers that had the block before, and perhaps still queued
	stale   bool  // it has lain idle through one sweep
}

// readyFor reports whether s can use b without waiting for another stream. If s is nil, any stream can.
func (b block) readyFor(s *stream) bool {
	return !slices.ContainsFunc(b.earlier, func(u use) bool { return u.stream != s && u.pending() })
}

// A pool keeps freed blocks for reuse, since the driver's allocator is slow and
// its free waits for the whole GPU.
//
// A block is reused at once, even while queued work still needs it. The stream
// that did that work needs nothing more. Any other gets a different block, or
// waits for that work if memory is short.
type pool struct {
	driver driver.Driver
	call   func(func() error) error // binds the context, unless the device is closed or lost

	trimming sync.Mutex // held while blocks are on their way to the driver

	mu      sync.Mutex
	idle    map[int64][]block // by size, the latest last
	all     map[driver.Address]struct{}
	sweeper *time.Timer // set while any block is idle
}

func newPool(d driver.Driver, call func(func() error) error) *pool {
	return &pool{driver: d, call: call, idle: map[int64][]block{}, all: map[driver.Address]struct{}{}}
}

func roundUp(n, multiple int64) int64 { return (n + multiple - 1) / multiple * multiple }

func sizeClass(bytes int64) int64 {
	step := int64(1) << max(bits.Len64(uint64(bytes))-1-classBits, 0)
	return roundUp(max(bytes, 1), max(step, minBlock))
}

// reuse takes the latest idle block of a size that passes the test.
func (p *pool) reuse(size int64, suits func(block) bool) (block, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle[size]
	for i, b := range slices.Backward(idle) {
		if suits(b) {
			p.idle[size] = slices.Delete(idle, i, i+1)
			return b, true
		}
	}
	return block{}, false
}

// exchange trades b for a block that is ready for s, if there is memory for one.
func (p *pool) exchange(b block, s *stream) block {
	other, ok := p.reuse(b.size, func(idle block) bool { return idle.readyFor(s) })
	if !ok {
		var err error
		if other, err = p.grow(b.size); err != nil {
			return b
		}
	}
	p.put(b)
	return other
}

func (p *pool) grow(size int64) (block, error) {
	address, err := p.driver.Alloc(int(size))
	if err != nil {
		return block{}, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.all[address] = struct{}{}
	return block{address: address, size: size}, nil
}

func (p *pool) put(b block) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle == nil {
		return
	}
	b.stale = false
	p.idle[b.size] = append(p.idle[b.size], b)
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(keepFor, p.sweep)
	}
}

// sweep gives back the blocks that were already idle at the last sweep.
func (p *pool) sweep() {
	// A failure that matters loses the device, which the next call reports.
	_ = p.call(func() error {
		defer p.age()
		return p.trim(func(b block) bool { return b.stale })
	})
}

// age marks the idle blocks for the next sweep, which comes only if there are any.
func (p *pool) age() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		p.sweeper = nil
		return
	}
	for _, idle := range p.idle {
		for i := range idle {
			idle[i].stale = true
		}
	}
	p.sweeper.Reset(keepFor)
}

// remove takes the idle blocks that unwanted picks out of the pool.
func (p *pool) remove(unwanted func(block) bool) (removed []block) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for size, idle := range p.idle {
		p.idle[size] = slices.DeleteFunc(idle, func(b block) bool {
			if !unwanted(b) {
				return false
			}
			removed = append(removed, b)
			return true
		})
		if len(p.idle[size]) == 0 {
			delete(p.idle, size)
		}
	}
	return removed
}

// trim gives idle blocks back to the driver, once no queued work needs them.
// It keeps those whose work it cannot wait for.
func (p *pool) trim(unwanted func(block) bool) error {
	p.trimming.Lock()
	defer p.trimming.Unlock()
	var err error
	for _, b := range p.remove(unwanted) {
		var waiting error
		for _, u := range b.earlier {
			waiting = cmp.Or(waiting, u.wait())
		}
		if waiting != nil {
			if p.put(b); !errors.Is(waiting, errBehindCapture) {
				err = cmp.Or(err, waiting)
			}
			continue
		}
		p.mu.Lock()
		delete(p.all, b.address)
		p.mu.Unlock()
		err = cmp.Or(err, p.driver.Free(b.address))
	}
	return err
}

// close frees every block, in use or not. No stream may be left.
func (p *pool) close() error {
	p.trimming.Lock() // another open of the card may be emptying this pool, and would free its blocks again
	defer p.trimming.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	var err error
	for address := range p.all {
		err = cmp.Or(err, p.driver.Free(address))
	}
	if p.sweeper != nil {
		p.sweeper.Stop()
	}
	p.idle, p.all, p.sweeper = nil, nil, nil
	return err
}

// withRoom calls f. If that runs out of memory, it empties the pools of every open
// of the card, and tries once more.
func (c *card) withRoom(f func() error) error {
	if err := f(); err == nil || !errors.Is(err, driver.OutOfMemory) {
		return err
	}
	c.poolsMu.Lock()
	defer c.poolsMu.Unlock()
	for p := range c.pools {
		if err := p.trim(func(block) bool { return true }); err != nil {
			return err
		}
	}
	return f()
}

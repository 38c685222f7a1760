package cuda

import (
	"cmp"
	"errors"
	"math/bits"
	"slices"
	"sync"

	"github.com/sheaf/sheaf/cuda/internal/driver"
)

const (
	// minBlock is the driver's own granule.
	minBlock = 512
	// classBits gives eight sizes to each doubling, so at most a ninth of a block is wasted.
	classBits = 3
)

// A block is one allocation from the driver.
type block struct {
	address driver.Address
	size    int64
	earlier []use // by the buffers that had the block before, and perhaps still queued
}

// readyFor reports whether s can use b without waiting for another stream.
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

	mu   sync.Mutex
	idle map[int64][]block // by size, the latest last
	all  map[driver.Address]struct{}
}

func newPool(d driver.Driver) pool {
	return pool{driver: d, idle: map[int64][]block{}, all: map[driver.Address]struct{}{}}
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
	if p.idle != nil {
		p.idle[b.size] = append(p.idle[b.size], b)
	}
}

// trim gives every idle block back to the driver, once no queued work needs it.
func (p *pool) trim() error {
	var blocks []block
	p.mu.Lock()
	for _, idle := range p.idle {
		blocks = append(blocks, idle...)
	}
	clear(p.idle)
	for _, b := range blocks {
		delete(p.all, b.address)
	}
	p.mu.Unlock()

	var err error
	for _, b := range blocks {
		for _, u := range b.earlier {
			err = cmp.Or(err, u.with(p.driver.SyncStream))
		}
		err = cmp.Or(err, p.driver.Free(b.address))
	}
	return err
}

// close frees every block, in use or not. No stream may be left.
func (p *pool) close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var err error
	for address := range p.all {
		err = cmp.Or(err, p.driver.Free(address))
	}
	p.idle, p.all = nil, nil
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
		if err := p.trim(); err != nil {
			return err
		}
	}
	return f()
}

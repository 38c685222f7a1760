package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/sheaf/sheaf/cuda/internal/driver"
	"github.com/sheaf/sheaf/device"
)

const (
	// minBlock is the driver's own granule.
	minBlock = 512
	// classBits gives eight sizes to each doubling, so at most a ninth of a block is wasted.
	classBits = 3
	// maxCandidates bounds the search for a block that no other stream still uses.
	maxCandidates = 16
)

// A block is one allocation from the driver.
type block struct {
	address driver.Address
	size    int64
	earlier []use // by the buffers that had the block before, and perhaps still queued
}

// readyFor reports whether s can use b without waiting for another stream.
func (b *block) readyFor(s *stream) bool {
	return !slices.ContainsFunc(b.earlier, func(u use) bool { return u.stream != s && u.pending() })
}

// A pool keeps freed blocks for reuse, since the driver's allocator is slow and
// its free waits for the whole GPU.
//
// A block is reused at once, even while queued work still needs it. The stream
// that did that work needs nothing more. Any other is made to wait for it.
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

// get returns a block of at least the given size, for use on s if that is known.
func (p *pool) get(bytes int64, s *stream) (block, error) {
	class, exact := sizeClass(bytes), roundUp(max(bytes, 1), minBlock)
	for _, size := range [...]int64{class, exact} {
		if b, ok := p.reuse(size, s); ok {
			return b, nil
		}
	}
	var b block
	size := class
	err := p.withRoom(func() (err error) {
		b, err = p.grow(size)
		size = exact // memory is too short for rounding up
		return err
	})
	return b, err
}

// withRoom calls f. If that runs out of memory, it empties the pool and tries once more.
func (p *pool) withRoom(f func() error) error {
	err := f()
	if err != nil && errors.Is(err, driver.OutOfMemory) {
		if err = p.trim(); err == nil {
			err = f()
		}
	}
	return err
}

func (p *pool) reuse(size int64, s *stream) (block, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle[size]
	if len(idle) == 0 {
		return block{}, false
	}
	choice := len(idle) - 1
	for i := choice; i >= max(len(idle)-maxCandidates, 0); i-- {
		if idle[i].readyFor(s) {
			choice = i
			break
		}
	}
	b := idle[choice]
	p.idle[size] = slices.Delete(idle, choice, choice+1)
	return b, true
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

// A buffer is a block while it has an owner.
type buffer struct {
	block
	gpu *gpu
	len int

	mu    sync.Mutex
	uses  []use // the latest on each stream
	freed bool
}

// alloc returns a buffer, for use on s if that is known. The context must be current.
func (g *gpu) alloc(bytes int64, s *stream) (*buffer, error) {
	if bytes < 0 || bytes > min(g.info.Memory, math.MaxInt/2) {
		return nil, fmt.Errorf("%s: %w: %d bytes are more than the GPU's %d", g.info.Name, device.ErrOutOfMemory, uint64(bytes), g.info.Memory)
	}
	b, err := g.pool.get(bytes, s)
	if err != nil {
		return nil, fmt.Errorf("allocating %d bytes: %w", bytes, err)
	}
	return &buffer{block: b, gpu: g, len: int(bytes)}, nil
}

// Len implements [device.Buffer].
func (b *buffer) Len() int { return b.len }

// useOn notes that the current call on s uses b.
func (b *buffer) useOn(s *stream) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.freed {
		return fmt.Errorf("%s: a buffer is %w", b.gpu.info.Name, device.ErrClosed)
	}
	for i := range b.uses {
		if b.uses[i].stream == s {
			b.uses[i].call = s.issued
			return nil
		}
	}
	for _, u := range b.earlier {
		if err := s.follow(u); err != nil {
			return err
		}
	}
	b.uses = append(slices.DeleteFunc(b.uses, func(u use) bool { return !u.pending() }), use{s, s.issued})
	return nil
}

// Free implements [device.Buffer].
func (b *buffer) Free() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.freed {
		return
	}
	b.freed = true
	idle := b.block
	if len(b.uses) > 0 {
		idle.earlier = b.uses // each of which comes after all the earlier ones
	}
	b.gpu.pool.put(idle)
}

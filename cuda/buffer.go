package cuda

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/sheaf/sheaf/device"
)

// A buffer is a block while it has an owner, or else memory borrowed from other code.
type buffer struct {
	block
	gpu      *gpu
	len      int
	borrowed bool

	mu     sync.Mutex
	placed bool      // the address is known; until then the block may change
	uses   []use     // the latest on each stream
	lentOn []*stream // on which other code may use the buffer until it is freed
	graphs int       // that keep the block from the pool
	freed  bool
}

func (g *gpu) alloc(bytes int64) (*buffer, error) {
	if bytes < 0 || bytes > min(g.info.Memory, math.MaxInt/2) {
		return nil, fmt.Errorf("%s: %w: %d bytes are more than the GPU's %d", g.info.Name, device.ErrOutOfMemory, uint64(bytes), g.info.Memory)
	}
	size, exact := sizeClass(bytes), roundUp(max(bytes, 1), minBlock)
	for _, size := range [...]int64{size, exact} {
		if b, ok := g.pool.reuse(size, func(block) bool { return true }); ok {
			return &buffer{block: b, gpu: g, len: int(bytes)}, nil
		}
	}
	var b block
	err := g.bound(func() error {
		return g.withRoom(func() (err error) {
			b, err = g.pool.grow(size)
			size = exact // memory is too short for rounding up
			return err
		})
	})
	if err != nil {
		return nil, fmt.Errorf("allocating %d bytes: %w", bytes, err)
	}
	return &buffer{block: b, gpu: g, len: int(bytes)}, nil
}

// Len implements [device.Buffer].
func (b *buffer) Len() int { return b.len }

// Address implements [device.AddressedBuffer].
func (b *buffer) Address() uintptr {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.placed = true
	return uintptr(b.address)
}

// place fixes the block, choosing if it still can one that is ready for s.
func (b *buffer) place(s *stream) error {
	if b.freed {
		return fmt.Errorf("%s: a buffer is %w", b.gpu.info.Name, device.ErrClosed)
	}
	if !b.placed && !b.readyFor(s) {
		b.block = b.gpu.pool.exchange(b.block, s)
	}
	b.placed = true
	return nil
}

// useOn notes that the current call on s uses b.
func (b *buffer) useOn(s *stream) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.place(s); err != nil || b.borrowed {
		return err
	}
	now := use{s, s.issued.Load()}
	for i := range b.uses {
		if b.uses[i].stream == s {
			b.uses[i] = now
			return nil
		}
	}
	for _, u := range b.earlier {
		if err := s.follow(u); err != nil {
			return err
		}
	}
	b.uses = append(slices.DeleteFunc(b.uses, func(u use) bool { return !u.pending() }), now)
	return nil
}

// settle waits on the host until the block's earlier owners are done with it, except those on s,
// which may be nil. It serves work that cannot wait for other streams on the GPU, as in a capture.
func (b *buffer) settle(s *stream) error {
	if err := b.place(nil); err != nil || len(b.uses) > 0 {
		return err
	}
	for _, u := range b.earlier {
		if u.stream != s {
			if err := u.wait(); err != nil {
				return err
			}
		}
	}
	return nil
}

// hold notes that a graph which is being captured on s uses b.
func (b *buffer) hold(s *stream) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	err := b.settle(s)
	if err == nil {
		b.graphs++
	}
	return err
}

// release ends a hold. Replays may still be queued on s, if it is not nil.
func (b *buffer) release(s *stream) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s != nil {
		b.useUntilNow(s)
	}
	b.graphs--
	b.recycle()
}

// useUntilNow notes that any of the work that is on s so far may use b, even that of other code.
func (b *buffer) useUntilNow(s *stream) {
	b.uses = append(slices.DeleteFunc(b.uses, func(u use) bool { return u.stream == s || !u.pending() }), use{s, s.issued.Load() + 1})
}

// Free implements [device.Buffer].
func (b *buffer) Free() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.freed {
		b.freed = true
		b.recycle()
	}
}

// recycle gives the block back to the pool, if nothing needs it any more.
func (b *buffer) recycle() {
	if !b.freed || b.graphs > 0 || b.borrowed {
		return
	}
	for _, s := range b.lentOn {
		b.useUntilNow(s)
	}
	idle := b.block
	if len(b.uses) > 0 {
		idle.earlier = b.uses // each of which comes after all the earlier ones
	}
	b.gpu.pool.put(idle)
}

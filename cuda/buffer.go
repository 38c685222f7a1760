package cuda

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/sheaf/sheaf/device"
)

// A buffer is a block while it has an owner. Until its first use, nothing knows its
// address, and the block may change.
type buffer struct {
	block
	gpu *gpu
	len int

	mu    sync.Mutex
	uses  []use // the latest on each stream
	freed bool
}

// alloc needs the context to be current.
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
	err := g.withRoom(func() (err error) {
		b, err = g.pool.grow(size)
		size = exact // memory is too short for rounding up
		return err
	})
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
	if len(b.uses) == 0 && !b.readyFor(s) {
		b.block = b.gpu.pool.exchange(b.block, s)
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

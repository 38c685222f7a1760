//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"sync"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/acl"
)

const (
	// minBlock lets the many scalars and short vectors of a kernel share one size.
	minBlock = 512

	// maxStep is ACL's largest page. A coarser step would waste memory where it is scarcest.
	maxStep = 2 << 20

	// The pool keeps at most this fraction of the device, so that other users of it
	// have room, and this many blocks, so that searching costs less than a launch.
	spareFraction  = 16
	maxSpareBlocks = 1024
)

// A pool keeps freed blocks, because ACL allocates slowly, and because its free
// waits for no stream and so must be put off until queued work has finished.
type pool struct {
	context *acl.Context

	mu         sync.Mutex
	blocks     map[*block]struct{} // all of them; nil once closed
	spare      []*block            // the freed ones, oldest first
	spareBytes int
	err        error // the first failure to release one, which close reports
}

func newPool(context *acl.Context) *pool {
	return &pool{context: context, blocks: map[*block]struct{}{}}
}

// blockSize rounds bytes up by less than an eighth, so that near sizes share blocks.
func blockSize(bytes int) int {
	step := min(max(1<<bits.Len(uint(bytes))>>4, minBlock), maxStep)
	return roundUp(max(bytes, 1), step)
}

func roundUp(n, step int) int { return (n + step - 1) / step * step }

// get returns a block for work on s or, if s is nil, on any stream.
func (p *pool) get(bytes int, s *stream) (*block, error) {
	if int64(bytes) > p.context.Memory {
		return nil, fmt.Errorf("%w: %d bytes are wanted of %d in all", device.ErrOutOfMemory, bytes, p.context.Memory)
	}
	size := blockSize(bytes)
	b, overfull := p.reuse(size, s)
	if b != nil {
		return b, nil
	}
	if overfull {
		p.reclaim(p.overfull)
	}
	address, err := p.context.Malloc(size)
	if errors.Is(err, device.ErrOutOfMemory) {
		p.reclaim(func() bool { return true })
		address, err = p.context.Malloc(size)
	}
	if err != nil {
		return nil, fmt.Errorf("allocating %d bytes: %w", bytes, err)
	}
	b = newBlock(address, size)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.blocks[b] = struct{}{}
	return b, nil
}

func (p *pool) reuse(size int, s *stream) (b *block, overfull bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, b := range slices.Backward(p.spare) {
		if b.size == size && b.freeFor(s) {
			p.spare = slices.Delete(p.spare, i, i+1)
			p.spareBytes -= size
			return b, false
		}
	}
	return nil, p.overfull()
}

func (p *pool) overfull() bool {
	return len(p.spare) > maxSpareBlocks || int64(p.spareBytes) > p.context.Memory/spareFraction
}

// put takes back a buffer's block.
func (p *pool) put(b *buffer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if b.freed || p.blocks == nil {
		return
	}
	if b.freed = true; b.borrowed {
		return
	}
	for _, s := range b.lentTo { // the other code's work is all in the queue by now
		b.block.record(s, true)
	}
	p.spare = append(p.spare, b.block)
	p.spareBytes += b.block.size
	p.release(p.overfull)
}

// record notes that the job which s is queueing uses b, and returns the streams
// that the job must first wait for.
func (p *pool) record(b *buffer, s *stream, writes bool) ([]*stream, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if b.freed {
		return nil, device.ErrClosed
	}
	b.block.record(s, writes)
	return b.block.conflicts(s, writes), nil
}

// lend notes that other code may use b on s until it is freed.
func (p *pool) lend(b *buffer, s *stream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b.lentTo = append(slices.DeleteFunc(b.lentTo, func(other *stream) bool { return other == s || other.ended() }), s)
}

// trim brings the pool within its limits, as far as finished work allows.
func (p *pool) trim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.release(p.overfull)
}

// reclaim waits for the streams that still use spare blocks, and releases blocks
// while more is true.
func (p *pool) reclaim(more func() bool) {
	busy := map[*stream]struct{}{}
	p.mu.Lock()
	for _, b := range p.spare {
		for _, s := range b.conflicts(nil, true) {
			busy[s] = struct{}{}
		}
	}
	p.mu.Unlock()
	for s := range busy {
		_ = s.wait() // s keeps the failure for its Sync, and its blocks stay busy
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.release(more)
}

// release gives idle spare blocks back to ACL, oldest first, while more is true.
func (p *pool) release(more func() bool) {
	for i := 0; i < len(p.spare) && more(); {
		b := p.spare[i]
		if !b.freeFor(nil) {
			i++
			continue
		}
		p.spare = slices.Delete(p.spare, i, i+1)
		p.spareBytes -= b.size
		delete(p.blocks, b)
		p.err = cmp.Or(p.err, p.context.Free(b.address))
	}
}

// close releases every block, spare or not. The streams have been closed.
func (p *pool) close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for b := range p.blocks {
		p.err = cmp.Or(p.err, p.context.Free(b.address))
	}
	p.blocks, p.spare, p.spareBytes = nil, nil, 0
	return p.err
}

//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sheaf/sheaf/npu/internal/acl"
)

// A block is one of ACL's allocations, and so has ACL's alignment and padding.
// A block of borrowed memory is aligned too, but has no padding.
type block struct {
	address acl.Address
	size    int
	serial  uint64 // unlike the address of a borrowed block, it is unique

	access sync.RWMutex // held by the jobs that are being queued with it
	uses   []use        // at most one for each stream; guarded by pool.mu
}

var blockSerials atomic.Uint64

func newBlock(address acl.Address, size int) *block {
	return &block{address: address, size: size, serial: blockSerials.Add(1)}
}

// A use holds the numbers of a stream's last jobs that touched and that wrote a block.
type use struct {
	stream       *stream
	touch, write uint64
}

// record notes that the job which s is queueing uses b.
func (b *block) record(s *stream, writes bool) {
	b.uses = slices.DeleteFunc(b.uses, func(u use) bool { return u.touch <= u.stream.finished.Load() })
	i := slices.IndexFunc(b.uses, func(u use) bool { return u.stream == s })
	if i < 0 {
		i, b.uses = len(b.uses), append(b.uses, use{stream: s})
	}
	b.uses[i].touch = s.queued.Load() + 1
	if writes {
		b.uses[i].write = b.uses[i].touch
	}
}

// conflicts returns the streams, other than s, that must finish before b is read or written.
func (b *block) conflicts(s *stream, writes bool) []*stream {
	var streams []*stream
	for _, u := range b.uses {
		last := u.write
		if writes {
			last = u.touch
		}
		if u.stream != s && last > u.stream.finished.Load() {
			streams = append(streams, u.stream)
		}
	}
	return streams
}

// freeFor reports whether b may be handed to s, whose own order protects its
// earlier work, or, if s is nil, to anyone.
func (b *block) freeFor(s *stream) bool {
	return !slices.ContainsFunc(b.uses, func(u use) bool { return u.stream != s && u.touch > u.stream.finished.Load() })
}

// A buffer is len bytes of a block. Unless it is borrowed, it starts with the block,
// and the rest of the block is scratch.
type buffer struct {
	pool  *pool
	block *block
	len   int

	borrowed bool
	start    int

	// Guarded by pool.mu.
	freed  bool
	lentTo []*stream // on which other code may have queued work with it
}

func (b *buffer) Len() int         { return b.len }
func (b *buffer) Free()            { b.pool.put(b) }
func (b *buffer) Address() uintptr { return uintptr(b.block.address) + uintptr(b.start) }

func (b *buffer) overlaps(c *buffer) bool {
	return b.block == c.block || b.Address() < c.Address()+uintptr(c.len) && c.Address() < b.Address()+uintptr(b.len)
}

// Package memory allocates the CPU device's buffers and scratch space.
//
// Small buffers are Go memory, recycled through a sync.Pool for each size. Large
// ones are mapped from the system, with huge pages where it has them, and are
// kept for a short while after Free, because fresh pages fault.
package memory

import (
	"fmt"
	"math"
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/sheaf/sheaf/internal/hostmem"
	"github.com/sheaf/sheaf/internal/reclaim"
)

// Align is the alignment of every buffer: a cache line.
const Align = 64

// smallLimit is the largest buffer taken from Go's heap. Above it, a mapping's
// system calls are cheap beside its page faults.
const smallLimit = 512 << 10

// A Heap hands out buffers. The zero Heap is ready for use.
type Heap struct {
	closed bool // guarded by mappings.mu
}

// A Buffer is a block of a Heap. It implements device.HostBuffer.
type Buffer struct {
	data []byte // its capacity is the whole block
	live atomic.Bool
	hostmem.Origin

	pool    *sync.Pool // where a small buffer returns
	mapping            // of a large buffer
}

// Alloc returns a buffer with unspecified contents.
// Once as many have been freed, it allocates nothing.
func (h *Heap) Alloc(bytes int) (b *Buffer, err error) {
	switch {
	case bytes < 0:
		return nil, fmt.Errorf("cpu: cannot allocate %d bytes", bytes)
	case bytes <= smallLimit:
		b, err = allocSmall(bytes)
	case bytes > math.MaxInt-math.MaxInt/8:
		err = errAddressSpace // and rounding up would overflow
	default:
		err = reclaim.Retry(func() (err error) {
			b, err = mappings.get(h, bytes)
			return err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("cpu: allocating %d bytes: %w", bytes, err)
	}
	b.data = b.data[:bytes]
	b.live.Store(true)
	return b, nil
}

// Close gives back the memory that h keeps for reuse. Live buffers stay valid,
// and go back to the system as they are freed.
func (h *Heap) Close() { mappings.close(h) }

// Len returns the size in bytes.
func (b *Buffer) Len() int { return len(b.data) }

// Bytes returns the memory, which is valid until Free.
func (b *Buffer) Bytes() []byte { return b.data[:len(b.data):len(b.data)] }

// Pointer returns the address of the first byte.
func (b *Buffer) Pointer() unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b.data)) }

// Free gives the buffer back.
func (b *Buffer) Free() {
	if !b.live.Swap(false) {
		return
	}
	b.data = b.data[:0]
	if b.pool != nil {
		b.pool.Put(b)
	} else {
		mappings.put(b)
	}
}

// smallPools has room for the classes up to smallLimit.
var smallPools [48]sync.Pool

func allocSmall(bytes int) (*Buffer, error) {
	class, size := sizeClass(bytes)
	pool := &smallPools[class]
	if b, ok := pool.Get().(*Buffer); ok {
		return b, nil
	}
	if err := hostmem.Check(size); err != nil {
		return nil, err
	}
	return &Buffer{data: aligned(make([]byte, size+Align-1), size, Align), Origin: hostmem.Origin{GoHeap: true}, pool: pool}, nil
}

// sizeClass rounds bytes up to a whole number of lines that has at most three
// significant bits, so at most a fifth of a large block is waste.
func sizeClass(bytes int) (class, size int) {
	const perDoubling = 4
	last := max(bytes-1, 0) / Align
	shift := bits.Len(uint(last / (2 * perDoubling)))
	return shift*perDoubling + last>>shift, (last>>shift + 1) << shift * Align
}

// aligned returns the first size bytes of block that start at a multiple of align.
func aligned(block []byte, size, align int) []byte {
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(block))) % uintptr(align))
	return block[skip : skip+size : skip+size]
}

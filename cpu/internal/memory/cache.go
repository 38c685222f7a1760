package memory

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/hostmem"
	"github.com/sheaf/sheaf/internal/reclaim"
)

const (
	hugePage = hostmem.HugePage

	// keepFor is the least time that a freed mapping waits for reuse, and half the
	// most. A program that allocates less often loses little to page faults.
	keepFor = time.Second

	// maxKept bounds the search of the freed mappings.
	maxKept = 64

	// Processors match loads with earlier stores by the offset in a page alone, so a
	// copy between equally aligned buffers can be a fifth slower. Each mapping starts
	// colourStep further into its page than the last.
	page       = 4 << 10
	colourStep = 3 * 512
)

var errAddressSpace = reclaim.Final(fmt.Errorf("%w: the address space is too small", device.ErrOutOfMemory))

// A mapping is the system's side of a large buffer.
type mapping struct {
	block []byte // as mapped, before alignment
	heap  *Heap
	stale bool // it has been kept through one sweep
}

// mappings serves all heaps, since they draw on one machine.
var mappings = cache{total: hostmem.Total}

func init() { reclaim.AddCache(mappings.drop) }

// A cache counts the large buffers in use, and keeps freed ones for reuse.
type cache struct {
	total func() int64

	mu        sync.Mutex
	kept      []*Buffer // oldest first
	keptBytes int64
	liveBytes int64
	peakBytes int64       // the most liveBytes since nothing was last kept
	colour    int         // the offset of the last fresh buffer
	sweeper   *time.Timer // set while anything is kept
}

func (c *cache) get(h *Heap, bytes int) (*Buffer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := c.reuse(bytes)
	if b == nil {
		var err error
		if b, err = c.mapFresh(bytes); err != nil && len(c.kept) > 0 {
			c.release(func(*Buffer) bool { return true })
			b, err = c.mapFresh(bytes)
		}
		if err != nil {
			return nil, err
		}
	}
	b.heap = h
	c.liveBytes += int64(cap(b.data))
	c.peakBytes = max(c.peakBytes, c.liveBytes)
	return b, nil
}

// reuse takes the kept buffer that fits best, the newest among equals, unless
// half of it would be waste.
func (c *cache) reuse(bytes int) *Buffer {
	best := -1
	for i, b := range c.kept {
		if size := cap(b.data); size >= bytes && size/2 < bytes && (best < 0 || size <= cap(c.kept[best].data)) {
			best = i
		}
	}
	if best < 0 {
		return nil
	}
	b := c.kept[best]
	c.kept = slices.Delete(c.kept, best, best+1)
	c.keptBytes -= int64(cap(b.data))
	return b
}

func (c *cache) mapFresh(bytes int) (*Buffer, error) {
	_, size := sizeClass(bytes)
	align := Align
	if size >= hugePage {
		size, align = (bytes+hugePage-1)&^(hugePage-1), hugePage
	}
	block, err := hostmem.Map(size + page + align)
	if err != nil {
		return nil, err
	}
	// The system counts a page only once it is touched, so it would grant many
	// buffers that it cannot hold together.
	if total := c.total(); total > 0 && int64(bytes) > total-c.liveBytes-c.keptBytes {
		hostmem.Unmap(block)
		return nil, fmt.Errorf("%w: the process may have %d bytes, and buffers hold %d", device.ErrOutOfMemory, total, c.liveBytes)
	}
	c.colour = (c.colour + colourStep) % page
	return &Buffer{data: aligned(block, c.colour+size, align)[c.colour:], mapping: mapping{block: block}}, nil
}

// drop releases all the kept buffers.
func (c *cache) drop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.release(func(*Buffer) bool { return true })
}

func (c *cache) put(b *Buffer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.liveBytes -= int64(cap(b.data))
	if b.heap.closed {
		hostmem.Unmap(b.block)
		return
	}
	b.stale = false
	c.kept = append(c.kept, b)
	c.keptBytes += int64(cap(b.data))
	if c.sweeper == nil {
		c.sweeper = time.AfterFunc(keepFor, c.sweep)
	}

	// Twice the peak lets a loop alternate between sizes.
	limit := 2 * c.peakBytes
	if total := c.total(); total > 0 {
		limit = min(limit, total/2)
	}
	surplus := len(c.kept) - maxKept
	c.release(func(*Buffer) bool {
		surplus--
		return surplus >= 0 || c.keptBytes > limit
	})
}

// sweep releases the buffers that were already kept at the last sweep.
func (c *cache) sweep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.release(func(b *Buffer) bool { return b.stale })
	for _, b := range c.kept {
		b.stale = true
	}
	if len(c.kept) > 0 {
		c.sweeper.Reset(keepFor)
	} else {
		c.sweeper, c.peakBytes = nil, c.liveBytes
	}
}

func (c *cache) close(h *Heap) {
	c.mu.Lock()
	defer c.mu.Unlock()
	h.closed = true
	c.release(func(b *Buffer) bool { return b.heap == h })
}

// release unmaps the kept buffers that unwanted picks, asking from the oldest on.
func (c *cache) release(unwanted func(*Buffer) bool) {
	c.kept = slices.DeleteFunc(c.kept, func(b *Buffer) bool {
		if !unwanted(b) {
			return false
		}
		c.keptBytes -= int64(cap(b.data))
		hostmem.Unmap(b.block)
		return true
	})
}

// Package hostmem asks the operating system for memory, and whether it has any.
//
// Go ends the process when its heap cannot grow, and Linux ends one that touches
// more than it can hold, so a size that a user chose is checked first.
package hostmem

import (
	"fmt"
	"math"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/reclaim"
)

// HugePage is the size and alignment of a huge page.
const HugePage = 2 << 20

const (
	// askEvery is how many bytes go by between looks at what the system has left.
	// A look reads several files, at a small part of the cost of touching so much.
	askEvery = 16 << 20

	// Go's heap is made of pages, and grows by whole arenas that it never unmaps.
	goPage = 8 << 10
	arena  = 64 << 20

	// runtimeReserve is the address space that is left for the rest of the program.
	// Go's idle heap may stand for all but minReserve, which is for threads and the
	// collector's own tables.
	runtimeReserve = 2 * arena
	minReserve     = 16 << 20

	// unlimited is beyond every machine, and safe to add to.
	unlimited = math.MaxInt64 / 4
)

var (
	unasked   atomic.Int64 // the bytes since the last look that found room
	lastTotal atomic.Pointer[reading]
)

type reading struct {
	bytes int64
	at    time.Time
}

// Total returns the bytes that this process may use, or 0 if that is unknown.
// A container may be resized, so large allocations renew it, about once a second.
func Total() int64 {
	if last := lastTotal.Load(); last != nil {
		return last.bytes
	}
	return renewTotal()
}

func renewTotal() int64 {
	now := &reading{total(), time.Now()}
	lastTotal.Store(now)
	return now.bytes
}

// Check returns a [device.ErrOutOfMemory] if Go's heap may be unable to hold so many
// more bytes, even once garbage is collected. It asks the system only once in every
// few megabytes.
func Check(bytes int) error {
	if !due(bytes) {
		return nil
	}
	if err := possible(bytes); err != nil {
		return err
	}
	// Garbage is collected while there is still room for a second such block. The
	// heap then reuses its pages, and does not grow into the last of the address space.
	want := 2 * int64(bytes)
	return reclaim.Retry(func() error {
		err := grant(want, look().forHeap(want))
		want = int64(bytes)
		return err
	})
}

// Map returns a block outside Go's heap, with huge pages where the system has
// them, or a [device.ErrOutOfMemory]. It reclaims nothing.
func Map(bytes int) ([]byte, error) {
	if due(bytes) {
		if err := possible(bytes); err != nil {
			return nil, err
		}
		if err := grant(int64(bytes), look().forMapping()); err != nil {
			return nil, err
		}
	}
	block, err := mapBlock(bytes)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", device.ErrOutOfMemory, err)
	}
	return block, nil
}

// Unmap gives back a block from [Map]. There is no remedy if that fails.
func Unmap(block []byte) { _ = unmapBlock(block) }

func due(bytes int) bool { return unasked.Add(int64(min(bytes, askEvery))) >= askEvery }

// possible refuses a size that would not fit even in an empty process.
func possible(bytes int) error {
	total := Total()
	if int64(bytes) > total || time.Since(lastTotal.Load().at) > time.Second {
		total = renewTotal()
	}
	if total > 0 && int64(bytes) > total {
		return reclaim.Final(fmt.Errorf("%w: the process may have %d bytes in all", device.ErrOutOfMemory, total))
	}
	if int64(bytes) > min(unlimited, math.MaxInt-2*arena) {
		return reclaim.Final(fmt.Errorf("%w: %d bytes exceed the address space", device.ErrOutOfMemory, bytes))
	}
	return nil
}

// grant requires room for so many bytes, and for those until the next look.
func grant(bytes, room int64) error {
	if room -= askEvery; bytes > room {
		return fmt.Errorf("%w: the system has %d bytes to spare", device.ErrOutOfMemory, max(room, 0))
	}
	unasked.Store(0)
	return nil
}

// A headroom is what the process has left, in bytes.
type headroom struct {
	physical   int64 // that it can touch
	virtual    int64 // that it may map
	idle, busy int64 // of Go's heap
}

func look() headroom {
	classes := []metrics.Sample{
		{Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
		{Name: "/memory/classes/total:bytes"},
	}
	metrics.Read(classes)
	idle := int64(classes[0].Value.Uint64() + classes[1].Value.Uint64())
	return headroom{physical: available(), virtual: addressSpace(), idle: idle, busy: int64(classes[2].Value.Uint64()) - idle}
}

func (h headroom) forMapping() int64 {
	return min(h.physical, h.virtual-max(runtimeReserve-h.idle, minReserve))
}

// forHeap returns the room for blocks of the given size in Go's heap.
func (h headroom) forHeap(block int64) int64 {
	room := min(h.physical, h.virtual+h.idle-runtimeReserve)
	// Idle pages lie in runs between the busy ones. Unless some run must be long
	// enough, the heap has to be able to grow.
	if block <= max(goPage, h.idle/(h.busy/goPage+1)) && h.idle >= 2*askEvery || h.canGrow(block+askEvery) {
		return room
	}
	return min(room, block)
}

// canGrow reports whether the arenas for so many bytes can be mapped.
func (h headroom) canGrow(bytes int64) bool {
	bytes = (bytes + arena - 1) / arena * arena
	if h.virtual < unlimited || !canMap { // a trial could take what another thread needs
		return bytes <= h.virtual
	}
	// Only a trial shows whether the address space and the commit limit allow it.
	block, err := mapBlock(int(min(bytes, math.MaxInt)))
	return err == nil && unmapBlock(block) == nil
}

package core

import (
	"math/bits"
	"runtime"
	"sync/atomic"

	"github.com/sheaf/sheaf/device"
)

// A Lease owns a buffer. It frees the buffer once it has been closed and the
// calls that use it have ended, or else when it is collected.
type Lease struct {
	holding
	cleanup  runtime.Cleanup
	closed   atomic.Bool
	released atomic.Bool
	users    []counter // a power of two of them; their sum is the running calls
	sole     [1]counter
}

// A holding is what a cleanup needs, with no way back to the Lease.
type holding struct {
	buffer device.Buffer
	paced  int64 // its part in heldBytes
}

func (h holding) free() {
	h.buffer.Free()
	if h.paced != 0 {
		heldBytes.Add(-h.paced)
	}
}

// A counter has a cache line to itself.
type counter struct {
	atomic.Int32
	_ [60]byte
}

const (
	// From this size host memory may be a table that many goroutines read in
	// short calls, where one shared counter would cost more than the work.
	stripedBytes = 64 << 10
	maxStripes   = 32
)

// NewMapping takes over a mapped file. The buffer's Free unmaps it.
func NewMapping(buffer device.HostBuffer) *Lease { return new(Lease).init(buffer, 0, true) }

// init takes over a buffer, of which so many bytes count towards the next collection.
func (l *Lease) init(buffer device.Buffer, paced int64, host bool) *Lease {
	l.buffer, l.users = buffer, l.sole[:]
	if host && buffer.Len() >= stripedBytes {
		l.users = make([]counter, min(2<<bits.Len(uint(runtime.NumCPU()-1)), maxStripes))
	}
	// A cleanup costs more than a small op, and the CPU's small buffers need none.
	if b, ok := buffer.(interface{ Collectable() bool }); !ok || !b.Collectable() {
		l.paced = paced
		heldBytes.Add(paced)
		l.cleanup = runtime.AddCleanup(l, holding.free, l.holding)
	}
	return l
}

// Close ends the lease. It does not wait, and may be repeated.
func (l *Lease) Close() {
	l.closed.Store(true)
	l.releaseIfIdle()
}

// enter counts a user, who must leave again, and reports whether the lease is open.
// It counts before it looks, and Close marks before it counts, so one of them
// always sees the other.
func (l *Lease) enter(stripe int) (open bool) {
	l.users[stripe&(len(l.users)-1)].Add(1)
	return !l.closed.Load()
}

// leave undoes enter. If the lease is closed, releaseIfIdle must follow.
func (l *Lease) leave(stripe int) (closed bool) {
	l.users[stripe&(len(l.users)-1)].Add(-1)
	return l.closed.Load()
}

func (l *Lease) releaseIfIdle() {
	for i := range l.users {
		if l.users[i].Load() != 0 {
			return
		}
	}
	if l.released.CompareAndSwap(false, true) {
		l.cleanup.Stop()
		l.free()
		runtime.KeepAlive(l) // or the cleanup could be queued before Stop
	}
}

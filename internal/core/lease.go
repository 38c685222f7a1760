package core

import (
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/hostmem"
	"github.com/sheaf/sheaf/internal/reclaim"
)

// A Lease owns a buffer. It frees the buffer once it has been closed and the
// calls that use it have ended, or else when it is collected.
type Lease struct {
	holding
	cleanup  runtime.Cleanup
	closed   atomic.Bool
	released atomic.Bool
	kept     atomic.Bool
	users    []counter // a power of two of them; their sum is the running calls
	sole     [1]counter
}

// A holding is what a cleanup needs, with no way back to the Lease.
type holding struct {
	buffer device.Buffer
	cost   int64 // what it counts for in package reclaim
}

func (h holding) collected() {
	h.buffer.Free()
	reclaim.Collected(h.cost)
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

// alloc is dev.Alloc, but reclaims forgotten tensors before it gives up.
func alloc(dev device.Device, bytes int) (buffer device.Buffer, err error) {
	err = reclaim.Retry(func() (err error) {
		if buffer, err = dev.Alloc(bytes); err == nil {
			return nil
		}
		if total := dev.Info().Memory; reclaim.Held() == 0 || total > 0 && int64(bytes) > total {
			return reclaim.Final(err)
		}
		return err
	})
	return buffer, err
}

// NewMapping takes over memory that holds a file's tensors. Forgetting it counts
// as forgetting cost bytes.
func NewMapping(buffer device.HostBuffer, cost int64) *Lease {
	return new(Lease).init(buffer, cost, true)
}

// init takes over a buffer, which counts for cost bytes towards the next collection.
func (l *Lease) init(buffer device.Buffer, cost int64, host bool) *Lease {
	l.buffer, l.users = buffer, l.sole[:]
	if host && buffer.Len() >= stripedBytes {
		l.users = make([]counter, min(2<<bits.Len(uint(runtime.NumCPU()-1)), maxStripes))
	}
	if !hostmem.InGoHeap(buffer) { // a cleanup costs more than a small op
		l.cost = cost
		reclaim.Hold(cost)
		l.cleanup = runtime.AddCleanup(l, holding.collected, l.holding)
	}
	return l
}

// keptLeases makes the leases that were told to Keep reachable.
var keptLeases sync.Map

// Keep leaves the buffer where it is until Close, even if the lease is forgotten.
// It is for memory whose address has been given out.
func (l *Lease) Keep() {
	if l.kept.Swap(true) {
		return
	}
	keptLeases.Store(l, nil)
	if l.released.Load() {
		keptLeases.Delete(l)
	}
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
		l.buffer.Free()
		if l.cost != 0 {
			reclaim.Freed(l.cost)
		}
		if l.kept.Load() {
			keptLeases.Delete(l)
		}
		runtime.KeepAlive(l) // or the cleanup could be queued before Stop
	}
}

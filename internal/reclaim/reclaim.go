// Package reclaim makes Go's collector answer for memory that it cannot see: a
// device's buffers, and the host's mappings.
//
// A forgotten tensor is freed by a cleanup, but it adds almost nothing to Go's
// heap, so a loop could fill a device without ever starting a collection. There
// are two remedies. [Hold] counts such memory, and starts a collection whenever it
// has doubled, as the runtime does for its own. [Retry] collects before it lets an
// allocation fail.
package reclaim

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// minHeadroom keeps collections rare beside the work of writing so many bytes.
	minHeadroom = 256 << 20

	// pausePerMiB holds a goroutine that outruns a collection to a gigabyte a second.
	pausePerMiB = time.Millisecond

	// cleanupPatience bounds the wait for cleanups, which may be stuck behind a
	// slow one of the program's own.
	cleanupPatience = 100 * time.Millisecond
)

// A ledger counts the bytes that only cleanups would free, and decides when to collect.
type ledger struct {
	collect func() (liveHeap int64)

	mu       sync.Mutex
	held     int64         // now
	live     int64         // of held, as the last collection found
	heap     int64         // Go's own live bytes at that time, which are what a collection costs
	took     time.Duration // the last collection
	lowered  time.Time     // when live was last brought down to held
	finished chan struct{} // closed when the running collection ends; nil if none runs

	// Goroutines have no identity, so allocations are told apart by their size. What a loop
	// holds of one size stays level if it frees its results, and rises if it forgets them.
	sizes [1021]struct{ held, peak int64 } // by size, modulo a prime; peak is since the last collection
}

var process = ledger{collect: collect}

// Hold counts bytes that a cleanup will free unless their owner does. It never
// waits for a collection to end. While one runs, a call that raises the count of
// its own size to a new peak pauses in proportion, like the runtime's own assists.
func Hold(bytes int64) { process.hold(bytes) }

// Freed undoes Hold for bytes that their owner has freed.
func Freed(bytes int64) { process.release(bytes, false) }

// Collected undoes Hold for bytes that a cleanup has freed.
func Collected(bytes int64) { process.release(bytes, true) }

// Held returns the count.
func Held() int64 {
	process.mu.Lock()
	defer process.mu.Unlock()
	return process.held
}

func (l *ledger) hold(bytes int64) {
	l.mu.Lock()
	if l.finished == nil && l.held > l.goal() {
		l.start()
	}
	l.held += bytes
	size := &l.sizes[bytes%int64(len(l.sizes))]
	size.held += bytes
	finished, rise := l.finished, size.held-size.peak
	size.peak = max(size.peak, size.held)
	l.mu.Unlock()

	if mib := rise >> 20; finished != nil && mib > 0 {
		select {
		case <-finished:
		case <-time.After(time.Duration(mib) * pausePerMiB):
		}
	}
}

func (l *ledger) release(bytes int64, collected bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held -= bytes
	l.sizes[bytes%int64(len(l.sizes))].held -= bytes
	if collected && l.finished != nil {
		l.live = max(l.live-bytes, 0)
	}
}

// goal returns the count at which to collect. It falls once most of what was live
// has been freed, but not often: a loop that frees all its tensors after each step
// would otherwise collect in each.
func (l *ledger) goal() int64 {
	if l.held < l.live/2 && time.Since(l.lowered) > max(time.Second, 20*l.took) {
		l.live, l.lowered = l.held, time.Now()
	}
	return 2*l.live + l.heap + minHeadroom
}

// start begins a collection in the background. The caller holds l.mu.
func (l *ledger) start() {
	l.finished, l.live = make(chan struct{}), l.held
	go func() {
		began := time.Now()
		heap := l.collect()
		l.mu.Lock()
		defer l.mu.Unlock()
		close(l.finished)
		l.finished, l.heap, l.took = nil, heap, time.Since(began)
		for i := range l.sizes {
			l.sizes[i].peak = l.sizes[i].held
		}
	}()
}

// wait returns at the end of the running collection, or of a new one.
func (l *ledger) wait() {
	l.mu.Lock()
	if l.finished == nil {
		l.start()
	}
	finished := l.finished
	l.mu.Unlock()
	<-finished
}

func collect() (liveHeap int64) {
	runtime.GC()
	awaitCleanups()
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// awaitCleanups waits for the cleanups that are queued now.
func awaitCleanups() {
	samples := []metrics.Sample{{Name: "/gc/cleanups/queued:cleanups"}, {Name: "/gc/cleanups/executed:cleanups"}}
	metrics.Read(samples)
	queued, deadline := samples[0].Value.Uint64(), time.Now().Add(cleanupPatience)
	for samples[1].Value.Uint64() < queued && time.Now().Before(deadline) {
		time.Sleep(50 * time.Microsecond)
		metrics.Read(samples)
	}
}

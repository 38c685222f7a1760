// Package parallel spreads the chunks of a job over several cores.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"
)

// linger is how long a goroutine polls before it gives up its core. Waking a
// thread costs tens of microseconds, which a run of short jobs would pay each time.
const linger = 100 * time.Microsecond

// maxWorkers is beyond every machine, and keeps products of the count small.
const maxWorkers = 4096

// A Pool lends helper goroutines to its callers. Helpers start on demand and end
// soon after the last job, so an idle pool has none.
type Pool struct {
	workers int
	helpers atomic.Int32
	offer   atomic.Pointer[job] // the newest job that has chunks to claim

	// Each helper holds a read lock. Here and in a job, a WaitGroup would belong to
	// one bubble of testing/synctest, but helpers serve callers from any.
	alive sync.RWMutex
}

// NewPool returns a pool that runs a job on at most the given number of
// goroutines, its caller among them. Zero means GOMAXPROCS.
func NewPool(workers int) *Pool { return &Pool{workers: min(workers, maxWorkers)} }

// Workers returns the most goroutines that a job can have. It may take a lock
// in the runtime, so small calls should not ask.
func (p *Pool) Workers() int {
	if p.workers == 0 {
		return runtime.GOMAXPROCS(0)
	}
	return p.workers
}

// For calls f for each chunk in [0, chunks), and returns when all calls have.
// Chunks are claimed in rising order. The caller works too, and may be left to do
// everything, so no chunk may wait for a later one.
func (p *Pool) For(chunks int, f func(chunk int)) {
	wanted := min(p.Workers(), chunks) - 1
	if wanted <= 0 {
		for chunk := range chunks {
			f(chunk)
		}
		return
	}
	j := &job{f: f, chunks: int64(chunks)}
	j.left.Store(j.chunks)
	j.running.Lock()
	p.offer.Store(j)
	for p.enlist(wanted) {
		p.alive.RLock()
		go p.help(wanted)
	}
	p.work(j)
	if !poll(func() bool { return j.left.Load() == 0 }, func() {}) {
		await(&j.running)
	}
}

// ForShares is For in any order. Each goroutine works through a share of
// neighbouring chunks before it helps with the others' shares, so that from one job
// to the next a core tends to meet the memory that is already in its cache.
func (p *Pool) ForShares(chunks int, f func(chunk int)) {
	shares := make([]struct {
		claimed atomic.Int64
		_       cpu.CacheLinePad
	}, min(p.Workers(), chunks))
	p.For(len(shares), func(own int) {
		for i := range shares {
			share := (own + i) % len(shares)
			first, end := Share(chunks, len(shares), share)
			claimed := &shares[share].claimed
			for size := int64(end - first); claimed.Load() < size; {
				if n := claimed.Add(1); n <= size {
					f(first + int(n) - 1)
				}
			}
		}
	})
}

// Share returns range i of n items that are divided as evenly as can be.
func Share(n, shares, i int) (first, end int) {
	each, extra := n/shares, n%shares
	return i*each + min(i, extra), (i+1)*each + min(i+1, extra)
}

// Wait returns when the helpers have ended. No call of For may be running.
func (p *Pool) Wait() { await(&p.alive) }

// await returns once l is free.
func await(l sync.Locker) {
	l.Lock()
	defer l.Unlock()
}

// enlist counts one more helper, if there are fewer than limit.
func (p *Pool) enlist(limit int) bool {
	for {
		n := p.helpers.Load()
		if int(n) >= limit {
			return false
		}
		if p.helpers.CompareAndSwap(n, n+1) {
			return true
		}
	}
}

func (p *Pool) help(limit int) {
	defer p.alive.RUnlock()
	offered := func() bool { return p.offer.Load() != nil }
	for {
		for poll(offered, runtime.Gosched) {
			if j := p.offer.Load(); j != nil {
				p.work(j)
			}
		}
		// A caller that has just counted this helper starts no other in its place.
		p.helpers.Add(-1)
		if !offered() || !p.enlist(limit) {
			return
		}
	}
}

type job struct {
	f          func(chunk int)
	chunks     int64
	next, left atomic.Int64
	running    sync.Mutex // locked until no chunk is left
}

// work runs chunks of j until all are claimed.
func (p *Pool) work(j *job) {
	var finished int64
	for chunk := j.next.Add(1) - 1; chunk < j.chunks; chunk = j.next.Add(1) - 1 {
		j.f(int(chunk))
		finished++
	}
	p.offer.CompareAndSwap(j, nil)
	if finished > 0 && j.left.Add(-finished) == 0 {
		j.running.Unlock()
	}
}

// poll reports whether ready became true within the time to linger.
// It calls pause about once a microsecond.
func poll(ready func() bool, pause func()) bool {
	const (
		triesPerPause = 512
		maxPauses     = int(4 * linger / time.Microsecond) // for a clock that stands still
	)
	start := time.Now()
	for i := 0; i < maxPauses && time.Since(start) < linger; i++ {
		for range triesPerPause {
			if ready() {
				return true
			}
		}
		pause()
	}
	return false
}

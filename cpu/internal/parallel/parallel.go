// Package parallel spreads the chunks of a job over several cores.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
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
	alive   sync.WaitGroup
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
	j.done.Add(1)
	p.offer.Store(j)
	for p.enlist(wanted) {
		p.alive.Go(func() { p.help(wanted) })
	}
	p.work(j)
	if !poll(func() bool { return j.left.Load() == 0 }) {
		j.done.Wait()
	}
}

// Wait returns when the helpers have ended. No call of For may be running.
func (p *Pool) Wait() { p.alive.Wait() }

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
	offered := func() bool { return p.offer.Load() != nil }
	for {
		for poll(offered) {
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
	done       sync.WaitGroup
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
		j.done.Done()
	}
}

// poll reports whether ready became true within the time to linger.
// Meanwhile any other goroutine may have the core.
func poll(ready func() bool) bool {
	// Yielding takes the scheduler's lock, so it is done about once a microsecond.
	const triesPerYield = 512
	for start := time.Now(); time.Since(start) < linger; runtime.Gosched() {
		for range triesPerYield {
			if ready() {
				return true
			}
		}
	}
	return false
}

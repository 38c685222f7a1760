// Package parallel runs the tasks of a job on several cores.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// linger is how long a goroutine polls before it gives up its core. Waking a
	// thread costs tens of microseconds, which a run of short jobs would pay each time.
	linger = 100 * time.Microsecond

	// yieldEvery is how often an idle helper offers its processor to other goroutines.
	// Each offer takes the scheduler's one lock, so helpers that made them without pause
	// would hold up the caller and each other. It is less than a task takes, so a
	// goroutine waits no longer for an idle helper than for a busy one.
	yieldEvery = 20 * time.Microsecond

	// maxWorkers is beyond every machine, and keeps products of the count small.
	maxWorkers = 4096
)

// A Pool lends helper goroutines to its callers. Helpers start on demand and end
// soon after the last job, so an idle pool has none.
type Pool struct {
	workers int
	helpers atomic.Int32
	offer   atomic.Pointer[job] // the newest job that has tasks to claim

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

// For calls f for each task in [0, tasks), as [Pool.Run] hands them out.
func (p *Pool) For(tasks int, f func(task int)) {
	p.Run(p.Workers(), tasks, func(l *Lane) {
		for l.Next() {
			f(l.Task())
		}
	})
}

// Run calls work on at most the given number of goroutines, each with a lane of its own, and returns
// when the tasks are done. Each call must take tasks from its lane until none is left.
// The caller works too, and may be left to do everything, so no task may wait for another.
func (p *Pool) Run(workers, tasks int, work func(*Lane)) {
	if tasks == 0 {
		return
	}
	j := newJob(min(workers, tasks), tasks, work)
	own := j.enter(0)
	if wanted := len(j.lanes) - 1; wanted > 0 {
		p.offer.Store(j)
		for id := p.enlist(wanted); id > 0; id = p.enlist(wanted) {
			p.alive.RLock()
			go p.help(id, wanted)
		}
	}
	j.run(own)
	p.offer.CompareAndSwap(j, nil)
	if !j.done() && !poll(linger, j.done) {
		await(&j.running)
	}
}

// Share returns range i of n items that are divided as evenly as can be.
func Share(n, shares, i int) (first, end int) {
	each, extra := n/shares, n%shares
	return i*each + min(i, extra), (i+1)*each + min(i+1, extra)
}

// Wait returns when the helpers have ended. No job may be running.
func (p *Pool) Wait() { await(&p.alive) }

// await returns once l is free.
func await(l sync.Locker) {
	l.Lock()
	defer l.Unlock()
}

// enlist counts one more helper and returns its number, or 0 if there are limit already.
func (p *Pool) enlist(limit int) int {
	for {
		n := p.helpers.Load()
		if int(n) >= limit {
			return 0
		}
		if p.helpers.CompareAndSwap(n, n+1) {
			return int(n) + 1
		}
	}
}

// help joins each job that is offered, until it has had no work for the time to linger.
// It yields as soon as it is out of work, so on a busy machine it polls for no time at all.
func (p *Pool) help(id, limit int) {
	defer p.alive.RUnlock()
	var last, next *job
	offered := func() bool {
		next = p.offer.Load()
		return next != nil && next != last
	}
	for {
		for offered() || idle(offered) {
			last = next
			if l := last.enter(id); l != nil {
				last.run(l)
			}
		}
		// A caller that has just counted this helper starts no other in its place.
		p.helpers.Add(-1)
		if !offered() || p.enlist(limit) == 0 {
			return
		}
	}
}

// idle reports whether ready became true within the time to linger. Other goroutines go first.
func idle(ready func() bool) bool {
	start := time.Now()
	for range linger / yieldEvery {
		runtime.Gosched()
		if time.Since(start) >= linger {
			break
		}
		if poll(yieldEvery, ready) {
			return true
		}
	}
	return ready()
}

// poll reports whether ready became true within the given time.
func poll(limit time.Duration, ready func() bool) bool {
	// This many tries take a few times as long as reading the clock, and well under a microsecond.
	const tries = 256
	start := time.Now()
	// The count ends the loop under a clock that stands still.
	for i := 0; i < int(4*limit/time.Microsecond) && time.Since(start) < limit; i++ {
		for range tries {
			if ready() {
				return true
			}
		}
	}
	return false
}

package parallel

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"
)

// A Relay runs the legs of a job one after another, but on several goroutines.
// While one runs its leg, the others fetch theirs into their caches. So work whose
// order is fixed still reads memory at the rate of several cores.
//
// The zero Relay is ready for one job.
type Relay struct {
	claimed atomic.Int64
	_       cpu.CacheLinePad
	done    atomic.Int64
	baton   sync.Mutex
}

// Join takes part in a job of so many legs, until none is left to claim. The job has
// ended once every call has returned.
//
// Run is called once for each leg, in order, and each call happens before the next.
// Prepare is only a hint: a leg whose goroutine is late is run by another, unprepared,
// so that a thread which has lost its core does not hold up the rest.
func (r *Relay) Join(legs int, prepare, run func(leg int)) {
	for leg := r.claimed.Add(1) - 1; leg < int64(legs); leg = r.claimed.Add(1) - 1 {
		prepare(int(leg))
		r.awaitTurn(leg)
		r.baton.Lock()
		for next := r.done.Load(); next <= leg; next = r.done.Add(1) {
			run(int(next))
		}
		r.baton.Unlock()
	}
}

// awaitTurn returns when the legs before leg are done, or have stopped making progress.
func (r *Relay) awaitTurn(leg int64) {
	for done := r.done.Load(); done < leg; done = r.done.Load() {
		if !poll(func() bool { return r.done.Load() != done }, func() {}) {
			return
		}
	}
}

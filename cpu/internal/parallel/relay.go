package parallel

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"
)

// A Relay cuts a job into turns, which run one after another but on several goroutines.
// While one has its turn, the others fetch the data of theirs into their caches. So work whose
// order is fixed still reads memory at the rate of several cores.
//
// The zero Relay is ready for one job.
type Relay struct {
	claimed atomic.Int64
	_       cpu.CacheLinePad
	done    atomic.Int64
	mu      sync.Mutex
}

// Join takes part in a job of the given number of turns, until none is left to claim. The job has
// ended once every call has returned.
//
// Run is called once for each turn, in order, and each call happens before the next.
// Prepare is only a hint: a turn whose goroutine is late is run by another, unprepared,
// so that a thread which has lost its core does not hold up the rest.
func (r *Relay) Join(turns int, prepare, run func(turn int)) {
	for turn := r.claimed.Add(1) - 1; turn < int64(turns); turn = r.claimed.Add(1) - 1 {
		prepare(int(turn))
		r.awaitTurn(turn)
		r.mu.Lock()
		for next := r.done.Load(); next <= turn; next = r.done.Add(1) {
			run(int(next))
		}
		r.mu.Unlock()
	}
}

// awaitTurn returns when the turns before turn are done, or have stopped making progress.
func (r *Relay) awaitTurn(turn int64) {
	for done := r.done.Load(); done < turn; done = r.done.Load() {
		if !poll(linger, func() bool { return r.done.Load() != done }) {
			return
		}
	}
}

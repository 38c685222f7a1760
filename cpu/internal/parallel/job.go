package parallel

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"
)

// A job is one call of [Pool.Run].
type job struct {
	work    func(*Lane)
	tasks   int
	lanes   []Lane
	left    atomic.Int64 // tasks whose goroutine has not finished
	running sync.Mutex   // locked until none is left
}

// A Lane is one goroutine's share of a job: every n'th task, for n lanes. The goroutine
// takes those in rising order, and then helps with the other lanes. It asks for the same
// lane in each job, so in a run of like jobs a core finds its operands in its own caches.
type Lane struct {
	claimed atomic.Int64 // of this lane's tasks, by any goroutine
	taken   atomic.Bool

	// The rest belongs to the goroutine that has taken the lane.
	job      *job
	id       int
	emptied  int // lanes, counted from this one, that have no tasks left
	task     int
	held     bool // task was claimed, and Next has not yet returned it
	finished int64

	_ cpu.CacheLinePad
}

func newJob(lanes, tasks int, work func(*Lane)) *job {
	j := &job{work: work, tasks: tasks, lanes: make([]Lane, lanes)}
	j.left.Store(int64(tasks))
	j.running.Lock()
	return j
}

// enter takes the wanted lane or else another, and returns nil if all are taken.
func (j *job) enter(wanted int) *Lane {
	for i := range j.lanes {
		id := (wanted + i) % len(j.lanes)
		if l := &j.lanes[id]; !l.taken.Load() && !l.taken.Swap(true) {
			l.job, l.id = j, id
			return l
		}
	}
	return nil
}

// run calls work only with a task in hand, since the job's caller waits for nothing else.
func (j *job) run(l *Lane) {
	if l.held = l.Next(); !l.held {
		return
	}
	j.work(l)
	if j.left.Add(-l.finished) == 0 {
		j.running.Unlock()
	}
}

func (j *job) done() bool { return j.left.Load() == 0 }

// ID returns the lane's number, which is below the number of workers that the job was given.
func (l *Lane) ID() int { return l.id }

// Task returns the task that Next has claimed.
func (l *Lane) Task() int { return l.task }

// Next claims a task, and reports whether one was left.
func (l *Lane) Next() bool {
	if l.held {
		l.held = false
		return true
	}
	lanes, tasks := l.job.lanes, l.job.tasks
	for ; l.emptied < len(lanes); l.emptied++ {
		id := (l.id + l.emptied) % len(lanes)
		// Looking first leaves the cache line of an empty lane shared.
		if claimed := &lanes[id].claimed; id+len(lanes)*int(claimed.Load()) < tasks {
			if l.task = id + len(lanes)*int(claimed.Add(1)-1); l.task < tasks {
				l.finished++
				return true
			}
		}
	}
	return false
}

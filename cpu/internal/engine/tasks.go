package engine

import (
	"iter"
	"sync/atomic"

	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/parallel"
)

// RunTasks runs tasks on the pool until one returns false, and reports whether none did.
func (e *Engine) RunTasks(tasks int, run func(w *Worker, task int) bool) bool {
	return e.RunLanes(e.Pool.Workers(), tasks, run)
}

// RunLanes is like RunTasks, for tasks that share scratch space by [Worker.Lane],
// which is then below lanes.
func (e *Engine) RunLanes(lanes, tasks int, run func(w *Worker, task int) bool) bool {
	var failed atomic.Bool
	e.Pool.Run(lanes, tasks, func(l *parallel.Lane) {
		w := GetWorker()
		for w.Lane = l.ID(); l.Next(); {
			if !failed.Load() && !run(w, l.Task()) {
				failed.Store(true)
			}
		}
		e.Dense.Fence()
		w.Release()
	})
	return !failed.Load()
}

// RunRanges is like RunTasks, for ranges of n items that make the given traffic in all.
func (e *Engine) RunRanges(n int, traffic float64, run func(w *Worker, first, end int) bool) bool {
	tasks := min(n, e.Tasks(traffic))
	return e.RunTasks(tasks, func(w *Worker, task int) bool {
		first, end := parallel.Share(n, tasks, task)
		return run(w, first, end)
	})
}

// Ranges is like RunRanges, but leaves little traffic to the caller, and then allocates
// nothing. For that, run captures no variables, and gets all it needs in a copy of state.
func Ranges[S any](e *Engine, n int, traffic float64, state S, run func(state S, w *Worker, first, end int) bool) bool {
	if n == 0 {
		return true
	}
	if !e.Small(traffic) {
		shared := state // only this copy moves to the heap
		return e.RunRanges(n, traffic, func(w *Worker, first, end int) bool { return run(shared, w, first, end) })
	}
	w := GetWorker()
	ok := run(state, w, 0, n)
	e.Dense.Fence()
	w.Release()
	return ok
}

// Tasks returns how many tasks to make of the given traffic. Where there are more than
// workers, each gets as many, so that none waits for another's last.
func (e *Engine) Tasks(traffic float64) int {
	// Long tasks keep prefetching in step, and many of them even out the finish.
	const perWorker = 16
	workers := e.Pool.Workers()
	n := int(min(traffic/float64(e.Task)+1, float64(perWorker*workers)))
	if n <= workers {
		return n
	}
	return grid.CeilDiv(n, workers) * workers
}

// A Share is a strip of one of several items of work.
type Share struct {
	Item    int
	Columns Strip
}

// Shares lists the tasks for items with the given loads, heavy ones first.
// An item that would keep the other workers waiting is divided: divide appends its tasks
// for that many ways.
func Shares[T any](loads []int64, workers int, divide func(list []T, item, ways int) []T) []T {
	var total int64
	for _, load := range loads {
		total += load
	}
	fair := total/int64(workers) + 1
	list := make([]T, 0, len(loads)+workers)
	for _, heavy := range [...]bool{true, false} {
		for item, load := range loads {
			if load > fair/2 == heavy {
				list = divide(list, item, int(max(load-1, 0)/fair+1))
			}
		}
	}
	return list
}

// ByColumns divides rows into strips of whole cache lines, which keeps the order
// of each element's entries.
func ByColumns(columns, size int) func(list []Share, item, ways int) []Share {
	return func(list []Share, item, ways int) []Share {
		unit := Line / size
		for part := range (Strip{0, columns}).Pieces(grid.CeilDiv(grid.CeilDiv(columns, unit), ways) * unit) {
			list = append(list, Share{Item: item, Columns: part})
		}
		return list
	}
}

// A Strip is a range of a row's elements.
type Strip struct{ First, Len int }

// Pieces cuts s into strips of at most the given length.
func (s Strip) Pieces(most int) iter.Seq[Strip] {
	return func(yield func(Strip) bool) {
		for done := 0; done < s.Len && yield(Strip{s.First + done, min(most, s.Len-done)}); {
			done += min(most, s.Len-done)
		}
	}
}

package indexed

import (
	"sync/atomic"

	"github.com/sheaf/sheaf/cpu/internal/parallel"
)

// A lane is one worker's share of the tasks: every n'th, for n lanes.
type lane struct {
	next  atomic.Int64
	taken atomic.Bool
	_     [line]byte
}

// spread runs tasks on the pool until one returns false, and reports whether none did.
//
// A worker starts with the lane that it had last time, and helps with the others
// when that is done. So in a run of like calls a core meets the same operands
// again, and finds them in its own caches.
func (c *call) spread(tasks int, run func(w *worker, task int) bool) bool {
	lanes := make([]lane, min(tasks, c.Pool.Workers()))
	var failed atomic.Bool
	c.Pool.For(len(lanes), func(int) {
		w := workers.Get().(*worker)
		for w.lane %= len(lanes); lanes[w.lane].taken.Swap(true); {
			w.lane = (w.lane + 1) % len(lanes)
		}
		for i := range lanes {
			for l := (w.lane + i) % len(lanes); !failed.Load(); {
				task := l + len(lanes)*int(lanes[l].next.Add(1)-1)
				if task >= tasks {
					break
				}
				if !run(w, task) {
					failed.Store(true)
				}
			}
		}
		c.Dense.Fence()
		workers.Put(w)
	})
	return !failed.Load()
}

// spreadRange is like spread, for ranges of n items that make the given traffic in all.
func (c *call) spreadRange(n int, traffic float64, run func(w *worker, first, end int) bool) bool {
	tasks := min(n, c.tasks(traffic))
	return c.spread(tasks, func(w *worker, task int) bool {
		first, end := parallel.Share(n, tasks, task)
		return run(w, first, end)
	})
}

// tasks returns how many tasks to make of so much traffic. Where there are more than
// workers, each gets as many, so that none waits for another's last.
func (e *Engine) tasks(traffic float64) int {
	// Long tasks keep prefetching in step, and many of them even out the finish.
	const perWorker = 16
	workers := e.Pool.Workers()
	n := int(min(traffic/float64(e.Task)+1, float64(perWorker*workers)))
	if n <= workers {
		return n
	}
	return ceilDiv(n, workers) * workers
}

// A share is a strip of one of several items of work, or a part in its crowd.
type share struct {
	item    int
	columns strip
	crowd   *crowd
}

// A divider appends an item's shares for so many workers.
type divider func(list []share, item, ways int) []share

// shares lists the tasks for items with the given loads, heavy ones first.
// An item that would keep the other workers waiting is divided.
func shares(loads []int64, workers int, divide divider) []share {
	var total int64
	for _, load := range loads {
		total += load
	}
	fair := total/int64(workers) + 1
	list := make([]share, 0, len(loads)+workers)
	for _, heavy := range [...]bool{true, false} {
		for item, load := range loads {
			if load > fair/2 == heavy {
				list = divide(list, item, int(max(load-1, 0)/fair+1))
			}
		}
	}
	return list
}

// byColumns divides rows into strips of whole cache lines, which keeps the order
// of each element's entries.
func byColumns(columns, size int) divider {
	return func(list []share, item, ways int) []share {
		unit := line / size
		for part := range (strip{0, columns}).pieces(ceilDiv(ceilDiv(columns, unit), ways) * unit) {
			list = append(list, share{item: item, columns: part})
		}
		return list
	}
}

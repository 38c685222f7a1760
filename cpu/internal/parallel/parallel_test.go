package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestEachTaskRunsOnce(t *testing.T) {
	for _, workers := range []int{0, 1, 2, 7} {
		p := NewPool(workers)
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() {
				for tasks := range 40 {
					runs := make([]int, tasks)
					p.For(tasks, func(task int) { runs[task]++ })
					for task, n := range runs {
						assert.Equal(t, 1, n, "task %d of %d", task, tasks)
					}
				}
			})
		}
		callers.Wait()
		p.Wait()
		assert.Zero(t, p.helpers.Load())
		assert.Nil(t, p.offer.Load())
	}
}

// The tasks wait for each other, so this ends only if each has a worker, also
// when the helpers of the last job are about to leave.
func TestAllWorkersJoin(t *testing.T) {
	const workers = 4
	p := NewPool(workers)
	for round := range 40 {
		var arrived sync.WaitGroup
		arrived.Add(workers)
		p.For(workers, func(int) {
			arrived.Done()
			arrived.Wait()
		})
		if round%2 == 0 {
			idle(func() bool { return false })
		}
		assert.Less(t, int(p.helpers.Load()), workers)
	}
	p.Wait()
}

func TestWorkersAreBounded(t *testing.T) {
	const workers = 3
	var running atomic.Int32
	NewPool(workers).For(1000, func(int) {
		assert.LessOrEqual(t, int(running.Add(1)), workers)
		runtime.Gosched()
		running.Add(-1)
	})
}

func TestJobsMayNest(t *testing.T) {
	p := NewPool(3)
	var runs atomic.Int32
	p.For(10, func(int) { p.For(10, func(int) { runs.Add(1) }) })
	assert.EqualValues(t, 100, runs.Load())
}

func TestCallersInSimulatedTime(t *testing.T) {
	p := NewPool(3)
	var runs atomic.Int32
	job := func() { p.For(10, func(int) { runs.Add(1) }) }
	for range 3 {
		job()
		synctest.Test(t, func(*testing.T) { job() })
	}
	assert.EqualValues(t, 60, runs.Load())
}

func TestLanesAreNotShared(t *testing.T) {
	const lanes = 3
	p := NewPool(8)
	p.For(8, func(int) {}) // leaves more helpers than lanes
	var busy [lanes]atomic.Bool
	for range 50 {
		p.Run(lanes, 20, func(l *Lane) {
			assert.False(t, busy[l.ID()].Swap(true))
			for l.Next() {
				runtime.Gosched()
			}
			busy[l.ID()].Store(false)
		})
	}
}

func TestOwnTasksComeFirst(t *testing.T) {
	var order []int
	j := newJob(3, 7, func(l *Lane) {
		for l.Next() {
			order = append(order, l.Task())
		}
	})
	j.run(j.enter(1))
	assert.Equal(t, []int{1, 4, 2, 5, 0, 3, 6}, order)
	assert.True(t, j.done())
}

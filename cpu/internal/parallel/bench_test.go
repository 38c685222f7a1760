//go:build unix

package parallel

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// spin keeps a processor busy.
func spin(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
	}
}

// BenchmarkDispatch times a job whose tasks do nothing.
func BenchmarkDispatch(b *testing.B) {
	p := NewPool(0)
	defer p.Wait()
	for tasks := 2 * p.Workers(); b.Loop(); {
		p.For(tasks, func(int) {})
	}
}

// BenchmarkNeighbours runs jobs while a server's goroutines keep every processor busy.
// It reports how long their requests take, from the end of one to the end of the next.
func BenchmarkNeighbours(b *testing.B) {
	const request, task = 20 * time.Microsecond, 25 * time.Microsecond
	p := NewPool(0)
	defer p.Wait()
	var stop atomic.Bool
	var servers sync.WaitGroup
	latencies := make([][]time.Duration, 2*p.Workers())
	for i := range latencies {
		servers.Go(func() {
			for !stop.Load() {
				start := time.Now()
				runtime.Gosched()
				spin(request)
				latencies[i] = append(latencies[i], time.Since(start))
			}
		})
	}
	for tasks := 2 * p.Workers(); b.Loop(); runtime.Gosched() {
		p.For(tasks, func(int) { spin(task) })
	}
	stop.Store(true)
	servers.Wait()
	all := slices.Sorted(slices.Values(slices.Concat(latencies...)))
	for unit, part := range map[string]float64{"p50-ns": 0.5, "p99-ns": 0.99, "p99.9-ns": 0.999} {
		if len(all) > 0 {
			b.ReportMetric(float64(all[int(part*float64(len(all)))]), unit)
		}
	}
}

// BenchmarkIdle reports the processor time that the process uses in a pause that begins
// a millisecond after a job, as a share of that pause.
func BenchmarkIdle(b *testing.B) {
	const pause = 50 * time.Millisecond
	used := func() time.Duration {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	p := NewPool(0)
	var total time.Duration
	for b.Loop() {
		p.For(p.Workers(), func(int) { spin(linger) })
		time.Sleep(time.Millisecond)
		before := used()
		time.Sleep(pause)
		total += used() - before
	}
	b.ReportMetric(100*float64(total)/float64(b.N)/float64(pause), "%cpu")
}

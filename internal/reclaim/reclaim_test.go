package reclaim

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sheaf/sheaf/device"
)

const mib = 1 << 20

// A program has a ledger whose collections take simulated time, and find what it has forgotten.
type program struct {
	ledger
	garbage, collections atomic.Int64
	size                 atomic.Int64 // of each piece of garbage
}

func simulate(t *testing.T, collectionTime time.Duration, f func(t *testing.T, p *program)) {
	synctest.Test(t, func(t *testing.T) {
		p := new(program)
		p.collect = func() int64 {
			p.collections.Add(1)
			found := p.garbage.Swap(0)
			time.Sleep(collectionTime)
			for range found {
				p.release(p.size.Load(), true)
			}
			return 0
		}
		f(t, p)
		time.Sleep(2 * collectionTime)
	})
}

// forget drops n results, and returns the most bytes that were held.
func (p *program) forget(n int, bytes int64) (most int64) {
	for range n {
		p.hold(bytes)
		p.size.Store(bytes)
		p.garbage.Add(1)
		p.mu.Lock()
		most = max(most, p.held)
		p.mu.Unlock()
	}
	return most
}

func TestForgottenMemoryIsBounded(t *testing.T) {
	simulate(t, 100*time.Millisecond, func(t *testing.T, p *program) {
		// The headroom, a collection's worth of pauses, and the results at either end.
		assert.LessOrEqual(t, p.forget(1000, 8*mib), int64(minHeadroom+100*mib+16*mib))
	})
}

func TestCollectionHoldsUpNoCallerThatFrees(t *testing.T) {
	simulate(t, 2*time.Second, func(t *testing.T, p *program) {
		timeOf := func(calls int, bytes int64) time.Duration {
			start := time.Now()
			for range calls {
				p.hold(bytes)
				p.release(bytes, false)
			}
			return time.Since(start)
		}
		assert.Zero(t, timeOf(1, 4*mib))
		for range 20 { // the collection starts half-way, and garbage keeps coming
			p.forget(1, 32*mib)
			assert.Zero(t, timeOf(100, 8<<10))
			assert.Zero(t, timeOf(100, 4*mib))
		}
		assert.Equal(t, 5*pausePerMiB, timeOf(100, 5*mib), "only the first call of a new size pauses")
		synctest.Wait()
		assert.EqualValues(t, 1, p.collections.Load())
	})
}

func TestGoalFallsAfterFree(t *testing.T) {
	simulate(t, time.Millisecond, func(t *testing.T, p *program) {
		p.hold(4000 * mib)
		p.wait()
		p.release(4000*mib, false)
		assert.Less(t, p.forget(1000, 8*mib), int64(minHeadroom+32*mib))
	})
}

func TestLoopThatFreesSeldomCollects(t *testing.T) {
	simulate(t, time.Millisecond, func(t *testing.T, p *program) {
		for range 1000 { // a second of steps
			for range 8 {
				p.hold(300 * mib)
			}
			p.release(8*300*mib, false)
			time.Sleep(time.Millisecond)
		}
		assert.Less(t, p.collections.Load(), int64(10))
	})
}

func TestRetry(t *testing.T) {
	full, other := fmt.Errorf("no room: %w", device.ErrOutOfMemory), errors.New("lost")
	for _, c := range []struct {
		results []error
		want    error
	}{
		{[]error{nil}, nil},
		{[]error{other}, other},
		{[]error{full, nil}, nil},
		{[]error{full, full, nil}, nil},
		{[]error{full, full, full}, full},
		{[]error{fmt.Errorf("cpu: %w", Final(full))}, full},
	} {
		calls := 0
		err := Retry(func() error {
			return Retry(func() error { // as an op's allocation wraps the CPU's
				calls++
				return c.results[calls-1]
			})
		})
		assert.ErrorIs(t, err, c.want)
		assert.Len(t, c.results, calls)
	}
}

//go:build linux

package cuda

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sweeps lets n periods pass on the test's clock, and the last sweep finish or block.
func sweeps(n time.Duration) {
	time.Sleep(n * keepFor)
	synctest.Wait()
}

func TestIdleBlocksGoBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(t)
		g, _ := f.open("cuda")
		for range 2 { // the sweeps start again after they have stopped
			live, idle := alloc(t, g, 1000), alloc(t, g, 1000)
			idle.Free()
			sweeps(1)
			assert.True(t, f.holds(idle))
			sweeps(1)
			assert.False(t, f.holds(idle))
			assert.True(t, f.holds(live))
			assert.Nil(t, g.pool.sweeper)
		}
	})
}

func TestReuseKeepsABlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(t)
		g, _ := f.open("cuda")
		f.drain()
		for range 5 {
			alloc(t, g, 1000).Free()
			sweeps(1)
		}
		assert.Equal(t, []string{"alloc"}, f.drain())
	})
}

func TestSweepWaitsForQueuedWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(t)
		g, s := f.open("cuda")
		b := alloc(t, g, 600)
		require.NoError(t, upload(s, b, make([]byte, 600)))
		b.Free()
		f.drain()
		sweeps(2)
		assert.Equal(t, []string{"wait", "free"}, f.drain())
	})
}

func TestOpsDoNotWaitForASweep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(t)
		release := make(chan struct{})
		f.freeing = func() { <-release }
		g, s := f.open("cuda")
		idle := alloc(t, g, 600)
		idle.Free()
		sweeps(2)

		b := alloc(t, g, 600)
		assert.NotEqual(t, idle.address, b.address)
		assert.NoError(t, upload(s, b, make([]byte, 600)))
		assert.NoError(t, s.Sync())
		b.Free()
		close(release)
		sweeps(1)
		assert.Empty(t, g.pool.idle)
	})
}

func TestCloseWaitsForAnotherOpenThatEmptiesItsPool(t *testing.T) {
	f := newFake(t)
	first, _ := f.open("cuda")
	second, _ := f.open("cuda")
	f.capacity = 4 << 20
	a, b := alloc(t, first, 1<<20), alloc(t, first, 2<<20)
	a.Free()
	b.Free()

	var begun atomic.Bool
	closed := make(chan struct{})
	f.freeing = func() { // both blocks have now left the pool
		if begun.Swap(true) {
			return
		}
		go func() {
			defer close(closed)
			assert.NoError(t, first.Close())
		}()
		select {
		case <-closed:
		case <-time.After(50 * time.Millisecond):
		}
	}
	alloc(t, second, 3<<20) // the fake fails the test if a block is freed twice
	<-closed
	assert.False(t, f.holds(a) || f.holds(b))
}

func TestCloseStopsTheSweeps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(t)
		g, _ := f.open("cuda")
		late := alloc(t, g, 600)
		alloc(t, g, 600).Free()
		sweeper := g.pool.sweeper
		require.NoError(t, g.Close())
		late.Free()
		assert.False(t, sweeper.Stop())
		assert.Nil(t, g.pool.sweeper)

		f.drain()
		g.pool.sweep() // as if the timer had fired during Close
		assert.Empty(t, f.drain())
	})
}

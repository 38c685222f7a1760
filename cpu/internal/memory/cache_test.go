package memory

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/device"
)

const mib = 1 << 20

// withCache runs f, in simulated time, on a cache of a machine with total bytes.
func withCache(t *testing.T, total int64, f func(t *testing.T, c *cache, get func(bytes int) *Buffer)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := &cache{total: func() int64 { return total }}
		h := new(Heap)
		f(t, c, func(bytes int) *Buffer {
			b, err := c.get(h, bytes)
			require.NoError(t, err)
			return b
		})
		c.close(h)
		assert.Zero(t, keptBytes(c))
	})
}

func keptBytes(c *cache) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.keptBytes
}

func TestAlternatingSizesAreReused(t *testing.T) {
	withCache(t, 1024*mib, func(t *testing.T, c *cache, get func(int) *Buffer) {
		large := get(64 * mib)
		c.put(large)
		small := get(4 * mib)
		c.put(small)
		assert.Same(t, large, get(60*mib))
		assert.Same(t, small, get(4*mib))
		c.put(large)
		c.put(small)
	})
}

func TestKeptMemoryIsBounded(t *testing.T) {
	withCache(t, 1024*mib, func(t *testing.T, c *cache, get func(int) *Buffer) {
		for size := 2 * mib; size <= 64*mib; size += 2 * mib {
			c.put(get(size))
			assert.LessOrEqual(t, keptBytes(c), int64(2*size))
		}
		var many []*Buffer
		for range 2 * maxKept {
			many = append(many, get(mib))
		}
		for _, b := range many {
			c.put(b)
		}
		assert.Len(t, c.kept, maxKept)
	})
}

func TestIdleCacheEmptiesAndStops(t *testing.T) {
	withCache(t, 1024*mib, func(t *testing.T, c *cache, get func(int) *Buffer) {
		c.put(get(4 * mib))
		time.Sleep(keepFor + keepFor/2)
		assert.NotZero(t, keptBytes(c))
		time.Sleep(keepFor)
		assert.Zero(t, keptBytes(c))
		assert.Nil(t, c.sweeper)
	})
}

func TestUntouchedBuffersCountTogether(t *testing.T) {
	withCache(t, 100*mib, func(t *testing.T, c *cache, get func(int) *Buffer) {
		c.put(get(20 * mib))
		held := get(90 * mib) // fits only once the kept buffer is released
		_, err := c.get(new(Heap), 20*mib)
		require.ErrorIs(t, err, device.ErrOutOfMemory)
		c.put(held)
		c.put(get(20 * mib))
	})
}

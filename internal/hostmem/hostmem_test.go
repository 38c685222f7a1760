package hostmem

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/device"
)

func TestImpossibleSizeLeavesNoMark(t *testing.T) {
	for _, bytes := range []int{math.MaxInt, math.MaxInt - math.MaxInt/1024} {
		require.ErrorIs(t, Check(bytes), device.ErrOutOfMemory)
		require.NoError(t, Check(0))
		require.NoError(t, Check(2*askEvery))
	}
}

func TestMapIsWritable(t *testing.T) {
	block, err := Map(2*HugePage + 1)
	require.NoError(t, err)
	defer Unmap(block)
	require.Len(t, block, 2*HugePage+1)
	clear(block)
}

func TestIdleHeapIsRoom(t *testing.T) {
	const mib = 1 << 20
	fits := func(h headroom, bytes int64) (heap, mapping bool) {
		h.physical = unlimited
		return grant(bytes, h.forHeap(bytes)) == nil, grant(bytes, h.forMapping()) == nil
	}
	for _, c := range []struct {
		name          string
		h             headroom
		bytes         int64
		heap, mapping bool
	}{
		{"full", headroom{virtual: 100 * mib, busy: 500 * mib}, 4, false, false},
		{"emptied", headroom{virtual: 100 * mib, idle: 500 * mib, busy: 4 * mib}, 40 * mib, true, true},
		{"emptied, at the cap", headroom{idle: 500 * mib, busy: 4 * mib}, mib / 2, true, false},
		{"in pieces, at the cap", headroom{idle: 250 * mib, busy: 250 * mib}, mib / 2, false, false},
		{"one page of the pieces", headroom{idle: 250 * mib, busy: 250 * mib}, 4, true, false},
	} {
		heap, mapping := fits(c.h, c.bytes)
		require.Equal(t, [2]bool{c.heap, c.mapping}, [2]bool{heap, mapping}, c.name)
	}
}

func TestTotalFollowsTheLimit(t *testing.T) {
	now := Total()
	for _, old := range []*reading{{1, time.Now()}, {now + askEvery, time.Now().Add(-time.Minute)}} {
		lastTotal.Store(old)
		require.NoError(t, Check(askEvery))
		require.Equal(t, now, Total())
	}
}

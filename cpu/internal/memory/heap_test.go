package memory

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu/internal/race"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/hostmem"
)

func newHeap(t *testing.T) *Heap {
	t.Helper()
	h := new(Heap)
	t.Cleanup(h.Close)
	return h
}

func TestSizeClassesFitTheirPools(t *testing.T) {
	sizes := map[int]int{}
	for bytes := 0; bytes <= smallLimit; bytes += Align / 2 {
		class, size := sizeClass(bytes)
		require.Less(t, class, len(smallPools))
		require.GreaterOrEqual(t, size, bytes)
		require.LessOrEqual(t, size, bytes+bytes/4+Align)
		if known, ok := sizes[class]; ok {
			require.Equal(t, known, size)
		}
		sizes[class] = size
	}
}

func TestBuffersAreAlignedAndWhole(t *testing.T) {
	h := newHeap(t)
	for _, bytes := range []int{0, 1, 65, smallLimit, smallLimit + 1, hugePage - 1, hugePage, 2*hugePage + 1} {
		b, err := h.Alloc(bytes)
		require.NoError(t, err)
		assert.Equal(t, bytes, b.Len())
		assert.Equal(t, bytes, cap(b.Bytes()))
		assert.Zero(t, uintptr(b.Pointer())%Align)
		if bytes >= hugePage {
			assert.Less(t, int(uintptr(b.Pointer())%hugePage), page)
		}
		clear(b.Bytes())
		b.Free()
	}
}

func TestAllocAndFreeAllocateNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector makes sync.Pool drop items")
	}
	h := newHeap(t)
	for _, bytes := range []int{0, 100, smallLimit, 3 * hugePage} {
		assert.Zero(t, testing.AllocsPerRun(100, func() {
			if b, err := h.Alloc(bytes); err == nil {
				b.Free()
			}
		}), "%d bytes", bytes)
	}
}

func TestImpossibleSizes(t *testing.T) {
	h := newHeap(t)
	_, err := h.Alloc(-1)
	require.ErrorContains(t, err, "-1 bytes")
	_, err = h.Alloc(math.MaxInt)
	require.ErrorIs(t, err, device.ErrOutOfMemory)
	if total := hostmem.Total(); total > 0 && total < math.MaxInt {
		_, err = h.Alloc(int(total) + 1)
		require.ErrorIs(t, err, device.ErrOutOfMemory)
	}
}

func TestSecondFreeDoesNothing(t *testing.T) {
	h := newHeap(t)
	for _, bytes := range []int{100, hugePage} {
		b, err := h.Alloc(bytes)
		require.NoError(t, err)
		b.Free()
		b.Free()
		first, err := h.Alloc(bytes)
		require.NoError(t, err)
		second, err := h.Alloc(bytes)
		require.NoError(t, err)
		assert.NotSame(t, first, second)
		first.Free()
		second.Free()
	}
}

func TestBufferOutlivesClose(t *testing.T) {
	h := new(Heap)
	b, err := h.Alloc(hugePage)
	require.NoError(t, err)
	b.Bytes()[hugePage-1] = 7
	h.Close()
	assert.EqualValues(t, 7, b.Bytes()[hugePage-1])
	b.Free()
	assert.Zero(t, keptBytes(&mappings))
}

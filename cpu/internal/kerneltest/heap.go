package kerneltest

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/race"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

// A Heap counts what an engine allocates, and may refuse.
type Heap struct {
	RefuseFrom   int64 // the first call that fails, counted from 1; none if 0
	Calls, Bytes atomic.Int64
	heap         memory.Heap
}

var errRefused = fmt.Errorf("kerneltest: %w", device.ErrOutOfMemory)

// Alloc implements [engine.Allocator].
func (h *Heap) Alloc(bytes int) (*memory.Buffer, error) {
	if h.Calls.Add(1) >= h.RefuseFrom && h.RefuseFrom > 0 {
		return nil, errRefused
	}
	h.Bytes.Add(int64(bytes))
	return h.heap.Alloc(bytes)
}

// Scratch returns all the bytes that run allocates on two workers, from the engine's heap and from Go's.
// A small buffer that is new counts in both.
func Scratch(t *testing.T, limits engine.Limits, run func(e *engine.Engine) error) int {
	t.Helper()
	if race.Enabled {
		t.Skip("the race detector empties pools at random")
	}
	e, heap := newEngine(routine.Usable()[0], 2, limits), new(Heap)
	e.Heap = heap
	defer heap.heap.Close()
	var before, after runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&before)
	require.NoError(t, run(e))
	runtime.ReadMemStats(&after)
	return int(heap.Bytes.Load()) + int(after.TotalAlloc-before.TotalAlloc)
}

package core

import (
	"errors"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sheaf/sheaf/device"
)

// The collector cannot see a device's memory, so a loop that forgets its results
// could fill the device without ever starting a collection. This file starts one
// whenever the memory in use has doubled, as the runtime does for its own heap.

const (
	// minHeadroom keeps collections rare beside the work of writing so many bytes.
	minHeadroom = 256 << 20

	// cleanupPatience bounds the wait for cleanups, which may be stuck behind a
	// slow one of the program's own.
	cleanupPatience = 100 * time.Millisecond
)

var (
	heldBytes  atomic.Int64 // in the tensors whose memory the collector cannot see
	nextGrowth atomic.Int64 // heldBytes may pass this by minHeadroom before a collection
	collecting sync.Mutex
)

// alloc is dev.Alloc, but reclaims forgotten tensors when it is time, and before it gives up.
func alloc(dev device.Device, bytes int) (device.Buffer, error) {
	if overgrown() {
		collecting.Lock()
		if overgrown() {
			collect()
		}
		collecting.Unlock()
	}
	buffer, err := dev.Alloc(bytes)
	if err != nil && errors.Is(err, device.ErrOutOfMemory) && heldBytes.Load() > 0 {
		collecting.Lock()
		collect()
		collecting.Unlock()
		buffer, err = dev.Alloc(bytes)
	}
	return buffer, err
}

func overgrown() bool { return heldBytes.Load() > nextGrowth.Load()+minHeadroom }

// collect frees the forgotten tensors and sets the next goal.
func collect() {
	runtime.GC()
	samples := []metrics.Sample{
		{Name: "/gc/cleanups/queued:cleanups"},
		{Name: "/gc/cleanups/executed:cleanups"},
		{Name: "/gc/heap/live:bytes"},
	}
	metrics.Read(samples)
	queued, deadline := samples[0].Value.Uint64(), time.Now().Add(cleanupPatience)
	for samples[1].Value.Uint64() < queued && time.Now().Before(deadline) {
		time.Sleep(50 * time.Microsecond)
		metrics.Read(samples)
	}
	nextGrowth.Store(2*heldBytes.Load() + int64(samples[2].Value.Uint64()))
}

package cuda

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cuda/internal/driver"
	"github.com/sheaf/sheaf/cuda/internal/plan"
	"github.com/sheaf/sheaf/device"
)

func alloc(t *testing.T, g *gpu, bytes int) *buffer {
	t.Helper()
	b, err := g.Alloc(bytes)
	require.NoError(t, err)
	return b.(*buffer)
}

func whole(b device.Buffer) device.Span { return device.Span{Buffer: b, Len: b.Len()} }

func upload(s *stream, b *buffer, data []byte) error {
	return s.gpu.Copy(s, whole(b), whole(device.Host(data)))
}

func download(s *stream, b *buffer) ([]byte, error) {
	data := make([]byte, b.Len())
	return data, s.gpu.Copy(s, whole(device.Host(data)), whole(b))
}

// A watcher is the real driver, with some of its calls counted.
type watcher struct {
	driver.Driver
	full          bool // every allocation fails
	blocks, waits atomic.Int64
}

func (w *watcher) Alloc(bytes int) (driver.Address, error) {
	if w.full {
		return 0, driver.OutOfMemory
	}
	w.blocks.Add(1)
	return w.Driver.Alloc(bytes)
}

func (w *watcher) Free(a driver.Address) error {
	w.blocks.Add(-1)
	return w.Driver.Free(a)
}

func (w *watcher) SyncStream(s driver.Stream) error {
	w.waits.Add(1)
	return w.Driver.SyncStream(s)
}

func (w *watcher) SyncEvent(e driver.Event) error {
	w.waits.Add(1)
	return w.Driver.SyncEvent(e)
}

// openWatched is openGPU with a watcher, and with no kernel compiled yet.
func openWatched(t *testing.T) (*gpu, *watcher) {
	openGPU(t)
	loaded, err := driver.Load()
	require.NoError(t, err)
	w := &watcher{Driver: loaded}
	d, err := newOpener(func() (driver.Driver, error) { return w, nil }).Open("cuda")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, d.Close()) })
	return d.(*gpu), w
}

func TestGoroutinesAlternateBetweenDevices(t *testing.T) {
	first := openGPU(t)
	names := newOpener(driver.Load).Names()
	last, err := device.Open(names[len(names)-1])
	require.NoError(t, err)
	defer last.Close()
	second := last.(*gpu)
	var wg sync.WaitGroup
	for id := range 16 {
		streams := []*stream{newStream(t, first), newStream(t, second)}
		wg.Go(func() {
			for i := range 20 {
				s, want := streams[i%2], bytes.Repeat([]byte{byte(id), byte(i)}, 100*i+1)
				b, err := s.gpu.Alloc(len(want))
				if !assert.NoError(t, err) {
					return
				}
				assert.NoError(t, upload(s, b.(*buffer), want))
				runtime.Gosched()
				got, err := download(s, b.(*buffer))
				assert.NoError(t, err)
				assert.Equal(t, want, got)
				b.Free()
			}
		})
	}
	wg.Wait()
}

func TestTransfers(t *testing.T) {
	g := openGPU(t)
	s := newStream(t, g)
	for _, size := range []int{0, 1, plan.MaxPut, plan.MaxPut + 1, slotBytes, slotBytes + 1, (slots+2)*slotBytes + 7} {
		want := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(want)
		first, second, host := alloc(t, g, size), alloc(t, g, size), slices.Clone(want)
		require.NoError(t, upload(s, first, host))
		clear(host) // the upload is done with it
		require.NoError(t, g.Copy(s, whole(second), whole(first)))
		got, err := download(s, second)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(want, got), "%d bytes", size)
	}
}

func TestReusedBlockWaitsForOtherStream(t *testing.T) {
	g, watch := openWatched(t)
	slow, quick := newStream(t, g), newStream(t, g)
	src, dst, want := alloc(t, g, 600), alloc(t, g, 600), bytes.Repeat([]byte{7}, 600)
	require.NoError(t, upload(slow, src, want))
	require.NoError(t, g.Copy(slow, whole(dst), whole(src)))
	src.Free()
	alloc(t, g, 600).Free() // an owner that never uses the block passes the duty on

	watch.full = true // or quick would get another block
	reused := alloc(t, g, 600)
	require.NoError(t, upload(quick, reused, make([]byte, 600)))
	require.Equal(t, src.address, reused.address)
	assert.Zero(t, watch.waits.Load())
	require.NoError(t, quick.Sync())
	got, err := download(slow, dst)
	require.NoError(t, err)
	assert.Equal(t, want, got)
	got, err = download(quick, reused)
	require.NoError(t, err)
	assert.Equal(t, make([]byte, 600), got)
}

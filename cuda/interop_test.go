//go:build linux && (amd64 || arm64)

package cuda

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/cuda/internal/driver"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

func TestWorkOnOtherCodesMemoryAndStream(t *testing.T) {
	o := newOther(t, openGPU(t))
	own, _ := o.stream()
	for _, handle := range []uintptr{own, 0, uintptr(driver.Legacy), uintptr(driver.PerThread)} {
		s := o.wrap(handle)
		assert.Equal(t, handle, must(device.StreamHandle(s)))
		in, out := o.alloc(3), o.alloc(3)
		for i := range uintptr(3) {
			o.call("cuMemsetD8Async", in+i, 10+i, 1, handle)
		}
		x := must(tensor.FromPointer(s, tensor.Uint8, in, []int{3}, nil))
		rolled := must(ops.Roll(s, x, []int{1}, nil))
		o.call("cuMemcpyDtoDAsync_v2", out, must(rolled.Pointer(s)), 3, handle)
		x.Free()
		rolled.Free()
		require.NoError(t, s.Close())

		again := o.wrap(handle)
		assert.Equal(t, []uint8{12, 10, 11}, get[uint8](t, again, must(tensor.FromPointer(again, tensor.Uint8, out, []int{3}, nil))))
		assert.Equal(t, []uint8{10, 11, 12}, get[uint8](t, again, must(tensor.FromPointer(again, tensor.Uint8, in, []int{3}, nil))))
	}
}

func TestCallerKeepsItsOwnContext(t *testing.T) {
	g := openGPU(t)
	o, s := newOther(t, g), newStream(t, g)
	require.NoError(t, s.Sync())
	assert.EqualValues(t, g.context, o.make("cuCtxGetCurrent"))

	require.NoError(t, g.driver.Pop())
	assert.Equal(t, []uint8{1}, get[uint8](t, s, put(s, []uint8{1}, 1)))
	assert.Zero(t, o.make("cuCtxGetCurrent"))
	require.NoError(t, g.driver.Push(g.context))
}

func TestBadPointers(t *testing.T) {
	g := openGPU(t)
	o, s := newOther(t, g), newStream(t, g)
	address, pinned := o.alloc(100), o.make("cuMemAllocHost_v2", 100)
	defer o.call("cuMemFreeHost", pinned)
	for want, at := range map[string]uintptr{
		"the allocation ends after 96": address + 4,
		"not an address in a GPU's":    pinned,
		"not an address in a GPU":      1 << 20,
	} {
		_, err := tensor.FromPointer(s, tensor.Float32, at, []int{25}, nil)
		assert.ErrorContains(t, err, want)
	}
	first, second := must(tensor.FromPointer(s, tensor.Float32, address, []int{24}, nil)), must(tensor.FromPointer(s, tensor.Float32, address+4, []int{24}, nil))
	_, err := ops.Roll(s, first, []int{1}, nil, ops.Into(second))
	assert.ErrorContains(t, err, "overlap")
	assert.NoError(t, s.Sync())
}

func TestMemoryAndStreamsOfAnotherGPU(t *testing.T) {
	g := openGPU(t)
	second, err := device.Open("cuda:1")
	if err != nil {
		t.Skip(err)
	}
	defer second.Close()
	theirs := must(second.Stream())
	_, err = g.WrapStream(must(device.StreamHandle(theirs)))
	assert.ErrorContains(t, err, "another GPU")
	_, err = g.Borrow(must(put(theirs, []uint8{1}, 1).Pointer(theirs)), 1)
	assert.ErrorContains(t, err, "another GPU")
}

func TestLentMemoryOutlastsOtherCodesWork(t *testing.T) {
	g, watch := openWatched(t)
	o := newOther(t, g)
	handle, s := o.stream()
	quick, out := newStream(t, g), o.alloc(2)
	x := put(s, []uint8{1, 2}, 2)
	address := must(x.Pointer(s))
	require.NoError(t, s.Sync())
	o.call("cuMemcpyDtoDAsync_v2", out, address, 2, handle)
	x.Free()

	watch.full = true // so that the block is reused
	assert.Equal(t, address, must(put(quick, []uint8{8, 9}, 2).Pointer(quick)))
	require.NoError(t, quick.Sync())
	assert.Equal(t, []uint8{1, 2}, get[uint8](t, s, must(tensor.FromPointer(s, tensor.Uint8, out, []int{2}, nil))))
}

// exact is a GPU whose every buffer is an allocation of just its size, borrowed from other code.
type exact struct {
	*gpu
	other other
}

type exactStream struct {
	device.Stream
	device *exact
}

func (s exactStream) Device() device.Device { return s.device }

func (d *exact) Alloc(bytes int) (device.Buffer, error) {
	return d.Borrow(d.other.alloc(max(bytes, 1)), bytes)
}

func (d *exact) Launch(s device.Stream, k device.Kernel) error {
	return d.gpu.Launch(s.(exactStream).Stream, k)
}

func (d *exact) Copy(s device.Stream, dst, src device.Span) error {
	return d.gpu.Copy(s.(exactStream).Stream, dst, src)
}

// The stand-in and compute-sanitizer trap an access beyond an operand's last byte.
func TestKernelsKeepInsideExactMemory(t *testing.T) {
	g := openGPU(t)
	s := newStream(t, g)
	for _, c := range kernelCases() {
		t.Run(c.name, func(t *testing.T) {
			limitSets[0].apply(g, s, c)
			want, got := runCase(t, cpu.Stream(), c, 7, false), runCase(t, exactStream{s, &exact{g, newOther(t, g)}}, c, 7, false)
			require.NoError(t, got.err)
			require.Equal(t, -1, firstDifference(want.result, got.result), "the first wrong byte")
		})
	}
}

func TestOpsUnderOtherCodesCapture(t *testing.T) {
	g, watch := openWatched(t)
	o := newOther(t, g)
	handle, early := o.stream()
	table, index, updates := put(early, make([]float32, 8), 4, 2), put(early, []int64{3, 0, 3}, 3), put(early, []float32{1, 2, 3, 4, 5, 6}, 3, 2)
	require.NoError(t, early.Sync())

	var s device.Stream
	graph := o.capture(handle, func() {
		s = o.wrap(handle)
		rolled := must(ops.Roll(s, updates, []int{1}, []int{1}))
		must(ops.Scatter(s, table, index, rolled, 0, ops.Add, ops.Into(table)))
		rolled.Free()
		_, err := tensor.Values[float32](s, table)
		assert.ErrorIs(t, err, errCapturing)
		assert.ErrorIs(t, s.Sync(), errCapturing)
		assert.ErrorIs(t, s.Close(), errCapturing)
		_, err = Record(s, func() error { return nil })
		assert.ErrorIs(t, err, errCapturing)
	})
	assert.Equal(t, make([]float32, 8), get[float32](t, s, table))
	emptyPool(t, g)
	for range 2 {
		o.call("cuGraphLaunch", graph, handle)
	}
	want := []float32{8, 6, 0, 0, 0, 0, 16, 12}
	assert.Equal(t, want, get[float32](t, s, table))

	set[int64](t, s, index, 1, 4, 2)
	o.call("cuGraphLaunch", graph, handle)
	assert.Equal(t, &device.IndexError{Op: "Scatter", Position: 1, Value: 4, Bound: 4}, s.Sync())
	assert.Equal(t, want, get[float32](t, s, table))

	// The graph outlives the wrapper, and its memory goes back when it is destroyed.
	set[int64](t, s, index, 1, 1, 1)
	require.NoError(t, s.Close())
	o.call("cuGraphLaunch", graph, handle)
	assert.Equal(t, []float32{8, 6, 12, 9, 0, 0, 16, 12}, get[float32](t, early, table))
	o.call("cuGraphExecDestroy", graph)
	table.Free()
	index.Free()
	updates.Free()
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		emptyPool(c, g)
		assert.EqualValues(c, 1, watch.blocks.Load(), "only the open stream has a block")
	}, 10*time.Second, time.Millisecond)
}

// Each call here would spoil the capture, were it made as the driver's default has it.
func TestOtherThreadsCaptureIsSafe(t *testing.T) {
	g, _ := openWatched(t)
	o := newOther(t, g)
	handle, captured := o.stream()
	put(captured, make([]uint8, 600), 600).Free() // its block is still in use
	filled := o.alloc(1)

	graph := o.capture(handle, func() {
		o.call("cuMemsetD8Async", filled, 7, 1, handle)
		done := make(chan error)
		go func() { done <- busyProgram(g) }()
		assert.NoError(t, <-done)
	})
	defer o.call("cuGraphExecDestroy", graph)
	o.call("cuGraphLaunch", graph, handle)
	assert.Equal(t, []uint8{7}, get[uint8](t, captured, must(tensor.FromPointer(captured, tensor.Uint8, filled, []int{1}, nil))))
}

// busyProgram allocates, compiles, transfers, records, waits, sweeps and closes.
func busyProgram(g *gpu) error {
	second := newGPU(g.card)
	s := must(second.Stream())
	want := slices.Repeat([]int32{1, 2}, slotBytes)
	x := put(s, want, len(want))
	graph := must(Record(s, func() (err error) {
		x, err = ops.Roll(s, x, []int{2}, nil)
		return err
	}))
	if err := graph.Replay(); err != nil {
		return err
	}
	if got := must(tensor.Values[int32](s, x)); !slices.Equal(got, want) {
		return fmt.Errorf("got %v and so on", got[:4])
	}
	put(s, make([]uint8, 600), 600).Free()
	for range 2 {
		g.pool.sweep()
		second.pool.sweep()
	}
	return second.Close()
}

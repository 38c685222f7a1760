//go:build linux && (amd64 || arm64)

package cuda

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// Each case is recorded with the uploads of its operands, so a second replay gives what the first did.
func TestReplayedKernelsMatchCPU(t *testing.T) {
	g := openGPU(t)
	s := newStream(t, g)
	for _, c := range kernelCases() {
		if testing.Short() && c.dtype != device.Float32 {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			limitSets[0].apply(g, s, c)
			replayed := c
			replayed.run = func(m *maker) (result *tensor.Tensor, err error) {
				graph, err := Record(s, func() error {
					result, err = c.run(m)
					return err
				})
				if err != nil {
					return nil, err
				}
				return result, errors.Join(graph.Replay(), graph.Replay(), graph.Close())
			}
			want, got := runCase(t, cpu.Stream(), c, 8, false), runCase(t, s, replayed, 8, false)
			require.NoError(t, got.err)
			require.Equal(t, -1, firstDifference(want.result, got.result), "the first wrong byte")
		})
	}
}

// A step adds rows of a table to other rows.
type step struct {
	s               device.Stream
	table, from, to *tensor.Tensor
}

func newStep(s device.Stream) step {
	return step{s, put(s, []float32{1, 2, 3, 4}, 4, 1), put(s, []int64{0, 1}, 2), put(s, []int64{3, 3}, 2)}
}

func (st step) run() error {
	rows, err := ops.Gather(st.s, st.table, st.from, 0)
	if err != nil {
		return err
	}
	defer rows.Free()
	_, err = ops.Scatter(st.s, st.table, st.to, rows, 0, ops.Add, ops.Into(st.table))
	return err
}

func TestReplayReadsPresentContents(t *testing.T) {
	g := openGPU(t)
	o := newOther(t, g)
	_, wrapped := o.stream()
	for _, s := range []device.Stream{newStream(t, g), wrapped, o.wrap(0), o.wrap(2)} {
		st := newStep(s)
		graph := must(Record(s, st.run))
		assert.Equal(t, []float32{1, 2, 3, 4}, get[float32](t, s, st.table))
		require.NoError(t, graph.Replay())
		set[int64](t, s, st.to, 2, 0)
		st.from.Free()
		emptyPool(t, g)
		require.NoError(t, graph.Replay())
		require.NoError(t, graph.Close())
		put(s, []int64{-1, -1}, 2).Free()
		assert.Equal(t, []float32{3, 2, 4, 7}, get[float32](t, s, st.table))
		assert.ErrorIs(t, graph.Replay(), device.ErrClosed)
		assert.NoError(t, graph.Close())
	}
}

func TestRecordTakesOtherCodesWork(t *testing.T) {
	o := newOther(t, openGPU(t))
	handle, s := o.stream()
	x, out := put(s, []uint8{1, 2}, 2), put(s, []uint8{0, 0}, 2)
	graph := must(Record(s, func() error {
		o.call("cuMemsetD8Async", must(x.Pointer(s)), 9, 1, handle)
		_, err := ops.Roll(s, x, []int{1}, nil, ops.Into(out))
		return err
	}))
	assert.Equal(t, []uint8{1, 2}, get[uint8](t, s, x))
	require.NoError(t, graph.Replay())
	assert.Equal(t, []uint8{2, 9}, get[uint8](t, s, out))
}

func TestReplayReportsTheFirstBadIndex(t *testing.T) {
	s := newStream(t, openGPU(t))
	st := newStep(s)
	graph := must(Record(s, st.run))
	require.NoError(t, s.Sync())
	for op, index := range map[string]*tensor.Tensor{"Gather": st.from, "Scatter": st.to} {
		for _, values := range [][]int64{{0, 1 << 20}, {7, 9}, {0, 1}} {
			set(t, s, index, values...)
			require.NoError(t, graph.Replay())
		}
		assert.Equal(t, &device.IndexError{Op: op, Position: 1, Value: 1 << 20, Bound: 4}, s.Sync())
		assert.Equal(t, []float32{1, 2, 3, 4}, get[float32](t, s, st.table))
	}
	require.NoError(t, graph.Replay())
	assert.Equal(t, []float32{2, 4, 3, 4}, get[float32](t, s, st.table))
}

func TestFailedRecordRunsNothing(t *testing.T) {
	g := openGPU(t)
	s := newStream(t, g)
	st := newStep(s)
	earlier, failure := must(Record(s, st.run)), errors.New("failure")
	for name, c := range map[string]struct {
		then func() error
		want error
	}{
		"failure":      {func() error { return failure }, failure},
		"wait":         {s.Sync, errCapturing},
		"ignored wait": {func() error { _ = s.Sync(); return nil }, errCapturing},
		"download":     {func() error { _, err := st.table.Bytes(s); return err }, errCapturing},
		"close":        {s.Close, errCapturing},
		"replay":       {earlier.Replay, errCapturing},
		"record":       {func() error { _, err := Record(s, st.run); return err }, errCapturing},
	} {
		graph, err := Record(s, func() error { return errors.Join(st.run(), c.then()) })
		assert.Nil(t, graph, name)
		assert.ErrorIs(t, err, c.want, name)
	}
	assert.Panics(t, func() { _, _ = Record(s, func() error { panic(st.run()) }) })
	assert.Len(t, s.graphs, 1)
	require.NoError(t, st.run())
	assert.Equal(t, []float32{1, 2, 3, 7}, get[float32](t, s, st.table))

	_, err := Record(s, func() error { _ = g.Close(); return nil })
	assert.ErrorIs(t, err, device.ErrClosed)
	assert.ErrorIs(t, earlier.Replay(), device.ErrClosed)
	assert.NoError(t, earlier.Close())
}

func TestRecordRefusesOtherStreams(t *testing.T) {
	work := func() error { panic("the work was called") }
	_, err := Record(cpu.Stream(), work)
	assert.ErrorIs(t, err, device.ErrUnsupported)
	_, err = Record(nil, work)
	assert.Error(t, err)
	assert.Error(t, new(Graph).Replay())
}

func TestGraphSharesScratchAndGivesItBack(t *testing.T) {
	g, watch := openWatched(t)
	s := newStream(t, g)
	table, index := put(s, make([]float32, 800), 100, 8), put(s, make([]int64, 500), 500)
	updates := put(s, slices.Repeat([]float32{1}, 4000), 500, 8)
	defer index.Free()
	defer updates.Free()
	blocks := func() int64 {
		emptyPool(t, g)
		return watch.blocks.Load()
	}
	before := blocks()
	var held []int64
	for _, scatters := range []int{1, 10} {
		graph := must(Record(s, func() error {
			for range scatters {
				must(ops.Scatter(s, table, index, updates, 0, ops.Add, ops.Into(table)))
			}
			return nil
		}))
		held = append(held, blocks())
		require.NoError(t, errors.Join(graph.Replay(), graph.Close()))
		assert.Equal(t, before, blocks())
	}
	assert.Equal(t, held[0], held[1])
	assert.Equal(t, float32(5500), get[float32](t, s, table)[0])
}

func residentBytes(t *testing.T) int {
	runtime.GC()
	pages, err := strconv.Atoi(strings.Fields(string(must(os.ReadFile("/proc/self/statm"))))[1])
	require.NoError(t, err)
	return pages * os.Getpagesize()
}

func TestMillionReplaysHoldMemoryFlat(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a minute")
	}
	g, watch := openWatched(t)
	o, s := newOther(t, g), newStream(t, g)
	st := newStep(s)
	graph := must(Record(s, st.run))
	measure := func(replays int) (host int, freeOnCard, blocks int64) {
		for range replays {
			require.NoError(t, graph.Replay())
		}
		require.NoError(t, s.Sync())
		o.call("cuMemGetInfo_v2", uintptr(unsafe.Pointer(&freeOnCard)), uintptr(unsafe.Pointer(new(int64))))
		return residentBytes(t), freeOnCard, watch.blocks.Load()
	}
	host, free, blocks := measure(100_000)
	hostAfter, freeAfter, blocksAfter := measure(1_000_000)
	t.Logf("the process grew by %d bytes, and the card's free memory fell by %d", hostAfter-host, free-freeAfter)
	assert.Less(t, hostAfter-host, 8_000_000, "a word for each replay")
	assert.GreaterOrEqual(t, freeAfter, free)
	assert.LessOrEqual(t, blocksAfter, blocks)
	assert.Equal(t, float32(4+3*1_100_000), get[float32](t, s, st.table)[3])
}

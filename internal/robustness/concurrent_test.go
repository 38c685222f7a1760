package robustness

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
	"github.com/sheaf/sheaf/tensorfile"
)

// A table of this shape is mapped memory on the CPU, so a use after Free would fault.
const tableRows, tableWidth = 4096, 256

// numberedRows returns a table in which row i is all i.
func numberedRows() *tensor.Tensor {
	numbers := make([]float32, tableRows)
	for i := range numbers {
		numbers[i] = float32(i)
	}
	return must(must(tensor.FromSlice(numbers, tableRows, 1)).Expand(tableRows, tableWidth))
}

// counted is a CPU that counts its live buffers.
type counted struct {
	device.Device
	live *atomic.Int64
}

type countedBuffer struct {
	device.HostBuffer
	live *atomic.Int64
}

type countedStream struct {
	device.Stream
	owner *counted
}

func (b *countedBuffer) Free()                 { b.live.Add(-1); b.HostBuffer.Free() }
func (s *countedStream) Device() device.Device { return s.owner }

func (d *counted) Alloc(bytes int) (device.Buffer, error) {
	b, err := d.Device.Alloc(bytes)
	if err != nil {
		return nil, err
	}
	d.live.Add(1)
	return &countedBuffer{b.(device.HostBuffer), d.live}, nil
}

func (d *counted) Copy(s device.Stream, dst, src device.Span) error {
	return d.Device.Copy(s.(*countedStream).Stream, dst, src)
}

func (d *counted) Launch(s device.Stream, k device.Kernel) error {
	return d.Device.Launch(s.(*countedStream).Stream, k)
}

// A world is a device, a file and two tables, which anybody may end at any time.
type world struct {
	stream *countedStream
	file   *tensorfile.File
	tables [2]*tensor.Tensor
}

func newWorld(path string, live *atomic.Int64) *world {
	dev := &counted{must(cpu.New(4, cpu.Auto)), live}
	w := &world{stream: &countedStream{must(dev.Stream()), dev}, file: must(tensorfile.Open(path))}
	w.tables[0] = must(w.file.Tensor(""))
	w.tables[1] = must(w.tables[0].To(w.stream))
	return w
}

func (w *world) end(rng *rand.Rand) (err error) {
	steps := []func() error{w.file.Close, w.stream.Close, w.stream.owner.Close, func() error { w.tables[1].Free(); return nil }}
	for _, i := range rng.Perm(len(steps)) {
		err = errors.Join(err, steps[i]())
		runtime.Gosched()
	}
	return err
}

// use gathers rows and adds them up again. It returns the first error.
func (w *world) use(t *testing.T, rng *rand.Rand, badIndex bool) error {
	ids := make([]int64, []int{3, 3, 3, 1500}[rng.IntN(4)])
	for i := range ids {
		ids[i] = rng.Int64N(tableRows)
	}
	want := float32(0)
	for _, id := range ids {
		want += float32(id)
	}
	if badIndex {
		ids[rng.IntN(len(ids))] = tableRows
	}
	rows, err := ops.Gather(w.stream, w.tables[rng.IntN(2)], tensor.Vector(ids), 0)
	if err != nil {
		return err
	}
	defer rows.Free()
	sum, err := ops.GatherGrad(w.stream, []int{1, tableWidth}, tensor.Vector(make([]int32, len(ids))), rows, 0)
	if err != nil {
		return err
	}
	defer sum.Free()
	got, err := tensor.Values[float32](w.stream, sum)
	if err == nil {
		assert.Equal(t, slices.Repeat([]float32{want}, tableWidth), got)
	}
	return err
}

func TestCallsRaceWithFreeAndClose(t *testing.T) {
	path := filepath.Join(t.TempDir(), "raced.npy")
	require.NoError(t, tensorfile.Save(cpu.Stream(), path, numberedRows()))
	var (
		live, good, bad, closed atomic.Int64
		current                 atomic.Pointer[world]
		wg                      sync.WaitGroup
	)
	current.Store(newWorld(path, &live))
	for g := range uint64(64) {
		wg.Go(func() {
			rng := rand.New(rand.NewPCG(g, 0))
			for range 10 + scaled(60) {
				w, action := current.Load(), rng.IntN(20)
				runtime.Gosched()
				if action == 0 {
					assert.NoError(t, current.Swap(newWorld(path, &live)).end(rng))
					continue
				}
				switch err := w.use(t, rng, action < 4); {
				case errors.Is(err, device.ErrClosed):
					closed.Add(1)
				case action < 4 && assert.ErrorAs(t, err, new(*device.IndexError)):
					bad.Add(1)
				case assert.NoError(t, err):
					good.Add(1)
				}
			}
		})
	}
	wg.Wait()
	require.NoError(t, current.Load().end(rand.New(rand.NewPCG(0, 0))))

	assert.Positive(t, min(good.Load(), bad.Load(), closed.Load()), "every outcome should occur")
	assert.Zero(t, live.Load(), "buffers are left")
	if mappings, err := os.ReadFile("/proc/self/maps"); err == nil {
		assert.NotContains(t, string(mappings), "raced.npy")
	}
	assertNoGoroutines(t)
}

func TestIdleDeviceHasNoGoroutines(t *testing.T) {
	dev := must(cpu.New(4, cpu.Auto))
	defer dev.Close()
	must(numberedRows().To(must(dev.Stream()))).Free()
	assertNoGoroutines(t)
}

// assertNoGoroutines waits until no goroutine runs the CPU's code.
func assertNoGoroutines(t *testing.T) {
	assert.Eventually(t, func() bool {
		stacks := make([]byte, 1<<20)
		return !strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "sheaf/cpu")
	}, time.Minute, time.Millisecond)
}

package robustness

import (
	"errors"
	"math"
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

func (d *counted) Takes(k device.Kernel) bool {
	return d.Device.(interface{ Takes(device.Kernel) bool }).Takes(k)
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

// summers each add up the rows of a matrix by another route, given a 0 for each row.
var summers = []func(s device.Stream, zeros, rows *tensor.Tensor) (*tensor.Tensor, error){
	func(s device.Stream, zeros, rows *tensor.Tensor) (*tensor.Tensor, error) {
		return ops.GatherGrad(s, []int{1, tableWidth}, zeros, rows, 0)
	},
	func(s device.Stream, zeros, rows *tensor.Tensor) (*tensor.Tensor, error) {
		prepared, err := ops.Prepare(s, zeros, 1)
		if err != nil {
			return nil, err
		}
		defer prepared.Free()
		table := must(tensor.FromSlice(make([]float32, tableWidth), 1, tableWidth))
		return ops.GatherGrad(s, table.Shape(), prepared, rows, 0, ops.Into(table), ops.SGD(-1))
	},
	func(s device.Stream, zeros, rows *tensor.Tensor) (*tensor.Tensor, error) {
		order, place, offsets, err := ops.Group(s, zeros, 1)
		if err != nil {
			return nil, err
		}
		defer free(order, place, offsets)
		return ops.EmbeddingBag(s, rows, order, offsets, ops.BagSum, ops.Window())
	},
	func(s device.Stream, zeros, rows *tensor.Tensor) (*tensor.Tensor, error) {
		values, inverse, count, err := ops.Unique(s, zeros, math.MaxInt)
		if err != nil {
			return nil, err
		}
		defer free(values, inverse, count)
		return ops.GatherGrad(s, []int{1, tableWidth}, inverse, rows, 0)
	},
	func(s device.Stream, _, rows *tensor.Tensor) (*tensor.Tensor, error) {
		same, err := ops.Cast(s, rows, tensor.Float32)
		if err != nil {
			return nil, err
		}
		defer same.Free()
		padded, err := ops.Concat(s, []*tensor.Tensor{same, must(tensor.FromSlice(make([]float32, tableWidth), 1, tableWidth))}, 0)
		if err != nil {
			return nil, err
		}
		defer padded.Free()
		return ops.SumTo(s, padded, []int{1, tableWidth})
	},
}

func free(tensors ...*tensor.Tensor) {
	for _, t := range tensors {
		t.Free()
	}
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
	sum, err := summers[rng.IntN(len(summers))](w.stream, tensor.Vector(make([]int32, len(ids))), rows)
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

// What a prepared index carries must outlive the calls that use it, like its values.
func TestPreparedIndexRacesWithFree(t *testing.T) {
	const entries = 100_000 // so that its sort is mapped memory
	s, ids, ones := cpu.Stream(), make([]int32, entries), must(tensor.Vector([]float32{1}).Expand(entries))
	for i := range ids {
		ids[i] = int32(i % 100)
	}
	for range 2 + scaled(20) {
		prepared := must(ops.Prepare(s, tensor.Vector(ids), 100))
		var started, done sync.WaitGroup
		for range 4 {
			started.Add(1)
			done.Go(func() {
				first := sync.OnceFunc(started.Done)
				defer first()
				for {
					counts := make([]float32, 100)
					if _, err := ops.GatherGrad(s, []int{100}, prepared, ones, 0, ops.Into(tensor.Vector(counts))); err != nil {
						assert.ErrorIs(t, err, device.ErrClosed)
						return
					}
					assert.Equal(t, slices.Repeat([]float32{entries / 100}, 100), counts)
					first()
					runtime.Gosched()
				}
			})
		}
		started.Wait()
		prepared.Free()
		must(ops.Prepare(s, tensor.Vector(make([]int32, entries)), 1)).Free() // reuses whatever has been given back
		done.Wait()
	}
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

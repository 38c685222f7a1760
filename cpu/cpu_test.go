package cpu_test

import (
	"bytes"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/cpu/internal/race"
	"github.com/sheaf/sheaf/device"
)

func open(t *testing.T, workers int) (device.Device, device.Stream) {
	t.Helper()
	d, err := cpu.New(workers, cpu.Auto)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, d.Close()) })
	s, err := d.Stream()
	require.NoError(t, err)
	return d, s
}

func whole(b device.Buffer) device.Span { return device.Span{Buffer: b, Len: b.Len()} }

func bytesOperand(b device.Buffer) device.Operand {
	return device.Operand{Buffer: b, DType: device.Uint8}
}

func zeroFill(b device.Buffer) *device.Copy {
	return &device.Copy{Dst: bytesOperand(b), Axes: []device.Axis{{Len: b.Len(), Dst: 1}}}
}

func TestNames(t *testing.T) {
	names := device.Names()
	assert.Equal(t, cpu.Stream().Device().Info().Name, names[0])
	assert.Equal(t, "cpu:generic", names[len(names)-1])
	for _, name := range append(names, "cpu") {
		d, err := device.Open(name)
		require.NoError(t, err)
		info := d.Info()
		assert.True(t, strings.HasPrefix(info.Name, name), "%s opened %s", name, info.Name)
		assert.True(t, info.HostMemory)
		assert.NotEmpty(t, info.Model)
		require.NoError(t, d.Close())
	}
}

func TestWrongArgumentsToNew(t *testing.T) {
	absent := "cpu:neon"
	if runtime.GOARCH == "arm64" {
		absent = "cpu:avx2"
	}
	for _, name := range []string{absent, "cpu:", "cpu:0", "cpu:generic:"} {
		_, err := device.Open(name)
		require.ErrorIs(t, err, device.ErrUnavailable, name)
	}
	_, err := cpu.New(-1, cpu.Auto)
	require.ErrorContains(t, err, "-1")
}

func TestAnyNumberOfWorkers(t *testing.T) {
	d, s := open(t, math.MaxInt)
	src, dst := bytes.Repeat([]byte("sheaf"), 1<<18), make([]byte, 5<<18)
	require.NoError(t, d.Copy(s, whole(device.Host(dst)), whole(device.Host(src))))
	assert.True(t, bytes.Equal(src, dst))
}

func TestSharedStreamCannotBeClosed(t *testing.T) {
	s := cpu.Stream()
	require.NoError(t, s.Close())
	require.NoError(t, s.Device().Close())
	require.NoError(t, s.Device().Launch(s, zeroFill(device.Host(make([]byte, 1)))))
	require.NoError(t, s.Sync())
}

type elsewhere struct{}

func (elsewhere) Len() int { return 8 }
func (elsewhere) Free()    {}

func TestForeignArguments(t *testing.T) {
	d, s := open(t, 1)
	host := device.Host(make([]byte, 8))
	require.ErrorContains(t, d.Launch(nil, zeroFill(host)), "stream")
	require.ErrorContains(t, d.Launch(cpu.Stream(), zeroFill(host)), "another device")
	require.ErrorContains(t, d.Launch(s, nil), "nil kernel")
	require.ErrorContains(t, d.Launch(s, (*device.Sum)(nil)), "nil kernel")
	require.ErrorIs(t, d.Launch(s, struct{ *device.Copy }{zeroFill(host)}), device.ErrUnsupported)
	require.ErrorContains(t, d.Launch(s, zeroFill(elsewhere{})), "host memory")
	require.ErrorContains(t, d.Copy(s, whole(host), whole(elsewhere{})), "host memory")
}

func TestSmallCallsAllocateNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector makes sync.Pool drop items")
	}
	d, s := open(t, 0)
	dst, src := bytesOperand(device.Host(make([]byte, 1<<16))), bytesOperand(device.Host(make([]byte, 1<<16)))
	for _, rows := range []int{2, 1000, 2000} {
		for _, k := range []device.Kernel{
			&device.Copy{Dst: dst, Src: src, Axes: []device.Axis{{Len: rows, Dst: 7, Src: 7}, {Len: 7, Dst: 1, Src: 1, Shift: 1}}},
			&device.Copy{Dst: dst, Src: src, Axes: []device.Axis{{Len: 7, Dst: rows, Src: 1}, {Len: rows, Dst: 1, Src: 7}}},
			&device.Sum{Dst: dst, Src: src, Kept: []device.Axis{{Len: 7, Dst: 1, Src: 1}}, Terms: []device.Axis{{Len: rows, Src: 7}}},
			&device.Sum{Dst: dst, Src: src, Terms: []device.Axis{{Len: rows, Src: 7}, {Len: 5, Src: 1}}},
		} {
			require.NoError(t, d.Launch(s, k))
			assert.Zero(t, testing.AllocsPerRun(10, func() { _ = d.Launch(s, k) }), "%T of %d rows", k, rows)
		}
	}
}

// The race detector would see a helper that was still at work after its call.
func TestCloseAmidCalls(t *testing.T) {
	before := runtime.NumGoroutine()
	d, s := open(t, 7)
	var started, callers sync.WaitGroup
	for i := range 64 {
		started.Add(1)
		callers.Go(func() {
			data := make([]byte, 1<<(i%21))
			for call := 0; ; call++ {
				data[len(data)-1] = 1
				err := d.Launch(s, zeroFill(device.Host(data)))
				if call == 0 {
					started.Done()
				}
				if err != nil {
					assert.ErrorIs(t, err, device.ErrClosed)
					return
				}
				assert.Zero(t, data[len(data)-1])
				runtime.Gosched()
			}
		})
	}
	started.Wait()
	require.NoError(t, d.Close())
	callers.Wait()

	_, err := d.Alloc(1)
	require.ErrorIs(t, err, device.ErrClosed)
	require.ErrorIs(t, s.Sync(), device.ErrClosed)
	for deadline := time.Now().Add(time.Minute); runtime.NumGoroutine() > before; time.Sleep(time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "goroutines are left")
	}
}

func ExampleNew() {
	d, err := cpu.New(4, cpu.Generic)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer d.Close()
	fmt.Println(d.Info().Name)
	// Output: cpu:generic
}

//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/acl"
	"github.com/sheaf/sheaf/npu/internal/standintest"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

func TestOpenBesideAnotherUserOfACL(t *testing.T) {
	standintest.Start(t, standintest.Config{Chip: "310P", Memory: 1 << 20, Initialized: true})
	assert.Subset(t, device.Names(), []string{"npu:0", "npu:1"})
	dev := must(device.Open("npu:1"))
	assert.Equal(t, device.Info{
		Name: "npu:1", Model: "Ascend310P3", Platform: device.StandIn, Memory: 1 << 20, InexactSums: true,
		Driver: "stand-in for AscendCL 1.0.0 in " + filepath.Join(standintest.Home(8), "lib64"),
	}, dev.Info())
	assert.NoError(t, dev.Close())
}

func TestBothLayouts(t *testing.T) {
	for _, release := range []int{8, 9} {
		t.Setenv("ASCEND_HOME_PATH", standintest.Home(release))
		standintest.Start(t, standintest.Config{})
		assert.NoError(t, programs["IndexSample"].live(), release)
	}
}

func TestBadNames(t *testing.T) {
	standintest.Start(t, standintest.Config{})
	d := new(driver)
	for name, cause := range map[string]string{"npu:2": "finds 2 devices", "npu:-1": "number", "npu:": "number", "npu:4294967296": "number"} {
		_, err := d.Open(name)
		assert.ErrorIs(t, err, device.ErrUnavailable, name)
		assert.ErrorContains(t, err, cause, name)
	}
}

func TestBrokenInstallation(t *testing.T) {
	home := t.TempDir()
	t.Setenv("ASCEND_HOME_PATH", home)
	folder := filepath.Join(home, "lib64")
	require.NoError(t, os.Mkdir(folder, 0o777))
	open := func(cause string) {
		assert.Equal(t, []string{"npu"}, new(driver).Names())
		_, err := new(driver).Open("npu")
		assert.ErrorIs(t, err, device.ErrUnavailable)
		assert.ErrorContains(t, err, cause)
	}
	require.NoError(t, os.WriteFile(filepath.Join(folder, "libascendcl.so"), []byte("text"), 0o666))
	open("libascendcl.so: file too short")
	require.NoError(t, os.Symlink(filepath.Join(standintest.Home(9), "lib64", "libacl_rt.so"), filepath.Join(folder, "libacl_rt.so")))
	open("lack aclCreateTensorDesc")
}

func TestNoInstallation(t *testing.T) {
	const variable = "ASCEND_COREDUMP_SIGNAL"
	t.Setenv(variable, "")
	require.NoError(t, os.Unsetenv(variable))
	empty := t.TempDir()
	_, err := acl.Load([]string{empty})
	if err == nil {
		t.Skip("CANN is on the loader's path")
	}
	assert.ErrorContains(t, err, "no CANN toolkit in "+empty)
	assert.Empty(t, os.Getenv(variable), "the environment is left as it was")
}

func TestOpensCloseIndependently(t *testing.T) {
	s := open(t, standintest.Config{})
	x := upload(s, []int8{1, 2}, 2)
	second := must(new(driver).Open("npu"))
	queued := must(tensor.Zeros(must(second.Stream()), device.Int8, 2))
	require.NoError(t, second.Close())
	require.NoError(t, second.Close())
	queued.Free()
	_, err := second.Stream()
	assert.ErrorIs(t, err, device.ErrClosed)
	assert.Equal(t, []int8{1, 2}, must(tensor.Values[int8](s, x)))
}

func TestWrongArguments(t *testing.T) {
	s := open(t, standintest.Config{})
	dev, other := s.Device(), must(new(driver).Open("npu"))
	defer other.Close()
	zero := func(b device.Buffer) device.Kernel {
		return &device.Copy{Dst: device.Operand{Buffer: b, DType: device.Int8}}
	}
	own, freed, closed := must(dev.Alloc(1)), must(dev.Alloc(1)), must(dev.Stream())
	freed.Free()
	freed.Free()
	require.NoError(t, closed.Close())

	assert.ErrorContains(t, dev.Launch(nil, zero(own)), "stream is not")
	assert.ErrorContains(t, dev.Launch(must(other.Stream()), zero(own)), "stream is not")
	assert.ErrorContains(t, dev.Launch(s, nil), "nil kernel")
	assert.ErrorContains(t, dev.Launch(s, zero(must(other.Alloc(1)))), "buffer is not")
	assert.ErrorContains(t, dev.Launch(s, zero(device.Host(make([]byte, 1)))), "buffer is not")
	assert.ErrorIs(t, dev.Launch(s, zero(freed)), device.ErrClosed)
	assert.ErrorIs(t, dev.Launch(closed, zero(own)), device.ErrClosed)
	assert.ErrorIs(t, dev.Launch(s, struct{ device.Kernel }{zero(own)}), device.ErrUnsupported)
	assert.NoError(t, dev.Launch(s, zero(own)))
}

// The stand-in keeps the context per thread, and traps a call that reaches another device's memory.
func TestGoroutinesAlternateBetweenDevices(t *testing.T) {
	standintest.Start(t, standintest.Config{})
	d := new(driver)
	devices := []device.Device{must(d.Open("npu:0")), must(d.Open("npu:1"))}
	var workers sync.WaitGroup
	for id := range int32(64) {
		workers.Go(func() {
			for i := range int32(4) {
				s := must(devices[(id+i)%2].Stream())
				x, index := upload(s, []int32{id, i}, 2), upload(s, []int64{1, 0}, 2)
				runtime.Gosched()
				got := must(ops.Gather(s, x, index, 0))
				x.Free()
				assert.Equal(t, []int32{i, id}, must(tensor.Values[int32](s, got)))
				assert.NoError(t, s.Close())
			}
		})
	}
	workers.Wait()
	assert.NoError(t, devices[0].Close())
	assert.Zero(t, standintest.Used(0))
	assert.Positive(t, standintest.Used(1))
	assert.NoError(t, devices[1].Close())
}

//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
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
	dev := must(new(driver).Open("npu:1"))
	assert.Equal(t, device.Info{
		Name: "npu:1", Model: "Ascend310P3", Platform: device.StandIn, Memory: 1 << 20, InexactSums: true,
		Driver: "stand-in for aclop of AscendCL 1.0.0 in " + filepath.Join(standintest.Home(8), "lib64"),
	}, dev.Info())
	assert.NoError(t, dev.Close())
}

func TestChoiceOfAPI(t *testing.T) {
	for c, want := range map[standintest.Config]string{
		{}:                          "aclnn of AscendCL 1.0.0 in",
		{Release: 9}:                "aclnn of AscendCL in", // which lacks aclrtGetVersion
		{API: "aclop"}:              "aclop",
		{Release: 9, API: "aclop"}:  "aclop",
		{Chip: "910"}:               "aclop",
		{Chip: "310P"}:              "aclop",
		{Chip: "910", API: "aclnn"}: "aclnn",
	} {
		t.Run(c.String(), func(t *testing.T) {
			s := open(t, c)
			assert.Contains(t, s.Device().Info().Driver, want)
			got := must(ops.Gather(s, upload(s, []float32{5, 6}, 2), upload(s, []int32{1}, 1), 0))
			assert.Equal(t, []float32{6}, must(tensor.Values[float32](s, got)))
		})
	}
}

// install makes an installation with only some of the libraries of CANN 8.
func install(t *testing.T, files ...string) {
	home := t.TempDir()
	t.Setenv("ASCEND_HOME_PATH", home)
	require.NoError(t, os.Mkdir(filepath.Join(home, "lib64"), 0o777))
	for _, file := range files {
		require.NoError(t, os.Symlink(filepath.Join(standintest.Home(8), "lib64", file), filepath.Join(home, "lib64", file)))
	}
}

func TestEitherAPIWorksAlone(t *testing.T) {
	standintest.Start(t, standintest.Config{})
	install(t, "libascendcl.so", "libnnopbase.so", "libopapi.so")
	assert.NoError(t, programs["IndexSample"].live())
	t.Setenv("SHEAF_NPU_API", "aclop")
	assert.ErrorContains(t, programs["IndexSample"].live(), "lack aclSetCompileopt")

	install(t, "libascendcl.so", "libacl_op_compiler.so")
	t.Setenv("SHEAF_NPU_API", "")
	assert.NoError(t, programs["IndexSample"].live())
	t.Setenv("SHEAF_NPU_API", "aclnn")
	assert.ErrorContains(t, programs["IndexSample"].live(), "libnnopbase.so")
}

func TestBadSettings(t *testing.T) {
	for variable, want := range map[string]string{"SHEAF_NPU_API": "aclnn or aclop", saturationVariable: "accept"} {
		t.Run(variable, func(t *testing.T) {
			standintest.Start(t, standintest.Config{})
			t.Setenv(variable, "1")
			_, err := new(driver).Open("npu")
			assert.ErrorIs(t, err, device.ErrUnavailable)
			assert.ErrorContains(t, err, want)
		})
	}
}

func TestAclnnStartsNoPythonAndResetsNothing(t *testing.T) {
	standintest.Start(t, standintest.Config{})
	standintest.Calls()
	for name, p := range programs {
		require.NoError(t, p.live(), name)
	}
	log := standintest.Calls()
	for _, line := range []string{"python", "aclrtResetDevice"} {
		assert.False(t, slices.Contains(log, line), line)
	}
}

func TestAclopStartsLateAndIsCleanedUp(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	standintest.Start(t, aclop)
	standintest.Calls()
	d := new(driver)
	assert.Len(t, d.Names(), 2)
	dev := must(d.Open("npu"))
	s := must(dev.Stream())
	x := upload(s, []int8{1, 2}, 2)
	assert.NotContains(t, standintest.Calls(), "python")

	must(ops.Roll(s, x, []int{1}, nil))
	assert.Contains(t, standintest.Calls(), "python")
	assert.Len(t, must(filepath.Glob(filepath.Join(temp, "*", "kernel_meta"))), 1)

	require.NoError(t, dev.Close())
	require.NoError(t, d.library.Shutdown())
	assert.Contains(t, standintest.Calls(), "aclFinalize")
	assert.Empty(t, must(os.ReadDir(temp)))
}

func TestSaturation(t *testing.T) {
	infinity := float32(math.Inf(1))
	sum := func(s device.Stream) (*tensor.Tensor, error) {
		return ops.SumTo(s, upload(s, []float32{infinity, 1}, 2), []int{1})
	}
	for _, chip := range []string{"910", "310P", "910B"} {
		t.Run(chip, func(t *testing.T) {
			s := open(t, standintest.Config{Chip: chip})
			reopen := func() device.Stream {
				dev := must(new(driver).Open("npu"))
				t.Cleanup(func() { assert.NoError(t, dev.Close()) })
				return must(dev.Stream())
			}
			if chip == "910B" {
				assert.Equal(t, []float32{infinity}, must(tensor.Values[float32](s, must(sum(s)))))
				var setMode func(int32) int32
				standintest.Function(&setMode, "aclrtSetDeviceSatMode")
				becomeHost(t, 0)
				require.Zero(t, setMode(0))
				s = reopen()
			}
			_, err := sum(s)
			assert.ErrorIs(t, err, device.ErrUnsupported)
			assert.ErrorContains(t, err, saturationVariable)
			moved := must(ops.Roll(s, upload(s, []float32{infinity, 1}, 2), []int{1}, nil))
			assert.Equal(t, []float32{1, infinity}, must(tensor.Values[float32](s, moved)))

			t.Setenv(saturationVariable, "accept")
			s = reopen()
			assert.Equal(t, []float32{math.MaxFloat32}, must(tensor.Values[float32](s, must(sum(s)))))
		})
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
	require.NoError(t, os.Symlink(filepath.Join(standintest.Home(9), "lib64", "libacl_mdl.so"), filepath.Join(folder, "libacl_rt.so")))
	open("lack aclInit")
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

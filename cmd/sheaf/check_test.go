package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
)

// An idleDevice passes for the CPU, but runs no kernel, so that every call fails and is saved.
type idleDevice struct{ device.Device }

type idleStream struct {
	device.Stream
	owner *idleDevice
}

func (s idleStream) Device() device.Device { return s.owner }

func (d *idleDevice) Stream() (device.Stream, error) {
	s, err := d.Device.Stream()
	return idleStream{s, d}, err
}

func (*idleDevice) Launch(device.Stream, device.Kernel) error { return nil }
func (*idleDevice) Takes(device.Kernel) bool                  { return true }

type idleDriver struct{}

func (idleDriver) Names() []string { return nil }

func (idleDriver) Open(string) (device.Device, error) {
	inner, err := cpu.New(1, cpu.Auto)
	return &idleDevice{inner}, err
}

var errIdleDriver = device.Register("idle", idleDriver{})

func TestSavedCallsRunAgain(t *testing.T) {
	require.NoError(t, errIdleDriver)
	for _, name := range []string{
		"gather/uint8/known/width-3",
		"scatter/float32/rows/add/weights",
		"cast/int64/vector/to-float16",
		"concat/int8/columns",
		"group/int32/dense/as-int32",
		"unique/int64/dense/skip",
		"gather_grad/float32/rows/adagrad",
		"gather/float32/known/scale-then-bias",
		"embedding_bag/float32/ragged/sum/tables/window",
		"embedding_bag_grad/float16/level/mean/row-adagrad",
		"embedding_bag_weights_grad/float32/ragged/mean/q4_k",
	} {
		dir := t.TempDir()
		got := sheaf("check", "--device=idle", "--in-process", "--run=^"+name+"$", "--save", dir)
		require.Equal(t, exitFailure, got.status, name)
		calls, _ := filepath.Glob(filepath.Join(dir, "*", "*", "call.txt"))
		require.Len(t, calls, 1, name)
		t.Chdir(filepath.Dir(calls[0]))

		text, err := os.ReadFile("call.txt")
		require.NoError(t, err)
		_, line, _ := strings.Cut(string(text), "\nsheaf ")
		args := strings.Fields(line)
		wants, _ := filepath.Glob("want*.npy")
		require.NotEmpty(t, wants, name)
		for _, want := range wants {
			args = append(args, "-o", "again-"+want)
		}
		again := sheaf(append(args, "--device=cpu")...)
		require.Equal(t, exitOK, again.status, "%s: %s", line, again.stderr)
		for _, want := range wants {
			wanted, _ := os.ReadFile(want)
			result, _ := os.ReadFile("again-" + want)
			assert.Equal(t, wanted, result, line)
		}
	}
}

func TestCheckHelpAndCompletion(t *testing.T) {
	got := sheaf("check", "--help")
	assert.Contains(t, got.stdout, "Usage:\n  sheaf check [flags]")
	for _, line := range []string{"help check", "check -h", "--help check"} {
		assert.Equal(t, got, sheaf(strings.Fields(line)...), line)
	}
	assert.Equal(t, "--jobs\n--json\n--junit\n:0\n", sheaf("__complete", "check", "--j").stdout)
}

func TestCheckExitStatus(t *testing.T) {
	for line, status := range map[string]int{
		"--run=(": exitUsage, "--jobs=0": exitUsage, "--bogus": exitUsage, "stray": exitUsage, "--full --short": exitUsage, "--json=a --junit=./a": exitUsage,
		"--run=nothing": exitFailure, "--json=missing/file": exitFailure,
	} {
		assert.Equal(t, status, sheaf(strings.Fields("check "+line)...).status, line)
	}
}

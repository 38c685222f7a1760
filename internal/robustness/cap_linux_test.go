//go:build !race

package robustness

import (
	"errors"
	"os"
	"os/exec"
	"runtime/debug"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// underCap runs the test's body in a process that may map only so many more MiB. Go's
// collector never starts by itself there, as beside a large heap of the program's own.
func underCap(t *testing.T, roomMiB int, body func(s device.Stream)) {
	if testing.Short() {
		t.Skip("starts a process, which an emulator may not allow")
	}
	if os.Getenv("SHEAF_TEST_CAPPED") == "" {
		child := exec.Command(os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$")
		child.Env = append(os.Environ(), "SHEAF_TEST_CAPPED=1", "GOMAXPROCS=2", "MALLOC_ARENA_MAX=1") // threads take address space
		out, err := child.CombinedOutput()
		require.NoError(t, err, "%.4000s", out)
		assert.Contains(t, string(out), "--- PASS")
		return
	}
	debug.SetGCPercent(-1)
	mapped, _ := memoryInUse(t)
	limit := uint64(mapped+roomMiB) << 20
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: limit, Max: limit}))
	body(cpu.Stream())
}

func errorOf[T any](_ T, err error) error { return err }

func sortError(_, _, _ *tensor.Tensor, err error) error { return err }

// repeated returns a tensor of zeros that takes no memory.
func repeated(dtype tensor.DType, shape ...int) *tensor.Tensor {
	return must(zeros(dtype).Expand(shape...))
}

func TestResultPastTheCapIsErrOutOfMemory(t *testing.T) {
	underCap(t, 320, func(s device.Stream) {
		const n = 1 << 28
		x, index, one := repeated(tensor.Float32, n), repeated(tensor.Int32, n), zeros(tensor.Float32, 1, 1)
		for name, err := range map[string]error{
			"BroadcastTo":  errorOf(ops.BroadcastTo(s, x, []int{n})),
			"Bytes":        errorOf(x.Bytes(s)),
			"Cast":         errorOf(ops.Cast(s, x, tensor.Int32)),
			"Concat":       errorOf(ops.Concat(s, []*tensor.Tensor{x}, 0)),
			"Group":        sortError(ops.Group(s, index, 1)),
			"Group's n":    sortError(ops.Group(s, zeros(tensor.Int32, 1), n)),
			"Unique":       sortError(ops.Unique(s, index, 1)),
			"Prepare":      errorOf(ops.Prepare(s, index, 1)),
			"Decode":       errorOf(ops.Gather(s, zeros(tensor.Uint8, 1, 1), index, 0, ops.Decode(tensor.E4M3))),
			"weights grad": errorOf(ops.EmbeddingBagWeightsGrad(s, one, repeated(tensor.Int32, 1, n), nil, one, ops.BagSum)),
		} {
			assert.ErrorIs(t, err, device.ErrOutOfMemory, name)
		}
	})
}

// These calls have room for their results, but maybe not for their scratch memory.
func TestScratchPastTheCapKillsNothing(t *testing.T) {
	underCap(t, 224, func(s device.Stream) {
		const n, wide = 6 << 20, 12 << 20
		index, bag := repeated(tensor.Int16, n), repeated(tensor.Int16, 1, n)
		row, table, state := zeros(tensor.Float16, 1, wide), zeros(tensor.Float32, 2, 1), zeros(tensor.Float32, 2)
		one := zeros(tensor.Int32, 1, 1)
		for name, err := range map[string]error{
			"Group":    sortError(ops.Group(s, index, 2, ops.As(tensor.Int32))),
			"Unique":   sortError(ops.Unique(s, index, 1<<30, ops.As(tensor.Int32))),
			"Prepare":  errorOf(ops.Prepare(s, index, 1<<30)),
			"Mean":     errorOf(ops.Scatter(s, table, index, zeros(tensor.Float32), 0, ops.Mean)),
			"SGD":      errorOf(ops.GatherGrad(s, table.Shape(), index, repeated(tensor.Float32, n, 1), 0, ops.Into(table), ops.SGD(1))),
			"Adagrad":  errorOf(ops.EmbeddingBagGrad(s, table, bag, nil, zeros(tensor.Float32, 1, 1), ops.BagMean, ops.Into(table), ops.Adagrad(state, 1, 1))),
			"wide SGD": errorOf(ops.EmbeddingBagGrad(s, row, one, nil, repeated(tensor.Float16, 1, wide), ops.BagSum, ops.Into(row), ops.SGD(1))),
			"wide dot": errorOf(ops.EmbeddingBagWeightsGrad(s, row, one, nil, repeated(tensor.Float16, 1, wide), ops.BagSum)),
			"wide bag": errorOf(ops.EmbeddingBag(s, repeated(tensor.Uint8, 1, wide), one, nil, ops.BagMax, ops.Decode(tensor.E5M2), ops.As(tensor.Float16))),
		} {
			assert.True(t, err == nil || errors.Is(err, device.ErrOutOfMemory), "%s: %v", name, err)
		}
		assert.NoError(t, errorOf(ops.Gather(s, table, one, 0)))
	})
}

// Each loop forgets more than the cap allows.
func TestGarbageIsCollectedBeforeOutOfMemory(t *testing.T) {
	underCap(t, 384, func(s device.Stream) {
		for range 4 {
			require.NoError(t, errorOf(tensor.Zeros(s, tensor.Int8, 130<<20)), "mapped results")
		}
		for range 12 {
			require.NoError(t, errorOf(repeated(tensor.Int8, 40<<20).Bytes(s)), "copies in Go's heap")
		}
		for range 2000 {
			require.NoError(t, errorOf(tensor.Zeros(s, tensor.Int8, 256<<10)), "small results")
		}
	})
}

func TestUsableAfterOutOfMemory(t *testing.T) {
	underCap(t, 320, func(s device.Stream) {
		var kept []*tensor.Tensor
		x, err := tensor.Zeros(s, tensor.Int8, 256<<10)
		for ; err == nil; x, err = tensor.Zeros(s, tensor.Int8, 256<<10) {
			kept = append(kept, x)
		}
		require.ErrorIs(t, err, device.ErrOutOfMemory)
		require.Greater(t, len(kept), 256)
		free(kept...)
		clear(kept)
		for _, bytes := range []int{4, 100 << 10, 4 << 20} {
			x, err := tensor.Zeros(s, tensor.Int8, bytes)
			require.NoError(t, err)
			assert.NoError(t, errorOf(x.Bytes(s)))
		}
	})
}

//go:build cgo && linux && (amd64 || arm64)

package standintest_test

import (
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/x448/float16"

	"github.com/sheaf/sheaf/npu/internal/standintest"
)

func (a *acl) keepFloat32() { a.must("aclSetCompileopt", 0, "must_keep_origin_dtype") }

func TestErrorTextIsClearedByReading(t *testing.T) {
	a := open(t, standintest.Config{})
	var message func() string
	purego.RegisterFunc(&message, a.symbol("aclGetRecentErrMsg"))
	a.call("aclrtSetDevice", 7)
	a.call("aclrtSetDevice", 8)
	assert.Regexp(t, `(?s)device 7.*device 8`, message())
	assert.Zero(t, a.raw("aclGetRecentErrMsg"))
}

func TestMemoryIsPoisonedAndBarelyAligned(t *testing.T) {
	a := open(t, standintest.Config{})
	for _, size := range []int{1, 64, 100, 4096} {
		p := a.malloc(size)
		assert.EqualValues(t, 64, p%128)
		assert.NotContains(t, download[byte](a, tensor{data: p, bytes: size}), byte(0))
	}
}

func TestOutputsSpoilTheirPadding(t *testing.T) {
	a := open(t, standintest.Config{})
	whole := a.floats(32)
	out := whole
	out.dims = []int64{1}
	require.Zero(t, a.run("Add", a.floats(1), a.floats(1), out))
	require.Zero(t, a.sync())
	got := download[uint32](a, whole)
	assert.NotContains(t, got[1:16], uint32(0))
	assert.Equal(t, make([]uint32, 16), got[16:])
}

func TestWorkWaitsToBeAskedFor(t *testing.T) {
	a := open(t, standintest.Config{})
	event, status := a.create("aclrtCreateEvent"), make([]int32, 4)
	require.Zero(t, a.fill(a.malloc(8), a.stream))
	a.must("aclrtRecordEvent", event, a.stream)
	a.must("aclrtStreamQuery", a.stream, pointer(status[0:]...))
	a.must("aclrtQueryEventStatus", event, pointer(status[1:]...))
	a.must("aclrtStreamQuery", a.stream, pointer(status[2:]...))
	a.must("aclrtQueryEventStatus", event, pointer(status[3:]...))
	assert.Equal(t, []int32{1, 0, 0, 1}, status, "streams and events are numbered in opposite ways")
}

func TestConcurrentLaunchesAreTrapped(t *testing.T) {
	a := open(t, standintest.Config{})
	var launchers sync.WaitGroup
	var caught atomic.Bool
	for range 2 {
		launchers.Go(func() {
			runtime.LockOSThread()
			assert.Zero(t, a.call("aclrtSetDevice", 0))
			attr := a.raw("aclopCreateAttr")
			for i := 0; i < 1e6 && !caught.Load(); i++ {
				if a.call("aclopCompileAndExecute", "None", 0, 0, 0, 0, 0, 0, attr, 0, 0, 0, a.stream) == trapped {
					caught.Store(true)
				}
			}
		})
	}
	launchers.Wait()
	assert.Contains(t, standintest.Traps(), "two threads")
}

func TestBadIndexIsFollowed(t *testing.T) {
	a := open(t, standintest.Config{})
	x, out := upload(a, int32Type, []int32{1, 2, 3, 4}, 2, 2), upload(a, int32Type, []int32{0}, 1)
	gather := func(row, column int64) {
		require.Zero(t, a.run("GatherNd", x, upload(a, int64Type, []int64{row, column}, 1, 2), out))
	}
	gather(0, 2)
	assert.Zero(t, a.sync())
	assert.Equal(t, []int32{3}, download[int32](a, out), "the next row")
	assert.Contains(t, standintest.Traps(), "out of range")

	gather(0, -1)
	gather(1, 1)
	assert.Equal(t, kernelFault, a.sync())
	assert.Zero(t, a.sync(), "a fault is reported once")
	assert.Equal(t, []int32{4}, download[int32](a, out), "later tasks run")
}

func TestDuplicatesHaveNoOrder(t *testing.T) {
	a := open(t, standintest.Config{})
	a.keepFloat32()
	indices, out := upload(a, int64Type, make([]int64, 4), 4, 1), a.floats(1)
	terms := upload(a, float32Type, []float32{1 << 30, 1, -1 << 30, 2}, 4)
	outcomes := func(name string, tensors ...tensor) int {
		seen := map[float32]bool{}
		for range 20 {
			require.Zero(t, a.run(name, tensors...))
			require.Zero(t, a.sync())
			seen[download[float32](a, out)[0]] = true
		}
		return len(seen)
	}
	assert.Greater(t, outcomes("ScatterNd", indices, terms, hostList(1), out), 1)
	a.must("aclSetCompileopt", 11, "1")
	a.must("aclrtCtxSetSysParamOpt", 0, 1)
	assert.Equal(t, 1, outcomes("ScatterNd", indices, terms, hostList(1), out))
	assert.Greater(t, outcomes("ScatterNdUpdate", out, indices, terms, out), 1)
}

func TestPrecisionIsLostByDefault(t *testing.T) {
	a := open(t, standintest.Config{})
	out := a.floats(1)
	require.Zero(t, a.run("Add", upload(a, float32Type, []float32{2049}, 1), a.floats(1), out))
	equal := upload(a, boolType, []bool{false}, 1)
	require.Zero(t, a.run("Equal", upload(a, int32Type, []int32{1 << 24}, 1), upload(a, int32Type, []int32{1<<24 + 1}, 1), equal))
	require.Zero(t, a.sync())
	assert.Equal(t, []float32{2048}, download[float32](a, out))
	assert.Equal(t, []bool{true}, download[bool](a, equal))
}

func TestCastRoundsToNearestEven(t *testing.T) {
	a := open(t, standintest.Config{})
	a.keepFloat32()
	var values []float32
	var want []uint16
	for bits := range uint16(0x7c01) {
		// Each float16, and the float32s on and beside the tie above it.
		low, high := float16.Frombits(bits).Float32(), float16.Frombits(min(bits+1, 0x7c00)).Float32()
		tie := (low + min(high, 65536)) / 2
		for _, v := range []float32{low, -low, tie, math.Nextafter32(tie, 0), math.Nextafter32(tie, high)} {
			values, want = append(values, v), append(want, float16.Fromfloat32(v).Bits())
		}
	}
	n := int64(len(values))
	out := upload(a, float16Type, make([]uint16, n), n)
	x := upload(a, float32Type, values, n)
	require.Zero(t, a.launch(operation{name: "Cast", tensors: []tensor{x, out}, integers: map[string]int{"dst_type": float16Type}}))
	require.Zero(t, a.sync())
	assert.True(t, slices.Equal(want, download[uint16](a, out)))
}

func TestChipsDiffer(t *testing.T) {
	for chip, want := range map[string]struct{ compiles, fallbacks int }{"910": {2, 2}, "910B": {1, 0}, "310P": {2, 0}} {
		t.Run(chip, func(t *testing.T) {
			a := open(t, standintest.Config{Chip: chip})
			standintest.Calls()
			for _, n := range []int64{1, 2} {
				half := func() tensor { return upload(a, float16Type, make([]uint16, n), n) }
				require.Zero(t, a.run("ScatterNd", upload(a, int64Type, make([]int64, n), n, 1), half(), hostList(n), half()))
			}
			log := strings.Join(standintest.Calls(), "\n")
			assert.Equal(t, want.compiles, strings.Count(log, "compile ScatterNd"))
			assert.Equal(t, want.fallbacks, strings.Count(log, "aicpu ScatterNd float16"))
		})
	}
}

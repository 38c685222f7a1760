//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/standintest"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

func TestRepeatedWorkAllocatesNothingFromACL(t *testing.T) {
	s := open(t, standintest.Config{})
	x, index := upload(s, make([]float32, 6), 2, 3), upload(s, make([]int64, 4), 2, 2)
	for range 3 {
		standintest.Calls()
		must(ops.IndexSample(s, x, index)).Free()
		require.NoError(t, s.Sync())
	}
	assert.NotContains(t, standintest.Calls(), "aclrtMalloc")
}

func TestFreedMemoryWaitsForEveryStream(t *testing.T) {
	s := open(t, standintest.Config{})
	other := must(s.Device().Stream())
	x := upload(s, []int32{1, 2, 3}, 3)
	first, second := must(ops.Roll(s, x, []int{1}, nil)), must(ops.Roll(other, x, []int{2}, nil))
	standintest.Calls()
	x.Free()
	assert.Empty(t, standintest.Calls(), "Free does not wait")

	assert.Equal(t, []int32{3, 1, 2}, must(tensor.Values[int32](s, first)))
	for range 20 {
		defer upload(s, []int32{7, 7, 7}, 3).Free()
	}
	assert.Equal(t, []int32{2, 3, 1}, must(tensor.Values[int32](other, second)))
}

func TestSpareMemoryIsBounded(t *testing.T) {
	const memory = 16 << 20
	s := open(t, standintest.Config{Memory: memory})
	for size := 1; size < 1<<18; size += 1001 {
		must(tensor.Zeros(s, device.Int8, size)).Free()
		require.Less(t, standintest.Used(0), memory/spareFraction+1<<19, "without a Sync")
	}
	require.NoError(t, s.Sync())
	assert.LessOrEqual(t, standintest.Used(0), memory/spareFraction)
}

func TestOutOfMemory(t *testing.T) {
	const memory = 16 << 20
	s := open(t, standintest.Config{Memory: memory})
	must(tensor.Zeros(s, device.Int8, 1)).Free()
	all, err := s.Device().Alloc(memory)
	require.NoError(t, err, "spare memory is given back, even under queued work")
	for _, bytes := range []int{1, memory + 1, math.MaxInt} {
		_, err = s.Device().Alloc(bytes)
		assert.ErrorIs(t, err, device.ErrOutOfMemory)
	}
	all.Free()
	assert.Equal(t, []int8{4}, must(tensor.Values[int8](s, upload(s, []int8{4}, 1))))
}

func TestBlockSize(t *testing.T) {
	for bytes, want := range map[int]int{0: 512, 1: 512, 513: 1024, 1 << 20: 1 << 20, 1<<20 + 1: 9 << 17, 1<<32 + 1: 1<<32 + 2<<20} {
		assert.Equal(t, want, blockSize(bytes), bytes)
	}
}

func TestStreamsShareOneMatrix(t *testing.T) {
	const columns = 16
	s := open(t, standintest.Config{})
	matrix := upload(s, make([]int16, 3*columns), 3, columns)
	var workers sync.WaitGroup
	for c := range columns {
		workers.Go(func() {
			own := must(s.Device().Stream())
			value := upload(own, []int16{int16(c)}, 1)
			runtime.Gosched()
			must(ops.BroadcastTo(own, value, []int{3, 1}, ops.Into(must(matrix.Slice(1, c, c+1)))))
			runtime.Gosched()
			assert.NoError(t, own.Close())
		})
	}
	workers.Wait()
	for row := range slices.Chunk(must(tensor.Values[int16](s, matrix)), columns) {
		assert.Equal(t, []int16{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, row)
	}
}

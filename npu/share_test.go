//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/standintest"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// A host is the program whose guest Sheaf is. It calls ACL itself, on one thread.
type host struct {
	setDevice      func(int32) int32
	currentContext func(*uintptr) int32
	malloc         func(*uintptr, int, int32) int32
	free           func(uintptr) int32
	memset         func(address uintptr, limit int, value int32, count int, stream uintptr) int32
	createStream   func(*uintptr) int32
	destroyStream  func(uintptr) int32
}

func becomeHost(t *testing.T, ordinal int32) *host {
	runtime.LockOSThread()
	t.Cleanup(runtime.UnlockOSThread)
	h := new(host)
	for name, f := range map[string]any{
		"aclrtSetDevice": &h.setDevice, "aclrtGetCurrentContext": &h.currentContext, "aclrtMalloc": &h.malloc, "aclrtFree": &h.free,
		"aclrtMemsetAsync": &h.memset, "aclrtCreateStream": &h.createStream,
		"aclrtDestroyStream": &h.destroyStream,
	} {
		standintest.Function(f, name)
	}
	require.Zero(t, h.setDevice(ordinal))
	return h
}

func TestWorkOnTheHostsMemoryAndStream(t *testing.T) {
	bothAPIs(t, func(t *testing.T, c standintest.Config) {
		dev, h := open(t, c).Device(), becomeHost(t, 0)
		var memory, handle uintptr
		require.Zero(t, h.malloc(&memory, 8, 0))
		require.Zero(t, h.createStream(&handle))
		require.Zero(t, h.memset(memory, 8, 1, 8, handle))

		s := must(device.WrapStream(dev, handle))
		middle := must(tensor.FromPointer(s, device.Int8, memory+3, []int{3}, nil))
		must(ops.Scatter(s, middle, upload(s, []int32{2, 0, 2}, 3), upload(s, []int8{2, 3, 4}, 3), 0, ops.Add, ops.Into(middle)))
		whole := must(tensor.FromPointer(s, device.Int8, memory, []int{8}, nil))
		assert.Equal(t, []int8{1, 1, 1, 4, 1, 7, 1, 1}, must(tensor.Values[int8](s, whole)))
		middle.Free()
		whole.Free()
		require.NoError(t, s.Close())

		assert.Zero(t, h.destroyStream(handle), "the stream outlives its wrapper")
		assert.Zero(t, h.free(memory), "the memory outlives its tensors")
	})
}

func TestLentMemoryWaitsForTheHostsWork(t *testing.T) {
	s, h := open(t, aclnn), becomeHost(t, 0)
	other, x := must(s.Device().Stream()), upload(s, []int8{1, 2}, 2)
	address, handle := must(x.Pointer(s)), must(device.StreamHandle(s))
	require.NoError(t, s.Sync())
	require.Zero(t, h.memset(address, 2, 9, 2, handle))
	x.Free()
	assert.NotEqual(t, address, must(upload(other, []int8{3, 4}, 2).Pointer(other)))
	require.NoError(t, s.Sync())
	assert.Equal(t, address, must(upload(other, []int8{3, 4}, 2).Pointer(other)))
}

func TestTheHostKeepsItsContext(t *testing.T) {
	s, h := open(t, aclnn), becomeHost(t, 1)
	var before, after uintptr
	require.Zero(t, h.currentContext(&before))
	assert.NoError(t, programs["IndexSample"].on(s))
	require.NoError(t, must(new(driver).Open("npu:0")).Close())
	require.Zero(t, h.currentContext(&after))
	assert.Equal(t, before, after)
}

func TestForeignAddressesAndStreamsAreRefused(t *testing.T) {
	s, h := open(t, aclnn), becomeHost(t, 1)
	var elsewhere, handle uintptr
	require.Zero(t, h.malloc(&elsewhere, 8, 0))
	defer h.free(elsewhere)
	own := must(upload(s, []int8{1}, 1).Pointer(s))
	for want, address := range map[string]uintptr{"memory of device 1": elsewhere, "does not know": own + minBlock - 4} {
		_, err := tensor.FromPointer(s, device.Int8, address, []int{8}, nil)
		assert.ErrorContains(t, err, want)
	}

	_, err := device.WrapStream(s.Device(), 0)
	assert.ErrorContains(t, err, "null")
	require.Zero(t, h.createStream(&handle))
	defer h.destroyStream(handle)
	assert.ErrorContains(t, must(device.WrapStream(s.Device(), handle)).Close(), "default context")
}

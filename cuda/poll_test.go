//go:build linux && (amd64 || arm64)

package cuda

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/poll"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// polled returns a stream that polls, and a function that adds 1 to x where an index says.
func polled(t *testing.T, o other) (handle uintptr, s poll.Stream, x *tensor.Tensor, count func(index *tensor.Tensor)) {
	handle, wrapped := o.stream()
	s = wrapped.(poll.Stream)
	require.NoError(t, s.StartPolling())
	x, one := put(s, []float32{0, 0, 0}, 3), put(s, []float32{1})
	return handle, s, x, func(index *tensor.Tensor) {
		must(ops.Scatter(s, x, index, one, 0, ops.Add, ops.Into(x)))
		require.NoError(t, s.EndOp())
	}
}

func TestPollingConfinesABadIndexToItsOp(t *testing.T) {
	o := newOther(t, openGPU(t))
	handle, s, x, count := polled(t, o)
	good, bad, worse := put(s, []int64{0, 2}, 2), put(s, []int64{1, 3}, 2), put(s, []int64{9}, 1)
	for _, index := range []*tensor.Tensor{good, bad, good, worse, good} {
		count(index)
	}
	o.call("cuStreamSynchronize", handle)
	require.True(t, s.HasFailure())
	assert.Equal(t, &device.IndexError{Op: "Scatter", Position: 1, Value: 3, Bound: 3}, s.TakeFailure())
	assert.False(t, s.HasFailure())
	assert.NoError(t, s.TakeFailure())
	assert.Equal(t, []float32{3, 0, 3}, get[float32](t, s, x))

	count(worse)
	assert.Equal(t, &device.IndexError{Op: "Scatter", Value: 9, Bound: 3}, s.Sync())
	assert.NoError(t, s.Sync())
}

func TestPollingFindsABadIndexInAnotherCodesGraph(t *testing.T) {
	o := newOther(t, openGPU(t))
	handle, s, x, count := polled(t, o)
	elsewhere, _ := o.stream()
	first, second := put(s, []int64{7}, 1), put(s, []int64{2}, 1)
	require.NoError(t, s.Sync())
	graph := o.capture(handle, func() {
		count(first)
		assert.ErrorIs(t, s.SyncDevice(), errCapturing)
		count(second)
	})
	defer o.call("cuGraphExecDestroy", graph)

	o.call("cuGraphLaunch", graph, elsewhere)
	o.call("cuGraphLaunch", graph, elsewhere)
	require.NoError(t, s.SyncDevice())
	assert.Equal(t, &device.IndexError{Op: "Scatter", Value: 7, Bound: 3}, s.TakeFailure())
	assert.Equal(t, []float32{0, 0, 2}, get[float32](t, s, x))
}

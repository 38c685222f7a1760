package tensor_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/fakedevice"
	"github.com/sheaf/sheaf/internal/property"
	"github.com/sheaf/sheaf/tensor"
)

func openFake(t *testing.T, capacity int64) (*fakedevice.Device, device.Stream) {
	dev, s, err := fakedevice.Open(capacity)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, dev.Close()) })
	return dev, s
}

func TestViewsTravelBothWays(t *testing.T) {
	dev, s := openFake(t, 1<<20)
	property.Check(t, 100, func(t *rapid.T) {
		src := drawView(t, counting(3, 4, 5))
		shape := src.Shape()
		roomy := func(s device.Stream) *tensor.Tensor {
			return must(must(tensor.Zeros(s, tensor.Int32, shape[0], shape[1], shape[2]+1)).Slice(2, 1, shape[2]+1))
		}
		there, back := roomy(s), roomy(cpu.Stream())
		require.NoError(t, tensor.Copy(s, there, src))
		require.NoError(t, tensor.Copy(s, back, there))
		require.Equal(t, values(src), values(back))
		require.Equal(t, values(src), must(tensor.Values[int32](s, there)))
		there.Free()
		require.Zero(t, dev.Held.Load())
	})
}

func TestToReachesAnyDevice(t *testing.T) {
	_, first := openFake(t, 1<<20)
	_, second := openFake(t, 1<<20)
	want := []int32{0, 3, 1, 4, 2, 5}
	x := must(counting(2, 3).Permute(1, 0))
	for _, s := range []device.Stream{first, first, second, cpu.Stream(), cpu.Stream()} {
		x = must(x.To(s))
		assert.Equal(t, want, must(tensor.Values[int32](s, x)))
	}
	assert.Equal(t, want, must(tensor.Values[int32](first, x)), "a host tensor is readable through any stream")
}

func TestWrongDeviceNamesTo(t *testing.T) {
	_, first := openFake(t, 1<<20)
	_, second := openFake(t, 1<<20)
	x := must(counting(2).To(first))
	assert.ErrorContains(t, errorOf(x.Bytes(cpu.Stream())), "To copies")
	assert.ErrorContains(t, errorOf(x.Bytes(second)), "another open of fake")
	assert.ErrorContains(t, tensor.Copy(first, counting(2), counting(2)), "in host memory")
}

// A hooked is a device and its stream, in a type that == panics on.
type hooked struct {
	embeddedDevice
	_ func()
}

type embeddedDevice = device.Device

func (h hooked) Device() device.Device { return h }
func (h hooked) Sync() error           { return nil }

func TestDeviceThatCannotBeComparedIsAnError(t *testing.T) {
	dev, _ := openFake(t, 1<<20)
	assert.ErrorContains(t, errorOf(counting(2).To(hooked{embeddedDevice: dev})), "tensor_test.hooked, is not comparable")
}

func TestFreeEndsEveryView(t *testing.T) {
	dev, s := openFake(t, 1<<20)
	x := must(tensor.Zeros(s, tensor.Int32, 4))
	view := must(x.Slice(0, 1, 2))
	view.Free()
	view.Free()
	assert.Zero(t, dev.Held.Load())
	assert.ErrorIs(t, errorOf(x.Bytes(s)), device.ErrClosed)
	assert.ErrorIs(t, errorOf(x.Reshape(2, 2)), device.ErrClosed)
	assert.ErrorIs(t, errorOf(x.To(s)), device.ErrClosed)
	assert.Equal(t, []int{4}, x.Shape())
}

func TestForgottenTensorsMakeRoom(t *testing.T) {
	_, s := openFake(t, 4096)
	kept := must(must(counting(512).To(s)).Slice(0, 510, 512))
	for range 20 {
		require.NoError(t, errorOf(tensor.Zeros(s, tensor.Int8, 1024)))
	}
	assert.ErrorIs(t, errorOf(tensor.Zeros(s, tensor.Int8, 4096)), device.ErrOutOfMemory)
	assert.Equal(t, []int32{510, 511}, must(tensor.Values[int32](s, kept)))
	runtime.KeepAlive(kept)
}

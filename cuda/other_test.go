//go:build linux && (amd64 || arm64)

package cuda

import (
	"runtime"
	"sync"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cuda/internal/driver"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
)

var libcuda = sync.OnceValues(func() (uintptr, error) { return purego.Dlopen("libcuda.so.1", purego.RTLD_NOW) })

// An other plays the rest of the program, which calls the driver for itself on the test's goroutine.
type other struct {
	t *testing.T
	g *gpu
}

func newOther(t *testing.T, g *gpu) other {
	runtime.LockOSThread()
	require.NoError(t, g.driver.Push(g.context))
	t.Cleanup(func() {
		require.NoError(t, g.driver.Pop())
		runtime.UnlockOSThread()
	})
	return other{t, g}
}

// try calls a function of the driver.
//
//go:uintptrescapes
func (o other) try(name string, args ...uintptr) driver.Code {
	library, err := libcuda()
	require.NoError(o.t, err)
	function, err := purego.Dlsym(library, name)
	require.NoError(o.t, err)
	code, _, _ := purego.SyscallN(function, args...)
	return driver.Code(int32(code))
}

//go:uintptrescapes
func (o other) call(name string, args ...uintptr) {
	o.t.Helper()
	require.Zero(o.t, o.try(name, args...), name)
}

// make calls a function that gives a handle or an address.
func (o other) make(name string, args ...uintptr) (made uintptr) {
	o.t.Helper()
	args = append(args, 0, 0)
	o.call(name, uintptr(unsafe.Pointer(&made)), args[0], args[1])
	return made
}

// alloc returns memory that lasts for the test.
func (o other) alloc(bytes int) uintptr {
	address := o.make("cuMemAlloc_v2", uintptr(bytes))
	o.t.Cleanup(func() {
		o.call("cuCtxSynchronize")
		o.call("cuMemFree_v2", address)
	})
	return address
}

// stream returns a new non-blocking stream, and Sheaf's wrapper of it.
func (o other) stream() (uintptr, device.Stream) {
	handle := o.make("cuStreamCreate", 1)
	o.t.Cleanup(func() { o.call("cuStreamDestroy_v2", handle) })
	return handle, o.wrap(handle)
}

func (o other) wrap(handle uintptr) device.Stream {
	s, err := device.WrapStream(o.g, handle)
	require.NoError(o.t, err)
	o.t.Cleanup(func() { require.NoError(o.t, s.Close()) })
	return s
}

// capture captures work in the strictest mode, and returns a graph to launch.
func (o other) capture(stream uintptr, work func()) uintptr {
	o.t.Helper()
	const global = 0
	o.call("cuStreamBeginCapture_v2", stream, global)
	work()
	var graph uintptr
	o.call("cuStreamEndCapture", stream, uintptr(unsafe.Pointer(&graph)))
	defer o.call("cuGraphDestroy", graph)
	return o.make("cuGraphInstantiateWithFlags", graph)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func put[T tensor.Element](s device.Stream, values []T, shape ...int) *tensor.Tensor {
	return must(must(tensor.FromSlice(values, shape...)).To(s))
}

// set overwrites x.
func set[T tensor.Element](t *testing.T, s device.Stream, x *tensor.Tensor, values ...T) {
	t.Helper()
	require.NoError(t, tensor.Copy(s, x, must(tensor.FromSlice(values, x.Shape()...))))
}

func get[T tensor.Element](t *testing.T, s device.Stream, x *tensor.Tensor) []T {
	t.Helper()
	values, err := tensor.Values[T](s, x)
	require.NoError(t, err)
	return values
}

// emptyPool gives the idle blocks back to the driver, so that a later use of one is a fault.
func emptyPool(t require.TestingT, g *gpu) {
	require.NoError(t, g.call(func() error { return g.pool.trim(func(block) bool { return true }) }))
}

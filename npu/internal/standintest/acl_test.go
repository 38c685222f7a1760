//go:build cgo && linux && (amd64 || arm64)

package standintest_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/npu/internal/standintest"
)

// These tests call the stand-in directly, with the numbers of the vendor's headers.
const (
	float32Type, float16Type, int32Type, int64Type, boolType, bfloat16Type = 0, 1, 3, 9, 12, 27

	hostToHost, hostToDevice, deviceToHost, deviceToDevice = 0, 1, 2, 3

	formatND    = 2
	trapped     = 500000
	refused     = 500002
	kernelFault = 507035
)

func TestMain(m *testing.M) { os.Exit(standintest.Main(m, "../standin")) }

// An acl is one thread's use of a new stand-in.
type acl struct {
	*testing.T
	libraries []uintptr
	stream    uintptr
}

func load(t *testing.T, c standintest.Config) *acl {
	runtime.LockOSThread() // for good, so that no other test inherits the thread's state
	t.Setenv("ASCEND_COREDUMP_SIGNAL", "none")
	standintest.Reset(t, c)
	a := &acl{T: t}
	for _, file := range []string{"libascendcl.so", "libacl_op_compiler.so", "libnnopbase.so", "libopapi.so"} {
		library, err := purego.Dlopen(filepath.Join(standintest.Home(8), "lib64", file), purego.RTLD_NOW)
		require.NoError(t, err)
		a.libraries = append(a.libraries, library)
	}
	return a
}

// open also sets a device and makes a stream.
func open(t *testing.T, c standintest.Config) *acl {
	a := load(t, c)
	a.must("aclInit", 0)
	a.must("aclrtSetDevice", 0)
	a.stream = a.create("aclrtCreateStream")
	return a
}

// raw calls a function. An argument is an int, a uintptr, a string or a pointer.
func (a *acl) raw(name string, arguments ...any) uintptr {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	words := make([]uintptr, len(arguments))
	for i, argument := range arguments {
		switch v := argument.(type) {
		case int:
			words[i] = uintptr(v)
		case uintptr:
			words[i] = v
		case string:
			text := append([]byte(v), 0)
			pinner.Pin(&text[0])
			words[i] = uintptr(unsafe.Pointer(&text[0]))
		case unsafe.Pointer:
			pinner.Pin(v)
			words[i] = uintptr(v)
		default:
			a.Fatalf("argument %d of %s is a %T", i, name, v)
		}
	}
	result, _, _ := purego.SyscallN(a.symbol(name), words...)
	return result
}

func (a *acl) symbol(name string) uintptr {
	for _, library := range a.libraries {
		if symbol, err := purego.Dlsym(library, name); err == nil {
			return symbol
		}
	}
	require.FailNow(a, "no library has the function", name)
	return 0
}

func (a *acl) call(name string, arguments ...any) int { return int(int32(a.raw(name, arguments...))) }

func (a *acl) must(name string, arguments ...any) {
	a.Helper()
	require.Zero(a, a.call(name, arguments...), name)
}

// create calls a function whose first parameter receives its result.
func (a *acl) create(name string, arguments ...any) uintptr {
	a.Helper()
	result := new(uintptr)
	a.must(name, append([]any{unsafe.Pointer(result)}, arguments...)...)
	return *result
}

func (a *acl) malloc(bytes int) uintptr { return a.create("aclrtMalloc", bytes, 0) }
func (a *acl) sync() int                { return a.call("aclrtSynchronizeStream", a.stream) }

func (a *acl) fill(address uintptr, stream uintptr) int {
	return a.call("aclrtMemsetAsync", address, 8, 0, 8, stream)
}

func pointer[T any](values ...T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(values)) }

// A tensor is an operator's input or output.
type tensor struct {
	dtype, format, bytes int
	dims                 []int64
	data                 any
	onHost               bool
	name                 string
}

func upload[T any](a *acl, dtype int, values []T, dims ...int64) tensor {
	t := tensor{dtype: dtype, format: formatND, bytes: len(values) * int(unsafe.Sizeof(values[0])), dims: dims}
	t.data = a.malloc(t.bytes)
	a.must("aclrtMemcpy", t.data, t.bytes, pointer(values...), t.bytes, hostToDevice)
	return t
}

func download[T any](a *acl, t tensor) []T {
	var zero T
	values := make([]T, t.bytes/int(unsafe.Sizeof(zero)))
	a.must("aclrtMemcpy", pointer(values...), t.bytes, t.data, t.bytes, deviceToHost)
	return values
}

func (a *acl) floats(dims ...int64) tensor {
	n := int64(1)
	for _, d := range dims {
		n *= d
	}
	return upload(a, float32Type, make([]float32, n), dims...)
}

func hostList(values ...int64) tensor {
	dims := []int64{int64(len(values))}
	return tensor{dtype: int64Type, format: formatND, bytes: 8 * len(values), dims: dims, data: pointer(values...), onHost: true}
}

// An operation is a launch. Its last tensor is the output.
type operation struct {
	name     string
	tensors  []tensor
	integers map[string]int
	engine   int
}

func (a *acl) run(name string, tensors ...tensor) int {
	return a.launch(operation{name: name, tensors: tensors})
}

func (a *acl) launch(op operation) int {
	var descs, buffers []uintptr
	for _, t := range op.tensors {
		desc := a.raw("aclCreateTensorDesc", t.dtype, len(t.dims), pointer(t.dims...), t.format)
		buffer := a.raw("aclCreateDataBuffer", t.data, t.bytes)
		defer a.raw("aclDestroyTensorDesc", desc)
		defer a.raw("aclDestroyDataBuffer", buffer)
		a.raw("aclSetTensorDescName", desc, t.name)
		if t.onHost {
			a.must("aclSetTensorPlaceMent", desc, 1)
		}
		descs, buffers = append(descs, desc), append(buffers, buffer)
	}
	attr := a.raw("aclopCreateAttr")
	defer a.raw("aclopDestroyAttr", attr)
	for name, value := range op.integers {
		a.must("aclopSetAttrInt", attr, name, value)
	}
	n := len(descs) - 1
	defer runtime.KeepAlive(op)
	return a.call("aclopCompileAndExecute", op.name, n, pointer(descs...), pointer(buffers...),
		1, pointer(descs[n:]...), pointer(buffers[n:]...), attr, op.engine, 0, 0, a.stream)
}

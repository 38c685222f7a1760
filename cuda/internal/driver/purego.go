//go:build linux && !android && (amd64 || arm64)

package driver

import (
	"bytes"
	"cmp"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
)

// library holds the addresses of libcuda's functions.
type library struct {
	init, version, count, device, name, memory, attribute     uintptr
	retain, push, pop, alloc, free, allocPinned, freePinned   uintptr
	newStream, syncStream, destroyStream                      uintptr
	newEvent, record, await, syncEvent, destroyEvent          uintptr
	loadModule, function, setAttribute                        uintptr
	upload, download, move, zero, launch                      uintptr
	locate, streamContext, functionAttribute, occupancy       uintptr
	beginCapture, endCapture, captureInfo, exchangeMode       uintptr
	instantiate, launchGraph, destroyGraph, destroyExecutable uintptr
	newUserObject, retainUserObject, syncContext              uintptr
}

func loadLibrary() (*library, error) {
	handle, err := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW)
	if err != nil {
		return nil, fmt.Errorf("%w; install NVIDIA's driver, or give the container access to the GPU", err)
	}
	l := new(library)
	for symbol, address := range map[string]*uintptr{
		"cuInit":                   &l.init,
		"cuDriverGetVersion":       &l.version,
		"cuDeviceGetCount":         &l.count,
		"cuDeviceGet":              &l.device,
		"cuDeviceGetName":          &l.name,
		"cuDeviceTotalMem_v2":      &l.memory,
		"cuDeviceGetAttribute":     &l.attribute,
		"cuDevicePrimaryCtxRetain": &l.retain,
		"cuCtxPushCurrent_v2":      &l.push,
		"cuCtxPopCurrent_v2":       &l.pop,
		"cuCtxSynchronize":         &l.syncContext,
		"cuMemAlloc_v2":            &l.alloc,
		"cuMemFree_v2":             &l.free,
		"cuMemAllocHost_v2":        &l.allocPinned,
		"cuMemFreeHost":            &l.freePinned,
		"cuStreamCreate":           &l.newStream,
		"cuStreamSynchronize":      &l.syncStream,
		"cuStreamDestroy_v2":       &l.destroyStream,
		"cuEventCreate":            &l.newEvent,
		"cuEventRecord":            &l.record,
		"cuStreamWaitEvent":        &l.await,
		"cuEventSynchronize":       &l.syncEvent,
		"cuEventDestroy_v2":        &l.destroyEvent,
		"cuModuleLoadData":         &l.loadModule,
		"cuModuleGetFunction":      &l.function,
		"cuFuncSetAttribute":       &l.setAttribute,
		"cuMemcpyHtoDAsync_v2":     &l.upload,
		"cuMemcpyDtoHAsync_v2":     &l.download,
		"cuMemcpyDtoDAsync_v2":     &l.move,
		"cuMemsetD8Async":          &l.zero,
		"cuLaunchKernel":           &l.launch,
		"cuPointerGetAttributes":   &l.locate,
		"cuStreamGetCtx":           &l.streamContext,
		"cuFuncGetAttribute":       &l.functionAttribute,
		"cuGraphLaunch":            &l.launchGraph,
		"cuGraphDestroy":           &l.destroyGraph,
		"cuGraphExecDestroy":       &l.destroyExecutable,
		"cuUserObjectCreate":       &l.newUserObject,
		"cuGraphRetainUserObject":  &l.retainUserObject,
		"cuStreamBeginCapture_v2":  &l.beginCapture,
		"cuStreamEndCapture":       &l.endCapture,

		"cuStreamGetCaptureInfo_v2":                   &l.captureInfo,
		"cuGraphInstantiateWithFlags":                 &l.instantiate,
		"cuThreadExchangeStreamCaptureMode":           &l.exchangeMode,
		"cuOccupancyMaxActiveBlocksPerMultiprocessor": &l.occupancy,
	} {
		if *address, err = purego.Dlsym(handle, symbol); err != nil {
			return nil, fmt.Errorf("%w; update NVIDIA's driver", err)
		}
	}
	if err := call(l.init, 0); err != nil {
		return nil, err
	}
	return l, nil
}

// call calls a function that returns a CUresult.
//
//go:uintptrescapes
func call(function uintptr, args ...uintptr) error {
	if result, _, _ := purego.SyscallN(function, args...); int32(result) != 0 {
		return Code(int32(result))
	}
	return nil
}

// fetch calls a function whose first parameter receives a T, and which has up to
// two more. The C calling convention lets it ignore the surplus.
func fetch[T any](function, a, b uintptr) (T, error) {
	var result T
	err := call(function, uintptr(unsafe.Pointer(&result)), a, b)
	return result, err
}

// A frame is heap memory for the arguments and results of a call. The calls that every op
// makes reuse one, since they would otherwise allocate both.
type frame struct {
	args     [11]uintptr
	argument *uint64
	status   int32
	capture  Capture
	pinner   runtime.Pinner
}

var frames = sync.Pool{New: func() any { return new(frame) }}

// call calls a function of the driver without allocating. Its arguments may point to no Go memory outside f.
func (f *frame) call(function uintptr, args ...uintptr) error {
	return call(function, f.args[:copy(f.args[:], args)]...)
}

// callWithHandles calls a function whose arguments are not pointers, without allocating.
func callWithHandles(function, a, b uintptr) error {
	f := frames.Get().(*frame)
	defer frames.Put(f)
	return f.call(function, a, b)
}

func (*library) Binding() string { return "purego" }

func (l *library) Version() (int, error) {
	version, err := fetch[int32](l.version, 0, 0)
	return int(version), err
}

func (l *library) Count() (int, error) {
	count, err := fetch[int32](l.count, 0, 0)
	return int(count), err
}

func (l *library) Describe(ordinal int) (Card, error) {
	device, err := fetch[int32](l.device, uintptr(ordinal), 0)
	if err != nil {
		return Card{}, err
	}
	attribute := func(which uintptr) int {
		value, failure := fetch[int32](l.attribute, which, uintptr(device))
		err = cmp.Or(err, failure)
		return int(value)
	}
	const processors, cacheBytes, major, minor = 16, 38, 75, 76
	card := Card{Processors: attribute(processors), CacheBytes: attribute(cacheBytes), Major: attribute(major), Minor: attribute(minor)}
	const room = 256
	text, nameErr := fetch[[room]byte](l.name, room, uintptr(device))
	name, _, _ := bytes.Cut(text[:], []byte{0})
	memory, memoryErr := fetch[int64](l.memory, uintptr(device), 0)
	card.Name, card.Memory = string(name), memory
	return card, cmp.Or(err, nameErr, memoryErr)
}

func (l *library) Retain(ordinal int) (Context, error) {
	device, err := fetch[int32](l.device, uintptr(ordinal), 0)
	if err != nil {
		return 0, err
	}
	return fetch[Context](l.retain, uintptr(device), 0)
}

func (l *library) Push(c Context) error { return callWithHandles(l.push, uintptr(c), 0) }
func (l *library) Pop() error           { return callWithHandles(l.pop, 0, 0) }

func (l *library) SyncContext() error { return call(l.syncContext) }

func (l *library) Alloc(bytes int) (Address, error) {
	return fetch[Address](l.alloc, uintptr(bytes), 0)
}

func (l *library) Free(a Address) error { return call(l.free, uintptr(a)) }

func (l *library) AllocPinned(bytes int) ([]byte, error) {
	first, err := fetch[*byte](l.allocPinned, uintptr(bytes), 0)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice(first, bytes), nil
}

func (l *library) FreePinned(memory []byte) error {
	return call(l.freePinned, uintptr(unsafe.Pointer(&memory[0])))
}

func (l *library) Locate(a Address) (Allocation, error) {
	const context, memoryType, managed, ordinal, start, size = 1, 2, 8, 9, 11, 12
	const deviceMemory = 2
	var out struct {
		Allocation
		memoryType, managed, ordinal int32
	}
	which := [...]int32{context, memoryType, managed, ordinal, start, size}
	into := [len(which)]unsafe.Pointer{
		unsafe.Pointer(&out.Context), unsafe.Pointer(&out.memoryType), unsafe.Pointer(&out.managed),
		unsafe.Pointer(&out.ordinal), unsafe.Pointer(&out.Start), unsafe.Pointer(&out.Bytes),
	}
	var pinner runtime.Pinner
	pinner.Pin(&out)
	defer pinner.Unpin()
	err := call(l.locate, uintptr(len(which)), uintptr(unsafe.Pointer(&which)), uintptr(unsafe.Pointer(&into)), uintptr(a))
	out.OnCard, out.Managed, out.Ordinal = out.memoryType == deviceMemory, out.managed != 0, int(out.ordinal)
	return out.Allocation, err
}

func (l *library) NewStream() (Stream, error) {
	const nonBlocking = 1
	return fetch[Stream](l.newStream, nonBlocking, 0)
}

func (l *library) SyncStream(s Stream) error    { return call(l.syncStream, uintptr(s)) }
func (l *library) DestroyStream(s Stream) error { return call(l.destroyStream, uintptr(s)) }

func (l *library) StreamContext(s Stream) (Context, error) {
	var c Context
	err := call(l.streamContext, uintptr(s), uintptr(unsafe.Pointer(&c)))
	return c, err
}

func (l *library) NewEvent() (Event, error) {
	const disableTiming = 2
	return fetch[Event](l.newEvent, disableTiming, 0)
}

func (l *library) Record(e Event, s Stream) error { return call(l.record, uintptr(e), uintptr(s)) }
func (l *library) Await(s Stream, e Event) error  { return call(l.await, uintptr(s), uintptr(e), 0) }
func (l *library) SyncEvent(e Event) error        { return call(l.syncEvent, uintptr(e)) }
func (l *library) DestroyEvent(e Event) error     { return call(l.destroyEvent, uintptr(e)) }

func (l *library) Compile(ptx, name string) (Function, error) {
	text, symbol := append([]byte(ptx), 0), append([]byte(name), 0)
	var module, function uintptr
	err := call(l.loadModule, uintptr(unsafe.Pointer(&module)), uintptr(unsafe.Pointer(&text[0])))
	if err == nil {
		err = call(l.function, uintptr(unsafe.Pointer(&function)), module, uintptr(unsafe.Pointer(&symbol[0])))
	}
	return Function(function), err
}

func (l *library) Resident(f Function) (int, error) {
	const maxThreadsPerBlock = 0
	threads, err := fetch[int32](l.functionAttribute, maxThreadsPerBlock, uintptr(f))
	var blocks int32
	if err == nil {
		err = call(l.occupancy, uintptr(unsafe.Pointer(&blocks)), uintptr(f), uintptr(threads), 0)
	}
	return int(blocks), err
}

func (l *library) PreferShared(f Function, percent int) error {
	const preferredCarveout = 9
	return call(l.setAttribute, uintptr(f), preferredCarveout, uintptr(percent))
}

func (l *library) Upload(s Stream, dst Address, src []byte) error {
	return call(l.upload, uintptr(dst), uintptr(unsafe.Pointer(&src[0])), uintptr(len(src)), uintptr(s))
}

func (l *library) Download(s Stream, dst []byte, src Address) error {
	return call(l.download, uintptr(unsafe.Pointer(&dst[0])), uintptr(src), uintptr(len(dst)), uintptr(s))
}

func (l *library) Move(s Stream, dst, src Address, bytes int) error {
	return call(l.move, uintptr(dst), uintptr(src), uintptr(bytes), uintptr(s))
}

func (l *library) Zero(s Stream, dst Address, bytes int) error {
	return call(l.zero, uintptr(dst), 0, uintptr(bytes), uintptr(s))
}

func (l *library) Launch(s Stream, f Function, blocks, threads int, params []uint64) error {
	frame := frames.Get().(*frame)
	// The driver is given a pointer to a pointer, and the second must be pinned.
	frame.argument = &params[0]
	frame.pinner.Pin(frame.argument)
	err := frame.call(l.launch, uintptr(f), uintptr(blocks), 1, 1, uintptr(threads), 1, 1, 0,
		uintptr(s), uintptr(unsafe.Pointer(&frame.argument)), 0)
	frame.pinner.Unpin()
	frame.argument = nil
	frames.Put(frame)
	return err
}

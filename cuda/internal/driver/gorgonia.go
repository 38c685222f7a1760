//go:build gorgonia && linux && !android && (amd64 || arm64)

package driver

import (
	"reflect"
	"unsafe"

	"gorgonia.org/cu"
)

// gorgonia calls libcuda itself for what package cu lacks, such as graphs and pinned memory.
type gorgonia struct{ *library }

// Load returns the driver, which package cu has already initialized.
func Load() (Driver, error) {
	l, err := loadLibrary()
	if err != nil {
		return nil, err
	}
	return gorgonia{l}, nil
}

// code converts an error of package cu, whose type is an unexported integer.
func code(err error) error {
	if value := reflect.ValueOf(err); value.CanInt() {
		return Code(value.Int())
	}
	return err
}

// as converts between our handles and those of package cu, which are structs
// around the same C pointers.
func as[To, From any](handle From) To { return *(*To)(unsafe.Pointer(&handle)) }

func (gorgonia) Binding() string       { return "gorgonia.org/cu" }
func (gorgonia) Version() (int, error) { return cu.Version(), nil }

func (gorgonia) Count() (int, error) {
	count, err := cu.NumDevices()
	return count, code(err)
}

func (gorgonia) Retain(ordinal int) (Context, error) {
	device, err := cu.GetDevice(ordinal)
	if err != nil {
		return 0, code(err)
	}
	context, err := device.RetainPrimaryCtx()
	return as[Context](context), code(err)
}

func (gorgonia) Push(c Context) error { return code(cu.PushCurrentCtx(as[cu.CUContext](c))) }

func (gorgonia) Pop() error {
	_, err := cu.PopCurrentCtx()
	return code(err)
}

func (gorgonia) Alloc(bytes int) (Address, error) {
	address, err := cu.MemAlloc(int64(bytes))
	return Address(address), code(err)
}

func (gorgonia) Free(a Address) error { return code(cu.MemFree(cu.DevicePtr(a))) }

func (gorgonia) FreePinned(memory []byte) error {
	return code(cu.MemFreeHost(unsafe.Pointer(&memory[0])))
}

func (gorgonia) NewStream() (Stream, error) {
	stream, err := cu.MakeStream(cu.NonBlocking)
	return as[Stream](stream), code(err)
}

func (gorgonia) SyncStream(s Stream) error { return code(as[cu.Stream](s).Synchronize()) }

func (gorgonia) DestroyStream(s Stream) error {
	stream := as[cu.Stream](s)
	return code(stream.Destroy())
}

func (gorgonia) NewEvent() (Event, error) {
	event, err := cu.MakeEvent(cu.DisableTiming)
	return as[Event](event), code(err)
}

func (gorgonia) Record(e Event, s Stream) error {
	return code(as[cu.Event](e).Record(as[cu.Stream](s)))
}

func (gorgonia) Await(s Stream, e Event) error {
	return code(as[cu.Stream](s).Wait(as[cu.Event](e), 0))
}

func (gorgonia) SyncEvent(e Event) error { return code(as[cu.Event](e).Synchronize()) }

func (gorgonia) DestroyEvent(e Event) error {
	event := as[cu.Event](e)
	return code(cu.DestroyEvent(&event))
}

func (gorgonia) Compile(ptx, name string) (Function, error) {
	module, err := cu.LoadData(ptx)
	if err != nil {
		return 0, code(err)
	}
	function, err := module.Function(name)
	return as[Function](function), code(err)
}

func (gorgonia) Upload(s Stream, dst Address, src []byte) error {
	return code(cu.MemcpyHtoDAsync(cu.DevicePtr(dst), unsafe.Pointer(&src[0]), int64(len(src)), as[cu.Stream](s)))
}

func (gorgonia) Download(s Stream, dst []byte, src Address) error {
	return code(cu.MemcpyDtoHAsync(unsafe.Pointer(&dst[0]), cu.DevicePtr(src), int64(len(dst)), as[cu.Stream](s)))
}

func (gorgonia) Move(s Stream, dst, src Address, bytes int) error {
	return code(cu.MemcpyDtoDAsync(cu.DevicePtr(dst), cu.DevicePtr(src), int64(bytes), as[cu.Stream](s)))
}

func (gorgonia) Zero(s Stream, dst Address, bytes int) error {
	return code(cu.MemsetD8Async(cu.DevicePtr(dst), 0, int64(bytes), as[cu.Stream](s)))
}

// Launch passes each word as a parameter. Package cu copies 8 bytes of each into
// one array, so the driver finds the whole struct at the first.
func (gorgonia) Launch(s Stream, f Function, blocks, threads int, params []uint64) error {
	words := make([]unsafe.Pointer, len(params))
	for i := range params {
		words[i] = unsafe.Pointer(&params[i])
	}
	return code(as[cu.Function](f).Launch(blocks, 1, 1, threads, 1, 1, 0, as[cu.Stream](s), words))
}

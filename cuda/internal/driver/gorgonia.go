//go:build gorgonia

package driver

// #include <cuda.h>
import "C"

import (
	"cmp"
	"reflect"
	"unsafe"

	"gorgonia.org/cu"
)

type gorgonia struct{}

// Load returns the driver, which package cu has already initialized.
func Load() (Driver, error) { return gorgonia{}, nil }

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

func (gorgonia) Describe(ordinal int) (Card, error) {
	device, err := cu.GetDevice(ordinal)
	if err != nil {
		return Card{}, code(err)
	}
	attribute := func(which cu.DeviceAttribute) int {
		value, failure := device.Attribute(which)
		err = cmp.Or(err, failure)
		return value
	}
	card := Card{Processors: attribute(attributeProcessors), Major: attribute(attributeMajor), Minor: attribute(attributeMinor)}

	name, nameErr := device.Name()
	memory, memoryErr := device.TotalMem()
	card.Name, card.Memory = name, memory
	return card, code(cmp.Or(err, nameErr, memoryErr))
}

func (gorgonia) Retain(ordinal int) (Context, error) {
	device, err := cu.GetDevice(ordinal)
	if err != nil {
		return 0, code(err)
	}
	context, err := device.RetainPrimaryCtx()
	return as[Context](context), code(err)
}

func (gorgonia) Current() (Context, error) {
	context, err := cu.CurrentContext()
	return as[Context](context), code(err)
}

func (gorgonia) SetCurrent(c Context) error { return code(cu.SetCurrentContext(as[cu.CUContext](c))) }

func (gorgonia) Alloc(bytes int) (Address, error) {
	address, err := cu.MemAlloc(int64(bytes))
	return Address(address), code(err)
}

func (gorgonia) Free(a Address) error { return code(cu.MemFree(cu.DevicePtr(a))) }

// AllocPinned calls the driver itself, since package cu can only free such memory.
func (gorgonia) AllocPinned(bytes int) ([]byte, error) {
	var first unsafe.Pointer
	if result := C.cuMemHostAlloc(&first, C.size_t(bytes), 0); result != C.CUDA_SUCCESS {
		return nil, Code(result)
	}
	return unsafe.Slice((*byte)(first), bytes), nil
}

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

// PreferShared calls the driver itself, since package cu lacks this function.
func (gorgonia) PreferShared(f Function, percent int) error {
	result := C.cuFuncSetAttribute(as[C.CUfunction](f), C.CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, C.int(percent))
	if result != C.CUDA_SUCCESS {
		return Code(result)
	}
	return nil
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

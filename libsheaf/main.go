//go:build cgo && linux

// Libsheaf is the C library that sheaf.h declares. Build it with
//
//	go build -buildmode=c-shared -o libsheaf.so ./libsheaf
//
// It knows the ops only through package optable. The functions of the header are in
// entry.c, and call those exported here.
package main

// #cgo LDFLAGS: -lm
// #include "sheaf.h"
import "C"

import (
	"errors"
	"fmt"
	"runtime/cgo"
	"unsafe"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
)

func main() {}

//export sheafGoCall
func sheafGoCall(op *C.char, args *C.sheaf_arg, count C.size_t, stream C.uintptr_t,
	results **C.sheaf_result, room C.size_t, message *C.char, size C.size_t) C.sheaf_status {
	return report(message, size, func() error {
		if args == nil && count > 0 {
			return errors.New("the arguments are null")
		}
		return call(text(op), unsafe.Slice(args, count), uintptr(stream), unsafe.Slice(results, room))
	})
}

//export sheafGoSynchronize
func sheafGoSynchronize(message *C.char, size C.size_t) C.sheaf_status {
	return report(message, size, synchronize)
}

//export sheafGoReleaseStream
func sheafGoReleaseStream(ordinal C.int32_t, stream C.uintptr_t, message *C.char, size C.size_t) C.sheaf_status {
	return report(message, size, func() error { return releaseStream(int32(ordinal), uintptr(stream)) })
}

//export sheafGoFree
func sheafGoFree(handle C.uintptr_t) {
	defer func() { _ = recover() }() // a deleter has no way to fail
	cgo.Handle(handle).Value().(*tensor.Tensor).Free()
	cgo.Handle(handle).Delete()
}

// errFailed marks a failure after which the caller cannot tell what has been done.
var errFailed = errors.New("internal failure")

// report runs f, and turns its error or its panic into a status and a message.
func report(message *C.char, size C.size_t, f func() error) (status C.sheaf_status) {
	var err error
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errFailed, cause)
		}
		if err != nil {
			room := unsafe.Slice((*byte)(unsafe.Pointer(message)), size)
			room[copy(room[:size-1], err.Error())] = 0
			status = statusOf(err)
		}
	}()
	err = f()
	return C.SHEAF_OK
}

func statusOf(err error) C.sheaf_status {
	_, badIndex := errors.AsType[*device.IndexError](err)
	_, badOffset := errors.AsType[*device.OffsetError](err)
	switch {
	case badIndex, badOffset:
		return C.SHEAF_BAD_INDEX
	case errors.Is(err, errFailed), errors.Is(err, device.ErrDeviceLost):
		return C.SHEAF_FAILED
	case errors.Is(err, device.ErrUnsupported):
		return C.SHEAF_UNSUPPORTED
	case errors.Is(err, device.ErrOutOfMemory):
		return C.SHEAF_OUT_OF_MEMORY
	case errors.Is(err, device.ErrUnavailable):
		return C.SHEAF_UNAVAILABLE
	}
	return C.SHEAF_INVALID
}

// text returns a C string, or "" for a null one. It shares the caller's memory.
func text(s *C.char) string {
	n := 0
	for s != nil && *(*byte)(unsafe.Add(unsafe.Pointer(s), n)) != 0 {
		n++
	}
	return unsafe.String((*byte)(unsafe.Pointer(s)), n)
}

// Package scalar reads, writes and converts single elements in plain Go.
package scalar

import (
	"runtime"
	"unsafe"
)

// anyAlignment says that the processor loads and stores every type at any address.
const anyAlignment = runtime.GOARCH == "amd64" || runtime.GOARCH == "386" || runtime.GOARCH == "arm64" ||
	runtime.GOARCH == "ppc64le" || runtime.GOARCH == "s390x" || runtime.GOARCH == "wasm"

// Load returns the T at p, which need not be aligned. T holds no pointers.
func Load[T any](p unsafe.Pointer) T {
	if anyAlignment {
		return *(*T)(p)
	}
	var v T
	if uintptr(p)%unsafe.Alignof(v) == 0 {
		return *(*T)(p)
	}
	copy(Bytes(unsafe.Pointer(&v), int(unsafe.Sizeof(v))), Bytes(p, int(unsafe.Sizeof(v))))
	return v
}

// Store writes v at p, which need not be aligned. T holds no pointers.
func Store[T any](p unsafe.Pointer, v T) {
	if anyAlignment {
		*(*T)(p) = v
		return
	}
	if uintptr(p)%unsafe.Alignof(v) == 0 {
		*(*T)(p) = v
		return
	}
	copy(Bytes(p, int(unsafe.Sizeof(v))), Bytes(unsafe.Pointer(&v), int(unsafe.Sizeof(v))))
}

// Bytes returns the n bytes at p.
func Bytes(p unsafe.Pointer, n int) []byte { return unsafe.Slice((*byte)(p), n) }

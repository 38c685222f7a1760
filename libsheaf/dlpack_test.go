//go:build cgo && linux

package main

import (
	"runtime"
	"testing"
	"time"
	"unsafe"
	"weak"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/tensor"
)

func TestBorrowingsLetGoOfMemory(t *testing.T) {
	memory := new([1 << 20]byte) // stands for a result that the caller passes back, and then deletes
	alive := weak.Make(memory)
	l := layout{address: uintptr(unsafe.Pointer(memory)), place: host, dtype: dlTypes[tensor.Uint8], dense: true}
	if _, err := l.borrow(cpu.Stream()); err != nil {
		t.Fatal(err)
	}
	runtime.KeepAlive(memory)
	for range 1000 {
		if runtime.GC(); alive.Value() == nil {
			return
		}
		time.Sleep(time.Millisecond)
	}
	t.Error("the memory is still held")
}

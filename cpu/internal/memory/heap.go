// Package memory allocates the CPU device's buffers and scratch space.
package memory

import (
	"fmt"
	"unsafe"
)

// Align is the alignment of every buffer: a cache line.
const Align = 64

// A Heap hands out buffers. The zero Heap is ready for use.
type Heap struct{}

// A Buffer is a block of a Heap. It implements device.HostBuffer.
type Buffer struct{ data []byte }

// Alloc returns a buffer with unspecified contents.
func (h *Heap) Alloc(bytes int) (*Buffer, error) {
	if bytes < 0 {
		return nil, fmt.Errorf("cpu: cannot allocate %d bytes", bytes)
	}
	block := make([]byte, bytes+Align)
	skip := int(-uintptr(unsafe.Pointer(&block[0])) % Align)
	return &Buffer{block[skip : skip+bytes]}, nil
}

// Close gives back the memory that is kept for reuse.
func (h *Heap) Close() {}

// Total returns the bytes that this process may use, or 0 if that is unknown.
func Total() int64 { return 0 }

// Len returns the size in bytes.
func (b *Buffer) Len() int { return len(b.data) }

// Bytes returns the memory, which is valid until Free.
func (b *Buffer) Bytes() []byte { return b.data }

// Pointer returns the address of the first byte.
func (b *Buffer) Pointer() unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b.data)) }

// Free gives the buffer back.
func (b *Buffer) Free() {}

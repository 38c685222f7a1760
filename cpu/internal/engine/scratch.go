package engine

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/device"
)

// Alloc returns scratch space for n items. It refuses a negative n or size, which is what
// the size of some halves comes to if it overflows when they are widened.
func (e *Engine) Alloc(n, size int) (*memory.Buffer, error) {
	if size < 0 || uint(n) > uint(math.MaxInt/size) {
		return nil, fmt.Errorf("cpu: %w: scratch space for %d items of %d bytes", device.ErrOutOfMemory, n, size)
	}
	return e.Heap.Alloc(n * size)
}

// A Scratch holds several lists that are allocated together and freed together.
type Scratch struct {
	Err     error // of the first allocation that failed
	buffers []*memory.Buffer
}

// List adds to s a list of n items, which hold no pointers and have unspecified contents.
// It returns nil once s has an error.
func List[T any](e *Engine, s *Scratch, n int) []T {
	var b *memory.Buffer
	if s.Err == nil {
		b, s.Err = e.Alloc(n, int(unsafe.Sizeof(*new(T))))
	}
	if s.Err != nil {
		return nil
	}
	s.buffers = append(s.buffers, b)
	return unsafe.Slice((*T)(b.Pointer()), n)
}

// Free gives back every list, and leaves s ready for more.
func (s *Scratch) Free() {
	for _, b := range s.buffers {
		b.Free()
	}
	clear(s.buffers)
	s.buffers, s.Err = s.buffers[:0], nil
}

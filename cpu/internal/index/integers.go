package index

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// Integer returns the int32 or int64 at p. A uint64 is read as an int64: from 2^63 up it is
// then negative, and so out of range.
func Integer(p unsafe.Pointer, size int) int64 {
	if size == 4 {
		return int64(scalar.Load[int32](p))
	}
	return scalar.Load[int64](p)
}

// A List is a dense list of int32 or int64.
type List struct {
	Start unsafe.Pointer
	Size  int // of an item
}

// ListOf returns the list that o holds.
func ListOf(o *device.Operand) List { return List{memory.Start(o), o.DType.Size()} }

// From returns the list of the items from i on.
func (l List) From(i int) List { return List{unsafe.Add(l.Start, i*l.Size), l.Size} }

// At returns item i.
func (l List) At(i int) int { return int(Integer(l.From(i).Start, l.Size)) }

// Set sets item i to v.
func (l List) Set(i, v int) {
	if l.Size == 4 {
		scalar.Store(unsafe.Add(l.Start, 4*i), int32(v))
	} else {
		scalar.Store(unsafe.Add(l.Start, 8*i), int64(v))
	}
}

// Fill sets a range of the items to v.
func (l List) Fill(first, end, v int) {
	for i := first; i < end; i++ {
		l.Set(i, v)
	}
}

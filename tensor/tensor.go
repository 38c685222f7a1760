// Package tensor provides strided arrays over the caller's memory or a device's.
//
// [FromSlice], [FromStrided], [FromBytes] and [Vector] wrap memory that the caller
// already has, and work on any device that uses host memory. [Zeros] and [Tensor.To]
// allocate on a device. Nothing moves between devices except by To, [Copy], [Values]
// and [Tensor.Bytes].
//
// [Data], [FromPointer] and [Tensor.Pointer] share memory with other code, with no copy.
package tensor

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
)

// A Tensor is an array of up to 12 axes. Its shape, dtype and storage never
// change, and any number of goroutines may read it at once.
type Tensor struct {
	inside core.Tensor // the only field, reached by converting the pointer, which may be nil
}

func (t *Tensor) core() *core.Tensor { return (*core.Tensor)(unsafe.Pointer(t)) }

func export(t *core.Tensor) *Tensor { return (*Tensor)(unsafe.Pointer(t)) }

// result exports what the function called name has made.
func result(name string, t *core.Tensor, err error) (*Tensor, error) {
	if err != nil {
		t.Free()
		return nil, fmt.Errorf("tensor.%s: %w", name, err)
	}
	return export(t), nil
}

func bytesOf[T Element](data []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*dtypeOf[T]().Size())
}

// FromSlice returns a row-major tensor that shares data, which it must fill
// exactly. No shape means 0-D: one element.
func FromSlice[T Element](data []T, shape ...int) (*Tensor, error) {
	t, err := core.FromHost(dtypeOf[T](), bytesOf(data), shape)
	return result("FromSlice", t, err)
}

// FromStrided is like [FromSlice] for elements that lie so many apart along each
// axis. Strides are not negative, and nil means row-major. The data need only reach
// the last element. If the strides let elements overlap, the tensor is no output.
func FromStrided[T Element](data []T, shape, strides []int) (*Tensor, error) {
	t, err := core.FromStrided(dtypeOf[T](), bytesOf(data), shape, strides)
	return result("FromStrided", t, err)
}

// FromBytes is like [FromSlice] for elements in the host's byte order, at any alignment.
func FromBytes(dtype DType, data []byte, shape ...int) (*Tensor, error) {
	t, err := core.FromHost(dtype, data, shape)
	return result("FromBytes", t, err)
}

// Vector returns a 1-D tensor that shares data.
func Vector[T Element](data []T) *Tensor {
	t, _ := FromSlice(data, len(data)) // a slice always fills its own length
	return t
}

// Zeros returns a dense tensor of zeros on the device of s.
func Zeros(s device.Stream, dtype DType, shape ...int) (*Tensor, error) {
	t, err := create(s, dtype, shape, func(sc *core.Scope, t *core.Tensor) error { return sc.Zero(t.View()) })
	return result("Zeros", t, err)
}

// create allocates a tensor and fills it. It may return one beside an error.
func create(s device.Stream, dtype DType, shape []int, fill func(*core.Scope, *core.Tensor) error) (*core.Tensor, error) {
	sc, err := begin(s)
	defer end(sc)
	if err != nil {
		return nil, err
	}
	t, err := sc.New(dtype, shape)
	if err != nil {
		return nil, err
	}
	return t, fill(sc, t)
}

// Shape returns a copy of the axes' lengths. It is empty for a 0-D tensor.
func (t *Tensor) Shape() []int {
	if t == nil {
		return nil
	}
	return slices.Clone(t.core().View().Shape())
}

// Strides returns a copy of the distances, in elements, between neighbours along
// each axis. They are never negative, and 0 repeats an element.
func (t *Tensor) Strides() []int {
	if t == nil {
		return nil
	}
	return slices.Clone(t.core().View().Strides())
}

// Len returns the number of elements.
func (t *Tensor) Len() int {
	if t == nil {
		return 0
	}
	return t.core().View().Len()
}

// DType returns the type of the elements.
func (t *Tensor) DType() DType {
	if t == nil {
		return 0
	}
	return t.core().View().DType
}

// String returns the dtype and shape, such as "float32[2 3]".
func (t *Tensor) String() string { return fmt.Sprintf("%v%v", t.DType(), t.Shape()) }

// Free ends t and every view that shares its storage: running and queued work
// finishes, and later calls get [device.ErrClosed]. It gives a device's memory back
// and never releases the caller's. It may be repeated, and may race with calls.
//
// The collector frees forgotten tensors too, but late.
func (t *Tensor) Free() { t.core().Free() }

package suite

import (
	"bytes"
	"fmt"
	"slices"
	"unsafe"

	"github.com/sheaf/sheaf/conformance/internal/reference"
	"github.com/sheaf/sheaf/tensor"
)

// guardBytes lie on each side of an operand. They keep it aligned for any device,
// and are as wide as what a warp stores at once.
const guardBytes = 512

// cacheLine is the alignment of a buffer in host memory.
const cacheLine = 64

// An operand is an array placed on the device, between guards.
type operand struct {
	name   string
	array  *reference.Array // the values that it was given
	view   *tensor.Tensor
	buffer *tensor.Tensor // all of its memory, as one axis
	memory []byte         // the same, if the device uses host memory
	image  []byte         // what the buffer was given, or held when it was last fetched

	start, end int   // the bytes of image that lie between the guards
	places     []int // of each element, counted from start; nil if they are in order
}

// place puts a on the device. Guards and the gaps of a view hold random bytes, so
// that one operand's cannot pass for another's.
func (t *trial) place(name string, a *reference.Array, l layout) *operand {
	f, size := l.frame(a.Shape), a.DType.Size()
	before, after := guardBytes, guardBytes
	switch l {
	case misaligned:
		before += size
	case exact:
		before, after = 0, 0
	case pageStart:
		before = 0
	default:
	}
	o := &operand{name: name, array: a, start: before, end: before + reference.Count(f.shape)*size}
	o.image = make([]byte, o.end+after)
	if f.strides == nil {
		t.src.fill(o.image[:o.start])
		t.src.fill(o.image[o.end:])
	} else {
		t.src.fill(o.image)
		o.places = f.places(a.Shape)
	}
	o.store(o.image, a)

	if count := len(o.image) / size; t.info.HostMemory {
		o.memory = t.hostMemory(len(o.image), l, size)
		copy(o.memory, o.image)
		o.buffer = t.owned(tensor.FromBytes(a.DType, o.memory, count))
	} else {
		o.buffer = t.copyOf(&reference.Array{DType: a.DType, Shape: []int{count}, Data: o.image})
	}
	inner := t.tensor(o.buffer.Slice(0, o.start/size, o.end/size))
	o.view = t.tensor(f.view(t.tensor(inner.Reshape(f.shape...))))
	return o
}

// copyOf returns a in memory that the device allocates.
func (t *trial) copyOf(a *reference.Array) *tensor.Tensor {
	return t.owned(t.tensor(tensor.FromBytes(a.DType, a.Data, a.Shape...)).To(t.s))
}

// hostMemory returns n bytes at an address that suits a layout of elements of the given size.
func (t *trial) hostMemory(n int, l layout, size int) []byte {
	if l == exact || l == pageStart {
		return t.fenced(n, l == exact)
	}
	memory := make([]byte, n+cacheLine)
	skip := int(-uintptr(unsafe.Pointer(&memory[0])) % cacheLine)
	if l == misaligned && size > 1 {
		skip++
	}
	return memory[skip:][:n]
}

// fenced returns n bytes of untouched host memory, with a page that faults just
// after them or just before.
func (t *trial) fenced(n int, atEnd bool) []byte {
	pages, release, err := mapPages(n)
	t.must(err)
	t.unmap = append(t.unmap, release)
	if atEnd {
		return pages[len(pages)-n:]
	}
	return pages[:n]
}

// store writes a's elements to their places in an image of the buffer.
func (o *operand) store(image []byte, a *reference.Array) {
	if o.places == nil {
		copy(image[o.start:o.end], a.Data)
	} else {
		(&reference.Array{DType: a.DType, Data: image[o.start:o.end]}).Put(o.places, a)
	}
}

// load is the inverse of store.
func (o *operand) load(image []byte) *reference.Array {
	a := &reference.Array{DType: o.array.DType, Shape: o.array.Shape, Data: image[o.start:o.end]}
	if o.places == nil {
		return a
	}
	return a.Take(a.Shape, o.places)
}

// fetch returns the operand's values, and fails if any other byte of its buffer
// has changed. The stream must be idle.
func (t *trial) fetch(o *operand) *reference.Array {
	now := t.contents(o)
	o.store(o.image, o.load(now))
	if first, count := differingBytes(now, o.image); count > 0 {
		t.failf("a write strayed from %s: %s is %#02x, was %#02x; %d bytes outside it changed",
			o.name, o.locate(first), now[first], o.image[first], count)
	}
	return o.load(o.image)
}

// contents returns the bytes of an operand's buffer. Host memory is read directly,
// so that a faulty kernel cannot hide what it holds.
func (t *trial) contents(o *operand) []byte {
	if t.info.HostMemory {
		return o.memory
	}
	return t.download(o.buffer).Data
}

// locate describes a byte of the buffer that is not one of the operand's.
func (o *operand) locate(i int) string {
	switch {
	case i < o.start:
		return fmt.Sprintf("byte %d before its start", o.start-i)
	case i >= o.end:
		return fmt.Sprintf("byte %d past its end", i-o.end+1)
	default:
		return fmt.Sprintf("byte %d of the tensor that it is a view of", i-o.start)
	}
}

func differingBytes(a, b []byte) (first, count int) {
	if bytes.Equal(a, b) {
		return 0, 0
	}
	for i := range slices.Backward(a) {
		if a[i] != b[i] {
			first = i
			count++
		}
	}
	return first, count
}

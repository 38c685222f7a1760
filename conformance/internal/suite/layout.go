package suite

import (
	"slices"

	"github.com/sheaf/sheaf/conformance/internal/reference"
	"github.com/sheaf/sheaf/tensor"
)

// A layout says how an operand lies in its buffer.
type layout int

const (
	aligned         layout = iota // dense, on a cache line
	misaligned                    // dense, one element on; in host memory, at an odd address
	exact                         // the whole buffer; in host memory, it ends at a page that faults
	pageStart                     // the start of the buffer; in host memory, after a page that faults
	columns                       // a range of the last axis of a wider tensor
	strided                       // every second element
	transposed                    // column-major
	repeatedRows                  // a stride of 0 on the first axis
	repeatedColumns               // a stride of 0 on the last axis
	assorted                      // any of the others, for each operand
)

func (l layout) String() string {
	return [...]string{
		"aligned", "misaligned", "exact", "page-start", "column-range", "strided", "transposed",
		"repeated-rows", "repeated-columns", "assorted-views",
	}[l]
}

func (l layout) choose(src *source) layout {
	if l == assorted {
		return layout(src.below(int(assorted)))
	}
	return l
}

// writable returns the nearest layout that repeats no element.
func (l layout) writable() layout {
	if l == repeatedRows || l == repeatedColumns {
		return aligned
	}
	return l
}

// A frame is a dense tensor, and the view of it that is an operand.
type frame struct {
	shape   []int
	first   int   // the element at which the view starts
	strides []int // of the view; nil if it is the whole tensor
	view    func(*tensor.Tensor) (*tensor.Tensor, error)
}

// places returns where in the frame each element of a view of the given shape lies.
func (f *frame) places(shape []int) []int {
	places := reference.Walk(shape, f.strides)
	for i := range places {
		places[i] += f.first
	}
	return places
}

// The margins of a range of columns are odd and unequal, so that no row stays aligned.
const leftMargin, rightMargin = 1, 2

func (l layout) frame(shape []int) frame {
	outer, last := slices.Clone(shape), len(shape)-1
	switch {
	case l < columns || len(shape) == 0 || reference.Count(shape) == 0:
		return frame{shape: shape, view: func(t *tensor.Tensor) (*tensor.Tensor, error) { return t, nil }}
	case l == columns:
		outer[last] += leftMargin + rightMargin
		return frame{outer, leftMargin, reference.Strides(outer), func(t *tensor.Tensor) (*tensor.Tensor, error) {
			return t.Slice(last, leftMargin, leftMargin+shape[last])
		}}
	case l == strided:
		outer[last] *= 2
		strides := reference.Strides(outer)
		strides[last] = 2
		return frame{outer, 1, strides, func(t *tensor.Tensor) (*tensor.Tensor, error) { return everySecond(t, shape) }}
	case l == transposed:
		slices.Reverse(outer)
		strides, axes := reference.Strides(outer), make([]int, len(shape))
		slices.Reverse(strides)
		for i := range axes {
			axes[i] = last - i
		}
		return frame{outer, 0, strides, func(t *tensor.Tensor) (*tensor.Tensor, error) { return t.Permute(axes...) }}
	}
	axis := 0
	if l == repeatedColumns {
		axis = last
	}
	outer[axis] = 1
	strides := reference.Strides(outer)
	strides[axis] = 0
	return frame{outer, 0, strides, func(t *tensor.Tensor) (*tensor.Tensor, error) { return t.Expand(shape...) }}
}

func everySecond(t *tensor.Tensor, shape []int) (*tensor.Tensor, error) {
	pairs, err := t.Reshape(reference.Count(shape), 2)
	if err != nil {
		return nil, err
	}
	seconds, err := pairs.Slice(1, 1, 2)
	if err != nil {
		return nil, err
	}
	return seconds.Reshape(shape...)
}

// repeat returns a with the values that the layout can hold.
func (l layout) repeat(a *reference.Array) *reference.Array {
	f := l.frame(a.Shape)
	if l == l.writable() || f.strides == nil {
		return a
	}
	return a.Take(f.shape, reference.Walk(f.shape, reference.Strides(a.Shape))).Broadcast(a.Shape)
}

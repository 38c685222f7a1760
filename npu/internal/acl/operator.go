//go:build cgo && linux && (amd64 || arm64)

package acl

// #include "calls.h"
import "C"

import (
	"fmt"
	"slices"

	"github.com/sheaf/sheaf/device"
)

// MaxRank is the most axes that every operator takes. Most take one more.
const MaxRank = C.SHEAF_MAX_RANK - 1

// An Operator is a step of work that both of CANN's interfaces can do, unless its
// comment says otherwise. Its value is the vendor's name for the kernel.
type Operator string

// The operators, with their inputs. The shape and dtype of the output say the rest.
const (
	Range       Operator = "Range"       // start: the integers from this scalar on
	BroadcastTo Operator = "BroadcastTo" // x
	Pack        Operator = "Pack"        // vectors: a matrix with these columns
	Copy        Operator = "ViewCopy"    // x: the same bits. It needs Views, and alone takes strides

	// These work element by element. Their inputs broadcast, and may be scalars.
	Cast   Operator = "Cast"     // x
	Add    Operator = "Add"      // x, y
	Mul    Operator = "Mul"      // x, y
	Div    Operator = "RealDiv"  // x, y
	Sqrt   Operator = "Sqrt"     // x
	Less   Operator = "Less"     // x, y
	Equal  Operator = "Equal"    // x, y
	Select Operator = "SelectV2" // condition, x, y

	ReduceSum Operator = "ReduceSum" // x: its sum over axis 1
	ReduceMin Operator = "ReduceMin" // vector
	ReduceMax Operator = "ReduceMax" // vector
	Cumsum    Operator = "Cumsum"    // vector
	Sort      Operator = "Sort"      // vector: two outputs, its values in stable order and their old positions

	// Each row of indices holds the leading coordinates of a slice of the table. None is checked.
	GatherNd        Operator = "GatherNd"        // table, indices
	ScatterNd       Operator = "ScatterNd"       // indices, terms: their sums in a table of zeros
	ScatterNdAdd    Operator = "ScatterNdAdd"    // indices, terms: added to the output in place
	ScatterNdUpdate Operator = "ScatterNdUpdate" // indices, slices: written in place; any duplicate may win

	SegmentMax Operator = "UnsortedSegmentMax" // vector, positions: the greatest value for each. Only aclop has it
)

// operators is the seam between Sheaf's kernels and CANN's two interfaces.
type operators interface {
	launch(s Stream, op Operator, outputs, inputs []Tensor, scratch Allocator) error
	abilities() Abilities
}

// Abilities are the ways in which the operators differ between interfaces and releases.
type Abilities struct {
	SegmentMax    bool         // whether there is that operator
	SortPositions device.DType // the dtype of Sort's second output

	// AddsByCoordinates lists the dtypes for which ScatterNd and ScatterNdAdd take
	// several coordinates. For the others the table is a matrix, and the indices one column.
	AddsByCoordinates []device.DType
}

// Abilities describes the operators of the interface in use.
func (c *Context) Abilities() Abilities { return c.operators.abilities() }

// An Allocator returns aligned memory that lasts until the operator has run.
type Allocator func(bytes int) (Address, error)

// Launch queues an operator. Unless the context has Views, it may overwrite up to
// 63 bytes behind each output.
func (s Stream) Launch(op Operator, outputs, inputs []Tensor, scratch Allocator) error {
	if err := s.context.operators.launch(s, op, outputs, inputs, scratch); err != nil {
		return fmt.Errorf("operator %s: %w", op, err)
	}
	return nil
}

var dataTypes = map[device.DType]C.int{
	device.Bool:     C.ACL_BOOL,
	device.Int8:     C.ACL_INT8,
	device.Int16:    C.ACL_INT16,
	device.Int32:    C.ACL_INT32,
	device.Int64:    C.ACL_INT64,
	device.Float16:  C.ACL_FLOAT16,
	device.BFloat16: C.ACL_BF16,
	device.Float32:  C.ACL_FLOAT,
	device.Float64:  C.ACL_DOUBLE,
}

// A Tensor is an array on the device that is not empty, or else a scalar.
type Tensor struct {
	DType   device.DType // bool, a signed integer or a real float
	Shape   []int
	Strides []int // in elements; nil if it is dense
	Address Address
	Bits    int64 // of a scalar, which has no Address

	list []int // a vector that aclop takes from the host
}

func integer(n int64) Tensor { return Tensor{DType: device.Int64, Bits: n} }

// rangeOf returns the start, the end and the step of a Range that fills out.
func rangeOf(start, out Tensor) []Tensor {
	return []Tensor{start, integer(start.Bits + int64(out.Shape[0])), integer(1)}
}

// reach returns the number of elements from the first to the last.
func (t Tensor) reach() int {
	n := 1
	for i, length := range slices.Backward(t.Shape) {
		if t.Strides == nil {
			n *= length
		} else {
			n += (length - 1) * t.Strides[i]
		}
	}
	return n
}

func (t Tensor) describe() C.sheaf_tensor {
	c := C.sheaf_tensor{
		dtype:   dataTypes[t.DType],
		rank:    C.int(len(t.Shape)),
		size:    C.size_t(t.DType.Size()),
		reach:   C.int64_t(t.reach()),
		address: C.uintptr_t(t.Address),
	}
	dense := 1
	for i, n := range slices.Backward(t.Shape) {
		c.dims[i], c.strides[i], dense = C.int64_t(n), C.int64_t(dense), dense*n
		if t.Strides != nil {
			c.strides[i] = C.int64_t(t.Strides[i])
		}
	}
	c.values[0] = C.int64_t(t.Bits)
	for i, v := range t.list {
		c.values[i] = C.int64_t(v)
	}
	return c
}

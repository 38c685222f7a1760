//go:build cgo && linux && (amd64 || arm64)

package acl

// #include "calls.h"
import "C"

import (
	"fmt"

	"github.com/sheaf/sheaf/device"
)

// MaxRank is the most axes that every operator takes. Most take one more.
const MaxRank = C.SHEAF_MAX_RANK - 1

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

// DataType returns ACL's number for a bool, a signed integer or a real float.
func DataType(d device.DType) int { return int(dataTypes[d]) }

// A Tensor is a dense array that is not empty. It lies at an aligned Address, or
// else is a few int64 Values that are passed from the host.
type Tensor struct {
	DType   device.DType // one that has a DataType
	Shape   []int
	Address Address
	Values  []int64
}

// An Attribute is a named integer that an operator takes.
type Attribute struct {
	Name  string
	Value int
}

// An Operator is one call of one of the vendor's operators. It may overwrite up
// to 63 bytes behind its output.
type Operator struct {
	Name       string
	Inputs     []Tensor
	Variadic   bool // whether Inputs are one repeated input
	Attributes []Attribute
	Output     Tensor
}

// Launch queues op. All operators pass through here, so a move from aclop to
// aclnn would change nothing above this function.
func (s Stream) Launch(op *Operator) error {
	c := C.sheaf_operator{inputs: C.int(len(op.Inputs)), attributes: C.int(len(op.Attributes))}
	setName(&c.name, op.Name)
	if op.Variadic {
		c.variadic = 1
	}
	for i, t := range op.Inputs {
		c.tensor[i] = t.describe()
	}
	c.tensor[len(op.Inputs)] = op.Output.describe()
	for i, a := range op.Attributes {
		setName(&c.attribute[i].name, a.Name)
		c.attribute[i].value = C.int64_t(a.Value)
	}
	if err := s.context.check(C.sheaf_queue_operator(s.context.c, s.handle, &c)); err != nil {
		return fmt.Errorf("operator %s: %w", op.Name, err)
	}
	return nil
}

func (t Tensor) describe() C.sheaf_tensor {
	c := C.sheaf_tensor{
		dtype:   dataTypes[t.DType],
		rank:    C.int(len(t.Shape)),
		bytes:   C.size_t(t.DType.Size()),
		address: C.uintptr_t(t.Address),
	}
	for i, n := range t.Shape {
		c.dims[i] = C.int64_t(n)
		c.bytes *= C.size_t(n)
	}
	for i, v := range t.Values {
		c.values[i] = C.int64_t(v)
	}
	return c
}

func setName(dst *[C.SHEAF_NAME_SIZE]C.char, name string) {
	for i := range len(name) {
		dst[i] = C.char(name[i])
	}
}

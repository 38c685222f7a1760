//go:build cgo && linux && (amd64 || arm64)

package acl

// #include <stdlib.h>
// #include "calls.h"
import "C"

import (
	"fmt"
	"os"
	"slices"
	"unsafe"

	"github.com/sheaf/sheaf/device"
)

// aclop is the older interface. It embeds Python and starts other processes, so
// nothing of it is loaded before the first operator.
type aclop struct{}

func (aclop) abilities() Abilities {
	return Abilities{
		SegmentMax: true, SortPositions: device.Int32,
		AddsByCoordinates: []device.DType{device.Int8, device.Int16, device.Int32, device.Int64, device.Float32, device.Float64},
	}
}

func (aclop) launch(s Stream, op Operator, outputs, inputs []Tensor, _ Allocator) error {
	if err := s.context.startAclop(); err != nil {
		return err
	}
	call, out := C.sheaf_aclop{outputs: C.int(len(outputs))}, outputs[0]
	setName(&call.name, string(op))
	attribute := func(name string, value int, isBool bool) {
		a := &call.attribute[call.attributes]
		setName(&a.name, name)
		a.value, a.is_bool = C.int64_t(value), C.bool(isBool)
		call.attributes++
	}
	inputs = slices.Clip(inputs)
	switch op {
	case Range:
		inputs = rangeOf(inputs[0], out)
	case BroadcastTo, ScatterNd:
		inputs = append(inputs, hostList(out.Shape...))
	case Pack:
		call.variadic = true
		attribute("axis", 1, false)
		attribute("N", len(inputs), false)
	case Cast:
		attribute("dst_type", int(dataTypes[out.DType]), false)
	case ReduceSum:
		inputs = append(inputs, hostList(1))
	case ReduceMin, ReduceMax:
		inputs = append(inputs, hostList(0))
	case Cumsum:
		inputs = append(inputs, integer(0))
	case Sort:
		attribute("stable", 1, true)
	case ScatterNdAdd, ScatterNdUpdate:
		inputs = slices.Concat(outputs, inputs)
	case SegmentMax:
		inputs = append(inputs, Tensor{DType: inputs[1].DType, Bits: int64(out.Shape[0])})
	default: // the inputs are all that it takes
	}
	call.inputs = C.int(len(inputs))
	for i, t := range slices.Concat(inputs, outputs) {
		call.tensor[i] = t.describe()
	}
	return s.context.check(C.sheaf_aclop_launch(s.context.c, s.handle, &call))
}

func hostList(values ...int) Tensor {
	return Tensor{DType: device.Int64, Shape: []int{len(values)}, list: values}
}

func setName(dst *[C.SHEAF_NAME_SIZE]C.char, name string) {
	for i := range len(name) {
		dst[i] = C.char(name[i])
	}
}

// startAclop loads aclop and sets its options for the process. After a failure it tries again.
func (c *Context) startAclop() error {
	l := c.library
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.aclopStarted {
		return nil
	}
	err := l.resolve(C.SHEAF_ACLOP)
	if err == nil && l.aclopFolder == "" {
		l.aclopFolder, err = os.MkdirTemp("", "sheaf-aclop")
	}
	if err == nil {
		folder := C.CString(l.aclopFolder)
		defer C.free(unsafe.Pointer(folder))
		err = c.check(C.sheaf_aclop_start(c.c, folder))
	}
	if l.aclopStarted = err == nil; err != nil {
		return fmt.Errorf("starting aclop: %w", err)
	}
	return nil
}

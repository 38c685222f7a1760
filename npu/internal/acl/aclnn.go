//go:build cgo && linux && (amd64 || arm64)

package acl

// #include "calls.h"
import "C"

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"

	"github.com/sheaf/sheaf/device"
)

// aclnn is the newer interface, which runs prebuilt kernels and needs no Python.
type aclnn struct{ api *C.sheaf_api }

// aclnnNames lists the operators that take their tensors as they are.
var aclnnNames = map[Operator]C.sheaf_aclnn_name{
	BroadcastTo:     C.sheaf_aclnnInplaceCopy,
	Pack:            C.sheaf_aclnnStack,
	Copy:            C.sheaf_aclnnInplaceCopy,
	Cast:            C.sheaf_aclnnCast,
	Mul:             C.sheaf_aclnnMul,
	Div:             C.sheaf_aclnnDiv,
	Sqrt:            C.sheaf_aclnnSqrt,
	Less:            C.sheaf_aclnnLtTensor,
	Equal:           C.sheaf_aclnnEqTensor,
	Select:          C.sheaf_aclnnSWhere,
	ReduceSum:       C.sheaf_aclnnReduceSum,
	ReduceMin:       C.sheaf_aclnnMin,
	ReduceMax:       C.sheaf_aclnnMax,
	Cumsum:          C.sheaf_aclnnCumsum,
	Sort:            C.sheaf_aclnnSort,
	GatherNd:        C.sheaf_aclnnGatherNd,
	ScatterNdUpdate: C.sheaf_aclnnScatterNdUpdate,
}

// The adding ScatterNd is aclnnTfScatterAdd, since CANN 8.5. aclnnScatterNd overwrites.
func (n aclnn) abilities() Abilities {
	a := Abilities{SortPositions: device.Int64}
	if n.api.aclnnTfScatterAdd != nil {
		a.AddsByCoordinates = []device.DType{device.Int32, device.Float32}
	}
	return a
}

func (n aclnn) launch(s Stream, op Operator, outputs, inputs []Tensor, scratch Allocator) error {
	out, alpha := outputs[0], integer(1)
	switch {
	case op == Range:
		return s.aclnn(C.sheaf_aclnnArange, scratch, append(rangeOf(inputs[0], out), out)...)
	case op == BroadcastTo && inputs[0].Address == 0:
		return s.aclnn(C.sheaf_aclnnInplaceFillScalar, scratch, inputs[0], out)
	}
	inputs, err := n.placeScalars(s, inputs, scratch)
	if err != nil {
		return err
	}
	switch op {
	case Add:
		return s.aclnn(C.sheaf_aclnnAdd, scratch, inputs[0], inputs[1], alpha, out)
	case ScatterNd:
		if err := s.Zero(out.Address, out.reach()*out.DType.Size()); err != nil {
			return err
		}
		fallthrough
	case ScatterNdAdd:
		if slices.Contains(n.abilities().AddsByCoordinates, out.DType) {
			return s.aclnn(C.sheaf_aclnnTfScatterAdd, scratch, inputs[0], inputs[1], out)
		}
		inputs[0].Shape = inputs[0].Shape[:1]
		return s.aclnn(C.sheaf_aclnnIndexAdd, scratch, inputs[0], inputs[1], alpha, out)
	default:
		name, ok := aclnnNames[op]
		if !ok {
			return fmt.Errorf("%w: aclnn lacks it", device.ErrUnsupported)
		}
		return s.aclnn(name, scratch, append(inputs, outputs...)...)
	}
}

// placeScalars returns the inputs with each scalar in a tensor on the device. The
// operators that take scalars convert them by rules of their own, and Select has none.
func (n aclnn) placeScalars(s Stream, inputs []Tensor, scratch Allocator) ([]Tensor, error) {
	placed := slices.Clone(inputs)
	for i, x := range inputs {
		if x.Address != 0 {
			continue
		}
		address, err := scratch(x.DType.Size())
		if err != nil {
			return nil, err
		}
		placed[i] = Tensor{DType: x.DType, Shape: []int{1}, Address: address}
		if err := n.launch(s, BroadcastTo, placed[i:i+1], inputs[i:i+1], scratch); err != nil {
			return nil, err
		}
	}
	return placed, nil
}

// aclnn runs both phases of an operator on one thread, which holds their state.
func (s Stream) aclnn(name C.sheaf_aclnn_name, scratch Allocator, tensors ...Tensor) error {
	call := C.sheaf_aclnn{name: name, tensors: C.int(len(tensors))}
	for i, t := range tensors {
		call.tensor[i] = t.describe()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := s.context.check(C.sheaf_aclnn_plan(s.context.c, &call))
	if err != nil {
		return err
	}
	var workspace Address
	if call.workspace_size > 0 {
		workspace, err = scratch(int(call.workspace_size))
	}
	return cmp.Or(err, s.context.check(C.sheaf_aclnn_finish(s.context.c, s.handle, &call, C.uintptr_t(workspace), err == nil)))
}

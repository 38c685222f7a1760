package main

import (
	"fmt"
	"math"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/internal/hostmem"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
	"github.com/sheaf/sheaf/tensorfile"
)

// inputs holds the files and the copies that one op reads.
type inputs struct {
	stream device.Stream
	files  map[string]*tensorfile.File // each is opened once, as it may be a pipe
	copies []*tensor.Tensor
}

// newCall loads the operands that r names for op.
func (in *inputs) newCall(op operation, r *request) (*opCall, error) {
	operands := map[string][]*tensor.Tensor{}
	for _, flag := range op.flags() {
		for _, spec := range r.files[flag] {
			t, err := in.load(spec, flag == "index" || flag == "offsets")
			if err != nil {
				return nil, fmt.Errorf("--%s: %w", flag, err)
			}
			operands[flag] = append(operands[flag], t)
		}
	}
	c := &opCall{
		request: r, s: in.stream, shape: firstOf(r.shapes), opts: r.options,
		xs: operands["x"], x: firstOf(operands["x"]), grads: operands["grad"], grad: firstOf(operands["grad"]),
		index: firstOf(operands["index"]), updates: firstOf(operands["updates"]), offsets: firstOf(operands["offsets"]),
	}
	if weights := firstOf(operands["weights"]); weights != nil {
		c.opts = append(c.opts, ops.Weights(weights))
	}
	return c, nil
}

func firstOf[T any](list []T) (first T) {
	if len(list) > 0 {
		first = list[0]
	}
	return first
}

// load returns a tensor where the stream's device can use it.
func (in *inputs) load(spec fileSpec, isIndex bool) (t *tensor.Tensor, err error) {
	file := in.files[spec.path]
	if file == nil {
		if file, err = tensorfile.Open(spec.path); err != nil {
			return nil, err
		}
		in.files[spec.path] = file
	}
	if t, err = file.Tensor(spec.name); err != nil {
		return nil, err
	}
	if isIndex {
		if t, err = widenIndex(t); err != nil {
			return nil, fmt.Errorf("%s: %w", spec.path, err)
		}
	}
	if in.stream.Device().Info().HostMemory {
		return t, nil
	}
	t, err = t.To(in.stream)
	in.copies = append(in.copies, t)
	return t, err
}

func (in *inputs) close() {
	freeTensors(in.copies)
	for _, file := range in.files {
		file.Close()
	}
}

// widenIndex converts a tensor of any integer dtype to one that the ops take.
func widenIndex(t *tensor.Tensor) (*tensor.Tensor, error) {
	if t.DType() == tensor.Int32 || t.DType() == tensor.Int64 {
		return t, nil
	}
	widen := wideners[t.DType()]
	if widen == nil {
		return nil, fmt.Errorf("the dtype is %v, but must be an integer, such as int32 or int64", t.DType())
	}
	size, err := core.Bytes(tensor.Int64, t.Shape())
	if err != nil {
		return nil, err
	}
	if err := hostmem.Check(size); err != nil { // make cannot fail without ending the process
		return nil, err
	}
	return widen(t)
}

var wideners = map[tensor.DType]func(*tensor.Tensor) (*tensor.Tensor, error){
	tensor.Int8: toInt64[int8], tensor.Int16: toInt64[int16],
	tensor.Uint8: toInt64[uint8], tensor.Uint16: toInt64[uint16], tensor.Uint32: toInt64[uint32], tensor.Uint64: toInt64[uint64],
}

func toInt64[T int8 | int16 | uint8 | uint16 | uint32 | uint64](t *tensor.Tensor) (*tensor.Tensor, error) {
	values, err := tensor.Values[T](cpu.Stream(), t)
	if err != nil {
		return nil, err
	}
	wide := make([]int64, len(values))
	for i, v := range values {
		if v > 0 && uint64(v) > math.MaxInt64 { // it would pass for a negative index
			return nil, fmt.Errorf("the value %d at position %d is out of range for any axis", v, i)
		}
		wide[i] = int64(v)
	}
	return tensor.FromSlice(wide, t.Shape()...)
}

package main

import (
	"fmt"
	"slices"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/optable"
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

// load returns r's arguments with their tensors, which are still in their files.
func (in *inputs) load(op operation, r *request) (optable.Args, error) {
	args := slices.Clone(r.args)
	for i, a := range r.args {
		spec, isFile := r.files[i]
		if !isFile {
			continue
		}
		t, format, err := in.read(spec)
		stated := tensor.Format(r.args.Get(optable.Decode).Int)
		switch {
		case err != nil, format == tensor.Plain, r.raw:
		case a.Param != optable.X || !op.Takes(optable.Decode):
			err = fmt.Errorf("%s: the tensor is in %v, which %s cannot decode here; --decode=plain takes its bytes as they are", spec.path, format, op.Name)
		case stated == tensor.Plain:
			args = append(args, optable.Arg{Param: optable.Decode, Int: int64(format)})
		case stated != format:
			err = fmt.Errorf("%s: the tensor is in %v, but --decode says %v", spec.path, format, stated)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flagOf(a.Param), err)
		}
		args[i].Tensor = t
	}
	return args, nil
}

func (in *inputs) read(spec fileSpec) (t *tensor.Tensor, format tensor.Format, err error) {
	file := in.files[spec.path]
	if file == nil {
		if file, err = tensorfile.Open(spec.path); err != nil {
			return nil, 0, err
		}
		in.files[spec.path] = file
	}
	return readTensor(file, spec.name)
}

// readTensor returns a file's tensor, and the format that the file gives it.
func readTensor(file *tensorfile.File, name string) (*tensor.Tensor, tensor.Format, error) {
	t, err := file.Tensor(name)
	if err != nil {
		return nil, 0, err
	}
	entries := file.Entries()
	i := slices.IndexFunc(entries, func(e tensorfile.Entry) bool { return e.Name == name })
	return t, entries[max(i, 0)].Format, nil // the only tensor needs no name
}

// place returns args with their tensors where the device can use them. What a training
// step updates is copied, since a file's tensors are read-only.
func (in *inputs) place(args optable.Args) (optable.Args, error) {
	args = slices.Clone(args)
	trains := args.Count(optable.Rate) > 0
	for i, a := range args {
		written := trains && (a.Param == optable.X || a.Param == optable.Into || a.Param == optable.State)
		if a.Tensor == nil || !written && in.stream.Device().Info().HostMemory {
			continue
		}
		t, err := a.Tensor.To(in.stream)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flagOf(a.Param), err)
		}
		args[i].Tensor, in.copies = t, append(in.copies, t)
	}
	if trains && args.Count(optable.Into) == 0 {
		args = append(args, optable.Arg{Param: optable.Into, Tensor: args.Get(optable.X).Tensor})
	}
	return args, nil
}

// close frees the copies, but for those that are results.
func (in *inputs) close(results []*tensor.Tensor) {
	freeTensors(slices.DeleteFunc(in.copies, func(t *tensor.Tensor) bool { return slices.Contains(results, t) }))
	for _, file := range in.files {
		file.Close()
	}
}

// widenIndices converts the index and the boundaries to int64 on the host, unless they
// are int32 or int64, and reports whether there was anything to convert.
func widenIndices(args optable.Args) (widened bool, err error) {
	for i, a := range args {
		isIndex := a.Param == optable.Index || a.Param == optable.Offsets || a.Param == optable.Tables
		if dtype := a.Tensor.DType(); !isIndex || !dtype.IsInteger() || dtype == tensor.Int32 || dtype == tensor.Int64 {
			continue
		}
		if args[i].Tensor, err = toInt64(a.Tensor); err != nil {
			return false, fmt.Errorf("%s: %w", flagOf(a.Param), err)
		}
		widened = true
	}
	return widened, nil
}

// toInt64 refuses a uint64 that would pass for a negative index.
func toInt64(t *tensor.Tensor) (*tensor.Tensor, error) {
	wide, err := ops.Cast(cpu.Stream(), t, tensor.Int64)
	if err != nil || t.DType() != tensor.Uint64 {
		return wide, err
	}
	values, err := tensor.Values[int64](cpu.Stream(), wide)
	if i := slices.IndexFunc(values, func(v int64) bool { return v < 0 }); i >= 0 {
		err = fmt.Errorf("the value %d at position %d is out of range for any axis", uint64(values[i]), i)
	}
	return wide, err
}

package main

import (
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
)

// A job is a chain of calls on one stream. It keeps their tensors until it is freed,
// and their first error: a call that gets the nil result of a failed one fails too.
type job struct {
	s       device.Stream
	err     error
	tensors []*tensor.Tensor
}

// check notes the error of a call that makes no new storage.
func (j *job) check(t *tensor.Tensor, err error) *tensor.Tensor {
	if j.err == nil {
		j.err = err
	}
	return t
}

// keep is check for a call that does.
func (j *job) keep(t *tensor.Tensor, err error) *tensor.Tensor {
	j.tensors = append(j.tensors, t)
	return j.check(t, err)
}

func (j *job) free() {
	for _, t := range j.tensors {
		t.Free()
	}
}

func (j *job) zeros(shape ...int) *tensor.Tensor {
	return j.keep(tensor.Zeros(j.s, tensor.Float32, shape...))
}

func upload[T tensor.Element](j *job, values []T) *tensor.Tensor {
	return j.keep(tensor.Vector(values).To(j.s))
}

func download[T tensor.Element](j *job, t *tensor.Tensor) []T {
	values, err := tensor.Values[T](j.s, t)
	j.check(nil, err)
	return values
}

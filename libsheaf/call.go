//go:build cgo && linux

package main

// #include "sheaf.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/optable"
)

// params holds the parameters of all ops, by keyword.
var params = func() map[string]optable.Param {
	all := map[string]optable.Param{}
	for _, op := range optable.All {
		for _, p := range slices.Concat(op.Params, op.Options) {
			all[p.Keyword()] = p
		}
	}
	return all
}()

var kinds = [...]struct {
	kind C.sheaf_kind
	name string
}{
	optable.Tensor: {C.SHEAF_TENSOR, "a tensor"},
	optable.Int:    {C.SHEAF_INT, "an integer"},
	optable.Switch: {C.SHEAF_INT, "an integer"},
	optable.Ints:   {C.SHEAF_INTS, "a list of integers"},
	optable.Float:  {C.SHEAF_REAL, "a real number"},
	optable.Choice: {C.SHEAF_CHOICE, "a name"},
}

// A request is one call. Requests are pooled for the sake of their lists.
type request struct {
	op      *optable.Op
	given   []C.sheaf_arg
	args    optable.Args // one for each of given
	place   place        // of the tensors
	results []*C.sheaf_result
}

var requests = sync.Pool{New: func() any { return new(request) }}

func call(name string, given []C.sheaf_arg, handle uintptr, results []*C.sheaf_result) error {
	r := requests.Get().(*request)
	defer func() {
		clear(r.args)
		*r = request{args: r.args[:0]}
		requests.Put(r)
	}()
	if r.op, r.given, r.results = optable.Find(name), given, results; r.op == nil {
		return fmt.Errorf("there is no op %q", name)
	}
	if err := r.parse(); err != nil {
		return err
	}
	if r.place == host {
		return r.run(cpu.Stream())
	}
	err := onGPU(r.place.ordinal, handle, r.run)
	if err != nil {
		discard(results)
	}
	return err
}

// parse takes in all but the contents of the tensors, which need a stream.
func (r *request) parse() error {
	for i := range r.given {
		given := &r.given[i]
		p, ok := params[text(given.name)]
		if !ok {
			return fmt.Errorf("%s takes no %q", r.op.Name, text(given.name))
		}
		r.args = append(r.args, optable.Arg{Param: p})
		if err := r.parseValue(&r.args[i], given); err != nil {
			return r.blame(p, err)
		}
	}
	if err := r.op.Check(r.args, optable.Param.Keyword); err != nil {
		return err
	}
	if n := r.op.ResultCount(r.args); n > len(r.results) && r.args.Count(optable.Into) == 0 {
		return fmt.Errorf("%s needs room for %d results, but has %d", r.op.Name, n, len(r.results))
	}
	return nil
}

func (r *request) blame(p optable.Param, err error) error {
	return fmt.Errorf("%s: %s: %w", r.op.Name, p.Keyword(), err)
}

func (r *request) parseValue(a *optable.Arg, given *C.sheaf_arg) (err error) {
	kind := given.kind
	if kind == C.SHEAF_READ_ONLY || kind == C.SHEAF_PREPARED {
		kind = C.SHEAF_TENSOR
	}
	if want := kinds[a.Param.Kind()]; kind != want.kind {
		return fmt.Errorf("the value is not %s", want.name)
	}
	switch kind {
	case C.SHEAF_INT:
		a.Int = int64(given.integer)
	case C.SHEAF_REAL:
		a.Float = float64(given.real)
	case C.SHEAF_CHOICE:
		a.Int, err = a.Param.Parse(text((*C.char)(given.pointer)))
	case C.SHEAF_INTS:
		if given.integer < 0 || given.integer > 0 && given.pointer == nil {
			return errors.New("the list is null, or its length is negative")
		}
		for _, n := range unsafe.Slice((*int64)(given.pointer), given.integer) {
			a.Ints = append(a.Ints, int(n))
		}
	case C.SHEAF_TENSOR:
		err = r.locate(given)
	}
	return err
}

// locate requires that a tensor is on the same device as those before it.
func (r *request) locate(given *C.sheaf_arg) error {
	if given.pointer == nil {
		return errors.New("the tensor is null")
	}
	t := (*C.sheaf_tensor)(given.pointer)
	if given.kind == C.SHEAF_PREPARED {
		t = &(*C.sheaf_result)(given.pointer).dl_tensor
	}
	at, err := placeOf(t)
	if r.place = cmp.Or(r.place, at); err == nil && at != r.place {
		return fmt.Errorf("the tensor is on %v, but an earlier one is on %v", at, r.place)
	}
	return err
}

func (r *request) run(s device.Stream) error {
	for i := range r.args {
		a := &r.args[i]
		if a.Param.Kind() != optable.Tensor {
			continue
		}
		var err error
		if a.Tensor, err = importTensor(s, r.place, &r.given[i]); err != nil {
			return r.blame(a.Param, err)
		}
	}
	made, err := r.op.Run(s, r.args)
	if err != nil || r.args.Count(optable.Into) > 0 {
		return err
	}
	return exportResults(s, r.place, made, r.results)
}

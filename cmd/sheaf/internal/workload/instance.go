package workload

import (
	"cmp"
	"fmt"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// An instance is a Spec with its operands in place on a device.
type instance struct {
	stream  device.Stream
	tensors []*tensor.Tensor // all that it must free
	err     error            // the first failure to make one of them
	results []result
	bytes   int // the fewest that the work must read and write

	run        func() error // does the work with Into, and does not wait for the stream
	runAndFree func() error // does it without Into, and frees the result; nil for a job or a transfer
	loop       func()       // does it in plain Go, on dense slices from make; nil for a job
}

// jobs holds, by op, what sets a case up for each job. The dtype is that of its data.
var jobs = map[string]func(c *instance, w *Spec, dtype device.DType){
	"train_bags":     trainBags,
	"train_rows":     trainRows,
	"train_tables":   trainTables,
	"graph_mean":     graphMean,
	"graph_weighted": graphWeighted,
	"moe":            expertsForward,
	"moe_train":      expertsBothWays,
	"serve_bags":     serveBags,
	"serve_rows":     serveRows,
}

// newInstance makes the seeded operands of w, runs it once on s, and checks every bit
// of the results. The caller must free the case.
func newInstance(s device.Stream, w Spec) (*instance, error) {
	dtype, err := tensor.ParseDType(w.DType)
	if err != nil {
		return nil, err
	}
	setUp, isJob := jobs[w.Op]
	if !isJob {
		setUp = singleCall
	} else if s.Device().Info().InexactSums {
		return nil, fmt.Errorf("%w: checking a job needs exact sums", device.ErrUnsupported)
	}
	c := &instance{stream: s}
	if setUp(c, &w, dtype); c.err == nil {
		c.err = c.check()
	}
	if c.err != nil {
		c.free()
		return nil, c.err
	}
	return c, nil
}

func (c *instance) free() {
	for _, t := range c.tensors {
		t.Free()
	}
}

// keep makes the case own a new tensor. After an error it returns nil, and the
// case is never run.
func (c *instance) keep(t *tensor.Tensor, err error) *tensor.Tensor {
	if c.err = cmp.Or(c.err, err); err == nil {
		c.tensors = append(c.tensors, t)
	}
	return t
}

// input copies an array to the device.
func (c *instance) input(a array) *tensor.Tensor {
	return c.keep(place(c.stream, Dense, a.dtype, a.data, a.shape))
}

// updated copies an array to the device, and expects the work to change it as update does.
func (c *instance) updated(name string, a array, update func()) *tensor.Tensor {
	t := c.input(a)
	c.results = append(c.results, result{name: name, got: t, want: func() []byte {
		update()
		return a.data
	}})
	return t
}

// output returns a tensor that the work must fill as fill does. It starts as
// noise, so that the check sees any element that is not written.
func (c *instance) output(name string, dtype device.DType, shape []int, fill func(want array)) *tensor.Tensor {
	want := randomArray(dtype, outputSeed, shape...)
	return c.updated(name, want, func() { fill(want) })
}

// prepared returns ops.Prepare's copy of an index.
func (c *instance) prepared(index *tensor.Tensor, bound int) *tensor.Tensor {
	if c.err != nil {
		return nil
	}
	return c.keep(ops.Prepare(c.stream, index, bound))
}

// errOf drops the result of an op that was given Into.
func errOf(_ *tensor.Tensor, err error) error { return err }

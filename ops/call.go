package ops

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/internal/core/bridge"
	"github.com/sheaf/sheaf/tensor"
)

// A call is the state of one op. Calls are pooled, because a kernel escapes to the
// heap through the Device interface and a small op must not allocate.
type call struct {
	core.Scope
	options

	op       string
	operands []operand // the inputs, then the results
	results  int

	selection selection
	gather    device.Gather
	scatter   device.Scatter
	sum       device.Sum
	bag       device.Bag
	bagGrad   device.BagGrad

	// The kernels' lists lie here.
	outer, inner [device.MaxRank]device.Axis
	coords       [device.MaxRank]device.Coord
}

// An operand is a tensor that no later result may overlap.
type operand struct {
	name   label
	tensor *core.Tensor
}

// A label names an argument in errors, without formatting until there is one.
type label struct {
	name     string
	position int // in a list, plus one
}

func (l label) String() string {
	if l.position == 0 {
		return l.name
	}
	return fmt.Sprintf("%s[%d]", l.name, l.position-1)
}

var calls = sync.Pool{New: func() any { return new(call) }}

// run runs the body of an op with one result.
func run(op string, s device.Stream, opts []Option, allowed optionSet, body func(*call) error) (*tensor.Tensor, error) {
	c := calls.Get().(*call)
	defer c.end()
	err := c.begin(op, s, opts, allowed, 1)
	if err == nil {
		err = body(c)
	}
	if err != nil {
		return nil, c.fail(err)
	}
	return c.result(0), nil
}

// runEach runs the body of an op with a list of results.
func runEach(op string, s device.Stream, opts []Option, count int, body func(*call) error) ([]*tensor.Tensor, error) {
	c := calls.Get().(*call)
	defer c.end()
	err := c.begin(op, s, opts, 0, count)
	if err == nil {
		err = body(c)
	}
	if err != nil {
		return nil, c.fail(err)
	}
	for i := range opts {
		if opts[i].kind == optInto {
			return opts[i].tensors, nil
		}
	}
	results := make([]*tensor.Tensor, count)
	for i := range results {
		results[i] = c.result(i)
	}
	return results, nil
}

func (c *call) result(i int) *tensor.Tensor {
	return bridge.Public(c.operands[len(c.operands)-c.results+i].tensor)
}

func (c *call) begin(op string, s device.Stream, opts []Option, allowed optionSet, results int) error {
	c.op = op
	if err := c.Begin(s); err != nil {
		return err
	}
	if err := c.parse(opts, allowed); err != nil {
		return err
	}
	if c.has(optInto) && len(c.into) != results {
		return fmt.Errorf("the option Into has %d tensors, but the op writes %d", len(c.into), results)
	}
	return nil
}

// fail frees what the call has made, and names the op in err.
func (c *call) fail(err error) error {
	if !c.has(optInto) {
		for i := range c.results {
			c.result(i).Free()
		}
	}
	_, badIndex := errors.AsType[*device.IndexError](err)
	_, badOffset := errors.AsType[*device.OffsetError](err)
	if badIndex || badOffset {
		return err
	}
	return fmt.Errorf("%s: %w", c.op, err)
}

// end returns c to the pool, holding no tensor.
func (c *call) end() {
	c.End()
	for i := range c.operands {
		c.operands[i].tensor = nil
	}
	c.operands, c.results = c.operands[:0], 0
	c.reset()
	calls.Put(c)
}

// launch launches one of c's kernels and then wipes it, so that the pool keeps no buffer alive.
func launch[K any, P interface {
	*K
	device.Kernel
}](c *call, k P) error {
	err := c.Launch(k)
	var zero K
	*k = zero
	return err
}

// absent stands for an operand that a kernel lacks: no buffer, and strides of 0.
var absent core.View

// viewOf returns the view of a tensor that the call has already taken in.
func viewOf(t *tensor.Tensor) *core.View { return bridge.Core(t).View() }

// input checks and pins an operand.
func (c *call) input(name string, t *tensor.Tensor) (*core.View, error) {
	return c.labelled(label{name: name}, t)
}

func (c *call) labelled(name label, t *tensor.Tensor) (*core.View, error) {
	in := bridge.Core(t)
	if err := c.Use(in); err != nil {
		return nil, fmt.Errorf("%v: %w", name, err)
	}
	c.operands = append(c.operands, operand{name, in})
	return in.View(), nil
}

// integers is input for an index or offsets.
func (c *call) integers(name string, t *tensor.Tensor) (*core.View, error) {
	v, err := c.input(name, t)
	if err == nil && v.DType != tensor.Int32 && v.DType != tensor.Int64 {
		return nil, fmt.Errorf("%s has dtype %v, but must be int32 or int64", name, v.DType)
	}
	return v, err
}

// permitOverlap lets outputs overlap the input called name.
func (c *call) permitOverlap(name string) {
	c.operands = slices.DeleteFunc(c.operands, func(in operand) bool { return in.name.name == name })
}

// output returns where the next result goes: to Into, or to new storage.
// It comes after every input.
func (c *call) output(dtype tensor.DType, shape []int) (*core.View, error) {
	if !c.has(optInto) {
		out, err := c.New(dtype, shape)
		if err != nil {
			return nil, fmt.Errorf("result: %w", err)
		}
		c.operands, c.results = append(c.operands, operand{tensor: out}), c.results+1
		return out.View(), nil
	}
	next, name := c.results, label{name: "Into"}
	if len(c.into) > 1 {
		name.position = next + 1
	}
	out := bridge.Core(c.into[next])
	if err := c.checkInto(out, dtype, shape); err != nil {
		return nil, fmt.Errorf("%v: %w", name, err)
	}
	c.operands = append(c.operands, operand{name, out})
	c.results++
	return out.View(), nil
}

func (c *call) checkInto(out *core.Tensor, dtype tensor.DType, shape []int) error {
	if err := c.Use(out); err != nil {
		return err
	}
	switch v := out.View(); {
	case v.DType != dtype:
		return fmt.Errorf("the tensor has dtype %v, but the result has %v", v.DType, dtype)
	case !slices.Equal(v.Shape(), shape):
		return fmt.Errorf("the tensor has shape %v, but the result has %s", v.Shape(), core.Format(shape))
	}
	if err := out.CheckWritable(); err != nil {
		return err
	}
	for i := range c.operands {
		if in := &c.operands[i]; core.MayOverlap(out, in.tensor) {
			return fmt.Errorf("the tensor overlaps %v", in.name)
		}
	}
	return nil
}

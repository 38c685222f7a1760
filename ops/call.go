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

	data      datum          // the narrowest of the data so far, which the rest must meet
	prepared  *core.Prepared // what the index carries
	selection selection

	// The views that a call derives from its operands lie here, at most one for each
	// of the table, the index, the offsets and the first rows.
	derived [4]core.View
	derives int

	gather, check  device.Gather
	scatter        device.Scatter
	sum            device.Sum
	bag            device.Bag
	bagGrad        device.BagGrad
	bagWeightsGrad device.BagWeightsGrad
	step           device.Step
	group          device.Group
	unique         device.Unique

	// The kernels' lists lie here.
	outer, inner [device.MaxRank]device.Axis
	coords       [device.MaxRank]device.Coord
}

var calls = sync.Pool{New: func() any { return new(call) }}

// run runs the body of an op with one result.
func run(op string, s device.Stream, opts []Option, allowed optionSet, body func(*call) error) (*tensor.Tensor, error) {
	var out [1]*tensor.Tensor
	err := runInto(out[:], op, s, opts, allowed, 1, body)
	return out[0], err
}

// runEach runs the body of an op with a list of results.
func runEach(op string, s device.Stream, opts []Option, count int, body func(*call) error) ([]*tensor.Tensor, error) {
	var out, made []*tensor.Tensor
	if i := slices.IndexFunc(opts, func(o Option) bool { return o.kind == optInto }); i >= 0 {
		out = opts[i].tensors
	} else {
		made = make([]*tensor.Tensor, count)
		out = made
	}
	if err := runInto(made, op, s, opts, 0, count, body); err != nil {
		return nil, err
	}
	return out, nil
}

// runInto runs the body of an op with count results. If it succeeds, it fills out with them.
func runInto(out []*tensor.Tensor, op string, s device.Stream, opts []Option, allowed optionSet, count int, body func(*call) error) error {
	c := calls.Get().(*call)
	defer c.end()
	err := c.begin(op, s, opts, allowed, count)
	if err == nil {
		err = body(c)
	}
	if err != nil {
		return c.fail(err)
	}
	for i := range out {
		out[i] = c.result(i)
	}
	return nil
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
	if c.derives > 0 {
		clear(c.derived[:c.derives])
	}
	c.operands, c.results, c.derives = c.operands[:0], 0, 0
	c.data, c.prepared = datum{}, nil
	c.reset()
	calls.Put(c)
}

// A kernel is a pointer to a kernel of type K.
type kernel[K any] interface {
	*K
	device.Kernel
}

// launch launches one of c's kernels.
func launch[K any, P kernel[K]](c *call, k P) error {
	defer wipe(k)
	return c.Launch(k)
}

// wipe follows every launch, even one that panics: the next call sets only the fields
// that it needs, and the pool must keep no buffer alive.
func wipe[K any](k *K) { *k = *new(K) }

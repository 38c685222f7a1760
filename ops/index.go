package ops

import (
	"fmt"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/internal/core/bridge"
	"github.com/sheaf/sheaf/tensor"
)

// integers is input for an index or boundaries. It widens a dtype that kernels do not take.
func (c *call) integers(name string, t *tensor.Tensor) (*core.View, error) {
	v, err := c.input(name, t)
	switch {
	case err != nil:
		return nil, err
	case v.DType == indexDType(v.DType):
		return v, nil
	case !v.DType.IsInteger():
		return nil, notIntegers(name, v.DType)
	}
	if p := bridge.Core(t).Prepared(); p != nil {
		return c.keep(core.Dense(p.Index.Values, v.Shape()), nil)
	}
	return c.keep(c.Converted(v, indexDType(v.DType)))
}

func notIntegers(name string, dtype tensor.DType) error {
	return fmt.Errorf("%s has dtype %v, but must hold integers", name, dtype)
}

// indexDType returns the dtype in which kernels read integers of dtype d.
func indexDType(d tensor.DType) tensor.DType {
	switch d {
	case tensor.Uint64:
		return d
	case tensor.Int64, tensor.Uint32:
		return tensor.Int64
	}
	return tensor.Int32
}

// index is integers for the index of an op.
func (c *call) index(t *tensor.Tensor) (*core.View, error) {
	v, err := c.integers("index", t)
	if err == nil {
		c.prepared = bridge.Core(t).Prepared()
	}
	return v, err
}

// An indexUse says how much of the work of [Prepare] a kernel repeats.
type indexUse int

const (
	checksPart indexUse = iota // it ignores some entries, or has bounds of their own for them
	checksAll
	sortsAll // it checks all the entries, and orders them by value alone
)

// launchIndexed is launch for a kernel that reads the call's index, as x.
func launchIndexed[K any, P kernel[K]](c *call, k P, x *device.Index, use indexUse) error {
	if c.prepared != nil {
		if err := c.carry(x, use); err != nil {
			*k = *new(K)
			return err
		}
	}
	return launch(c, k)
}

// carry gives x what the prepared index carries, where that saves work.
//
// Prepare may have met a bad index that its device reports later, and then every use
// must fail. So where the kernel would not repeat that check, carry launches it.
func (c *call) carry(x *device.Index, use indexUse) error {
	p := &c.prepared.Index
	if use == checksPart || len(x.Coords) != 1 || x.Coords[0].Bound != p.Coords[0].Bound ||
		x.Skip != p.Skip || x.HasSkip != p.HasSkip || x.FromEnd != p.FromEnd {
		c.check.Index = *p
		c.check.Index.Op = c.op
		return launch(c, &c.check)
	}
	if use == sortsAll && c.prepared.Device != nil && c.prepared.Device == c.Device() {
		x.Prepared = c.prepared.State
	}
	return nil
}

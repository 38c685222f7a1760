package ops

import (
	"fmt"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/internal/core/bridge"
	"github.com/sheaf/sheaf/tensor"
)

// index takes in the index of an op, in a dtype that kernels take.
func (c *call) index(t *tensor.Tensor) (*core.View, error) {
	v, err := c.indexAsGiven(t)
	switch {
	case err != nil:
		return nil, err
	case v.DType == indexDType(v.DType):
		return v, nil
	case c.prepared != nil:
		return c.keep(core.Dense(c.prepared.Index.Values, v.Shape()), nil)
	}
	return c.keep(c.Converted(v, indexDType(v.DType)))
}

// indexAsGiven is input for the index of an op. It notes what a prepared one carries.
func (c *call) indexAsGiven(t *tensor.Tensor) (*core.View, error) {
	v, err := c.pin(label{name: "index"}, t)
	if err != nil {
		return nil, err
	}
	switch p, whole := bridge.Core(t).Prepared(); {
	case !v.DType.IsInteger():
		return nil, notIntegers("index", v.DType)
	case p != nil && !whole:
		return v, c.recheck(p)
	case v.Len() > 0:
		c.prepared = p
	}
	return v, nil
}

// boundaries is like index for offsets and first rows.
func (c *call) boundaries(name string, t *tensor.Tensor) (*core.View, error) {
	v, err := c.input(name, t)
	switch {
	case err != nil:
		return nil, err
	case !v.DType.IsInteger():
		return nil, notIntegers(name, v.DType)
	case v.DType == indexDType(v.DType):
		return v, nil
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

// An indexUse says how much of the work of [Prepare] a kernel repeats.
type indexUse int

const (
	checksPart indexUse = iota // it ignores some entries, or has bounds of their own for them
	checksAll
	sortsAll // it checks all the entries, and orders them by value alone
)

// launchIndexed is launch for a kernel that reads the call's index, which x describes.
func launchIndexed[K any, P kernel[K]](c *call, k P, x *device.Index, use indexUse) error {
	defer wipe(k)
	if c.prepared != nil {
		if err := c.carry(x, use); err != nil {
			return err
		}
	}
	return c.Launch(k)
}

// carry gives x the sort of the prepared index, where that saves work.
func (c *call) carry(x *device.Index, use indexUse) error {
	p := &c.prepared.Index
	if use == checksPart || len(x.Coords) != 1 || x.Coords[0].Bound != p.Coords[0].Bound ||
		x.Skip != p.Skip || x.HasSkip != p.HasSkip || x.FromEnd != p.FromEnd {
		return c.recheck(c.prepared)
	}
	if use == sortsAll {
		x.Prepared = c.prepared.StateFor(c.Device())
	}
	return nil
}

// recheck is for a use of a prepared index that would not repeat its check. Prepare may
// have met a bad index that its device reports later, and then every use must fail.
func (c *call) recheck(p *core.Prepared) error {
	if p.Index.Values.Buffer == nil {
		return nil
	}
	k := &c.check
	k.Index = p.Index
	k.Index.Op, k.Index.Prepared = c.op, p.StateFor(c.Device())
	return launch(c, k)
}

package ops

import (
	"fmt"
	"slices"

	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/internal/core/bridge"
	"github.com/sheaf/sheaf/tensor"
)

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

// absent stands for an operand that a kernel lacks: no buffer, and strides of 0.
var absent core.View

// viewOf returns the view of a tensor that the call has already taken in.
func viewOf(t *tensor.Tensor) *core.View { return bridge.Core(t).View() }

// input checks and pins an operand.
func (c *call) input(name string, t *tensor.Tensor) (*core.View, error) {
	return c.labelled(label{name: name}, t)
}

func (c *call) labelled(name label, t *tensor.Tensor) (*core.View, error) {
	v, err := c.pin(name, t)
	if err != nil {
		return nil, err
	}
	if p, _ := bridge.Core(t).Prepared(); p != nil {
		err = c.recheck(p)
	}
	return v, err
}

func (c *call) pin(name label, t *tensor.Tensor) (*core.View, error) {
	in := bridge.Core(t)
	if err := c.Use(in); err != nil {
		return nil, fmt.Errorf("%v: %w", name, err)
	}
	c.operands = append(c.operands, operand{name, in})
	return in.View(), nil
}

// keep holds a derived view until the call ends.
func (c *call) keep(v core.View, err error) (*core.View, error) {
	if err != nil {
		return nil, err
	}
	kept := &c.derived[c.derives]
	*kept = v
	c.derives++
	return kept, nil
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
	case v.DType != dtype && c.allowed&optAs != 0:
		return fmt.Errorf("the tensor has dtype %v, but the result has %v; the option As sets the result's dtype", v.DType, dtype)
	case v.DType != dtype:
		return fmt.Errorf("the tensor has dtype %v, but the result has %v", v.DType, dtype)
	case !slices.Equal(v.Shape(), shape):
		return fmt.Errorf("the tensor has shape %v, but the result has %s", v.Shape(), core.Format(shape))
	}
	return c.checkWritable(out)
}

// checkWritable reports why the call cannot write to out, beside its operands so far.
func (c *call) checkWritable(out *core.Tensor) error {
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

package suite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sheaf/sheaf/conformance/internal/reference"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// A call is the arguments of an op, and where in memory they are to lie.
type call struct {
	reference.Call
	op       *operation
	target   *reference.Array // the operand that is also the output, if any
	layouts  map[*reference.Array]layout
	output   layout
	prepared *preparedIndex // or nil
	runs     int            // how often to make the call, if more than twice
}

// A namedArray is an operand, with the flag that `sheaf run` takes it by.
type namedArray struct {
	flag string
	*reference.Array
}

func (c *call) operands() []namedArray {
	x, into := c.X, c.Start
	if c.Rule != 0 { // the command trains the table in x
		x, into = c.Start, nil
	}
	list := []namedArray{
		{"x", x}, {"index", c.Index}, {"offsets", c.Offsets}, {"updates", c.Updates},
		{"grad", c.Grad}, {"weights", c.Weights}, {"into", into},
		{"state", c.State}, {"tables", c.FirstRows}, {"scales", c.Scale}, {"biases", c.Bias},
	}
	flag := "x"
	if c.op.base.combiner == device.Add {
		flag = "grad"
	}
	for _, a := range c.List {
		list = append(list, namedArray{flag, a})
	}
	return slices.DeleteFunc(list, func(a namedArray) bool { return a.Array == nil })
}

// writes reports whether the call updates an operand in place.
func (c *call) writes(a *reference.Array) bool { return a == c.target || a == c.State }

// arguments are a call's operands as tensors, and its options.
type arguments struct {
	*call
	s                                device.Stream
	x, index, offsets, updates, grad *tensor.Tensor
	list                             []*tensor.Tensor
	opts                             []ops.Option
}

// bind returns the arguments of c, given the tensor for each operand and the outputs, if any.
func (c *call) bind(s device.Stream, tensors map[*reference.Array]*tensor.Tensor, into []*tensor.Tensor) *arguments {
	a := &arguments{
		call: c, s: s, x: tensors[c.X], index: tensors[c.Index], offsets: tensors[c.Offsets],
		updates: tensors[c.Updates], grad: tensors[c.Grad],
	}
	for _, array := range c.List {
		a.list = append(a.list, tensors[array])
	}
	option := func(wanted bool, o ops.Option) {
		if wanted {
			a.opts = append(a.opts, o)
		}
	}
	option(len(into) > 0, ops.Into(into...))
	option(c.Start != nil && c.Rule == 0, ops.Accumulate())
	option(c.FromEnd, ops.FromEnd())
	option(c.BatchDims != 0, ops.BatchDims(c.BatchDims))
	option(c.Overwrite, ops.Overwrite())
	option(c.ExcludeSelf, ops.ExcludeSelf())
	option(c.Weights != nil, ops.Weights(tensors[c.Weights]))
	option(c.As != 0, ops.As(c.As))
	option(c.Window, ops.Window())
	option(c.FirstRows != nil, ops.Tables(tensors[c.FirstRows]))
	option(c.Encoding != device.Plain, ops.Decode(c.Encoding))
	option(c.Scale != nil, ops.Scales(tensors[c.Scale], tensors[c.Bias]))
	option(c.Rule == device.SGD, ops.SGD(c.Rate))
	option(c.State != nil, ops.Adagrad(tensors[c.State], c.Rate, c.Epsilon))
	if c.Skip != nil {
		a.opts = append(a.opts, ops.Skip(*c.Skip))
	}
	return a
}

func (c *call) String() string {
	var parts []string
	for _, a := range c.operands() {
		part := fmt.Sprintf("%s %v%v", a.flag, a.DType, a.Shape)
		if l := c.layouts[a.Array]; l != aligned {
			part += " " + l.String()
		}
		if c.writes(a.Array) {
			part += " in place"
		}
		if a.Array == c.Index && c.prepared != nil {
			part += " from " + c.prepared.String()
		}
		parts = append(parts, part)
	}
	if c.target == nil && c.output != aligned {
		parts = append(parts, "output "+c.output.String())
	}
	return c.op.function + "(" + strings.Join(slices.Concat(parts, c.flags()), ", ") + ")"
}

// flags returns the arguments that are not tensors, as `sheaf run` takes them.
func (c *call) flags() []string {
	var flags []string
	flag := func(wanted bool, format string, args ...any) {
		if wanted {
			flags = append(flags, fmt.Sprintf(format, args...))
		}
	}
	for _, shape := range c.Shapes {
		flag(true, "--shape=%s", commas(shape))
	}
	flag(c.Shape != nil && c.Rule == 0, "--shape=%s", commas(c.Shape))
	flag(c.Axis != 0, "--axis=%d", c.Axis)
	flag(strings.HasPrefix(c.op.name, "roll"), "--shifts=%s", commas(c.Shifts))
	flag(len(c.Axes) > 0, "--axes=%s", commas(c.Axes))
	flag(c.Combiner != 0, "--combine=%v", c.Combiner)
	flag(c.Mode != 0, "--mode=%v", c.Mode)
	flag(c.BatchDims != 0, "--batch-dims=%d", c.BatchDims)
	flag(c.FromEnd, "--from-end")
	flag(c.Overwrite, "--overwrite")
	flag(c.ExcludeSelf, "--exclude-self")
	flag(c.As != 0, "--as=%v", c.As)
	flag(c.To != 0, "--as=%v", c.To)
	flag(c.op.sorts(), "--bound=%d", c.Bound)
	flag(c.Window, "--window")
	flag(c.Encoding != device.Plain, "--decode=%v", c.Encoding)
	flag(c.Rule != 0, "--rate=%v", c.Rate)
	flag(c.State != nil, "--epsilon=%v", c.Epsilon)
	if c.Skip != nil {
		flag(true, "--skip=%d", *c.Skip)
	}
	return flags
}

func commas(list []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(list), "[]"), " ", ",")
}

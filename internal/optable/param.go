package optable

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// A Param is an argument or an option. It means the same in every op that has it.
type Param uint8

// The parameters.
const (
	X Param = iota
	Index
	Offsets
	Updates
	Grad
	Shape
	Shifts
	Axes
	Axis
	Bound
	Combine
	Mode

	Into
	Accumulate
	FromEnd
	Skip
	BatchDims
	Overwrite
	ExcludeSelf
	Weights
	As
	Window
	Tables
	Rate // SGD, or Adagrad with State and Epsilon
	State
	Epsilon
	Decode
	Scales
	Biases
)

// A Kind says which field of an [Arg] holds a parameter's value.
type Kind uint8

// The kinds.
const (
	Tensor Kind = iota + 1
	Int
	Ints
	Float
	Switch // Int, which is 0 for off
	Choice // Int, from [Param.Parse]
)

var params = [...]struct {
	name     string
	kind     Kind
	optional bool // also where it is an argument of the Go function
	parse    func(name string) (int64, error)
}{
	X:       {name: "x", kind: Tensor},
	Index:   {name: "index", kind: Tensor},
	Offsets: {name: "offsets", kind: Tensor, optional: true},
	Updates: {name: "updates", kind: Tensor},
	Grad:    {name: "grad", kind: Tensor},
	Shape:   {name: "shape", kind: Ints},
	Shifts:  {name: "shifts", kind: Ints},
	Axes:    {name: "axes", kind: Ints, optional: true},
	Axis:    {name: "axis", kind: Int, optional: true},
	Bound:   {name: "bound", kind: Int},
	Combine: {name: "combine", kind: Choice, parse: oneOf(ops.Assign, ops.Add, ops.Mul, ops.Min, ops.Max, ops.Mean)},
	Mode:    {name: "mode", kind: Choice, parse: oneOf(ops.BagSum, ops.BagMean, ops.BagMax)},

	Into:        {name: "out", kind: Tensor},
	Accumulate:  {name: "accumulate", kind: Switch},
	FromEnd:     {name: "from_end", kind: Switch},
	Skip:        {name: "skip", kind: Int},
	BatchDims:   {name: "batch_dims", kind: Int},
	Overwrite:   {name: "overwrite", kind: Switch},
	ExcludeSelf: {name: "exclude_self", kind: Switch},
	Weights:     {name: "weights", kind: Tensor},
	As:          {name: "as", kind: Choice, parse: numbered(tensor.ParseDType)},
	Window:      {name: "window", kind: Switch},
	Tables:      {name: "tables", kind: Tensor},
	Rate:        {name: "rate", kind: Float},
	State:       {name: "state", kind: Tensor},
	Epsilon:     {name: "epsilon", kind: Float},
	Decode:      {name: "decode", kind: Choice, parse: numbered(tensor.ParseFormat)},
	Scales:      {name: "scales", kind: Tensor},
	Biases:      {name: "biases", kind: Tensor},
}

// companions lists the options that mean nothing without another.
var companions = [...]struct{ given, needs Param }{
	{Rate, Into}, {State, Rate}, {State, Epsilon}, {Epsilon, State}, {Biases, Scales},
}

// String returns the parameter's name in snake case.
func (p Param) String() string {
	if int(p) >= len(params) {
		return fmt.Sprintf("Param(%d)", p)
	}
	return params[p].name
}

// Keyword returns the parameter's name in C and Python, where "as" is reserved.
func (p Param) Keyword() string {
	if p == As {
		return "dtype"
	}
	return p.String()
}

// Kind returns the kind of the parameter's value.
func (p Param) Kind() Kind { return params[p].kind }

// Optional reports whether p may be left out even where it is an argument.
func (p Param) Optional() bool { return params[p].optional }

// Parse returns the value of a [Choice] that has the given name.
func (p Param) Parse(name string) (int64, error) { return params[p].parse(name) }

func numbered[T ~uint8](parse func(string) (T, error)) func(string) (int64, error) {
	return func(name string) (int64, error) {
		value, err := parse(name)
		return int64(value), err
	}
}

func oneOf[T interface {
	~uint8
	fmt.Stringer
}](choices ...T) func(string) (int64, error) {
	return func(name string) (int64, error) {
		i := slices.IndexFunc(choices, func(c T) bool { return strings.EqualFold(c.String(), name) })
		if i < 0 {
			return 0, fmt.Errorf("want one of %v", choices)
		}
		return int64(choices[i]), nil
	}
}

package optable

import (
	"slices"

	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// An Arg is the value of one parameter, in the field that the parameter's [Kind] names.
type Arg struct {
	Param  Param
	Tensor *tensor.Tensor
	Int    int64
	Float  float64
	Ints   []int
}

// Args are the arguments and options of one call, in any order. A list, such as
// Concat's tensors or [Into]'s, is an Arg for each of its items.
type Args []Arg

// Count returns how often p is given.
func (args Args) Count(p Param) (n int) {
	for i := range args {
		if args[i].Param == p {
			n++
		}
	}
	return n
}

// Get returns the first value of p, or zeros if there is none.
func (args Args) Get(p Param) Arg {
	if i := slices.IndexFunc(args, func(a Arg) bool { return a.Param == p }); i >= 0 {
		return args[i]
	}
	return Arg{}
}

func (args Args) tensor(p Param) *tensor.Tensor { return args.Get(p).Tensor }
func (args Args) axis() int                     { return int(args.Get(Axis).Int) }
func (args Args) bound() int                    { return int(args.Get(Bound).Int) }
func (args Args) combine() ops.Combiner         { return ops.Combiner(args.Get(Combine).Int) }
func (args Args) mode() ops.BagMode             { return ops.BagMode(args.Get(Mode).Int) }
func (args Args) dtype() tensor.DType           { return tensor.DType(args.Get(As).Int) }

// shape is that of the table in a training step that gives none.
func (args Args) shape() []int {
	if args.Count(Shape) == 0 {
		return args.tensor(Into).Shape()
	}
	return args.Get(Shape).Ints
}

func (args Args) tensors(p Param) (list []*tensor.Tensor) {
	for _, a := range args {
		if a.Param == p {
			list = append(list, a.Tensor)
		}
	}
	return list
}

func (args Args) shapes() (list [][]int) {
	for _, a := range args {
		if a.Param == Shape {
			list = append(list, a.Ints)
		}
	}
	return list
}

// option returns the option that a stands for, if it stands for one by itself.
func (args Args) option(a Arg) (opt ops.Option, ok bool) {
	switch a.Param {
	case Accumulate:
		return ops.Accumulate(), a.Int != 0
	case FromEnd:
		return ops.FromEnd(), a.Int != 0
	case Overwrite:
		return ops.Overwrite(), a.Int != 0
	case ExcludeSelf:
		return ops.ExcludeSelf(), a.Int != 0
	case Window:
		return ops.Window(), a.Int != 0
	case Skip:
		return ops.Skip(a.Int), true
	case BatchDims:
		return ops.BatchDims(int(a.Int)), true
	case Weights:
		return ops.Weights(a.Tensor), true
	case As:
		return ops.As(args.dtype()), true
	case Tables:
		return ops.Tables(a.Tensor), true
	case Decode:
		return ops.Decode(tensor.Format(a.Int)), true
	case Scales:
		return ops.Scales(a.Tensor, args.tensor(Biases)), true
	case Rate:
		if args.Count(State) > 0 {
			return ops.Adagrad(args.tensor(State), a.Float, args.Get(Epsilon).Float), true
		}
		return ops.SGD(a.Float), true
	}
	return ops.Option{}, false
}

// Package optable describes every op as data: its name, its parameters and how to
// call it. A front end, such as the command or a binding for another language,
// turns its input into [Args] by each parameter's [Kind], and so needs no code for
// any one op.
package optable

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// An Op is one function of package ops.
type Op struct {
	Name    string // in snake case
	Summary string // an imperative, with no full stop

	Params  []Param  // in the order of the function's arguments
	Lists   []Param  // those of Params that may be repeated, each as often as the others
	Options []Param  // in the order that a manual should list them
	Results []string // their names; none if there is one for each item of Lists

	call func(s device.Stream, args Args, opts []ops.Option) ([]*tensor.Tensor, error)
}

// Find returns the op with the given name, or nil.
func Find(name string) *Op {
	if i := slices.IndexFunc(All, func(op *Op) bool { return op.Name == name }); i >= 0 {
		return All[i]
	}
	return nil
}

// Takes reports whether p is one of op's arguments or options.
func (op *Op) Takes(p Param) bool {
	return slices.Contains(op.Params, p) || slices.Contains(op.Options, p)
}

// ResultCount returns how many tensors a call returns.
func (op *Op) ResultCount(args Args) int {
	if len(op.Results) == 0 {
		return args.Count(op.Lists[0])
	}
	return len(op.Results)
}

// Missing returns the arguments that op needs and args lack. A training step
// needs no Shape, as it has its table's.
func (op *Op) Missing(args Args) (missing []Param) {
	for _, p := range op.Params {
		if args.Count(p) == 0 && !p.Optional() && (p != Shape || args.Count(Rate) == 0) {
			missing = append(missing, p)
		}
	}
	return missing
}

// Check reports parameters that are unknown to op, missing, or given too often.
// It looks at no value, so a front end may call it before it loads any tensor.
// Spell gives a parameter's name as the front end's user writes it.
func (op *Op) Check(args Args, spell func(Param) string) error {
	for _, a := range args {
		switch p, n := a.Param, args.Count(a.Param); {
		case !op.Takes(p):
			return fmt.Errorf("%s takes no %s", op.Name, spell(p))
		case slices.Contains(op.Lists, p):
			if want := args.Count(op.Lists[0]); n != want {
				return fmt.Errorf("%s needs a %s for each %s, but has %d for %d", op.Name, spell(p), spell(op.Lists[0]), n, want)
			}
		case n > 1 && (p != Into || len(op.Results) == 1):
			return fmt.Errorf("%s takes %s once, not %d times", op.Name, spell(p), n)
		}
	}
	if missing := op.Missing(args); len(missing) > 0 {
		names := make([]string, len(missing))
		for i, p := range missing {
			names[i] = spell(p)
		}
		return fmt.Errorf("%s needs %s", op.Name, strings.Join(names, " and "))
	}
	for _, c := range companions {
		if args.Count(c.given) > 0 && args.Count(c.needs) == 0 {
			return fmt.Errorf("%s needs %s with %s", op.Name, spell(c.needs), spell(c.given))
		}
	}
	return nil
}

// Call checks args and runs op on s. Like the op itself, it waits for nothing.
func (op *Op) Call(s device.Stream, args Args) ([]*tensor.Tensor, error) {
	if err := op.Check(args, Param.String); err != nil {
		return nil, err
	}
	return op.Run(s, args)
}

// Run is Call for args that have passed [Op.Check].
func (op *Op) Run(s device.Stream, args Args) ([]*tensor.Tensor, error) {
	var opts []ops.Option
	for _, a := range args {
		if opt, ok := args.option(a); ok && slices.Contains(op.Options, a.Param) {
			opts = append(opts, opt)
		}
	}
	if out := args.tensors(Into); len(out) > 0 {
		opts = append(opts, ops.Into(out...))
	}
	return op.call(s, args, opts)
}

package main

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sheaf/sheaf/internal/optable"
	"github.com/sheaf/sheaf/tensor"
)

// A request is what the flags of one op ask for.
type request struct {
	args    optable.Args     // with no tensors yet
	files   map[int]fileSpec // by position in args
	raw     bool             // --decode=plain: a file's format is to be ignored
	device  string
	outputs []string
}

// opFlags holds the help of each parameter's flag.
var opFlags = map[optable.Param]struct {
	value string // what the usage line calls its value; empty for a switch
	help  string
}{
	optable.X:           {"FILE", "the data, or the table"},
	optable.Into:        {"FILE", "with --rate, the table to train, in place of --shape"},
	optable.Index:       {"FILE", "the index"},
	optable.Grad:        {"FILE", "the gradient of the result"},
	optable.Updates:     {"FILE", "the values to write"},
	optable.Offsets:     {"FILE", "the boundaries of the bags in a 1-D index, from 0 to its length"},
	optable.Weights:     {"FILE", "a factor for each entry of the index"},
	optable.Shape:       {"LIST", "the result's shape, such as 3,4; empty for 0-D"},
	optable.Shifts:      {"LIST", "how far to shift along each axis, such as 1,-2"},
	optable.Axes:        {"LIST", "the axes to shift along (default: as if flattened)"},
	optable.Axis:        {"N", "the axis to work along; a negative one counts from the end (default 0)"},
	optable.Bound:       {"N", "the index's values are below this"},
	optable.Combine:     {"HOW", "assign, add, mul, min, max or mean"},
	optable.Mode:        {"HOW", "sum, mean or max"},
	optable.BatchDims:   {"N", "how many leading axes x and the index share"},
	optable.Skip:        {"N", "ignore the entries of the index that have this value"},
	optable.As:          {"DTYPE", "the result's dtype"},
	optable.FromEnd:     {"", "let a negative index count from the end"},
	optable.Overwrite:   {"", "on axis 0, keep the last of duplicate indices in place of their sum"},
	optable.ExcludeSelf: {"", "forget the old value wherever an update is written"},
	optable.Window:      {"", "let the offsets cover only part of the index"},
	optable.Tables:      {"FILE", "the boundaries of several tables that lie end to end in --x"},
	optable.Rate:        {"R", "take a step of SGD at this rate, and give the new table in place of the gradient"},
	optable.State:       {"FILE", "make the step Adagrad's, with this state; the new state is a second result"},
	optable.Epsilon:     {"E", "what Adagrad adds to the root of its state"},
	optable.Decode:      {"FORMAT", "the format of the table's rows, such as q4_k or rowwise8 (default: as its file says)"},
	optable.Scales:      {"FILE", "the scales of a table of float8 or integer codes"},
	optable.Biases:      {"FILE", "the biases that go with --scales"},
}

// newRequest gives cmd the flags of op, which fill the request as they are parsed.
func newRequest(cmd *cobra.Command, op operation) *request {
	r := &request{files: map[int]fileSpec{}}
	flags := cmd.Flags()
	flags.SortFlags = false
	for _, p := range slices.Concat(op.needs, op.takes) {
		name, flag := strings.TrimPrefix(flagOf(p), "--"), opFlags[p]
		set := func(text string) error { return r.add(p, text) }
		if p.Kind() == optable.Switch {
			flags.BoolFunc(name, flag.help, set)
		} else {
			flags.Var(flagValue{flag.value, set}, name, flag.help)
		}
	}
	if !op.Takes(optable.Decode) {
		flags.Var(flagValue{"plain", func(text string) error {
			if r.raw = text == tensor.Plain.String(); !r.raw {
				return errors.New(op.Name + " cannot decode, so it takes only plain")
			}
			return nil
		}}, "decode", "take quantised and float8 tensors as their bytes")
	}
	flags.StringVar(&r.device, "device", "cpu", "the `NAME` of a device, as 'sheaf devices' lists it")
	flags.StringArrayVarP(&r.outputs, "output", "o", nil, "write the result to this `FILE`")
	return r
}

// add parses the value of one flag.
func (r *request) add(p optable.Param, text string) (err error) {
	a := optable.Arg{Param: p}
	switch p.Kind() {
	case optable.Tensor:
		if text == "" {
			return errors.New("want a file")
		}
		r.files[len(r.args)] = parseInput(text)
	case optable.Int:
		bits := strconv.IntSize
		if p == optable.Skip { // a value of the index, not a length
			bits = 64
		}
		a.Int, err = parseInteger(text, bits)
	case optable.Ints:
		a.Ints, err = parseInts(text)
	case optable.Float:
		a.Float, err = parseFloat(text)
	case optable.Switch:
		a.Int, err = parseSwitch(text)
	case optable.Choice:
		a.Int, err = p.Parse(text)
		r.raw = r.raw || p == optable.Decode && tensor.Format(a.Int) == tensor.Plain
	}
	r.args = append(r.args, a)
	return err
}

// A flagValue is a flag's parser, with the word that help shows for its value.
type flagValue struct {
	word string
	set  func(string) error
}

func (v flagValue) Set(text string) error { return v.set(text) }
func (v flagValue) Type() string          { return v.word }
func (v flagValue) String() string        { return "" }

// check reports flags that are missing, or given more or less often than op needs.
func (r *request) check(op operation) error {
	args, trains := r.args, r.args.Count(optable.Rate) > 0
	switch {
	case trains && op.Takes(optable.X):
		args = append(slices.Clip(args), optable.Arg{Param: optable.Into}) // it will be the table
	case !trains && args.Count(optable.Into) > 0:
		return usagef("%s takes --x only with --rate, for a training step; otherwise it needs --shape", op.Name)
	}
	if missing := op.Missing(args); len(missing) > 0 {
		return usagef("%s needs %s, as in\n%s", op.Name, strings.Join(flagsOf(missing), " and "), op.commandLine())
	}
	if err := op.Check(args, flagOf); err != nil {
		return usagef("%v", err)
	}
	if n, results := len(r.outputs), op.ResultCount(args)+args.Count(optable.State); n > 0 && n != results {
		return usagef("%s needs one -o for each result, but has %d for %d", op.Name, n, results)
	}
	return nil
}

// explainFlagError answers an unknown flag with those that op does take.
func (op operation) explainFlagError(_ *cobra.Command, err error) error {
	if name, ok := strings.CutPrefix(err.Error(), "unknown flag: "); ok {
		return usagef("%s has no flag %s; it takes %s, --device and -o", op.Name, name, strings.Join(flagsOf(slices.Concat(op.needs, op.takes)), ", "))
	}
	return err
}

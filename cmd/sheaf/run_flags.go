package main

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// A request is what the flags of one op ask for.
type request struct {
	counts       map[string]int        // how often each flag was given
	files        map[string][]fileSpec // by flag
	shapes       [][]int
	shifts, axes []int
	axis         int
	combine      ops.Combiner
	mode         ops.BagMode
	options      []ops.Option // all but Weights, which needs its file
	device       string
	outputs      []string
}

// An opFlag is a flag that some ops take.
type opFlag struct {
	value string // what the usage line calls its value; empty for a switch
	help  string
	set   func(r *request, text string) error // nil for a file
}

var opFlags = map[string]opFlag{
	"x":       {value: "FILE", help: "the data, or the table"},
	"index":   {value: "FILE", help: "the index"},
	"grad":    {value: "FILE", help: "the gradient of the result"},
	"updates": {value: "FILE", help: "the values to write"},
	"offsets": {value: "FILE", help: "the boundaries of the bags in a 1-D index, from 0 to its length"},
	"weights": {value: "FILE", help: "a factor for each entry of the index"},
	"shape": {"LIST", "the result's shape, such as 3,4; empty for 0-D", func(r *request, text string) error {
		shape, err := parseInts(text)
		r.shapes = append(r.shapes, shape)
		return err
	}},
	"shifts": {"LIST", "how far to shift along each axis, such as 1,-2", func(r *request, text string) (err error) {
		r.shifts, err = parseInts(text)
		return err
	}},
	"axes": {"LIST", "the axes to shift along (default: as if flattened)", func(r *request, text string) (err error) {
		r.axes, err = parseInts(text)
		return err
	}},
	"axis": {"N", "the indexed axis; a negative one counts from the end (default 0)", func(r *request, text string) (err error) {
		r.axis, err = parseInt(text)
		return err
	}},
	"combine": {"HOW", "assign, add, mul, min or max", func(r *request, text string) (err error) {
		r.combine, err = parseChoice(text, ops.Assign, ops.Add, ops.Mul, ops.Min, ops.Max)
		return err
	}},
	"mode": {"HOW", "sum, mean or max", func(r *request, text string) (err error) {
		r.mode, err = parseChoice(text, ops.BagSum, ops.BagMean, ops.BagMax)
		return err
	}},
	"batch-dims":   {"N", "how many leading axes x and the index share", option(parseInt, ops.BatchDims)},
	"skip":         {"N", "ignore the entries of the index that have this value", option(parseInt64, ops.Skip)},
	"as":           {"DTYPE", "the result's dtype: float32 from a float16 or bfloat16 table", option(tensor.ParseDType, ops.As)},
	"from-end":     {"", "let a negative index count from the end", optionSwitch(ops.FromEnd())},
	"overwrite":    {"", "on axis 0, keep the last of duplicate indices in place of their sum", optionSwitch(ops.Overwrite())},
	"exclude-self": {"", "forget the old value wherever an update is written", optionSwitch(ops.ExcludeSelf())},
}

func option[T any](parse func(string) (T, error), newOption func(T) ops.Option) func(*request, string) error {
	return func(r *request, text string) error {
		value, err := parse(text)
		r.options = append(r.options, newOption(value))
		return err
	}
}

func optionSwitch(opt ops.Option) func(*request, string) error {
	return func(r *request, text string) error {
		on, err := strconv.ParseBool(text)
		if err != nil {
			return errors.New("want true or false")
		}
		if on {
			r.options = append(r.options, opt)
		}
		return nil
	}
}

// newRequest gives cmd the flags of op, which fill the request as they are parsed.
func newRequest(cmd *cobra.Command, op operation) *request {
	r := &request{counts: map[string]int{}, files: map[string][]fileSpec{}}
	flags := cmd.Flags()
	flags.SortFlags = false
	for _, name := range op.flags() {
		flag := opFlags[name]
		set := func(text string) error {
			r.counts[name]++
			if flag.set != nil {
				return flag.set(r, text)
			}
			if text == "" {
				return errors.New("want a file")
			}
			r.files[name] = append(r.files[name], parseInput(text))
			return nil
		}
		if flag.value == "" {
			flags.BoolFunc(name, flag.help, set)
		} else {
			flags.Var(flagValue{flag.value, set}, name, flag.help)
		}
	}
	flags.StringVar(&r.device, "device", "cpu", "the `NAME` of a device, as 'sheaf devices' lists it")
	flags.StringArrayVarP(&r.outputs, "output", "o", nil, "write the result to this `FILE`")
	return r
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
	var missing []string
	needs := strings.Fields(op.needs)
	for _, name := range needs {
		if r.counts[name] == 0 {
			missing = append(missing, "--"+name)
		}
	}
	if len(missing) > 0 {
		return usagef("%s needs %s, as in\n%s", op.name, strings.Join(missing, " and "), op.commandLine())
	}
	results := 1
	if op.repeats {
		results = r.counts[needs[0]]
	}
	for _, name := range op.flags() {
		if n := r.counts[name]; n > 1 && !op.repeats {
			return usagef("%s takes --%s once, not %d times", op.name, name, n)
		} else if op.repeats && n != results {
			return usagef("%s needs a --%s for each --%s, but has %d for %d", op.name, name, needs[0], n, results)
		}
	}
	if n := len(r.outputs); n > 0 && n != results {
		return usagef("%s needs one -o for each result, but has %d for %d", op.name, n, results)
	}
	return nil
}

func (op operation) flags() []string { return strings.Fields(op.needs + " " + op.takes) }

// usage returns the op's name and its required flags.
func (op operation) usage() string {
	words := []string{op.name}
	for name := range strings.FieldsSeq(op.needs) {
		words = append(words, "--"+name, opFlags[name].value)
	}
	if op.repeats {
		words = append(words, "...")
	}
	return strings.Join(words, " ")
}

// explainFlagError answers an unknown flag with those that op does take.
func (op operation) explainFlagError(_ *cobra.Command, err error) error {
	if name, ok := strings.CutPrefix(err.Error(), "unknown flag: "); ok {
		return usagef("%s has no flag %s; it takes --%s, --device and -o", op.name, name, strings.Join(op.flags(), ", --"))
	}
	return err
}

// Generate writes the Python package's functions, one for each op of package optable,
// and the extension's table of their keywords.
package main

//go:generate go run . ..

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/sheaf/sheaf/internal/optable"
)

//go:embed *.tmpl
var sources embed.FS

// traits holds what Python says of a parameter beyond its kind.
var traits = map[optable.Param]struct{ doc, annotation, fallback string }{
	optable.X:           {doc: "the data, or the table"},
	optable.Index:       {doc: "integers of any dtype, or the result of `prepare`", annotation: "A | Prepared[A]"},
	optable.Offsets:     {doc: "the boundaries of the bags, from 0 to the index's length; None for a 2-D index"},
	optable.Updates:     {doc: "the values to write, which broadcast to what the index selects"},
	optable.Grad:        {doc: "the gradient of the result"},
	optable.Shape:       {doc: "the result's shape"},
	optable.Shifts:      {doc: "how far to shift along each axis", annotation: "int | Sequence[int]"},
	optable.Axes:        {doc: "the axes to shift along; None shifts as if flattened", annotation: "int | Sequence[int]"},
	optable.Axis:        {doc: "the axis to work along; a negative one counts from the end", fallback: "0"},
	optable.Bound:       {doc: "the index's values are below this"},
	optable.Combine:     {doc: `"assign", "add", "mul", "min", "max" or "mean"`, fallback: `"assign"`},
	optable.Mode:        {doc: `"sum", "mean" or "max"`, fallback: `"sum"`},
	optable.Into:        {doc: "write there, and return it"},
	optable.Accumulate:  {doc: "start from the values of `out`, and touch only indexed elements"},
	optable.FromEnd:     {doc: "let a negative index count from the end"},
	optable.Skip:        {doc: "ignore the entries of the index that have this value"},
	optable.BatchDims:   {doc: "how many leading axes the data and the index share"},
	optable.Overwrite:   {doc: "on axis 0, keep the last of duplicates in place of their sum"},
	optable.ExcludeSelf: {doc: "forget the old value wherever an update is written"},
	optable.Weights:     {doc: "a factor for each entry of the index"},
	optable.As:          {doc: "the result's dtype, as a name or as your library's own", annotation: "object"},
	optable.Window:      {doc: "let the offsets cover only part of the index"},
	optable.Tables:      {doc: "the boundaries of several tables that lie end to end in `x`"},
	optable.Rate:        {doc: "take a step of SGD on the table in `out`, and make no gradient"},
	optable.State:       {doc: "make that step Adagrad's, and update this in place"},
	optable.Epsilon:     {doc: "what Adagrad adds to the root of its state"},
	optable.Decode:      {doc: `the format of a quantised table's rows, such as "q4_k"`},
	optable.Scales:      {doc: "the scales of a table of float8 or integer codes"},
	optable.Biases:      {doc: "the biases that go with `scales`"},
}

var annotations = map[optable.Kind]string{
	optable.Tensor: "A", optable.Int: "int", optable.Ints: "Sequence[int]", optable.Float: "float", optable.Switch: "bool", optable.Choice: "str",
}

var cKinds = map[optable.Kind]string{
	optable.Tensor: "SHEAF_TENSOR", optable.Int: "SHEAF_INT", optable.Ints: "SHEAF_INTS", optable.Float: "SHEAF_REAL",
	optable.Switch: "SHEAF_INT", optable.Choice: "SHEAF_CHOICE",
}

// A param is a parameter of one function.
type param struct{ Name, Declaration, Value, Doc string }

// A function is what the template needs of an op.
type function struct {
	*optable.Op
	Positional, Keywords []param
	HasState             bool
	Returns              string
	Finish               string // the call that makes the results, up to its last argument
}

func describe(op *optable.Op) function {
	f := function{Op: op, HasState: op.Takes(optable.State)}
	defaults := true // only the last arguments may have one
	for _, p := range slices.Backward(op.Params) {
		fallback := traits[p].fallback
		nullable := p.Optional() && fallback == "" || p == optable.Shape && op.Takes(optable.Rate)
		if nullable {
			fallback = "None"
		}
		if defaults = defaults && fallback != ""; !defaults {
			fallback = ""
		}
		f.Positional = slices.Insert(f.Positional, 0, declare(p, slices.Contains(op.Lists, p), nullable, fallback))
	}
	for _, p := range op.Options {
		if p.Kind() == optable.Switch {
			f.Keywords = append(f.Keywords, declare(p, false, false, "False"))
		} else {
			f.Keywords = append(f.Keywords, declare(p, p == optable.Into && len(op.Results) != 1, true, "None"))
		}
	}
	first := op.Params[slices.IndexFunc(op.Params, func(p optable.Param) bool { return p.Kind() == optable.Tensor })]
	like := first.Keyword()
	if slices.Contains(op.Lists, first) {
		like += "[0]"
	}
	switch {
	case !op.Takes(optable.Into):
		f.Returns, f.Finish = "Prepared[A]", "prepared("+like
	case len(op.Results) == 1:
		f.Returns, f.Finish = "A", "one("+like+", out"
	default:
		f.Returns, f.Finish = "tuple[A, ...]", "several("+like+", out"
	}
	return f
}

func declare(p optable.Param, list, nullable bool, fallback string) param {
	annotation := cmp.Or(traits[p].annotation, annotations[p.Kind()])
	value := p.Keyword()
	if list {
		annotation, value = "Sequence["+annotation+"]", "each("+value+")"
	}
	if nullable && annotation != "object" {
		annotation += " | None"
	}
	declaration := p.Keyword() + ": " + annotation
	if fallback != "" {
		declaration += " = " + fallback
	}
	return param{p.Keyword(), declaration, value, traits[p].doc}
}

func run(root string) error {
	var functions []function
	keywords := map[string]string{}
	for _, op := range optable.All {
		functions = append(functions, describe(op))
		for _, p := range slices.Concat(op.Params, op.Options) {
			keywords[p.Keyword()] = cKinds[p.Kind()]
		}
	}
	slices.SortFunc(functions, func(a, b function) int { return cmp.Compare(a.Name, b.Name) })
	return errors.Join(
		write(filepath.Join(root, "sheaf", "_ops.py"), "ops.py.tmpl", functions),
		write(filepath.Join(root, "keywords.h"), "keywords.h.tmpl", keywords))
}

func write(path, name string, data any) error {
	helpers := template.FuncMap{"concat": slices.Concat[[]param], "join": strings.Join}
	var text bytes.Buffer
	if err := template.Must(template.New(name).Funcs(helpers).ParseFS(sources, name)).Execute(&text, data); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o666)
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate FOLDER")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

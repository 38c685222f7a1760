package main

import (
	"slices"
	"strings"

	"github.com/sheaf/sheaf/internal/optable"
)

// examples holds the flags of a typical run of each op that the command offers.
// It has no prepare, as a file cannot hold what that makes.
var examples = map[string]string{
	"gather":                     "--x model.safetensors:embed.weight --index ids.npy -o rows.safetensors",
	"gather_grad":                "--shape=4,3 --index ids.npy --grad rows.npy -o dx.npy",
	"scatter":                    "--x table.npy --index ids.npy --updates rows.npy --combine=add -o table.npy",
	"gather_nd":                  "--x table.npy --index points.npy",
	"gather_nd_grad":             "--shape=4,3 --index points.npy --grad values.npy",
	"scatter_nd":                 "--x table.npy --index points.npy --updates values.npy --combine=assign",
	"take_along_axis":            "--x table.npy --index labels.npy --axis=-1 --skip=-100",
	"take_along_axis_grad":       "--shape=4,3 --index labels.npy --grad picked.npy --axis=-1",
	"put_along_axis":             "--x table.npy --index labels.npy --updates picked.npy --axis=1 --combine=max",
	"index_sample":               "--x table.npy --index labels.npy",
	"index_sample_grad":          "--shape=4,3 --index labels.npy --grad picked.npy",
	"roll":                       "--x table.npy --shifts=1,-1 --axes=0,1",
	"roll_grad":                  "--grad table.npy --shifts=1,-1 --axes=0,1",
	"broadcast_to":               "--x values.npy --shape=3,2",
	"sum_to":                     "--grad table.npy --shape=1,3",
	"broadcast_tensors":          "--x picked.npy --x values.npy -o a.npy -o b.npy",
	"broadcast_tensors_grad":     "--shape=4,1 --grad table.npy --shape=3 --grad table.npy",
	"embedding_bag":              "--x table.npy --index ids.npy --offsets offsets.npy --mode=mean",
	"embedding_bag_grad":         "--x table.npy --index ids.npy --offsets offsets.npy --grad rows.npy --mode=sum",
	"embedding_bag_weights_grad": "--x table.npy --index ids.npy --offsets offsets.npy --grad rows.npy --mode=sum",
	"cast":                       "--x table.npy --as=bfloat16 -o table.safetensors",
	"concat":                     "--x table.npy --x picked.npy --axis=1",
	"group":                      "--index labels.npy --bound=3 -o order.npy -o place.npy -o offsets.npy",
	"unique":                     "--index labels.npy --bound=1000 -o values.npy -o inverse.npy -o count.npy",
}

// An operation is one op as the command offers it.
type operation struct {
	*optable.Op
	needs, takes []optable.Param // those with a required flag, and with an optional one
}

var operations = listOperations()

func listOperations() (list []operation) {
	for _, op := range optable.All {
		if examples[op.Name] == "" {
			continue
		}
		o := operation{Op: op, needs: op.Missing(nil)}
		for _, p := range slices.Concat(op.Params, op.Options) {
			if !slices.Contains(o.needs, p) && o.hasFlag(p) {
				o.takes = append(o.takes, p)
			}
		}
		list = append(list, o)
	}
	return list
}

// hasFlag leaves out what writes in place, since results go to files. The exception
// is the table of a training step, where the op has no x to stand for it.
func (op operation) hasFlag(p optable.Param) bool {
	if p == optable.Into {
		return op.Takes(optable.Rate) && !op.Takes(optable.X)
	}
	return p != optable.Accumulate
}

// flagOf returns a parameter's flag, with its dashes.
func flagOf(p optable.Param) string {
	if p == optable.Into {
		p = optable.X
	}
	return "--" + strings.ReplaceAll(p.String(), "_", "-")
}

func flagsOf(params []optable.Param) (flags []string) {
	for _, p := range params {
		flags = append(flags, flagOf(p))
	}
	return flags
}

func (op operation) commandLine() string { return "  sheaf run " + op.Name + " " + examples[op.Name] }

// usage returns the op's name and its required flags.
func (op operation) usage() string {
	words := []string{op.Name}
	for _, p := range op.needs {
		words = append(words, flagOf(p), opFlags[p].value)
	}
	if len(op.Lists) > 0 {
		words = append(words, "...")
	}
	return strings.Join(words, " ")
}

// description returns the op's summary, and the order of its results if it has several.
func (op operation) description() string {
	if len(op.Results) > 1 {
		return op.Summary + ".\nIt takes an -o for each of its results: " + strings.Join(op.Results, ", ") + "."
	}
	return op.Summary + "."
}

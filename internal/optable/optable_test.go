package optable

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

func TestTableHasEveryOpWithItsArguments(t *testing.T) {
	arguments := map[string]int{}
	paths, err := filepath.Glob("../../ops/*.go")
	require.NoError(t, err)
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		require.NoError(t, err)
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Recv == nil && f.Name.IsExported() && f.Type.Results.NumFields() > 1 {
				arguments[strings.ToLower(f.Name.Name)] = f.Type.Params.NumFields() - 2 // the stream and the options
			}
		}
	}
	listed := map[string]int{}
	for _, op := range All {
		listed[strings.ReplaceAll(op.Name, "_", "")] = len(op.Params)
	}
	assert.Equal(t, arguments, listed)
}

// Package ops says "does not apply" before it looks at an operand, so no call need be sound.
func TestTableListsTheOptionsThatEachOpTakes(t *testing.T) {
	for _, op := range All {
		for p := Accumulate; int(p) < len(params); p++ {
			a := Arg{Param: p, Int: 1}
			opt, ok := Args{a}.option(a)
			if !ok {
				continue
			}
			_, err := op.call(cpu.Stream(), Args{{Param: X}, {Param: Shape}, {Param: Grad}}, []ops.Option{opt})
			require.Error(t, err)
			assert.Equal(t, slices.Contains(op.Options, p), !strings.Contains(err.Error(), "does not apply"), "%s with %v: %v", op.Name, p, err)
		}
	}
}

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		op    string
		given []Param
		want  string
	}{
		{"gather", nil, "gather needs x and index"},
		{"gather", []Param{X, Index, Mode}, "gather takes no mode"},
		{"gather", []Param{X, Index, 200}, "gather takes no Param(200)"},
		{"gather", []Param{X, Index, Into, Into}, "gather takes out once, not 2 times"},
		{"gather", []Param{X, Index, Biases}, "gather needs scales with biases"},
		{"gather_grad", []Param{Index, Grad, Rate}, "gather_grad needs out with rate"},
		{"gather_grad", []Param{Index, Grad, Into, Rate, State}, "gather_grad needs epsilon with state"},
		{"broadcast_tensors_grad", []Param{Shape, Grad, Grad}, "broadcast_tensors_grad needs a grad for each shape, but has 2 for 1"},
	} {
		var args Args
		for _, p := range c.given {
			args = append(args, Arg{Param: p})
		}
		_, err := Find(c.op).Call(cpu.Stream(), args)
		assert.EqualError(t, err, c.want)
	}
	assert.Nil(t, Find("matmul"))
}

func TestCallWritesInPlace(t *testing.T) {
	table := []float32{1, 2, 3}
	out := tensor.Vector(table)
	results, err := Find("gather_grad").Call(cpu.Stream(), Args{
		{Param: Into, Tensor: out}, {Param: Accumulate, Int: 1}, {Param: Overwrite}, {Param: Shape, Ints: []int{3}},
		{Param: Index, Tensor: tensor.Vector([]int32{2, 2})}, {Param: Grad, Tensor: tensor.Vector([]float32{10, 20})},
	})
	require.NoError(t, err)
	assert.Equal(t, []*tensor.Tensor{out}, results)
	assert.Equal(t, []float32{1, 2, 33}, table)
}

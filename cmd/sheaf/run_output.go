package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/atomicfile"
	"github.com/sheaf/sheaf/tensor"
	"github.com/sheaf/sheaf/tensorfile"
)

const (
	npySuffix         = ".npy"
	safetensorsSuffix = ".safetensors"
	defaultName       = "out"
)

// An outputFile is one file of results. Only safetensors may hold several.
type outputFile struct {
	path    string
	suffix  string         // in lower case; empty if the dtype is to decide
	results map[string]int // the position of the result that each name stands for
	named   bool           // some -o for it has a :NAME
}

// parseOutputs groups the -o flags by file.
func parseOutputs(args []string) ([]outputFile, error) {
	var files []outputFile
	for position, arg := range args {
		spec, suffix, err := parseOutput(arg)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(files, func(f outputFile) bool { return f.path == spec.path && suffix != "" })
		if i < 0 {
			i, files = len(files), append(files, outputFile{path: spec.path, suffix: suffix, results: map[string]int{}})
		}
		name := cmp.Or(spec.name, defaultName)
		if _, taken := files[i].results[name]; taken {
			return nil, usagef("-o %s is given twice; each result needs its own file, or its own :NAME in a .safetensors file", arg)
		}
		files[i].results[name] = position
		files[i].named = files[i].named || spec.name != ""
	}
	return files, nil
}

func parseOutput(arg string) (spec fileSpec, suffix string, err error) {
	if arg == "-" {
		arg = "/dev/stdout"
	}
	spec = splitAtSuffix(arg)
	suffix = strings.ToLower(filepath.Ext(spec.path))
	switch {
	case arg == "":
		err = usagef("-o needs a file")
	case suffix != "" && suffix != npySuffix && suffix != safetensorsSuffix:
		err = usagef("-o %s: the output must be a .npy or a .safetensors file, not %s", arg, suffix)
	case spec.name != "" && suffix == npySuffix:
		err = usagef("-o %s: a tensor in a .npy file has no name; use a .safetensors file", arg)
	}
	return spec, suffix, err
}

// checkNoLoss refuses to write FILE:NAME over a file of other tensors. That
// reads like a change to one of them, but would drop the rest.
func (f outputFile) checkNoLoss() error {
	if !f.named {
		return nil
	}
	if info, err := os.Stat(f.path); err == nil && info.Mode().IsRegular() {
		old, _ := tensorfile.Open(f.path) // what does not open has no tensors to lose
		defer old.Close()
		for _, e := range old.Entries() {
			if _, rewritten := f.results[e.Name]; !rewritten && len(old.Entries()) > 1 {
				return fmt.Errorf("write %s: -o replaces the whole file, so its tensor %s would be lost; write to a new file, or remove this one first",
					f.path, displayName(e.Name))
			}
		}
	}
	return nil
}

func (f outputFile) write(s device.Stream, w io.Writer, results []*tensor.Tensor) error {
	named := map[string]*tensor.Tensor{}
	for name, position := range f.results {
		named[name] = results[position]
	}
	if t := named[defaultName]; f.suffix == npySuffix || f.suffix == "" && t.DType() != tensor.BFloat16 {
		return tensorfile.WriteNPY(s, w, t)
	}
	return tensorfile.WriteSafetensors(s, w, named)
}

// saveResults replaces all the files or none, also if a signal comes.
func saveResults(ctx context.Context, s device.Stream, files []outputFile, results []*tensor.Tensor) error {
	var outputs []atomicfile.Output
	for _, f := range files {
		if err := f.checkNoLoss(); err != nil {
			return err
		}
		outputs = append(outputs, atomicfile.Output{Path: f.path, Write: func(w io.Writer) error { return f.write(s, w, results) }})
	}
	// Catching a signal that nohup or a shell has set aside would bring it back.
	endings := slices.DeleteFunc([]os.Signal{os.Interrupt, syscall.SIGHUP}, signal.Ignored)
	ctx, stop := signal.NotifyContext(ctx, append(endings, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGPIPE)...)
	defer stop()
	return atomicfile.Write(ctx, outputs...)
}

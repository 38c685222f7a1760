package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sheaf/sheaf/cmd/sheaf/internal/arrayprint"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/optable"
	"github.com/sheaf/sheaf/tensor"
	"github.com/sheaf/sheaf/tensorfile"
)

const filesHelp = `A FILE is a.npy, a.npz:NAME, a.safetensors:NAME, a.gguf:NAME or an index of
shards, model.safetensors.index.json:NAME. The name may be left out where there
is one tensor. An index or offsets may have any integer dtype.

-o writes a.npy or a.safetensors[:NAME], where the name is "out" by default, and
replaces the file only if the whole run succeeds. Without -o the result is
printed as NumPy would print it.`

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run OP",
		Short: "Run one op on files",
		Long:  "Run one op on files. 'sheaf run OP --help' gives an op's flags.\n\n" + filesHelp,
	}
	makeGroup(cmd, "op")
	for _, op := range operations {
		cmd.AddCommand(newOpCommand(op))
		cmd.Example += "\n" + op.commandLine()
	}
	cmd.Example = cmd.Example[1:]
	return cmd
}

func newOpCommand(op operation) *cobra.Command {
	cmd := &cobra.Command{
		Use:     op.usage(),
		Short:   op.Summary,
		Long:    op.description() + "\n\n" + filesHelp,
		Example: op.commandLine(),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usagef("unexpected argument %q: %s takes only flags, as in\n%s", args[0], op.Name, op.commandLine())
			}
			return nil
		},
	}
	r := newRequest(cmd, op)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := r.check(op); err != nil {
			return err
		}
		return explainIndexError(op, runOp(cmd, op, r))
	}
	cmd.SetFlagErrorFunc(op.explainFlagError)
	return cmd
}

func runOp(cmd *cobra.Command, op operation, r *request) error {
	outputs, err := parseOutputs(r.outputs)
	if err != nil {
		return err
	}
	dev, err := device.Open(r.device)
	if err != nil {
		return err
	}
	defer dev.Close()
	s, err := dev.Stream()
	if err != nil {
		return err
	}
	results, err := compute(s, op, r)
	if err != nil {
		return err
	}
	defer freeTensors(results)
	if len(outputs) == 0 {
		return printTensors(cmd.OutOrStdout(), s, results...)
	}
	return saveResults(cmd.Context(), s, outputs, results)
}

// compute has closed the input files when it returns, so that an output may
// replace one even on Windows.
func compute(s device.Stream, op operation, r *request) (results []*tensor.Tensor, err error) {
	in := inputs{stream: s, files: map[string]*tensorfile.File{}}
	defer func() { in.close(results) }()
	args, err := in.load(op, r)
	if err != nil {
		return nil, err
	}
	results, err = in.call(op, args)
	if errors.Is(err, device.ErrUnsupported) { // some devices take only int32 and int64 indices
		if widened, widenErr := widenIndices(args); widenErr != nil {
			return nil, widenErr
		} else if widened {
			return in.call(op, args)
		}
	}
	return results, err
}

// call runs op and waits for it. Adagrad's new state is a result too.
func (in *inputs) call(op operation, args optable.Args) ([]*tensor.Tensor, error) {
	args, err := in.place(args)
	if err != nil {
		return nil, err
	}
	results, err := op.Call(in.stream, args)
	if err = cmp.Or(err, in.stream.Sync()); err != nil {
		freeTensors(results)
		return nil, err
	}
	if state := args.Get(optable.State).Tensor; state != nil {
		results = append(results, state)
	}
	return results, nil
}

func freeTensors(tensors []*tensor.Tensor) {
	for _, t := range tensors {
		t.Free()
	}
}

func printTensors(w io.Writer, s device.Stream, tensors ...*tensor.Tensor) error {
	for _, t := range tensors {
		text, err := arrayprint.Sprint(s, t)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintln(w, text); err != nil {
			return err
		}
	}
	return nil
}

// explainIndexError adds the flags for the options that the error names.
func explainIndexError(op operation, err error) error {
	e, ok := errors.AsType[*device.IndexError](err)
	switch {
	case !ok || e.Value >= 0 || e.FromEnd:
		return err
	case op.Takes(optable.Skip):
		return fmt.Errorf("%w (--skip=%d or --from-end)", err, e.Value)
	}
	return fmt.Errorf("%w (--from-end)", err)
}

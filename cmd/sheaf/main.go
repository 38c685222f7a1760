// Sheaf runs tensor indexing kernels on files, checks devices and measures them.
//
// Usage:
//
//	sheaf devices [--json]                     what is here, and why the others are not
//	sheaf run OP [--device cpu] FLAGS -o FILE  one op on files
//	sheaf show FILE                            the tensors in a file
//	sheaf check [--device D] [--run REGEXP]    the conformance suite
//	sheaf bench [--device D] [--run REGEXP]    the workloads, beside this machine's copy rate
//	sheaf version                              the name of this build
//
// Errors go to standard error. The exit status is 0 for success, 1 for a
// failure and 2 for wrong usage.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	_ "github.com/sheaf/sheaf/cpu"
	_ "github.com/sheaf/sheaf/cuda"
	"github.com/sheaf/sheaf/internal/atexit"
	_ "github.com/sheaf/sheaf/npu"
)

const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	status := execute(os.Args[1:], os.Stdout, os.Stderr)
	if err := atexit.Run(); err != nil {
		fmt.Fprintf(os.Stderr, "sheaf: %v\n", err)
		status = cmp.Or(status, exitFailure)
	}
	os.Exit(status)
}

// execute runs one command line and returns its exit status.
func execute(args []string, stdout, stderr io.Writer) int {
	out := &watchedWriter{Writer: stdout}
	cmd, err := dispatch(newRootCommand(out, stderr), args)
	if err = cmp.Or(err, out.err); err == nil {
		return exitOK
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	fmt.Fprintf(stderr, "sheaf: %s\n", strings.TrimSpace(err.Error()))
	if !errors.As(err, new(usageError)) {
		return exitFailure
	}
	fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	return exitUsage
}

// A watchedWriter keeps its first error, so that lost output fails any command.
type watchedWriter struct {
	io.Writer
	err error
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.err = cmp.Or(w.err, err)
	return n, err
}

func newRootCommand(stdout, stderr io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:   "sheaf",
		Short: "Tensor indexing kernels for CPUs, NVIDIA GPUs and Ascend NPUs",
		Long: `Sheaf gathers, scatters, rolls and broadcasts tensors, with the same bits on
every CPU and GPU.

Exit status: 0 for success, 1 for a failure, 2 for wrong usage.`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(stdout)
	root.SetErr(stderr)
	// Each writes to its OutOrStdout and ErrOrStderr, and returns its error unprinted.
	root.AddCommand(newBenchCommand(), newCheckCommand(), newDevicesCommand(), newRunCommand(), newShowCommand(), newVersionCommand())
	makeGroup(root, "command")
	addVersionFlag(root)
	addHelpAndCompletion(root)
	return root
}

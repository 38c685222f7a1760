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
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	_ "github.com/sheaf/sheaf/cpu"
	_ "github.com/sheaf/sheaf/cuda"
	_ "github.com/sheaf/sheaf/npu"
)

const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
)

// A usageError says that the command line is wrong, whatever the files and
// devices hold.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

func main() {
	os.Exit(execute(os.Args[1:], os.Stdout, os.Stderr))
}

// execute runs one command line and returns its exit status.
func execute(args []string, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args
	root.SetOut(stdout)
	root.SetErr(stderr)

	// Cobra's own errors have no type, but all come before a command starts.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}

	cmd, err := root.ExecuteC()
	if err == nil {
		return exitOK
	}
	fmt.Fprintf(stderr, "sheaf: %s\n", strings.TrimSpace(err.Error()))
	if started && !errors.As(err, new(usageError)) {
		return exitFailure
	}
	fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	return exitUsage
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "sheaf",
		Short: "Tensor indexing kernels for CPUs, NVIDIA GPUs and Ascend NPUs",
		Long: `Sheaf gathers, scatters, rolls and broadcasts tensors, with the same bits on
every CPU and GPU.

Exit status: 0 for success, 1 for a failure, 2 for wrong usage.`,
		Version:       buildName(),
		RunE:          needSubcommand("command"),
		Args:          cobra.ArbitraryArgs,
		SilenceErrors: true,
		SilenceUsage:  true,

		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
	}
	root.SetVersionTemplate("sheaf {{.Version}}\n")
	// Each writes to its OutOrStdout and ErrOrStderr, and returns its error unprinted.
	root.AddCommand(newBenchCommand(), newCheckCommand(), newDevicesCommand(), newRunCommand(), newShowCommand(), newVersionCommand())
	return root
}

// needSubcommand is the action of a command that only groups others, each of
// which is called a noun.
func needSubcommand(noun string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		var names []string
		for _, sub := range cmd.Commands() {
			if sub.IsAvailableCommand() {
				names = append(names, sub.Name())
			}
		}
		if len(args) == 0 {
			return usagef("no %s given; choose from %s", noun, strings.Join(names, ", "))
		}
		cmd.SuggestionsMinimumDistance = 2
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return usagef("unknown %s %q; did you mean %s?", noun, args[0], strings.Join(near, " or "))
		}
		return usagef("unknown %s %q; choose from %s", noun, args[0], strings.Join(names, ", "))
	}
}

package command

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/sheaf/sheaf/conformance/internal/suite"
)

// maxJobs bounds the default for --jobs, since a large case holds up to a gigabyte.
const maxJobs = 16

// help takes the command's name and its flags.
const help = `Check holds devices to their contract, and every op to a plain reference, bit for
bit. Its last line for each device is a digest of all results: devices and
machines that give the same bits print the same digest.

The run fails if a case fails or passes unexpectedly, if a named device is missing,
if no case runs, or if a device supports nothing.

Usage:
  %[1]s [flags]

Examples:
  %[1]s
  %[1]s --device cuda --full --json report.json
  %[1]s --run '^scatter/float16/' --save failures

Flags:
%[2]s`

// flags uses the standard library, so that a module which imports the suite needs no other.
func (c *checker) flags() *flag.FlagSet {
	f := flag.NewFlagSet("", flag.ContinueOnError)
	f.SetOutput(io.Discard)
	f.Func("device", "check this `device`; may be repeated (default: every device found)", func(list string) error {
		c.devices = append(c.devices, strings.Split(list, ",")...)
		return nil
	})
	f.StringVar(&c.pattern, "run", "", "run only the cases whose names match this `regexp`")
	f.BoolVar(&c.list, "list", false, "print the names of the cases and run none")
	f.BoolVar(&c.full, "full", false, "add many more cases, with operands past 2^32 elements where memory allows")
	f.BoolVar(&c.short, "short", false, "run a thin sample of the cases, for emulators and sanitizers")
	f.BoolVar(&c.complete, "complete", false, "count unsupported work of the first release as a failure")
	f.BoolVar(&c.everything, "everything", false, "count any unsupported work as a failure")
	f.StringVar(&c.expected, "expected-failures", "", "read the cases that are known to fail from this `file`")
	f.StringVar(&c.files.JSON, "json", "", "write a JSON report to this `file`, or with - to standard output")
	f.StringVar(&c.files.JUnit, "junit", "", "write a JUnit XML report to this `file`, or with - to standard output")
	f.StringVar(&c.save, "save", "", "keep the operands of failing calls under this `folder`")
	f.IntVar(&c.jobs, "jobs", min(runtime.GOMAXPROCS(0), maxJobs), "run this many cases at a time")
	f.DurationVar(&c.timeout, "timeout", suite.DefaultTimeout, "count a case as hung after this long")
	f.BoolVar(&c.inProcess, "in-process", false, "use no child process, for a debugger; a crash then ends the run")
	f.StringVar(&c.serve, "serve", "", "") // only for the child, so not in the help
	return f
}

// describe lists the flags that have a usage, with two dashes as in the other commands.
func describe(flags *flag.FlagSet) string {
	var list strings.Builder
	w := tabwriter.NewWriter(&list, 0, 0, 3, ' ', 0)
	flags.VisitAll(func(f *flag.Flag) {
		value, usage := flag.UnquoteUsage(f)
		if f.DefValue != "" && f.DefValue != "false" {
			usage += " (default " + f.DefValue + ")"
		}
		if usage != "" {
			fmt.Fprintf(w, "      --%s %s\t%s\n", f.Name, value, usage)
		}
	})
	_ = w.Flush() // a Builder takes everything
	return list.String()
}

// parse refuses a command line that is wrong whatever the devices do.
func (c *checker) parse(f *flag.FlagSet, args []string) (err error) {
	if err := f.Parse(args); err != nil {
		return err
	}
	var empty string // an unset shell variable must not pass for leaving a flag out
	f.Visit(func(given *flag.Flag) {
		if given.Value.String() == "" && slices.Contains([]string{"expected-failures", "json", "junit", "save"}, given.Name) {
			empty = given.Name
		}
	})
	c.filter, err = regexp.Compile(c.pattern)
	switch {
	case err != nil:
		return fmt.Errorf("--run: %w", err)
	case empty != "":
		return fmt.Errorf("--%s is empty", empty)
	case slices.Equal(c.devices, []string{""}):
		return errors.New("--device is empty")
	case f.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; --run selects cases", f.Arg(0))
	case c.full && c.short:
		return errors.New("--full and --short do not go together")
	case slices.Contains(c.devices, ""):
		return errors.New("--device has an empty name")
	case c.jobs < 1:
		return fmt.Errorf("--jobs is %d, but must be at least 1", c.jobs)
	case c.timeout <= 0:
		return fmt.Errorf("--timeout is %v, but must be positive", c.timeout)
	case c.files.Collide():
		return errors.New("--json and --junit name the same file")
	}
	return nil
}

func (c *checker) name() string { return strings.Join(c.path, " ") }

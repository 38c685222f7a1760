package command

import (
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/pflag"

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

func (c *checker) flags() *pflag.FlagSet {
	f := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.BoolVarP(&c.help, "help", "h", false, "help for "+c.path[len(c.path)-1])
	f.StringSliceVar(&c.devices, "device", nil, "check this `device`; may be repeated (default: every device found)")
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
	f.StringVar(&c.serve, "serve", "", "")
	f.Lookup("serve").Hidden = true
	return f
}

// parse refuses a command line that is wrong whatever the devices do.
func (c *checker) parse(f *pflag.FlagSet, args []string) (err error) {
	if err := f.Parse(args); err != nil || c.help {
		return err
	}
	for _, name := range []string{"device", "expected-failures", "json", "junit", "save"} {
		// An unset shell variable must not pass for leaving the flag out.
		if flag := f.Lookup(name); flag.Changed && (flag.Value.String() == "" || flag.Value.String() == "[]") {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	c.filter, err = regexp.Compile(c.pattern)
	switch {
	case err != nil:
		return fmt.Errorf("--run: %w", err)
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

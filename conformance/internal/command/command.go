// Package command is `sheaf check`: its flags, and its run over each device.
package command

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sheaf/sheaf/conformance/internal/child"
	"github.com/sheaf/sheaf/conformance/internal/report"
	"github.com/sheaf/sheaf/conformance/internal/suite"
	"github.com/sheaf/sheaf/device"
)

// maxJobs bounds the default for --jobs, since a large case holds up to a gigabyte.
const maxJobs = 16

// A checker is one run of `sheaf check`.
type checker struct {
	devices                     []string
	pattern, save, expected     string
	files                       report.Files
	list, full, short, complete bool
	everything, inProcess       bool
	jobs                        int
	timeout                     time.Duration
	serve                       string // the device, in a child process

	filter         *regexp.Regexp // of pattern
	path           []string       // the words that name the command, such as sheaf and check
	stdout, stderr io.Writer
}

// New returns the command.
func New() *cobra.Command {
	var c checker
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Run the conformance suite",
		Long: `Check holds devices to their contract, and every op to a plain reference, bit for
bit. Its last line for each device is a digest of all results: devices and
machines that give the same bits print the same digest.

The run fails if a case fails or passes unexpectedly, if a named device is missing,
if no case runs, or if a device supports nothing.`,
		Example: `  sheaf check
  sheaf check --device cuda --full --json report.json
  sheaf check --run '^scatter/float16/' --save failures`,
		SilenceUsage: true,
		Args:         c.checkUsage,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c.stdout, c.stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
			c.path = strings.Fields(cmd.CommandPath())
			return c.run(cmd.InOrStdin())
		},
	}
	f := cmd.Flags()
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
	cmd.MarkFlagsMutuallyExclusive("full", "short")
	return cmd
}

func (c *checker) tier() suite.Tier {
	switch {
	case c.full:
		return suite.Full
	case c.short:
		return suite.Short
	default:
		return suite.Quick
	}
}

func (c *checker) run(stdin io.Reader) error {
	cases, err := c.cases()
	if err != nil {
		return err
	}
	if c.serve != "" {
		// The parent times each case. The child's own limit only ends an orphan.
		open := func() (*suite.Subject, error) { return c.openHere(c.serve, c.timeout+suite.DefaultTimeout) }
		return child.Serve(open, cases, stdin, c.stdout)
	}
	if c.list {
		var names strings.Builder
		for _, each := range cases {
			names.WriteString(each.Name + "\n")
		}
		_, err := io.WriteString(c.stdout, names.String())
		return err
	}
	plan := suite.Plan{Cases: cases, Jobs: c.jobs, Complete: c.complete, Everything: c.everything}
	warn := func(message string) { fmt.Fprintf(c.stderr, "%s: %s\n", c.path[0], message) }
	if plan.Expected, err = suite.ReadExpected(c.expected, warn); err != nil {
		return err
	}
	if err := c.files.Check(); err != nil {
		return err
	}
	if c.files.Stdout = c.stdout; c.files.UseStdout() {
		c.stdout = c.stderr // the tables must not spoil the report
	}
	return c.checkAll(plan)
}

// checkUsage refuses a command line that is wrong whatever the devices do.
func (c *checker) checkUsage(cmd *cobra.Command, args []string) (err error) {
	for _, name := range []string{"device", "expected-failures", "json", "junit", "save"} {
		// An unset shell variable must not pass for leaving the flag out.
		if f := cmd.Flag(name); f.Changed && (f.Value.String() == "" || f.Value.String() == "[]") {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	c.filter, err = regexp.Compile(c.pattern)
	switch {
	case err != nil:
		return fmt.Errorf("--run: %w", err)
	case slices.Contains(c.devices, ""):
		return errors.New("--device has an empty name")
	case c.jobs < 1:
		return fmt.Errorf("--jobs is %d, but must be at least 1", c.jobs)
	case c.timeout <= 0:
		return fmt.Errorf("--timeout is %v, but must be positive", c.timeout)
	case c.files.Collide():
		return errors.New("--json and --junit name the same file")
	}
	return cobra.NoArgs(cmd, args)
}

func (c *checker) cases() ([]*suite.Case, error) {
	cases := suite.Select(c.tier(), c.filter)
	if len(cases) > 0 {
		return cases, nil
	}
	hint := "--list shows the names"
	if n := len(suite.Select(suite.Full, c.filter)); n > 0 {
		hint = fmt.Sprintf("with --full there are %d", n)
	}
	return nil, fmt.Errorf("no case of the %v tier matches %q; %s", c.tier(), c.pattern, hint)
}

func (c *checker) checkAll(plan suite.Plan) error {
	all, names := report.New(c.tier().String(), c.pattern), c.devices
	if len(names) == 0 {
		names = device.Names()
	}
	var failed []string
	for _, name := range names {
		result, err := c.checkOne(name, plan)
		if errors.Is(err, device.ErrUnavailable) && len(c.devices) == 0 {
			fmt.Fprintf(c.stderr, "%s is not checked: %v\n", name, err)
			continue
		}
		if err != nil {
			result = report.Summarize(device.Info{Name: name}, nil, err)
		}
		if !result.Passed {
			failed = append(failed, strings.Join(append([]string{name + " failed"}, result.Faults...), ": "))
		}
		if err == nil {
			fmt.Fprint(c.stdout, strings.Repeat("\n", min(len(all.Devices), 1)), all.Text(&result))
		}
		all.Devices = append(all.Devices, result)
	}
	if len(all.Devices) == 0 {
		failed = append(failed, "no device was found")
	}
	err := c.files.Save(all)
	if len(failed) > 0 {
		return errors.Join(errors.New(strings.Join(failed, "; ")), err)
	}
	return err
}

func (c *checker) checkOne(name string, plan suite.Plan) (report.Device, error) {
	runner, err := c.open(name)
	if err != nil {
		return report.Device{}, err
	}
	progress := newProgress(c.stderr, name, len(plan.Cases))
	defer progress.erase()
	plan.Visit = progress.visit
	plan.Repeat = func(each *suite.Case) string {
		words := []string{strings.Join(c.path, " "), "--device", name, "--run", "'^" + each.Name + "$'"}
		if each.Tier == suite.Full {
			words = append(words, "--full")
		}
		if c.everything {
			words = append(words, "--everything")
		} else if c.complete {
			words = append(words, "--complete")
		}
		return strings.Join(words, " ")
	}
	return plan.Run(runner), nil
}

// open opens a device in a child process if it can, and otherwise in this one.
func (c *checker) open(name string) (suite.Runner, error) {
	if !c.inProcess {
		runner, err := c.openInChild(name)
		if !errors.Is(err, child.ErrCannotStart) {
			return runner, err
		}
		fmt.Fprintf(c.stderr, "%s: %v; checking in this process, where a crash ends the run\n", c.path[0], err)
		c.inProcess = true
	}
	return c.openHere(name, c.timeout)
}

func (c *checker) openInChild(name string) (*child.Supervisor, error) {
	self, err := child.Self()
	if err != nil {
		return nil, err
	}
	args := []string{"--serve=" + name, "--run=" + c.pattern, "--timeout=" + c.timeout.String()}
	if c.save != "" {
		args = append(args, "--save="+c.save)
	}
	if c.tier() != suite.Quick {
		args = append(args, "--"+c.tier().String())
	}
	return child.Start(slices.Concat(self, c.path[1:], args), c.timeout, c.stderr)
}

func (c *checker) openHere(name string, timeout time.Duration) (*suite.Subject, error) {
	subject, err := suite.Open(func() (device.Device, error) { return device.Open(name) })
	if err != nil {
		return nil, err
	}
	subject.SaveDir, subject.Timeout = c.save, timeout
	return subject, nil
}

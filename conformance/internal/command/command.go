// Package command is `sheaf check`: its flags, and its run over each device.
package command

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sheaf/sheaf/conformance/internal/child"
	"github.com/sheaf/sheaf/conformance/internal/report"
	"github.com/sheaf/sheaf/conformance/internal/suite"
	"github.com/sheaf/sheaf/device"
)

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

// Main runs the command that a user calls by name, and returns its exit status.
func Main(name string, args []string, stdout, stderr io.Writer) int {
	const success, failure, wrongUsage = 0, 1, 2
	c := checker{path: strings.Fields(name), stdout: stdout, stderr: stderr}
	if len(c.path) == 0 {
		c.path = os.Args[:1]
	}
	flags := c.flags()
	err := c.parse(flags, args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		_, err = fmt.Fprintf(stdout, help, c.name(), describe(flags))
	case err != nil:
		c.warn(fmt.Sprintf("%v\nRun '%s --help' for usage.", err, c.name()))
		return wrongUsage
	default:
		err = c.run()
	}
	if err != nil {
		c.warn(strings.TrimSpace(err.Error()))
		return failure
	}
	return success
}

func (c *checker) warn(message string) { fmt.Fprintf(c.stderr, "%s: %s\n", c.path[0], message) }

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

func (c *checker) run() error {
	cases, err := c.cases()
	if err != nil {
		return err
	}
	if c.serve != "" {
		// The parent times each case. The child's own limit only ends an orphan.
		open := func() (*suite.Subject, error) { return c.openHere(c.serve, c.timeout+suite.DefaultTimeout) }
		return child.Serve(open, cases, os.Stdin, c.stdout)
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
	if plan.Expected, err = suite.ReadExpected(c.expected, c.warn); err != nil {
		return err
	}
	if err := c.files.Check(); err != nil {
		return err
	}
	c.files.Stdout = c.stdout
	if c.files.UseStdout() {
		c.stdout = c.stderr // the tables must not spoil the report
	}
	return c.checkAll(plan)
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
	var lost error // output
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
			_, err = fmt.Fprint(c.stdout, strings.Repeat("\n", min(len(all.Devices), 1)), all.Text(&result))
			lost = cmp.Or(lost, err)
		}
		all.Devices = append(all.Devices, result)
	}
	if len(all.Devices) == 0 {
		failed = append(failed, "no device was found")
	}
	err := errors.Join(lost, c.files.Save(all))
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
		words := []string{c.name(), "--device", name, "--run", "'^" + each.Name + "$'"}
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
		c.warn(err.Error() + "; checking in this process, where a crash ends the run")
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

// Package conformance checks that a device keeps the contract of package device
// and gives the right bits for every op.
//
// It runs the cases of `sheaf check` as subtests:
//
//	func TestConformance(t *testing.T) {
//		conformance.Run(t, mydevice.Open)
//	}
//
// Each case has a stable name, such as scatter/float16/rows/add/in-place, which
// seeds its data and which the -run flag selects. The -short flag thins the cases
// out. Run the suite under the race detector too. [Check] is the command itself, for
// a program of your own. See docs/conformance.md.
package conformance

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/sheaf/sheaf/conformance/internal/report"
	"github.com/sheaf/sheaf/conformance/internal/suite"
	"github.com/sheaf/sheaf/device"
)

// An Option changes what [Run] does. The zero Option changes nothing.
type Option struct{ apply func(*settings) }

type settings struct {
	tier                 suite.Tier
	complete, everything bool
	only, expected, save string
	files                report.Files
}

// Full adds many more cases, with large operands and, where Info.Memory allows,
// operands of more than 2^32 elements.
func Full() Option { return Option{func(s *settings) { s.tier = suite.Full }} }

// Complete makes unsupported work a failure, if it is work of the first release:
// the kernels that every device is handed.
func Complete() Option { return Option{func(s *settings) { s.complete = true }} }

// Everything makes any unsupported work a failure, so it asks for more with each
// release. A device may still lack shared memory and wrapped streams.
func Everything() Option { return Option{func(s *settings) { s.everything = true }} }

// Only selects the cases whose names match a regular expression. Unlike the -run
// flag it matches the whole name, slashes included, and the reports record it.
func Only(pattern string) Option { return Option{func(s *settings) { s.only = pattern }} }

// ExpectedFailures names a file that lists cases, each with the reason why it
// fails. They no longer fail the test, unless they pass. A name that matches no
// case is logged. The format is in docs/conformance.md.
func ExpectedFailures(path string) Option { return Option{func(s *settings) { s.expected = path }} }

// JSON writes the report of `sheaf check --json` to a file.
func JSON(path string) Option { return Option{func(s *settings) { s.files.JSON = path }} }

// JUnit writes the report of `sheaf check --junit` to a file.
func JUnit(path string) Option { return Option{func(s *settings) { s.files.JUnit = path }} }

// Save keeps the operands and results of each failing call in a folder under dir.
func Save(dir string) Option { return Option{func(s *settings) { s.save = dir }} }

// Run checks the device that open returns, and closes it. It runs several cases
// at a time, and logs a table of outcomes that ends with their digest.
//
// Some cases call open again, for a device that closes independently. They are
// skipped if it returns the same one.
//
// Unsupported work skips its case. The test fails if the device cannot be opened,
// if no case runs, or if the device supports nothing. A case that panics or hangs
// fails; a crash on another goroutine ends the test binary, as any crash does.
func Run(t *testing.T, open func() (device.Device, error), opts ...Option) {
	t.Helper()
	s := settings{tier: suite.Quick, files: report.Files{Stdout: os.Stdout}}
	if testing.Short() {
		s.tier = suite.Short
	}
	for _, o := range opts {
		if o.apply != nil {
			o.apply(&s)
		}
	}
	plan, err := s.plan(t)
	if err != nil {
		t.Fatal("conformance:", err)
	}
	if open == nil {
		t.Fatal("conformance: open is nil")
	}
	subject, err := suite.Open(open)
	if err != nil {
		t.Fatal("conformance: opening the device:", err)
	}
	subject.SaveDir, subject.Timeout = s.save, suite.DefaultTimeout

	all := report.New(s.tier.String(), s.only)
	result := plan.Run(subject)
	all.Devices = append(all.Devices, result)
	t.Log("\n" + all.Text(&result))
	if !result.Passed {
		t.Fail()
	}
	if err := s.files.Save(all); err != nil {
		t.Error("conformance:", err)
	}
}

func (s *settings) plan(t *testing.T) (*suite.Plan, error) {
	filter, err := regexp.Compile(s.only)
	if err != nil {
		return nil, fmt.Errorf("the pattern of Only: %w", err)
	}
	plan := &suite.Plan{
		Cases: suite.Select(s.tier, filter), Jobs: runtime.GOMAXPROCS(0), Complete: s.complete, Everything: s.everything,
		Repeat: func(c *suite.Case) string { return repeatCommand(t.Name() + "/" + c.Name) },
		Visit: func(c *suite.Case, run func() report.Result) {
			t.Run(c.Name, func(t *testing.T) { record(t, run()) })
		},
	}
	if plan.Expected, err = suite.ReadExpected(s.expected, func(message string) { t.Log("conformance:", message) }); err != nil {
		return nil, err
	}
	return plan, s.files.Check()
}

func repeatCommand(test string) string {
	return "go test -run '^" + strings.ReplaceAll(regexp.QuoteMeta(test), "/", "$/^") + "$'"
}

func record(t *testing.T, r report.Result) {
	if r.Outcome.Bad() {
		t.Errorf("%s: %s", r.Outcome, r.Details())
	} else if r.Outcome != report.Pass {
		t.Skipf("%s: %s", r.Outcome, r.Details())
	}
}

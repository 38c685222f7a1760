// Package report holds the outcomes of the conformance suite, and reads and
// writes the files that describe them. docs/conformance.md specifies those files.
package report

import (
	"crypto/sha256"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/version"
)

// Version numbers the formats of the reports and of the expected-failure list.
// Adding a field keeps it; changing the meaning of one raises it.
const Version = 1

// An Outcome is how a case ended.
type Outcome string

// The outcomes.
const (
	Pass            Outcome = "pass"
	Fail            Outcome = "fail"
	Unsupported     Outcome = "unsupported"
	Skipped         Outcome = "skipped"
	ExpectedFailure Outcome = "expected failure"
	UnexpectedPass  Outcome = "unexpected pass"
)

var outcomes = []Outcome{Pass, Fail, Unsupported, Skipped, ExpectedFailure, UnexpectedPass}

// Bad reports whether the outcome fails the run.
func (o Outcome) Bad() bool { return o == Fail || o == UnexpectedPass }

// A Result is the record of one case on one device.
type Result struct {
	Name    string  `json:"name"`
	Op      string  `json:"op"`
	DType   string  `json:"dtype,omitempty"`
	Outcome Outcome `json:"outcome"`
	Message string  `json:"message,omitempty"`
	Reason  string  `json:"reason,omitempty"` // from the expected-failure list
	Repeat  string  `json:"repeat,omitempty"` // the command that runs the case alone
	Seconds float64 `json:"seconds"`

	// Extended marks a case that the first release did not have.
	Extended bool `json:"extended,omitempty"`

	// Digest is a hash of what the device returned. It is empty for a case that
	// depends on the device or on its memory.
	Digest string `json:"digest,omitempty"`

	// Worked says that a call with no empty operand gave the right result,
	// which a device that supports nothing cannot achieve.
	Worked bool `json:"worked,omitempty"`
}

// Details returns what is known of the outcome, a fact to a line.
func (r *Result) Details() string {
	var lines []string
	if r.Message != "" {
		lines = append(lines, r.Message)
	}
	if r.Reason != "" {
		lines = append(lines, "listed as an expected failure: "+r.Reason)
	}
	if r.Repeat != "" {
		lines = append(lines, "repeat with: "+r.Repeat)
	}
	return strings.Join(lines, "\n")
}

// A Device is the record of one device's run.
type Device struct {
	Name        string          `json:"name"`
	Model       string          `json:"model"`
	Driver      string          `json:"driver"`
	Platform    device.Platform `json:"platform"`
	InexactSums bool            `json:"inexact_sums"`
	Cases       []Result        `json:"cases"`
	Counts      map[Outcome]int `json:"counts"`
	Faults      []string        `json:"faults,omitempty"` // of the run as a whole
	Passed      bool            `json:"passed"`
	Digest      string          `json:"digest"`

	// FirstReleaseDigest leaves out the extended cases, so no later release changes it.
	// It is empty unless there are cases of both kinds.
	FirstReleaseDigest string `json:"first_release_digest,omitempty"`
}

// Summarize returns the record of a run that gave the results, and met the faults
// outside any case.
func Summarize(info device.Info, results []Result, faults ...error) Device {
	d := Device{
		Name: info.Name, Model: info.Model, Driver: info.Driver, Platform: info.Platform, InexactSums: info.InexactSums,
		Cases: append([]Result{}, results...), Counts: map[Outcome]int{},
	}
	for _, o := range outcomes {
		d.Counts[o] = 0
	}
	for _, r := range results {
		d.Counts[r.Outcome]++
	}
	first := slices.DeleteFunc(slices.Clone(results), func(r Result) bool { return r.Extended })
	d.Digest = digest(results)
	if 0 < len(first) && len(first) < len(results) {
		d.FirstReleaseDigest = digest(first)
	}
	for _, err := range faults {
		if err != nil {
			d.Faults = append(d.Faults, err.Error())
		}
	}
	switch {
	case len(d.Faults) > 0:
	case d.Counts[Skipped] == len(results):
		d.Faults = append(d.Faults, "no case was run")
	case supportsNone(results) && (len(first) == 0 || supportsNone(first)):
		d.Faults = append(d.Faults, "the device supports none of the work that it was given")
	}
	d.Passed = len(d.Faults)+d.Counts[Fail]+d.Counts[UnexpectedPass] == 0
	return d
}

func digest(results []Result) string {
	hash := sha256.New()
	for _, r := range results {
		if r.Digest != "" {
			hash.Write([]byte(r.Name + " " + r.Digest + "\n"))
		}
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}

func supportsNone(results []Result) bool {
	return slices.ContainsFunc(results, func(r Result) bool { return r.Outcome == Unsupported }) &&
		!slices.ContainsFunc(results, func(r Result) bool { return r.Worked })
}

// A Report is the record of a run on any number of devices.
type Report struct {
	Format  string   `json:"format"`
	Version int      `json:"version"`
	Library string   `json:"library"`
	Go      string   `json:"go"`
	Host    string   `json:"host"`
	Tier    string   `json:"tier"`
	Filter  string   `json:"filter,omitempty"`
	Devices []Device `json:"devices"`
}

// New returns a report with no devices, for the cases of a tier that match filter.
func New(tier, filter string) *Report {
	return &Report{
		Format: "sheaf-check", Version: Version,
		Library: version.String(), Go: runtime.Version(), Host: runtime.GOOS + "/" + runtime.GOARCH,
		Tier: tier, Filter: filter,
	}
}

package conformance_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/conformance"
	"github.com/sheaf/sheaf/conformance/internal/report"
	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
)

// TestMain makes the test binary a vendor's own, with unruly devices, when it is run as a child.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "check" {
		if err := device.Register("unruly", unrulyDriver{}); err != nil {
			panic(err)
		}
		os.Exit(conformance.Check("vendor check", os.Args[2:], os.Stdout, os.Stderr))
	}
	os.Exit(m.Run())
}

// An outcome is all that a user sees of one command line.
type outcome struct {
	failed         bool
	stdout, stderr string
}

// check runs the command in this process.
func check(args ...string) outcome {
	var stdout, stderr strings.Builder
	status := conformance.Check("vendor check", args, &stdout, &stderr)
	return outcome{status != 0, stdout.String(), stderr.String()}
}

type unrulyDriver struct{}

func (unrulyDriver) Names() []string { return nil }

func (unrulyDriver) Open(name string) (device.Device, error) {
	if name == "unruly:exits-at-open" {
		os.Exit(3)
	}
	inner, err := cpu.New(1, cpu.Generic)
	return &unruly{Device: inner, name: name}, err
}

// An unruly device misbehaves, in the way that its name says, when it gathers rows of 3 bytes.
type unruly struct {
	device.Device
	name    string
	gathers atomic.Int32
}

type unrulyStream struct {
	device.Stream
	owner *unruly
}

func (s unrulyStream) Device() device.Device { return s.owner }

func (d *unruly) Info() device.Info {
	info := d.Device.Info()
	info.Name = d.name
	return info
}

func (d *unruly) Stream() (device.Stream, error) {
	s, err := d.Device.Stream()
	return unrulyStream{s, d}, err
}

func (d *unruly) Copy(s device.Stream, dst, src device.Span) error {
	return d.Device.Copy(s.(unrulyStream).Stream, dst, src)
}

func (d *unruly) Close() error {
	if d.name == "unruly:exits-at-close" {
		os.Exit(3)
	}
	return d.Device.Close()
}

func (d *unruly) Launch(s device.Stream, k device.Kernel) error {
	if g, ok := k.(*device.Gather); ok && d.name == "unruly:crashes-in-company" {
		d.crashInCompany()
	} else if ok && len(g.Slice) == 1 && g.Slice[0].Len == 3 {
		switch d.name {
		case "unruly:crashes":
			go panic("the firmware is on fire")
			time.Sleep(time.Hour)
		case "unruly:hangs":
			time.Sleep(time.Hour)
		case "unruly:lost":
			return device.ErrDeviceLost
		case "unruly:wrong":
			fmt.Print("a driver's chatter, with no newline")
			return nil
		}
	}
	return d.Device.Launch(s.(unrulyStream).Stream, k)
}

// crashInCompany holds the first two gathers of the first child, so that both are in it when it dies.
func (d *unruly) crashInCompany() {
	marker := os.Getenv("UNRULY_CRASHED")
	if _, err := os.Stat(marker); err == nil {
		return
	}
	if d.gathers.Add(1) == 2 && os.WriteFile(marker, nil, 0o666) == nil {
		os.Exit(3)
	}
	time.Sleep(time.Hour)
}

const (
	someWidths = "--run=^gather/uint8/known/width-[2-6]$"
	width3     = "gather/uint8/known/width-3"
)

// checkReport runs `sheaf check` on one device, and returns its JSON report too.
func checkReport(t *testing.T, args ...string) (outcome, report.Device) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.json")
	got := check(slices.Concat([]string{"--json", path}, args)...)
	data, err := os.ReadFile(path)
	require.NoError(t, err, got.stderr)
	var r report.Report
	require.NoError(t, json.Unmarshal(data, &r))
	require.Len(t, r.Devices, 1)
	return got, r.Devices[0]
}

func TestCheckPrintsOneDigestForEveryCPU(t *testing.T) {
	args := []string{"--run", "^(contract/close|sum_to/.*/leading$)"}
	cpus := slices.DeleteFunc(device.Names(), func(name string) bool {
		d, err := device.Open(name)
		return err != nil || d.Close() != nil || !strings.HasPrefix(name, "cpu")
	})
	got := check(append(args, "--device", strings.Join(cpus, ","))...)
	require.False(t, got.failed, got.stdout+got.stderr)

	here := check(append(args, "--device", "cpu:generic", "--in-process")...)
	lastLine := here.stdout[strings.LastIndex(here.stdout, "digest sha256:"):]
	assert.Len(t, lastLine, len("digest sha256:\n")+64)
	assert.Equal(t, len(cpus), strings.Count(got.stdout, lastLine))
}

func TestCheckSurvivesADevice(t *testing.T) {
	for name, says := range map[string]string{
		"crashes": "the device crashed: its process ended with exit status 2\npanic: the firmware is on fire",
		"hangs":   "the device hung: no answer in 2s",
		"lost":    "device lost",
		"wrong":   "9 of 9 elements differ; at [0 0] got 248 (0xf8), want 7 (0x07); it was never written",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args := []string{"--device=unruly:" + name, someWidths, "--jobs=3"}
			if name == "hangs" {
				args = append(args, "--timeout=2s", "--jobs=1")
			}
			got, d := checkReport(t, args...)
			assert.True(t, got.failed)
			assert.Empty(t, d.Faults)
			assert.Equal(t, 4, d.Counts[report.Pass], got.stdout)
			assert.Equal(t, report.Fail, d.Cases[1].Outcome)
			assert.Contains(t, d.Cases[1].Message, says)
			assert.Contains(t, got.stdout, "repeat with: vendor check --device unruly:"+name+" --run '^"+width3+"$'\n")
		})
	}
}

func TestCheckReportsACrashThatNoCaseRepeats(t *testing.T) {
	t.Setenv("UNRULY_CRASHED", filepath.Join(t.TempDir(), "crashed"))
	got, d := checkReport(t, "--device=unruly:crashes-in-company", someWidths, "--jobs=2")
	assert.True(t, got.failed)
	assert.Equal(t, 5, d.Counts[report.Pass])
	assert.Contains(t, got.stderr, "ended well one at a time, but when they ran together the device crashed")
}

func TestCheckFailsOutsideAnyCase(t *testing.T) {
	for name, says := range map[string]string{
		"unruly:exits-at-open":  "opening the device: the device crashed: its process ended with exit status 3",
		"unruly:exits-at-close": "closing the device: the device crashed: its process ended with exit status 3",
		"tpu":                   `"tpu" is not one of the kinds`,
	} {
		got, d := checkReport(t, "--device", name, someWidths)
		assert.True(t, got.failed)
		assert.Contains(t, got.stderr, says)
		assert.False(t, d.Passed)
	}
}

func TestCheckExpectedFailuresAndSave(t *testing.T) {
	dir := t.TempDir()
	list := filepath.Join(dir, "known.txt")
	require.NoError(t, os.WriteFile(list, []byte("\ufeff"+width3+" an erratum\r\ngahter/* a typo\r\n"), 0o666))
	got, d := checkReport(t, "--device=unruly:wrong", someWidths, "--expected-failures", list, "--save", dir)
	assert.False(t, got.failed, got.stdout)
	assert.Equal(t, "an erratum", d.Cases[1].Reason)
	assert.Contains(t, got.stderr, "known.txt:2: gahter/* matches no case")
	assert.Contains(t, got.stderr, "a driver's chatter")

	assert.FileExists(t, filepath.Join(dir, "unruly+wrong", "gather+uint8+known+width-3", "call.txt"))

	got = check("--device=cpu", someWidths, "--expected-failures", list)
	assert.True(t, got.failed)
	assert.Contains(t, got.stdout, "UNEXPECTED PASS "+width3)
}

func TestCheckWritesAReportToStandardOutput(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{"-", "/dev/stdout"} {
		if _, err := os.Stat(path); path != "-" && err != nil {
			continue
		}
		got := check("--device=cpu", "--in-process", someWidths, "--json", path)
		var r report.Report
		require.NoError(t, json.Unmarshal([]byte(got.stdout), &r), got.stdout)
		assert.Contains(t, got.stderr, "digest "+r.Devices[0].Digest)
	}
	assert.NoFileExists(t, "-")
}

func TestCheckList(t *testing.T) {
	got := check("--list", "--run", "^roll/float32/known/by-[0-9]")
	assert.Equal(t, outcome{false, "roll/float32/known/by-1\nroll/float32/known/by-7\n", ""}, got)
}

func TestCheckRefusals(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing", "file")
	for _, c := range []struct {
		args []string
		says string
	}{
		{[]string{"--run", "("}, "--run: error parsing regexp"},
		{[]string{"--jobs=0"}, "--jobs is 0"},
		{[]string{"--timeout=0"}, "--timeout is 0s"},
		{[]string{"--full", "--short"}, "full"},
		{[]string{"--json=a", "--junit=a"}, "the same file"},
		{[]string{"--json=a", "--junit=./a"}, "the same file"},
		{[]string{"--json=-", "--junit=-"}, "the same file"},
		{[]string{"--run", "nothing"}, `no case of the quick tier matches "nothing"`},
		{[]string{"--run", "huge/last-row"}, "with --full there are 1"},
		{[]string{"--json", missing}, "cannot write the report"},
		{[]string{"--junit", t.TempDir()}, "it is a directory"},
		{[]string{"--expected-failures", missing}, "expected failures: open"},
	} {
		got := check(c.args...)
		assert.True(t, got.failed, c.args)
		assert.Contains(t, got.stderr, c.says)
		assert.Empty(t, got.stdout)
	}
}

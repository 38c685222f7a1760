package conformance_test

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/conformance"
	"github.com/sheaf/sheaf/conformance/internal/child"
	"github.com/sheaf/sheaf/conformance/internal/report"
	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
)

func openCPU() (device.Device, error) { return cpu.New(2, cpu.Auto) }

// noRolls answers a roll with the given error, which may be nil, and does nothing.
type noRolls struct {
	device.Device
	answer error
}

type noRollsStream struct {
	device.Stream
	owner *noRolls
}

func (s noRollsStream) Device() device.Device { return s.owner }

func (d *noRolls) Stream() (device.Stream, error) {
	s, err := d.Device.Stream()
	return noRollsStream{s, d}, err
}

func (d *noRolls) Copy(s device.Stream, dst, src device.Span) error {
	return d.Device.Copy(s.(noRollsStream).Stream, dst, src)
}

func (d *noRolls) Launch(s device.Stream, k device.Kernel) error {
	if c, ok := k.(*device.Copy); ok && len(c.Axes) > 0 && c.Axes[0].Shift != 0 {
		return d.answer
	}
	return d.Device.Launch(s.(noRollsStream).Stream, k)
}

func openNoRolls(answer error) func() (device.Device, error) {
	return func() (device.Device, error) {
		inner, err := openCPU()
		return &noRolls{inner, answer}, err
	}
}

var rollAndGather = conformance.Only("^(roll/float32/known/by-1|gather/uint8/known/width-1)$")

func TestReports(t *testing.T) {
	dir := t.TempDir()
	list, jsonPath, junitPath := filepath.Join(dir, "list"), filepath.Join(dir, "r.json"), filepath.Join(dir, "r.xml")
	require.NoError(t, os.WriteFile(list, []byte("roll/* not written yet"), 0o666))
	conformance.Run(t, openNoRolls(nil), rollAndGather, conformance.Option{}, conformance.Full(),
		conformance.ExpectedFailures(list), conformance.JSON(jsonPath), conformance.JUnit(junitPath), conformance.Save(dir))

	data, err := os.ReadFile(jsonPath)
	require.NoError(t, err)
	var r report.Report
	require.NoError(t, json.Unmarshal(data, &r))
	assert.Equal(t, "full", r.Tier)
	assert.Equal(t, 1, r.Devices[0].Counts[report.Pass])
	assert.Equal(t, 1, r.Devices[0].Counts[report.ExpectedFailure])
	assert.FileExists(t, junitPath)
	saved, _ := filepath.Glob(filepath.Join(dir, "*", "roll+*", "got.npy"))
	assert.Len(t, saved, 1)
}

func TestUnsupportedWorkIsSkipped(t *testing.T) {
	conformance.Run(t, openNoRolls(device.ErrUnsupported), rollAndGather)
}

// A device that is shared must not be closed by the case that checks Close.
func TestOpenMayReturnOneDevice(t *testing.T) {
	shared, err := openCPU()
	conformance.Run(t, func() (device.Device, error) { return shared, err }, conformance.Only("^contract/(close|goroutines)/"))
}

// failing holds calls of Run that must fail, with what they must say.
var failing = []struct {
	says string
	open func() (device.Device, error)
	opts []conformance.Option
}{
	{"go test -run '^TestRunFails$/^roll$/^float32$/^known$/^by-1$'", openNoRolls(nil), []conformance.Option{rollAndGather}},
	{"fail: Roll: unsupported", openNoRolls(device.ErrUnsupported), []conformance.Option{rollAndGather, conformance.Complete()}},
	{"supports none", openNoRolls(device.ErrUnsupported), []conformance.Option{conformance.Only("^roll/float32/known/")}},
	{"no case was run", openCPU, []conformance.Option{conformance.Only("nothing")}},
	{"the pattern of Only", openCPU, []conformance.Option{conformance.Only("(")}},
	{"expected failures: open", openCPU, []conformance.Option{conformance.ExpectedFailures("missing")}},
	{"testdata/misspelt.txt:1: rol/* matches no case", openNoRolls(nil), []conformance.Option{rollAndGather, conformance.ExpectedFailures("testdata/misspelt.txt")}},
	{"cannot write the report missing/r.json", openCPU, []conformance.Option{conformance.JSON("missing/r.json")}},
	{"opening the device: unplugged", func() (device.Device, error) { return nil, errors.New("unplugged") }, nil},
	{"neither a device nor an error", func() (device.Device, error) { return nil, nil }, nil},
	{"open is nil", nil, nil},
}

// TestRunFails runs itself in another process for each call, where failing is allowed.
func TestRunFails(t *testing.T) {
	const chosen = "CONFORMANCE_FAILING"
	self, err := child.Self()
	if err != nil {
		t.Skip(err)
	}
	for _, c := range failing {
		switch os.Getenv(chosen) {
		case c.says:
			conformance.Run(t, c.open, c.opts...)
		case "":
			cmd := exec.Command(self[0], append(self[1:], "-test.run=^TestRunFails$", "-test.short")...)
			cmd.Env = append(os.Environ(), chosen+"="+c.says)
			out, err := cmd.CombinedOutput()
			assert.Error(t, err, c.says)
			assert.Contains(t, string(out), c.says)
		}
	}
}

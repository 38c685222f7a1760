package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cmd/sheaf/internal/workload"
	"github.com/sheaf/sheaf/cpu"
)

func TestBenchWrongUsage(t *testing.T) {
	for line, want := range map[string]string{
		"--run (":        "--run: error parsing regexp",
		"--size huge":    `--size is "huge"`,
		"--set tiny":     `--set has "tiny"; choose from [large everyday`,
		"--time -1s":     "cannot be negative",
		"gather":         `"gather"`,
		"--list --stdin": "[stdin list]",
	} {
		got := sheaf(strings.Fields("bench " + line)...)
		assert.Equal(t, exitUsage, got.status, line)
		assert.Contains(t, got.stderr, want, line)
	}
	assert.Equal(t, exitFailure, sheaf("bench", "--device", "abacus").status)

	// As for check, a run of nothing is a failure.
	got := sheaf("bench", "--run", "nothing")
	assert.Equal(t, exitFailure, got.status)
	assert.Contains(t, got.stderr, `no workload matches --run "nothing"`)
}

func TestBenchList(t *testing.T) {
	for flags, want := range map[string]int{"": 64, "--size gpu": 76, "--set large": 30, "--set prepared,serve": 19} {
		assert.Equal(t, want, strings.Count(sheaf(strings.Fields("bench --list "+flags)...).stdout, "\n"), flags)
	}
	assert.Equal(t, "gather_grad/same/1  float32  x [1024 1], index [4194304]\n",
		sheaf("bench", "--list", "--sweep", "--run", "^gather_grad/same/1$").stdout)
	assert.JSONEq(t,
		`[{"name": "gather/graph", "op": "gather", "dtype": "float32", "axis": 0, "dist": "uniform", "x": [2449029, 32], "index": [16777216]}]`,
		sheaf("bench", "--list", "--json", "--size", "gpu", "--run", "^gather/graph").stdout)
}

func TestBenchJSON(t *testing.T) {
	if testing.Short() {
		t.Skip("the copy rate takes a gigabyte of memory")
	}
	got := sheaf("bench", "--json", "--run", "/small$", "--time", "0", "--free")
	require.Equal(t, exitOK, got.status, got.stderr)
	assert.Empty(t, got.stderr, "progress is only for a terminal")
	var report benchReport
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &report))
	require.Len(t, report.Results, 2)
	for _, r := range report.Results {
		assert.InEpsilon(t, float64(r.Bytes)/r.Micros/1e3/report.CopyRate, r.CopyShare, 1e-9)
		assert.Positive(t, r.LoopMicros)
		assert.Positive(t, r.FreeMicros)
	}
}

var (
	tinyRoll  = workload.Spec{Name: "tiny", Op: "roll", DType: "int8", Shifts: []int{1}, Axes: []int{0}, Shapes: workload.Shapes{X: []int{5}}}
	wrongRoll = workload.Spec{Name: "wrong", Op: "roll", DType: "int7"}
)

func newTestBenchRun(out *strings.Builder) *benchRun {
	return &benchRun{out: out, progress: newBenchProgress(out), stream: cpu.Stream(), report: benchReport{CopyRate: 1}}
}

func TestBenchGoesOnAfterAFailure(t *testing.T) {
	var out strings.Builder
	err := newTestBenchRun(&out).measureAll([]workload.Spec{wrongRoll, tinyRoll}, false)
	require.ErrorContains(t, err, `wrong: tensor: unknown dtype "int7"`)
	assert.Regexp(t, `\nworkload +µs +GB/s +of copy\nwrong +tensor: unknown dtype.*\ntiny +[\d.]+ +[\d.]+ +\d+%\n$`, out.String())
}

func TestBenchAnswersEachName(t *testing.T) {
	var out strings.Builder
	require.NoError(t, newTestBenchRun(&out).answer(strings.NewReader("absent\ntiny\n"), []workload.Spec{tinyRoll}))
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	require.Len(t, lines, 3)
	assert.Contains(t, lines[0], `"copy_gb_per_s":1`)
	assert.JSONEq(t, `{"name": "absent", "error": "no workload has this name"}`, lines[1])
	assert.Contains(t, lines[2], `{"name":"tiny","bytes":10,"us":`)
}

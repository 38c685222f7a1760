package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/conformance/internal/report"
	"github.com/sheaf/sheaf/device"
)

func TestUpdateReplacesOnlyTheTables(t *testing.T) {
	dir := t.TempDir()
	page, path := filepath.Join(dir, "page.md"), filepath.Join(dir, "report.json")
	require.NoError(t, os.WriteFile(page, []byte("above\n"+opening+"old\n"+closing+"\nbelow\n"), 0o666))
	r := report.New("quick", "")
	r.Devices = append(r.Devices, report.Summarize(device.Info{Name: "toy", Model: "Toy", Driver: "v1 in /usr/lib", Platform: device.StandIn}, []report.Result{
		{Op: "roll", Outcome: report.Pass, Worked: true}, {Op: "roll", Outcome: report.Skipped},
		{Op: "scatter", Outcome: report.Pass}, {Op: "scatter", Outcome: report.Unsupported}, {Op: "scatter", Outcome: report.Fail},
	}))
	require.NoError(t, report.Files{JSON: path}.Save(r))

	require.NoError(t, update(page, []string{path}))
	got, err := os.ReadFile(page)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)^above\n.*\nbelow\n$`, string(got))
	assert.NotContains(t, string(got), "old")
	assert.Contains(t, string(got), "| `toy` | **stand-in**: Toy | v1 | quick | 2 | 1 | 1 | 1 |")
	assert.Contains(t, string(got), "| `roll` | all |\n| `scatter` | 1 of 3 |\n")

	assert.ErrorContains(t, update(path, []string{path}), "has no lines")
	r.Filter = "roll"
	require.NoError(t, report.Files{JSON: path}.Save(r))
	assert.ErrorContains(t, update(page, []string{path}), "whole tier")
}

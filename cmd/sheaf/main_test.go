package main

import (
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// An outcome is all that a user sees of one command line.
type outcome struct {
	status         int
	stdout, stderr string
}

// sheaf runs the command in this process.
func sheaf(args ...string) outcome {
	var stdout, stderr strings.Builder
	status := execute(args, &stdout, &stderr)
	return outcome{status, stdout.String(), stderr.String()}
}

func TestWrongCommand(t *testing.T) {
	for line, want := range map[string]string{
		"":                 "no command given; choose from",
		"vexsion":          `unknown command "vexsion"; did you mean version?`,
		"frobnicate --all": `unknown command "frobnicate"; choose from`,
		"version --all":    "unknown flag: --all\nRun 'sheaf version --help'",
		"version extra":    `"extra"`,

		"help bogus":            `unknown command "bogus"; choose from`,
		"help run gater":        `unknown op "gater"; did you mean gather?`,
		"help run gather extra": `unexpected argument "extra"`,
		"bogus --help":          `unknown command "bogus"`,
		"--help bogus":          `unknown command "bogus"`,
		"run gater -h":          `unknown op "gater"`,
		"--bogus":               "unknown flag: --bogus; first name the command, one of bench",
		"--help --bogus":        "unknown flag: --bogus",
		"run --x a.npy":         "first name the op, one of broadcast_tensors",
		"--version extra":       `unknown command "extra"`,
		"--version --bogus":     "unknown flag: --bogus",
		"completion":            "no shell given; choose from bash",
		"completion csh":        `unknown shell "csh"`,

		"check --device=":                     "--device is empty",
		"check --device=cpu,":                 "--device has an empty name",
		"check --json=":                       "--json is empty",
		"check --junit=":                      "--junit is empty",
		"check --save=":                       "--save is empty",
		"check --expected-failures=":          "--expected-failures is empty",
		"bench --device=":                     "--device is empty",
		"run roll --x= --shifts=1":            `"--x" flag: want a file`,
		"run roll --x a --shifts=1 --device=": "--device is empty",
	} {
		got := sheaf(strings.Fields(line)...)
		assert.Equal(t, exitUsage, got.status, line)
		assert.Contains(t, got.stderr, want, line)
		assert.Empty(t, got.stdout, line)
	}
}

func TestEveryWayToAskForHelp(t *testing.T) {
	for usage, lines := range map[string][]string{
		"sheaf [command]":                       {"help", "--help", "-h"},
		"sheaf run [command]":                   {"help run", "run --help", "--help run"},
		"sheaf run roll --x FILE --shifts LIST": {"help run roll", "run roll -h", "run -h roll", "run roll --x a.npy --help"},
		"sheaf show FILE[:NAME]":                {"help show", "show a.npy --help"},
	} {
		want := sheafLine(lines[0]).stdout
		assert.Contains(t, want, "\n  "+usage)
		for _, line := range lines {
			assert.Equal(t, outcome{exitOK, want, ""}, sheafLine(line), line)
		}
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestLostOutputIsAFailure(t *testing.T) {
	inExampleFolder(t)
	for _, line := range []string{
		"help", "run --help", "--version", "version", "devices", "completion bash", "show table.npy",
		"run roll --x table.npy --shifts=1", "bench --list", "check --device=cpu --in-process --run=alloc/zero",
	} {
		var stderr strings.Builder
		assert.Equal(t, exitFailure, execute(strings.Fields(line), fullDisk{}, &stderr), line)
		assert.Equal(t, "sheaf: no space left\n", stderr.String(), line)
	}
}

func TestVersion(t *testing.T) {
	got := sheaf("version")
	assert.Equal(t, exitOK, got.status)
	assert.Regexp(t, `^sheaf \S+ go.* `+runtime.GOOS+"/"+runtime.GOARCH+"\n$", got.stdout)
	assert.Equal(t, got, sheaf("--version"))
}

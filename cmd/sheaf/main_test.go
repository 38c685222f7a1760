package main

import (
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
	} {
		got := sheaf(strings.Fields(line)...)
		assert.Equal(t, exitUsage, got.status, line)
		assert.Contains(t, got.stderr, want, line)
		assert.Empty(t, got.stdout, line)
	}
}

func TestVersion(t *testing.T) {
	got := sheaf("version")
	assert.Equal(t, exitOK, got.status)
	assert.Regexp(t, `^sheaf \S+ go.* `+runtime.GOOS+"/"+runtime.GOARCH+"\n$", got.stdout)
	assert.Equal(t, got, sheaf("--version"))
}

package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/internal/optable"
	"github.com/sheaf/sheaf/tensor"
)

func readManual(t *testing.T) string {
	page, err := os.ReadFile("../../docs/command.md")
	require.NoError(t, err)
	return strings.ReplaceAll(string(page), "\r\n", "\n")
}

func TestManualShowsWhatIsPrinted(t *testing.T) {
	runs := regexp.MustCompile("(?m)^\\$ sheaf (.*)\n((?:[^$`].*\n)*)").FindAllStringSubmatch(readManual(t), -1)
	require.NotEmpty(t, runs)
	t.Chdir(t.TempDir()) // with the files that the page makes in NumPy
	saveTensor(t, "table.npy", tensorOf(t, []float32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, 4, 3))
	saveTensor(t, "ids.npy", tensor.Vector([]int64{3, 0, 3}))
	for _, run := range runs {
		assert.Equal(t, outcome{exitOK, run[2], ""}, sheafLine(run[1]), run[1])
	}
}

func TestManualListsTheFlagsOfEachOp(t *testing.T) {
	page, flag := readManual(t), regexp.MustCompile(`--[a-z-]+`)
	for _, op := range operations {
		row := regexp.MustCompile("(?m)^\\| `" + op.Name + "` \\|(.*)\\|(.*)\\|$").FindStringSubmatch(page)
		require.NotNil(t, row, op.Name)
		for i, want := range [][]optable.Param{op.needs, op.takes} {
			assert.Equal(t, flagsOf(want), flag.FindAllString(row[1+i], -1), op.Name)
		}
	}
}

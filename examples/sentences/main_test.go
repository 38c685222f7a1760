package main

import (
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensorfile"
)

func TestRun(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(&out, nil))
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	require.Len(t, lines, 8)
	assert.Equal(t, "[0 0 3] -> [1 1.25 1.5 1.75]", lines[0])
	assert.Equal(t, "[7 14 24] -> [15 15.25 15.5 15.75]", lines[7])
}

func TestManyGoroutines(t *testing.T) {
	path := filepath.Join(t.TempDir(), "table.safetensors")
	require.NoError(t, makeTable(path))
	file, err := tensorfile.Open(path)
	require.NoError(t, err)
	defer file.Close()
	table, err := file.Tensor("")
	require.NoError(t, err)

	var group sync.WaitGroup
	for id := range int32(64) {
		group.Go(func() {
			_, err := embed(table, [][]int32{{id, 100}})
			assert.ErrorAs(t, err, new(*device.IndexError))

			got, err := embed(table, [][]int32{{id, id + 1}, {}})
			assert.NoError(t, err)
			mean := float32(id) + 0.5
			assert.Equal(t, []float32{mean, mean + 0.25, mean + 0.5, mean + 0.75, 0, 0, 0, 0}, got)
		})
	}
	group.Wait()
}

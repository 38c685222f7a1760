package main

import (
	"encoding/binary"
	"os"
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

func TestQuantisedTable(t *testing.T) {
	const name, rows, width, q8_0, half = "token_embd.weight", 25, 32, 8, 0x3800
	file := []byte("GGUF")
	put := func(fields ...any) {
		for _, field := range fields {
			file, _ = binary.Append(file, binary.LittleEndian, field)
		}
	}
	put(uint32(3), uint64(1), uint64(0), uint64(len(name)), []byte(name), uint32(2), uint64(width), uint64(rows), uint32(q8_0), uint64(0))
	put(make([]byte, -len(file)&31))
	for r := range int8(rows) { // row r starts with r/2 and -r/2
		put(uint16(half), [width]int8{r, -r})
	}
	path := filepath.Join(t.TempDir(), "model.gguf")
	require.NoError(t, os.WriteFile(path, file, 0o600))

	for _, args := range [][]string{{path}, {path, name}} {
		var out strings.Builder
		require.NoError(t, run(&out, args))
		assert.Contains(t, out.String(), "[7 14 24] -> [7.5 -7.5 0 0]\n")
	}
}

func TestManyGoroutines(t *testing.T) {
	path := filepath.Join(t.TempDir(), "table.safetensors")
	require.NoError(t, makeTable(path))
	file, err := tensorfile.Open(path)
	require.NoError(t, err)
	defer file.Close()
	table, err := findTable(file, "")
	require.NoError(t, err)

	var group sync.WaitGroup
	for id := range int32(64) {
		group.Go(func() {
			_, err := table.embed([][]int32{{id, 100}})
			assert.ErrorAs(t, err, new(*device.IndexError))

			got, err := table.embed([][]int32{{id, id + 1}, {}})
			assert.NoError(t, err)
			mean := float32(id) + 0.5
			assert.Equal(t, []float32{mean, mean + 0.25, mean + 0.5, mean + 0.75, 0, 0, 0, 0}, got)
		})
	}
	group.Wait()
}

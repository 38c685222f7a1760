package main

import (
	"encoding/binary"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestShow(t *testing.T) {
	inExampleFolder(t)
	assert.Equal(t, outcome{stdout: `NAME          DTYPE     SHAPE  SIZE
embed.weight  float32   [4,3]  48 B
half:0        bfloat16  [4]    8 B
`}, sheaf("show", "model.safetensors"))
	assert.Equal(t, "NAME DTYPE SHAPE SIZE - int64 [2] 16 B", printed(t, "show ids.npy"))
	assert.Equal(t, "NAME DTYPE SHAPE SIZE half:0 bfloat16 [4] 8 B", printed(t, "show model.safetensors:half:0"))
	assert.Equal(t, outcome{stdout: "[[1. 2. 3.]\n [4. 5. 6.]]\n"}, sheaf("show", "--values", "rows.npy"))

	assertFails(t, exitUsage, "show", "one FILE")
	assertFails(t, exitFailure, "show lost.npy", "lost.npy")
	assertFails(t, exitFailure, "show model.safetensors:x", `no tensor is called "x"`)
}

func TestShowCannotDriveTheTerminal(t *testing.T) {
	t.Chdir(t.TempDir())
	header := `{"\u001b[2J\n\t\u009b\u202e":{"dtype":"U8","shape":[],"data_offsets":[0,1]},` +
		`"é":{"dtype":"F8\u0007","shape":[1],"data_offsets":[1,2]}}`
	require.NoError(t, os.WriteFile("a", append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header+"ab"...), 0o666))
	assert.Equal(t, outcome{stdout: `NAME                       DTYPE  SHAPE  SIZE
"\x1b[2J\n\t\u009b\u202e"  uint8  []     1 B
é                          -      [1]    (the dtype "F8\a" is unsupported)
`}, sheaf("show", "a"))
}

func TestShowFailsOnDamageButListsTheRest(t *testing.T) {
	inExampleFolder(t)
	require.NoError(t, os.WriteFile("index.json", []byte(`{"weight_map": {"half:0": "model.safetensors", "b": "lost"}}`), 0o666))
	got := sheaf("show", "index.json")
	assert.Equal(t, exitFailure, got.status)
	assert.Contains(t, got.stdout, "half:0  bfloat16")
	assert.Contains(t, got.stderr, `index.json: tensor "b": shard "lost"`)
}

func TestByteCount(t *testing.T) {
	for bytes, want := range map[float64]string{0: "0 B", 1023: "1023 B", 1536: "1.5 KiB", 4 << 30: "4.0 GiB", 1 << 50: "1024.0 TiB"} {
		assert.Equal(t, want, byteCount(bytes))
	}
}

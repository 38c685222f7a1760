package tensorfile

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	indexName = "model.safetensors.index.json"
	indexJSON = `{
  "metadata": {"total_size": 26},
  "weight_map": {"x": "model-1.safetensors", "é": "model-2.safetensors"}
}
`
)

func checkpoint() map[string]string {
	return map[string]string{
		indexName:             indexJSON,
		"model-1.safetensors": safetensorsFile(goodJSON, sixBytes),
		"model-2.safetensors": safetensorsFile(`{"é":`+describe("U8", "[2]", 0, 2)+`,"x":`+describe("U8", "[]", 2, 3)+`}`, "abc"),
	}
}

func putCheckpoint(t *testing.T) string {
	dir := t.TempDir()
	for name, contents := range checkpoint() {
		put(t, filepath.Join(dir, name), contents)
	}
	return dir
}

func assertCheckpoint(t *testing.T, index string) {
	t.Helper()
	f := mustOpen(t, index)
	assert.Len(t, f.Entries(), 2)
	assertTensor(t, f, "x", oneToSix, 2, 3)
	assertTensor(t, f, "é", []uint8("ab"), 2)
}

func link(t *testing.T, target, path string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
	if err := os.Symlink(target, path); err != nil {
		t.Skip(err)
	}
}

func TestIndexAsEditorsSaveIt(t *testing.T) {
	dir, wide := putCheckpoint(t), utf16.Encode([]rune("\ufeff"+indexJSON))
	for i, contents := range []string{
		indexJSON, "\ufeff" + strings.ReplaceAll(indexJSON, "\n", "\r\n"), "\n\n  " + indexJSON,
		strings.ReplaceAll(indexJSON, "é", `\u00e9`), encode(binary.LittleEndian, wide), encode(binary.BigEndian, wide),
		encode(binary.LittleEndian, wide[1:]), strings.ReplaceAll(indexJSON, "é", "\xe9"),
	} {
		assertCheckpoint(t, put(t, filepath.Join(dir, fmt.Sprint(i)), contents))
	}
	t.Chdir(dir)
	assertCheckpoint(t, "0")
}

func TestHuggingFaceCache(t *testing.T) {
	dir := t.TempDir()
	for name, contents := range checkpoint() {
		blob := fmt.Sprintf("%x", name)
		put(t, filepath.Join(dir, "blobs", blob), contents)
		link(t, filepath.Join("..", "..", "blobs", blob), filepath.Join(dir, "snapshots", "1a2b", name))
	}
	index := filepath.Join(dir, "snapshots", "1a2b", indexName)
	assertCheckpoint(t, index)

	link(t, index, filepath.Join(dir, "mine", "index"))
	assertCheckpoint(t, filepath.Join(dir, "mine", "index"))
}

func TestBadShardFailsOnlyItsOwnTensors(t *testing.T) {
	dir := putCheckpoint(t)
	shard := filepath.Join(dir, "model-2.safetensors")
	failure := func() error {
		f, err := Open(filepath.Join(dir, indexName))
		require.NoError(t, err)
		defer f.Close()
		assertTensor(t, f, "x", oneToSix, 2, 3)
		_, err = f.Tensor("é")
		assert.ErrorContains(t, err, `shard "model-2.safetensors"`)
		return err
	}
	for _, r := range []refusal{
		{checkpoint()["model-2.safetensors"][:40], "cut short"},
		{"version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
		{zipFile(zipped{name: "a/data.pkl"}), "PyTorch"},
		{safetensorsFile(goodJSON, sixBytes), "does not hold it"},
	} {
		put(t, shard, r.contents)
		assert.ErrorContains(t, failure(), r.cause)
	}
	require.NoError(t, os.Remove(shard))
	assert.ErrorIs(t, failure(), fs.ErrNotExist)
}

// The index ends in junk, which a reader that stops at the limit never sees.
func TestTooManyShards(t *testing.T) {
	var pairs []string
	for i := range maxShards + 1 {
		pairs = append(pairs, fmt.Sprintf(`"%d":"%d"`, i, i))
	}
	assert.ErrorContains(t, readSole(putTemp(t, `{"weight_map":{`+strings.Join(pairs, ",")+`, junk`)), "10001 shards, above the limit")
}

func TestTooManyTensors(t *testing.T) {
	if testing.Short() {
		t.Skip("parses 16 MB")
	}
	assert.ErrorContains(t, readSole(putTemp(t, `{"weight_map":{`+strings.Repeat(`"a":"b",`, maxTensors+1)+`junk`)), "limit of 2000000 tensors")
}

package tensorfile

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
)

func TestMetadataRoundTrip(t *testing.T) {
	s, path := cpu.Stream(), filepath.Join(t.TempDir(), "a.safetensors")
	tensors := map[string]*tensor.Tensor{"x": must(tensor.FromSlice(oneToSix, 2, 3))}
	metadata := map[string]string{"format": "pt", "\"é\n": "<\x00>"}
	require.NoError(t, SaveWithMetadata(s, path, tensors, metadata))
	f := mustOpen(t, path)
	assert.Equal(t, metadata, must(f.Metadata()))
	assertTensor(t, f, "", oneToSix, 2, 3)
	require.NoError(t, f.Close())
	_, err := f.Metadata()
	assert.ErrorIs(t, err, device.ErrClosed)

	var file bytes.Buffer
	assert.ErrorContains(t, WriteWithMetadata(s, &file, tensors, map[string]string{"a": "\xff"}), "not UTF-8")
	require.NoError(t, WriteWithMetadata(s, &file, tensors, map[string]string{}))
	assert.NotContains(t, file.String(), metadataKey)
}

func TestMetadataThatIsNotStrings(t *testing.T) {
	for contents, want := range map[string]map[string]string{
		goodNPY: {},
		safetensorsFile(`{"__metadata__":[1]}`, ""):                  {},
		safetensorsFile(`{"__metadata__":{"a":1.5,"b":[null]}}`, ""): {"a": "1.5", "b": "[null]"},
		soundFiles()["gguf with a vocabulary"]:                       everyKeysText,
		soundFiles()["gguf big-endian"]:                              everyKeysText,
	} {
		assert.Equal(t, want, must(mustOpen(t, putTemp(t, contents)).Metadata()))
	}
}

func TestTiedWeightIsNamed(t *testing.T) {
	dir := t.TempDir()
	shard := put(t, filepath.Join(dir, "shard"), safetensorsFile(`{"__metadata__":{"head":"x","format":"pt"},`+goodJSON[1:], sixBytes))
	for _, path := range []string{
		shard,
		put(t, filepath.Join(dir, "listed"), `{"weight_map":{"x":"shard","head":"shard"}}`),
		put(t, filepath.Join(dir, "unlisted"), `{"weight_map":{"x":"shard"}}`),
	} {
		f := mustOpen(t, path)
		_, err := f.Tensor("head")
		assert.ErrorContains(t, err, `tensor "head" is not stored: the metadata says that it shares the memory of "x"`)
		_, err = f.Tensor("format")
		assert.ErrorContains(t, err, `no tensor is called "format"`)
	}
}

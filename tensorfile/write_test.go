package tensorfile

import (
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/tensor"
)

type named = map[string]*tensor.Tensor

func TestBytesWritten(t *testing.T) {
	s, x := cpu.Stream(), must(tensor.FromSlice(oneToSix, 2, 3))
	var npy, safetensors strings.Builder
	require.NoError(t, WriteNPY(s, &npy, x))
	dict := "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }" + strings.Repeat(" ", 58) + "\n"
	assert.Equal(t, npyFile(1, dict, sixBytes), npy.String())

	require.NoError(t, WriteSafetensors(s, &safetensors, named{"a": must(tensor.FromSlice([]uint8{7})), "x": x}))
	header := `{"a":` + describe("U8", "[]", 24, 25) + `,` + goodJSON[1:] + "  "
	assert.Equal(t, safetensorsFile(header, sixBytes+"\x07"), safetensors.String())
	assert.Zero(t, len(header)%8)
}

func randomTensor(dtype tensor.DType, shape ...int) *tensor.Tensor {
	data := make([]byte, must(core.Bytes(dtype, shape)))
	must(rand.NewChaCha8([32]byte{}).Read(data))
	if dtype == tensor.Bool {
		for i := range data {
			data[i] &= 1
		}
	}
	return must(tensor.FromBytes(dtype, data, shape...))
}

func assertRoundTrip(t *testing.T, path string, x *tensor.Tensor) {
	t.Helper()
	s := cpu.Stream()
	require.NoError(t, Save(s, path, x))
	f := must(Open(path))
	defer f.Close()
	got := must(f.Tensor(""))
	assert.Equal(t, x.DType(), got.DType())
	assert.Equal(t, x.Shape(), got.Shape())
	assert.True(t, string(must(x.Bytes(s))) == string(must(got.Bytes(s))), "%v %v differs in %s", x.DType(), x.Shape(), path)
}

func TestRoundTrip(t *testing.T) {
	dir := t.TempDir()
	for name, lacks := range map[string]tensor.DType{"a.NPY": tensor.BFloat16, "a.safetensors": tensor.Complex128} {
		path := filepath.Join(dir, name)
		for dtype := tensor.Bool; dtype <= tensor.Complex128; dtype++ {
			if x := randomTensor(dtype, 2, 3); dtype == lacks {
				assert.ErrorContains(t, Save(cpu.Stream(), path, x), "format has no "+dtype.String())
			} else {
				assertRoundTrip(t, path, x)
			}
		}
		for _, x := range []*tensor.Tensor{
			randomTensor(tensor.Int16), randomTensor(tensor.Int16, 5), randomTensor(tensor.Int16, 3, 0),
			must(randomTensor(tensor.Int16, 3, 4, 5).Permute(2, 0, 1)), must(randomTensor(tensor.Int16, 3).Expand(2, 3)),
		} {
			assertRoundTrip(t, path, x)
		}
	}
}

// A longest records the longest write.
type longest int

func (l *longest) Write(p []byte) (int, error) {
	*l = max(*l, longest(len(p)))
	return len(p), nil
}

func TestLargeViewIsWrittenInPieces(t *testing.T) {
	x := must(randomTensor(tensor.Int64, 1, 2, 3, pieceBytes/20).Slice(3, 1, pieceBytes/20))
	assertRoundTrip(t, filepath.Join(t.TempDir(), "a.npy"), x)
	var w longest
	require.NoError(t, WriteNPY(cpu.Stream(), &w, x))
	assert.LessOrEqual(t, int(w), pieceBytes)
}

func TestSaveOverTheMappedFile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a mapped file cannot be replaced")
	}
	path := put(t, filepath.Join(t.TempDir(), "a.safetensors"), safetensorsFile(goodJSON, sixBytes))
	old := mustOpen(t, path)
	x := must(old.Tensor("x"))
	require.NoError(t, SaveAll(cpu.Stream(), path, named{"<t>": must(x.Permute(1, 0)), "x": x}))
	assertTensor(t, old, "x", oneToSix, 2, 3)
	assertTensor(t, mustOpen(t, path), "<t>", []float32{1, 4, 2, 5, 3, 6}, 3, 2)
}

func TestFailedSaveLeavesTheOldFile(t *testing.T) {
	s, dir := cpu.Stream(), t.TempDir()
	npy, safetensors := put(t, filepath.Join(dir, "a.npy"), "old"), put(t, filepath.Join(dir, "a.safetensors"), "old")
	x, freed := tensor.Vector(oneToSix), tensor.Vector(oneToSix)
	freed.Free()
	dev := must(device.Open("cpu"))
	closed := must(dev.Stream())
	require.NoError(t, dev.Close())

	assert.ErrorIs(t, Save(s, npy, freed), device.ErrClosed)
	assert.ErrorIs(t, Save(closed, safetensors, x), device.ErrClosed)
	assert.ErrorContains(t, Save(nil, npy, x), "nil")
	assert.ErrorContains(t, Save(s, npy, nil), "nil")
	assert.ErrorContains(t, Save(s, safetensors, new(tensor.Tensor)), "never made")
	assert.ErrorContains(t, Save(s, filepath.Join(dir, "a.npz"), x), "suffix must be")
	assert.ErrorContains(t, SaveAll(s, npy, named{"x": x}), "not as .npy")
	assert.ErrorContains(t, SaveAll(s, safetensors, named{"__metadata__": x}), "reserved")
	assert.ErrorContains(t, SaveAll(s, safetensors, named{"\xff": x}), "UTF-8")
	assert.ErrorContains(t, WriteNPY(s, nil, x), "nil")
	assert.ErrorContains(t, WriteSafetensors(s, io.Discard, named{"x": nil}), `tensor "x"`)

	assert.Len(t, must(os.ReadDir(dir)), 2)
	assert.Equal(t, "oldold", string(must(os.ReadFile(npy)))+string(must(os.ReadFile(safetensors))))
}

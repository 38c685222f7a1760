package tensorfile

import (
	"archive/zip"
	"encoding/binary"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// readSole returns the first error on the way to a file's only tensor.
func readSole(path string) error {
	f, err := Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.Tensor("")
	return err
}

type refusal struct{ contents, cause string }

func npyRefusals() []refusal {
	shaped := func(shape string) string { return npyFile(1, npyDict("<f4", "False", shape), sixBytes) }
	typed := func(descr string) string { return npyFile(1, npyDict(descr, "False", "(6,)"), sixBytes) }
	return []refusal{
		{"\x93NUMPY\x02\x00\xff\xff\xff\xff", "header claims 4294967295 bytes, above the limit of 1048576"},
		{"\x93NUMPY\x02\x00\x00\x00\x10\x00", "cut short: the header"},
		{"\x93NUMPY\x04\x00\x00\x00", "version is 4.0"},
		{goodNPY[:len(goodNPY)-1], "the data takes 24 bytes, but only 23"},
		{strings.Replace(goodNPY, "\n", "\r\n", 1), "24 bytes of data, but 25 follow"},
		{shaped("(1000000000,)"), "the data takes 4000000000 bytes"},
		{shaped("(-2, -3)"), "negative"},
		{shaped("(2000000000, 2000000000, 2000000000)"), "overflows"},
		{strings.TrimSuffix(shaped("(0, 2000000000, 2000000000, 2000000000)"), sixBytes), "overflows"},
		{shaped("(99999999999999999999,)"), "too large"},
		{shaped("(" + strings.Repeat("1,", 12) + "6)"), "rank is 13, above the limit of 12"},
		{shaped("(2.0, 3)"), "malformed"},
		{shaped("(2 3)"), "malformed"},
		{shaped("('2', 3)"), "other than integers"},
		{shaped("6"), "not a tuple"},
		{shaped(strings.Repeat("(", 5000)), "nest"},
		{shaped("(6,), 'shape': (6,)"), "twice"},
		{shaped("(6,), 'strides': (8,)"), "a key besides"},
		{npyFile(1, npyDict("<f4", "0", "(6,)"), sixBytes), "'fortran_order'"},
		{npyFile(1, "{}", ""), "no 'descr'"},
		{npyFile(1, "", ""), "expected {"},
		{npyFile(1, npyDict("<f4", "False", "(6,)")+"x", sixBytes), "expected the end"},
		{typed("|O"), "pickle"},
		{typed("<U1"), "text"},
		{typed("<M8[ns]"), "dates"},
		{typed("<V2"), "bfloat16"},
		{typed("<f16"), `"<f16" is unsupported`},
		{typed(""), `"" is unsupported`},
		{typed("\x1b[2J"), `"\x1b[2J"`},
		{npyFile(1, "{'descr': [('a', '<f4', (2,))], 'fortran_order': False, 'shape': (3,)}", sixBytes), "structured"},
	}
}

func npzRefusals() []refusal {
	member := func(contents string, method uint16, edit func(*zip.FileHeader)) string {
		return zipFile(zipped{"x.npy", contents, method, edit})
	}
	claim := func(size uint64) func(*zip.FileHeader) {
		return func(h *zip.FileHeader) { h.UncompressedSize64 = size }
	}
	longer := npyFile(1, npyDict("<f4", "False", "(3, 3)"), sixBytes)
	return []refusal{
		{member(goodNPY, zip.Store, nil)[:100], "archive is cut short or damaged"},
		{member(goodNPY, zip.Deflate, claim(1<<40)), "inflates to 1099511627776 bytes, above the limit"},
		{member(goodNPY, zip.Deflate, claim(1<<29)), "cannot hold"},
		{member(goodNPY, zip.Store, claim(500)), "cannot hold"},
		{member(goodNPY, zip.Store, func(h *zip.FileHeader) { h.CompressedSize64 = 1 << 63 }), "cut short: the member"},
		{member(longer, zip.Deflate, nil), "cut short: the data"},
		{member(longer, zip.Deflate, claim(uint64(len(longer)+12))), "member is cut short"},
		{member(goodNPY+"more", zip.Deflate, claim(uint64(len(goodNPY)))), "damaged"},
		{member(goodNPY+"more", zip.Deflate, nil), "24 bytes of data, but 28 follow"},
		{member(goodNPY, zip.Deflate, func(h *zip.FileHeader) { h.CRC32++ }), "checksum"},
		{member(goodNPY, zip.Store, func(h *zip.FileHeader) { h.CRC32++ }), "checksum"},
		{member(goodNPY, zip.Store, func(h *zip.FileHeader) { h.Flags = 1 }), "encrypted"},
		{member(goodNPY, 14, nil), "method 14"},
		{member("some words here", zip.Store, nil), "not a .npy file"},
		{zipFile(zipped{name: "model/data.pkl"}), "PyTorch checkpoint"},
		{zipFile(zipped{name: "\x1b]0;a\a"}), `no .npy file in it; the first member is "\x1b]0;a\a"`},
	}
}

func safetensorsRefusals() []refusal {
	sole := func(descriptor string) string { return safetensorsFile(`{"x":`+descriptor+`}`, sixBytes) }
	pair := func(name string, start int64) string {
		return sole(describe("U8", "[12]", 0, 12) + `,"` + name + `":` + describe("U8", "[10]", start, start+10))
	}
	claim := func(length uint64) string { return encode(binary.LittleEndian, length) + goodJSON + "  " + sixBytes }
	return []refusal{
		{claim(1 << 63), "header claims 9223372036854775808 bytes, above the limit of 100000000"},
		{claim(99_000_000), "cut short: the header takes 99000000 bytes"},
		{claim(uint64(len(goodJSON) - 1)), "JSON is cut short"},
		{claim(uint64(len(goodJSON) + 1)), "cover 24 bytes of data, but 25 follow"},
		{claim(uint64(len(goodJSON) + 3)), "beyond the JSON object"},
		{sole(describe("F32", "[2,4]", 0, 32)), "cut short"},
		{sole(describe("F32", "[2,4]", 0, 24)), "takes 32 bytes, but the data_offsets [0 24] span 24"},
		{sole(describe("F32", "[2,3]", 24, 0)), "out of order"},
		{sole(describe("F32", "[2,3]", -24, 0)), "negative"},
		{sole(describe("F32", "[-2,-3]", 0, 24)), "negative"},
		{sole(describe("F32", "[4611686018427387910]", 0, 24)), "overflows"},
		{sole(describe("F32", "[2.5]", 0, 24)), "wrong type"},
		{sole(describe("F32", "null", 0, 4)), `shape: "null" has the wrong type`},
		{safetensorsFile(`{"x":`+describe("F32", "[null,3]", 0, 0)+`}`, ""), `shape: "null" has the wrong type`},
		{sole(`{"dtype":"F32","shape":[6],"data_offsets":[null,24]}`), `data_offsets: "null" has the wrong type`},
		{sole(`{"DType":"F32","shape":[6],"data_offsets":[0,24]}`), "needs a dtype, a shape"},
		{sole(`{"dtype":"F32","dtype":"I32","shape":[6],"data_offsets":[0,24]}`), "dtype is there twice"},
		{sole(describe("F32", "[6,]", 0, 24)), "invalid JSON"},
		{sole(describe("F32", "[06]", 0, 24)), "invalid JSON"},
		{sole(describe("F32", "["+strings.Repeat("1,", 1<<20)+"6]", 0, 24)), "shape: it has more than the limit of 64"},
		{sole(describe("F8_E8M0", "[24]", 0, 24)), `"F8_E8M0" is unsupported`},
		{sole(describe("F8_E8M0", "[24]", 0, 1<<62)), "cut short"},
		{sole(describe("F8_E4M3", "[6]", 0, 24)), "takes 6 bytes"},
		{sole(`{"dtype":"F32","shape":[6],"data_offsets":[0,24,48]}`), "two data_offsets"},
		{sole(`[]`), "wrong type"},
		{sole(`{]`), "invalid JSON"},
		{pair("y", 8), `"x" and "y" overlap`},
		{pair("y", 14), "gap of 2 bytes"},
		{pair("x", 12), `"x" is there twice`},
		{pair(`\u001b[31m\u009b\u202e`, 8), `"\x1b[31m\u009b\u202e"`},
	}
}

func otherRefusals() []refusal {
	return []refusal{
		{"", "the file is empty"},
		{"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"},
		{"\ufeffversion https://git-lfs.github.com/spec/v1\r\n", "Git LFS pointer"},
		{"\x80\x04\x95\x10\x00\x00\x00\x00\x00\x00\x00", "pickle"},
		{"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03", "decompress"},
		{"tjgg\x03\x00\x00\x00\x00\x00", "before GGUF"},
		{"\n<!DOCTYPE html><html>", "HTML"},
		{"1,2,3\n4,5,6\n", `starts with "1,2,3\n4,5,6\n"`},
		{"```json\n{\"weight_map\": {}}", "plain text"},
		{"// a café's index\n{\"weight_map\": {}}", `plain text, not a .npy, .npz, safetensors or GGUF file or a JSON index: it starts with "// a café's inde"`},
		{"\xff\xfe1\x00,\x002\x00\n\x00", `plain text, not a .npy, .npz, safetensors or GGUF file or a JSON index: it starts with "1,2\n"`},
		{"cnumpy._core.multiarray\n_reconstruct\n", "pickle"},
		{"\x93NUMPX\x01\x00\x00\x00", "header is damaged"},
		{"{\n\"weight_map\": {},\n}", "malformed at line 3"},
		{`{"model_type": "bert"}`, `no "weight_map"`},
		{`{"weight_map": {"x": "a.safete`, "cut short"},
		{`{"weight_map": {"x": 3}}`, "wrong type"},
		{`{"weight_map": {"x": "../a.safetensors"}}`, "within the index's folder"},
		{`{"weight_map": {"x": "/a.safetensors"}}`, "within the index's folder"},
		{`{"weight_map": {"x": "subject"}}`, "not a safetensors file"},
		{`{"weight_map": {"x": "."}}`, "not a regular file"},
		{`{"weight_map": {"x": "lost.safetensors"}}`, `shard "lost.safetensors"`},
	}
}

func allRefusals() []refusal {
	return slices.Concat(npyRefusals(), npzRefusals(), safetensorsRefusals(), ggufRefusals(), otherRefusals())
}

func TestRefusals(t *testing.T) {
	path := putTemp(t, "")
	for _, r := range allRefusals() {
		put(t, path, r.contents)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := readSole(path)
		runtime.ReadMemStats(&after)
		assert.ErrorContains(t, err, path+": ", "%.200q", r.contents)
		assert.ErrorContains(t, err, r.cause, "%.200q", r.contents)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20), r.cause)
	}
}

func TestEveryCutIsCalledOne(t *testing.T) {
	for _, name := range []string{"npy", "npy 3", "npz", "npz compressed", "safetensors", "gguf"} {
		contents := soundFiles()[name]
		for n := 1; n < len(contents); n++ {
			_, err := openBytes("", contents[:n], true)
			assert.ErrorContains(t, err, "cut short", "%d bytes of %s", n, name)
		}
	}
}

func TestHeadersOfAnArchiveShareOneLimit(t *testing.T) {
	if testing.Short() {
		t.Skip("inflates 100 MB")
	}
	dict := npyDict("|u1", "False", "(0,)")
	padded := zipped{name: "x.npy", contents: npyFile(2, dict+strings.Repeat(" ", maxNPYHeader-len(dict)), ""), method: zip.Deflate}
	_, err := openBytes("", zipFile(slices.Repeat([]zipped{padded}, 100)...), true)
	assert.ErrorContains(t, err, "together exceed the limit")
}

func TestNoFile(t *testing.T) {
	dir := t.TempDir()
	assert.ErrorContains(t, readSole(dir), "is a directory")
	err := readSole(filepath.Join(dir, "lost.npy"))
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.ErrorContains(t, err, "lost.npy")
	assert.NotContains(t, readSole("a\x1bb").Error(), "\x1b")
}

func TestPipeIsDroppedAtAWrongStart(t *testing.T) {
	junk := strings.NewReader(strings.Repeat("y\n", 1<<16))
	_, err := readStream(junk)
	require.ErrorContains(t, err, `starts with "y\ny\n`)
	assert.Equal(t, int64(headSize), junk.Size()-int64(junk.Len()))

	_, err = readStream(io.MultiReader(strings.NewReader(soundFiles()["npy 2"]), iotest.ErrReader(io.ErrClosedPipe)))
	assert.ErrorIs(t, err, io.ErrClosedPipe)
}

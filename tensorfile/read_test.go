package tensorfile

import (
	"archive/zip"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/x448/float16"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/tensor"
)

// soundFiles each hold [[1,2,3],[4,5,6]] in float32.
func soundFiles() map[string]string {
	bigFortran := npyFile(1, npyDict(">f4", "True", "(2, 3)"), encode(binary.BigEndian, []float32{1, 4, 2, 5, 3, 6}))
	headerOfLength := func(n int) string { return safetensorsFile(goodJSON+strings.Repeat(" ", n-len(goodJSON)), sixBytes) }
	return map[string]string{
		"npy":                    goodNPY,
		"npy 2":                  npyFile(2, npyDict("<f4", "False", "(2, 3)")+strings.Repeat(" ", 70000), sixBytes),
		"npy 3":                  npyFile(3, npyDict("<f4", "False", "(2, 3)"), sixBytes),
		"npy big-endian":         npyFile(1, npyDict(">f4", "False", "(2, 3)"), encode(binary.BigEndian, oneToSix)),
		"npy native":             npyFile(1, npyDict("=f4", "False", "(2, 3)"), encode(binary.NativeEndian, oneToSix)),
		"npy dtype by name":      npyFile(1, npyDict("float32", "False", "(2, 3)"), encode(binary.NativeEndian, oneToSix)),
		"npy Fortran":            npyFile(1, npyDict("<f4", "True", "(2, 3)"), encode(binary.LittleEndian, []float32{1, 4, 2, 5, 3, 6})),
		"npy big Fortran":        bigFortran,
		"npy Python 2":           npyFile(1, "{u'descr': u'<f4', u'fortran_order': False, u'shape': (2L, 3L)}\n", sixBytes),
		"npy another writer":     npyFile(1, `{"shape":[2,3,],"fortran_order":False , "descr" : "<f4"}`+"\x00\x00", sixBytes),
		"npy saved twice":        goodNPY + npyFile(1, npyDict("|u1", "False", "()"), "7"),
		"npz":                    zipFile(zipped{name: "x.npy", contents: goodNPY}),
		"npz compressed":         zipFile(zipped{name: "x.npy", contents: goodNPY, method: zip.Deflate}),
		"npz big Fortran":        zipFile(zipped{name: "x.npy", contents: bigFortran}),
		"npz appended to":        zipFile(zipped{name: "x.npy", contents: "old"}, zipped{name: "x.npy", contents: goodNPY}),
		"npz zipped on a Mac":    zipFile(zipped{name: "d/"}, zipped{name: "d/X.NPY", contents: goodNPY}, zipped{name: "__MACOSX/d/._X.npy", contents: "?"}),
		"npy one letter":         npyFile(1, npyDict("<f", "False", "(2, 3)"), sixBytes),
		"npz bzip2":              zipFile(zipped{name: "x.npy", contents: goodNPY, method: zipBzip2}),
		"npz with no suffix":     zipFile(zipped{name: "x", contents: goodNPY, method: zip.Deflate}, zipped{name: "README", contents: "some words"}),
		"gguf":                   goodGGUF().String(),
		"gguf 2":                 goodGGUF().with(func(g *gguf) { g.version = 2 }),
		"gguf with a vocabulary": goodGGUF().with(func(g *gguf) { g.keys = everyKey(g) }),
		"gguf big-endian": goodGGUF().with(func(g *gguf) {
			g.order, g.tensors[0].data = binary.BigEndian, encode(binary.BigEndian, oneToSix)
			g.keys = everyKey(g)
		}),
		"safetensors with unknown keys": safetensorsFile(
			`{"__metadata__":null,"\u0078":{"dtype":"F32","DType":"I32","Shape":[6],"more":[{"]":"\"}"}],"shape":[2,3],"data_offsets":[0,24]}}`, sixBytes),
		"safetensors": safetensorsFile(goodJSON, sixBytes),
		"safetensors with metadata and indents": safetensorsFile(
			"\n {\"__metadata__\": {\"format\": \"pt\"},\r\n\t"+goodJSON[1:]+"\n", sixBytes),
		"safetensors that starts like JSON":     headerOfLength('{'),
		"safetensors that starts like a pickle": headerOfLength(0x0280),
		"safetensors that starts like UTF-16":   headerOfLength(0xfeff),
	}
}

func TestSoundFiles(t *testing.T) {
	for name, contents := range soundFiles() {
		t.Run(name, func(t *testing.T) {
			assertTensor(t, mustOpen(t, putTemp(t, contents)), "", oneToSix, 2, 3)

			unmapped, err := openBytes("", contents, false)
			require.NoError(t, err)
			defer unmapped.Close()
			assertTensor(t, unmapped, "", oneToSix, 2, 3)

			src, err := readStream(iotest.HalfReader(strings.NewReader(contents)))
			require.NoError(t, err)
			piped := &File{sources: []*source{src}}
			defer piped.Close()
			require.NoError(t, piped.list(src))
			assertTensor(t, piped, "", oneToSix, 2, 3)
		})
	}
}

func TestSuffixDoesNotMatter(t *testing.T) {
	for _, name := range []string{"a.NPY", "a", "a.safetensors", "a b é.npz"} {
		assertTensor(t, mustOpen(t, put(t, filepath.Join(t.TempDir(), name), goodNPY)), "", oneToSix, 2, 3)
	}
}

func checkCodes[T tensor.Element](t *testing.T, npyCode, safetensorsCode string, values ...T) {
	t.Helper()
	little := encode(binary.LittleEndian, values)
	files := []string{
		npyFile(1, npyDict("<"+npyCode, "False", "(2,)"), little),
		npyFile(1, npyDict(">"+npyCode, "False", "(2,)"), encode(binary.BigEndian, values)),
	}
	if npyCode == "" {
		files = nil
	}
	if safetensorsCode != "" {
		files = append(files, safetensorsFile(`{"x":`+describe(safetensorsCode, "[2]", 0, int64(len(little)))+`}`, little))
	}
	for _, contents := range files {
		assertTensor(t, mustOpen(t, putTemp(t, contents)), "", values, 2)
	}
}

func TestEveryDType(t *testing.T) {
	checkCodes(t, "b1", "BOOL", true, false)
	checkCodes[int8](t, "i1", "I8", -1, 2)
	checkCodes[int16](t, "i2", "I16", -300, 2)
	checkCodes[int32](t, "i4", "I32", -70000, 2)
	checkCodes[int64](t, "i8", "I64", -1<<40, 2)
	checkCodes[uint8](t, "u1", "U8", 255, 2)
	checkCodes[uint16](t, "u2", "U16", 65000, 2)
	checkCodes[uint32](t, "u4", "U32", 1<<31, 2)
	checkCodes[uint64](t, "u8", "U64", 1<<63, 2)
	checkCodes[float16.Float16](t, "f2", "F16", 0x3c01, 0xc000)
	checkCodes[tensor.BF16](t, "", "BF16", 0x3f81, 0xc000)
	checkCodes[float32](t, "f4", "F32", 0.1, -2)
	checkCodes(t, "f8", "F64", 0.1, -2)
	checkCodes[complex64](t, "c8", "C64", 0.1+2i, -3i)
	checkCodes(t, "c16", "", 0.1+2i, -3i)
}

func TestOddShapes(t *testing.T) {
	open := func(fortran, shape, data string) *File {
		return mustOpen(t, putTemp(t, npyFile(1, npyDict("|u1", fortran, shape), data)))
	}
	assertTensor(t, open("False", "()", "\x07"), "", []uint8{7})
	assertTensor(t, open("True", "()", "\x07"), "", []uint8{7})
	assertTensor(t, open("True", "(3, 0)", ""), "", []uint8{}, 3, 0)
	assertTensor(t, open("True", "(2, 1, 3)", "adbecf"), "", []uint8("abcdef"), 2, 1, 3)
	assertTensor(t, open("False", "("+strings.Repeat("1,", 12)+")", "a"), "", []uint8("a"), 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)

	f := mustOpen(t, putTemp(t, safetensorsFile(`{"scalar":`+describe("U8", "[]", 0, 1)+`,"empty":`+describe("F32", "[0,4]", 0, 0)+`}`, "a")))
	assertTensor(t, f, "scalar", []uint8("a"))
	assertTensor(t, f, "empty", []float32{}, 0, 4)

	for _, nothing := range []string{safetensorsFile("{}", ""), zipFile()} {
		_, err := mustOpen(t, putTemp(t, nothing)).Tensor("")
		assert.ErrorContains(t, err, "holds no tensors")
	}
}

func TestOneUnsupportedTensorLeavesTheRest(t *testing.T) {
	deep := strings.Repeat("1,", 12) + "1"
	for _, contents := range []string{
		safetensorsFile(`{"deep":`+describe("U8", "["+deep+"]", 0, 1)+`,"odd":`+describe("F4", "[4]", 1, 3)+
			`,"x":`+describe("F32", "[2,3]", 3, 27)+`}`, "abc"+sixBytes),
		zipFile(
			zipped{name: "x.npy", contents: goodNPY},
			zipped{name: "odd.npy", contents: npyFile(1, npyDict("|O", "False", "(4,)"), "pickle")},
			zipped{name: "deep.npy", contents: npyFile(1, npyDict("|u1", "False", "("+deep+")"), "a")}),
	} {
		f := mustOpen(t, putTemp(t, contents))
		assertTensor(t, f, "x", oneToSix, 2, 3)
		entries := f.Entries()
		require.Len(t, entries, 3)
		assert.ErrorIs(t, entries[0].Err, errors.ErrUnsupported)
		assert.ErrorContains(t, entries[0].Err, "rank is 13")
		assert.Equal(t, []int{4}, entries[1].Shape)
		assert.Equal(t, Entry{Name: "x", DType: tensor.Float32, Shape: []int{2, 3}}, entries[2])
		_, err := f.Tensor("odd")
		assert.ErrorIs(t, err, errors.ErrUnsupported)
		assert.ErrorContains(t, err, `subject: tensor "odd": the dtype`)
	}
}

func TestNames(t *testing.T) {
	var members []zipped
	for _, name := range strings.Fields("a b c d e f g h i layer:0/weight z") {
		members = append(members, zipped{name: name + ".npy", contents: goodNPY})
	}
	f := mustOpen(t, putTemp(t, zipFile(members...)))
	assertTensor(t, f, "layer:0/weight", oneToSix, 2, 3)
	_, err := f.Tensor("")
	assert.ErrorContains(t, err, `it holds 11 tensors, so a name is needed: "a", "b"`)
	_, err = f.Tensor("layer")
	assert.ErrorContains(t, err, `"i", "layer:0/weight", "z" and 3 more`)
	_, err = mustOpen(t, putTemp(t, goodNPY)).Tensor("x")
	assert.ErrorContains(t, err, "its one tensor has no name")
}

func TestOtherSpellingsOfDTypes(t *testing.T) {
	for descr, want := range map[string]tensor.DType{
		"?": tensor.Bool, "|b": tensor.Int8, "B": tensor.Uint8, "<h": tensor.Int16, "<H": tensor.Uint16, "<i": tensor.Int32,
		"<I": tensor.Uint32, "<l": tensor.Int64, "<q": tensor.Int64, "<Q": tensor.Uint64, "<e": tensor.Float16, "<d": tensor.Float64,
		"<F": tensor.Complex64, "<D": tensor.Complex128, "double": tensor.Float64, "bfloat16": tensor.BFloat16,
	} {
		f := mustOpen(t, putTemp(t, npyFile(1, npyDict(descr, "False", "()"), strings.Repeat("a", want.Size()))))
		assert.Equal(t, want, must(f.Tensor("")).DType(), descr)
	}
}

func TestAnyNonzeroByteIsTrue(t *testing.T) {
	f := mustOpen(t, putTemp(t, npyFile(1, npyDict("|b1", "False", "(4,)"), "\xff\x00\x02\x01")))
	values := must(tensor.Values[bool](cpu.Stream(), must(f.Tensor(""))))
	assert.Equal(t, "\x01\x00\x01\x01", string(must(tensor.Vector(values).Bytes(cpu.Stream()))))
}

func TestNoMemberHidesAnother(t *testing.T) {
	names := map[string]string{"a.npy": "a", "a.NPY": "a.NPY", "b": "b", "b.npy": "b.npy", "b.npy.npy": "b.npy.npy", "c.weight": "c.weight", "d.NPY": "d"}
	var members []zipped
	for _, name := range slices.Sorted(maps.Keys(names)) {
		members = append(members, zipped{name: name, contents: npyFile(1, npyDict("|u1", "False", fmt.Sprintf("(%d,)", len(name))), name)})
	}
	for range 2 {
		f := mustOpen(t, putTemp(t, zipFile(members...)))
		assert.Len(t, f.Entries(), len(names))
		for member, name := range names {
			assertTensor(t, f, name, []uint8(member), len(member))
		}
		slices.Reverse(members)
	}
}

func TestFloat8(t *testing.T) {
	f := mustOpen(t, putTemp(t, safetensorsFile(`{"a":`+describe("F8_E4M3", "[1,2]", 0, 2)+`,"b":`+describe("F8_E5M2", "[1]", 2, 3)+`}`, "abc")))
	assert.Equal(t, []Entry{
		{Name: "a", DType: tensor.Uint8, Shape: []int{1, 2}, Format: tensor.E4M3},
		{Name: "b", DType: tensor.Uint8, Shape: []int{1}, Format: tensor.E5M2},
	}, f.Entries())
	assertTensor(t, f, "a", []uint8("ab"), 1, 2)
}

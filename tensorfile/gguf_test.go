package tensorfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// A gguf describes a file to make.
type gguf struct {
	order     binary.ByteOrder
	version   uint32
	alignment int
	keys      []string
	tensors   []ggufTensor
}

type ggufTensor struct {
	name  string
	dims  []uint64 // the fastest first
	id    uint32
	data  string
	shift int64 // falsifies the offset
}

func goodGGUF() *gguf {
	return &gguf{binary.LittleEndian, 3, 32, nil, []ggufTensor{{name: "x", dims: []uint64{3, 2}, data: sixBytes}}}
}

func (g *gguf) with(edit func(*gguf)) string {
	edit(g)
	return g.String()
}

// fields encodes numbers and strings.
func (g *gguf) fields(values ...any) string {
	var text strings.Builder
	for _, v := range values {
		if s, ok := v.(string); ok {
			text.WriteString(encode(g.order, uint64(len(s))) + s)
		} else {
			text.WriteString(encode(g.order, v))
		}
	}
	return text.String()
}

func (g *gguf) key(name string, valueType uint32, value ...any) string {
	return g.fields(name, valueType) + g.fields(value...)
}

// String returns the file, with no padding after its last tensor.
func (g *gguf) String() string {
	pad := func(text string) string { return text + strings.Repeat("\x00", len(padding(len(text), g.alignment))) }
	header := ggufMagic + g.fields(g.version, uint64(len(g.tensors)), uint64(len(g.keys))) + strings.Join(g.keys, "")
	data := ""
	for _, x := range g.tensors {
		data = pad(data)
		header += g.fields(x.name, uint32(len(x.dims)), x.dims, x.id, int64(len(data))+x.shift)
		data += x.data
	}
	if len(g.tensors) == 0 {
		return header
	}
	return pad(header) + data
}

func everyKey(g *gguf) []string {
	g.alignment = 64
	return []string{
		g.key("u8", 0, uint8(200)), g.key("i8", 1, int8(-2)), g.key("u16", 2, uint16(300)), g.key("i16", 3, int16(-300)),
		g.key("general.alignment", 4, uint32(64)), g.key("i32", 5, int32(-5)), g.key("f32", 6, float32(0.1)), g.key("bool", 7, true),
		g.key("tokens", 9, uint32(8), uint64(3), "a", "", "é"), g.key("scores", 9, uint32(6), uint64(2), []float32{1, 2}),
		g.key("nested", 9, uint32(9), uint64(2), uint32(8), uint64(1), "a", uint32(0), uint64(0)),
		g.key("name", 8, "é"), g.key("u64", 10, uint64(1<<63)), g.key("i64", 11, int64(-1)), g.key("f64", 12, 0.1),
	}
}

var everyKeysText = map[string]string{
	"u8": "200", "i8": "-2", "u16": "300", "i16": "-300", "general.alignment": "64", "i32": "-5", "f32": "0.1", "bool": "true",
	"name": "é", "u64": "9223372036854775808", "i64": "-1", "f64": "0.1",
}

func ggufRefusals() []refusal {
	le := goodGGUF()
	overwrite := func(at int, value any) string {
		good, field := goodGGUF().String(), le.fields(value)
		return good[:at] + field + good[at+len(field):]
	}
	keyed := func(keys ...string) string { return goodGGUF().with(func(g *gguf) { g.keys = keys }) }
	sole := func(x ggufTensor) string { return goodGGUF().with(func(g *gguf) { g.tensors[0] = x }) }
	pair := func(name string, shift int64) string {
		return goodGGUF().with(func(g *gguf) {
			g.tensors = append(g.tensors, ggufTensor{name, []uint64{1}, 24, strings.Repeat("a", 1+int(max(shift, 0))), shift})
		})
	}
	aligned := func(n uint32) string { return le.key(keyAlignment, ggufUint32, n) }
	return []refusal{
		{overwrite(4, uint32(1)), "version is 1, not 2 or 3"},
		{overwrite(8, uint64(1<<63)), "it needs 9223372036854775808 tensors"},
		{overwrite(8, uint64(0)), "describes 0 bytes of data, but 88 follow"},
		{overwrite(16, uint64(1<<40)), "it needs 1099511627776 keys"},
		{overwrite(24, int64(-1)), "it needs 18446744073709551615 bytes"},
		{overwrite(33, uint32(1<<31)), "rank is 2147483648"},
		{keyed(le.key("a\x1b", 13)), `key "a\x1b": the type 13`},
		{keyed(le.key("a", ggufArray, uint32(ggufUint64), uint64(1<<61))), "it needs 2305843009213693952 values"},
		{keyed(le.key("a", ggufArray, uint32(ggufString), uint64(1), uint64(1<<32))), "it needs 4294967296 bytes"},
		{keyed(le.key("a", ggufArray) + strings.Repeat(le.fields(uint32(ggufArray), uint64(1)), 40)), "nest more than 32"},
		{keyed(aligned(0)), "the value 0 is out of range"},
		{keyed(aligned(1 << 31)), "cut short"},
		{keyed(aligned(32), aligned(32)), "twice"},
		{keyed(le.key(keyAlignment, ggufString, "32")), "must be an integer"},
		{goodGGUF().with(func(g *gguf) { g.order = binary.BigEndian; g.keys = []string{g.key(keyAlignment, ggufArray)} }), "must be an integer"},
		{keyed(le.key(keySplitCount, ggufUint16, uint16(60000))), "60000 parts, above the limit"},
		{sole(ggufTensor{"x", []uint64{48, 1}, 8, sixBytes, 0}), "a row of 48 values is not whole blocks of q8_0"},
		{sole(ggufTensor{"x", nil, 8, sixBytes, 0}), "no rows"},
		{sole(ggufTensor{"x", []uint64{1 << 30, 1 << 30, 1 << 30}, 0, sixBytes, 0}), "overflows"},
		{sole(ggufTensor{"x", []uint64{1 << 63}, 0, sixBytes, 0}), "negative"},
		{sole(ggufTensor{"x", []uint64{3, 3}, 0, sixBytes, 0}), `tensor "x" takes 36 bytes from byte 0 of the data, but only 24`},
		{sole(ggufTensor{"x", []uint64{3, 2}, 0, sixBytes, -32}), "wrong about its offsets"},
		{sole(ggufTensor{"x", []uint64{1}, 0, sixBytes + sixBytes, 0}), "describes 32 bytes of data, but 48 follow"},
		{sole(ggufTensor{"x", []uint64{32}, 39, sixBytes, 0}), "the ggml type mxfp4 is unsupported"},
		{pair("x", 0), `"x" is there twice`},
		{pair("y", -32), "overlaps"},
		{pair("y", 1), "not a multiple of the alignment"},
		{pair("y", 32), "gap of 32 bytes"},
		{goodGGUF().with(func(g *gguf) {
			g.order, g.tensors[0] = binary.BigEndian, ggufTensor{"x", []uint64{32}, 2, sixBytes[:18], 0}
		}), "big-endian q4_0 is unsupported"},
	}
}

func TestGGUFTypes(t *testing.T) {
	types := []struct {
		id       uint32
		name     string
		rowBytes int // for 256 values
	}{
		{0, "float32", 1024}, {1, "float16", 512}, {28, "float64", 2048}, {30, "bfloat16", 512},
		{24, "int8", 256}, {25, "int16", 512}, {26, "int32", 1024}, {27, "int64", 2048}, {99, "", 77},
		{2, "q4_0", 144}, {3, "q4_1", 160}, {6, "q5_0", 176}, {7, "q5_1", 192}, {8, "q8_0", 272}, {10, "q2_k", 84},
		{11, "q3_k", 110}, {12, "q4_k", 144}, {13, "q5_k", 176}, {14, "q6_k", 210}, {20, "iq4_nl", 144}, {23, "iq4_xs", 136},
	}
	g := goodGGUF()
	g.tensors = nil
	for i, c := range types {
		g.tensors = append(g.tensors, ggufTensor{fmt.Sprintf("%02d", i), []uint64{256, 3}, c.id, strings.Repeat(string(rune('a'+i)), 3*c.rowBytes), 0})
	}
	f := mustOpen(t, putTemp(t, g.String()))
	require.Len(t, f.Entries(), len(types))
	for i, e := range f.Entries() {
		switch c := types[i]; {
		case c.name == "":
			assert.ErrorIs(t, e.Err, errors.ErrUnsupported)
			assert.Equal(t, []int{3, 256}, e.Shape)
			continue
		case e.Format == tensor.Plain:
			assert.Equal(t, Entry{Name: e.Name, DType: must(tensor.ParseDType(c.name)), Shape: []int{3, 256}}, e)
		default:
			assert.Equal(t, Entry{Name: e.Name, DType: tensor.Uint8, Shape: []int{3, c.rowBytes}, Format: must(tensor.ParseFormat(c.name))}, e)
		}
		assert.Equal(t, g.tensors[i].data, string(must(must(f.Tensor(e.Name)).Bytes(cpu.Stream()))))
	}
}

func TestGGUFHeaderLimit(t *testing.T) {
	r := ggufReader{text: make([]byte, 100), fileSize: 1 << 32}
	r.bytes(maxHeader + 1)
	assert.ErrorContains(t, r.err, "above the limit of 100000000 bytes")
}

// splitPart returns one of three parts. The first has no tensor, and the others one each.
func splitPart(number uint16, name string) string {
	return goodGGUF().with(func(g *gguf) {
		g.keys = []string{g.key(keySplitNumber, 2, number), g.key(keySplitCount, 2, uint16(3)), g.key(keySplitTensors, 5, int32(2))}
		if g.tensors[0].name = name; name == "" {
			g.tensors = nil
		}
	})
}

func TestSplitGGUF(t *testing.T) {
	dir := t.TempDir()
	first := put(t, filepath.Join(dir, "m-00001-of-00003.gguf"), splitPart(0, ""))
	second := put(t, filepath.Join(dir, "m-00002-of-00003.gguf"), splitPart(1, "b"))
	third := put(t, filepath.Join(dir, "m-00003-of-00003.gguf"), splitPart(2, "c"))
	assertTensor(t, mustOpen(t, first), "b", oneToSix, 2, 3)
	assertTensor(t, mustOpen(t, third), "", oneToSix, 2, 3)
	_, err := mustOpen(t, put(t, filepath.Join(dir, "renamed"), splitPart(0, ""))).Tensor("b")
	assert.ErrorContains(t, err, "name ends in -00001-of-00003.gguf")

	failure := func() error {
		f := mustOpen(t, first)
		assertTensor(t, f, "b", oneToSix, 2, 3)
		assert.ErrorContains(t, f.Entries()[1].Err, `part 3 of 3, "m-00003-of-00003.gguf"`)
		_, err := f.Tensor("c")
		assert.ErrorContains(t, err, `no tensor is called "c", unless it is in part 3 of 3`)
		return err
	}
	for _, r := range []refusal{
		{splitPart(2, "c")[:100], "cut short"}, {splitPart(1, "c"), "calls itself part 2 of 3"}, {splitPart(2, "b"), "twice"},
		{goodNPY, "not a GGUF file"}, {"version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
	} {
		put(t, third, r.contents)
		assert.ErrorContains(t, failure(), r.cause)
	}
	put(t, third, splitPart(2, ""))
	assert.ErrorContains(t, readSole(first), "claims 2 tensors, but its 3 parts hold 1")
	require.NoError(t, os.Remove(third))
	assert.ErrorIs(t, failure(), fs.ErrNotExist)

	elsewhere := filepath.Join(filepath.Dir(second), "mine", "model.gguf")
	link(t, first, elsewhere)
	assertTensor(t, mustOpen(t, elsewhere), "b", oneToSix, 2, 3)
}

// BenchmarkTenRowsOfAGGUF opens a model with 150,000 tokens and as many merges.
func BenchmarkTenRowsOfAGGUF(b *testing.B) {
	const vocabulary, width, rowBytes = 150_000, 1024, 1024 / 32 * 34
	g := goodGGUF()
	tokens := []any{uint32(ggufString), uint64(vocabulary)}
	for i := range vocabulary {
		tokens = append(tokens, fmt.Sprint("tok", i))
	}
	g.keys = []string{g.key("tokenizer.ggml.tokens", ggufArray, tokens...), g.key("tokenizer.ggml.merges", ggufArray, tokens...)}
	g.tensors[0] = ggufTensor{name: "token_embd.weight", dims: []uint64{width, vocabulary}, id: 8}
	path := putTemp(b, g.String())
	require.NoError(b, os.Truncate(path, int64(len(g.String()))+vocabulary*rowBytes))
	index := make([]int32, 10)
	for i := range index {
		index[i] = int32(i * vocabulary / 10)
	}
	for b.Loop() {
		f := must(Open(path))
		must(ops.Gather(cpu.Stream(), must(f.Tensor("")), tensor.Vector(index), 0, ops.Decode(tensor.Q8_0))).Free()
		require.NoError(b, f.Close())
	}
}

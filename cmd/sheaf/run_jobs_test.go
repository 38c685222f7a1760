package main

import (
	"encoding/binary"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/x448/float16"

	"github.com/sheaf/sheaf/tensor"
)

func TestFlagsOfWholeJobs(t *testing.T) {
	inExampleFolder(t)
	saveTensor(t, "first.npy", tensor.Vector([]int32{0, 1, 4}))
	saveTensor(t, "pairs.npy", tensorOf(t, []int32{0, 0, 0, 2}, 2, 2))
	saveTensor(t, "part.npy", tensor.Vector([]int32{1, 2}))
	for line, want := range map[string]string{
		"scatter --x table.npy --index ids.npy --updates rows.npy --combine=mean --exclude-self": "[[0 1 2 ] [10 11 12 ] [20 21 22 ] [25 35 45]]",
		"embedding_bag --x table.npy --index pairs.npy --tables first.npy --mode=sum":            "[[[0 2 4] [40 42 44]]]",
		"embedding_bag --x table.npy --index ids.npy --offsets part.npy --window --mode=sum":     "[[30 31 32]]",
		"gather_grad --x table.npy --index ids.npy --grad rows.npy --rate=2":                     "[[0 1 2] [10 11 12] [20 21 22] [20 17 14]]",
		"embedding_bag_grad --x table.npy --index pairs.npy --grad rows.npy --mode=sum --rate=1": "[[-6 -8 -10] [10 11 12] [16 16 16] [30 31 32]]",
	} {
		assert.Equal(t, want, printed(t, "run "+line), line)
	}
}

func TestAdagradReplacesTheTableAndItsState(t *testing.T) {
	inExampleFolder(t)
	saveTensor(t, "h.npy", tensorOf(t, make([]float32, 12), 4, 3))
	assert.Equal(t, "[[0 1 2] [10 11 12] [20 21 22] [27 28 29]] [[0 0 0] [0 0 0] [0 0 0] [25 49 81]]", printed(t,
		"run gather_grad --x table.npy --index ids.npy --grad rows.npy --rate=3 --state h.npy --epsilon=0 -o table.npy -o h.npy",
		"show --values table.npy", "show --values h.npy"))
}

func TestUsageOfATrainingStep(t *testing.T) {
	const step = "run gather_grad --index a --grad b "
	for line, cause := range map[string]string{
		step + "--rate=1":                                      "needs --x with --rate",
		step + "--x c":                                         "takes --x only with --rate",
		step + "--x c --rate=nan":                              "not a finite number",
		step + "--x c --rate=1 --state d":                      "needs --epsilon with --state",
		step + "--x c --rate=1 --epsilon=0":                    "needs --state with --epsilon",
		step + "--shape=1 --state d --epsilon=0":               "needs --rate with --state",
		step + "--x c --rate=1 --state d --epsilon=0 -o a.npy": "has 1 for 2",
		"run group --index a --bound=2 -o a.npy":               "has 1 for 3",
		"run gather --x a --index b --biases c":                "needs --scales with --biases",
		"run gather --x a --index b --decode=q9":               "the formats are plain, q8_0",
		"run roll --x a --shifts=1 --decode=q8_0":              "roll cannot decode",
	} {
		assertFails(t, exitUsage, line, cause)
	}
}

// putQuantised writes a.gguf, whose row r holds r/2 times 0 to 31 in q8_0, and
// a.safetensors, which holds [1, 2, 3, 4] as a column in float8.
func putQuantised(t *testing.T, rows int) {
	le := binary.LittleEndian
	gguf := le.AppendUint64(le.AppendUint64(le.AppendUint32([]byte("GGUF"), 3), 1), 0)
	gguf = le.AppendUint32(append(le.AppendUint64(gguf, 1), 'w'), 2)
	gguf = le.AppendUint64(le.AppendUint32(le.AppendUint64(le.AppendUint64(gguf, 32), uint64(rows)), 8), 0)
	gguf = append(gguf, make([]byte, -len(gguf)&31)...)
	for r := range rows {
		gguf = le.AppendUint16(gguf, float16.Fromfloat32(float32(r)/2).Bits())
		for i := range byte(32) {
			gguf = append(gguf, i)
		}
	}
	require.NoError(t, os.WriteFile("a.gguf", gguf, 0o666))
	header := `{"w":{"dtype":"F8_E4M3","shape":[4,1],"data_offsets":[0,4]}}`
	require.NoError(t, os.WriteFile("a.safetensors", append(le.AppendUint64(nil, uint64(len(header))), header+"\x38\x40\x44\x48"...), 0o666))
}

func TestFileNamesItsFormat(t *testing.T) {
	inExampleFolder(t)
	putQuantised(t, 5)
	saveTensor(t, "bytes.npy", tensorOf(t, []uint8{1, 2, 3, 0x21}, 4, 1))
	for line, want := range map[string]string{
		"gather --x a.gguf:w --index last.npy --from-end":                                             "[[" + evens + "]]",
		"gather --x a.safetensors --index ids.npy":                                                    "[[4] [4]]",
		"gather --x a.safetensors --index ids.npy --decode=e4m3 --scales picked.npy":                  "[[32] [32]]",
		"gather --x a.safetensors --index ids.npy --decode=plain":                                     "[[72] [72]]",
		"roll --x a.safetensors --shifts=1 --decode=plain":                                            "[[72] [56] [64] [68]]",
		"gather --x bytes.npy --index ids.npy --decode=uint4 --scales picked.npy --biases picked.npy": "[[16 24] [16 24]]",
	} {
		assert.Equal(t, want, printed(t, "run "+line), line)
	}
	for line, cause := range map[string]string{
		"roll --x a.gguf --shifts=1":                                           "--x: a.gguf: the tensor is in q8_0, which roll cannot decode",
		"gather --x table.npy --index a.safetensors":                           "--index: a.safetensors: the tensor is in e4m3",
		"gather --x a.safetensors --index ids.npy --decode=e5m2":               "is in e4m3, but --decode says e5m2",
		"gather --x a.safetensors --index ids.npy --decode=plain --as=float32": "uint8",
	} {
		assertFails(t, exitFailure, "run "+line, cause)
	}
}

const evens = "0 2 4 6 8 10 12 14 16 18 20 22 24 26 28 30 32 34 36 38 40 42 44 46 48 50 52 54 56 58 60 62"

func TestShowDecodes(t *testing.T) {
	t.Chdir(t.TempDir())
	putQuantised(t, 101)
	assert.Equal(t, "NAME DTYPE SHAPE SIZE w q8_0 [101,32] 34 KiB", printed(t, "show a.gguf")) // 3.4
	assert.Equal(t, "NAME DTYPE SHAPE SIZE w e4m3 [4,1] 4 B", printed(t, "show a.safetensors"))
	assert.Equal(t, "[[1] [2] [3] [4]]", printed(t, "show --values a.safetensors"))
	lines := strings.Split(sheaf("show", "--values", "a.gguf").stdout, "\n")
	require.Len(t, lines, 8)
	assert.Equal(t, " [0.0000e+00 5.0000e+01 1.0000e+02 ... 1.4500e+03 1.5000e+03 1.5500e+03]]", lines[6])
}

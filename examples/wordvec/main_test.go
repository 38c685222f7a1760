package main

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/examples/internal/words"
	"github.com/sheaf/sheaf/examples/internal/words/wordstest"
	"github.com/sheaf/sheaf/tensor"
)

func lines(t *testing.T, path string, queries ...string) []string {
	var out strings.Builder
	require.NoError(t, words.Run(&out, learn, "cpu", path, queries))
	return strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
}

// The hash holds every port and instruction set to the same bits.
func TestMadeText(t *testing.T) {
	out := lines(t, wordstest.Saved(t, wordstest.Text()), "Red", "cat")
	require.Len(t, out, 5)
	assert.ElementsMatch(t, append([]string{"red:"}, wordstest.Colours[1:]...), strings.Fields(out[0]))
	assert.ElementsMatch(t, append([]string{"cat:"}, wordstest.Animals[1:]...), strings.Fields(out[1]))
	assert.Regexp(t, `^device: cpu:\w+$`, out[2])
	assert.Regexp(t, `^time: .* for 4900 tokens of 26 words$`, out[3])
	assert.Equal(t, "sha256: 8399aeb553d5bbdf0e9b075a3eebe0eedc34dfd1c11326f463a4d8791651e54b", out[4])
}

func TestOpticks(t *testing.T) {
	if _, err := os.Stat(words.OpticksPath()); err != nil || testing.Short() {
		t.Skip("needs time, and the text that ships with Go")
	}
	out := lines(t, "")
	assert.Subset(t, strings.Fields(out[0]), []string{"red:", "blue", "green", "violet", "yellow"})
	assert.Regexp(t, `^sha256: [0-9a-f]{64}$`, out[len(out)-1])
}

// plainLearn is learn in plain loops.
func plainLearn(t *testing.T, text *words.Corpus) []float32 {
	random, err := randomVectors(cpu.Stream(), text.Counts)
	require.NoError(t, err)
	signatures, err := tensor.Values[float32](cpu.Stream(), random)
	require.NoError(t, err)
	sums, n := make([]float32, len(signatures)), len(text.Tokens)
	for c := range width {
		for _, offset := range []int{-3, -2, -1, 1, 2, 3} {
			for i, id := range text.Tokens {
				sums[int(id)*width+c] += signatures[int(text.Tokens[(i-offset+n)%n])*width+c]
			}
		}
		var column []float32
		for id := range text.Words {
			column = append(column, sums[id*width+c])
		}
		for id, count := range text.Counts {
			sums[id*width+c] -= float32(float32(count) / float32(n) * pairwiseSum(column))
		}
	}
	return sums
}

func pairwiseSum(terms []float32) float32 {
	if len(terms) == 1 {
		return terms[0]
	}
	half := 1
	for 2*half < len(terms) {
		half *= 2
	}
	return pairwiseSum(terms[:half]) + pairwiseSum(terms[half:])
}

func TestSameBitsAsPlainLoops(t *testing.T) {
	text := words.NewCorpus(wordstest.Text())
	want := plainLearn(t, text)
	for _, isa := range []cpu.ISA{cpu.Generic, cpu.Auto} {
		for _, workers := range []int{1, 7} {
			dev, err := cpu.New(workers, isa)
			require.NoError(t, err)
			s, err := dev.Stream()
			require.NoError(t, err)
			got, err := learn(io.Discard, s, text)
			require.NoError(t, err)
			assert.Equal(t, want, got, "%s with %d workers", dev.Info().Name, workers)
			require.NoError(t, dev.Close())
		}
	}
}

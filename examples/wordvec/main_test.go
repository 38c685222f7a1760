package main

import (
	"go/build"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/tensor"
)

var (
	colours = strings.Fields("red orange yellow green blue indigo violet")
	animals = strings.Fields("cat dog fox owl hen cow elk")
)

// madeText uses the colours in one way and the animals in another.
// It is longer than a batch.
func madeText() string {
	random := rand.NewPCG(2, 2)
	var text strings.Builder
	for range 350 {
		text.WriteString("We painted it " + colours[random.Uint64()%7] + ", all over again.\n")
		text.WriteString("Then a hungry " + animals[random.Uint64()%7] + " ate its dinner.\n")
	}
	return text.String()
}

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "text.txt")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func lines(t *testing.T, path string, words ...string) []string {
	var out strings.Builder
	require.NoError(t, run(&out, "cpu", path, words))
	return strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
}

// The hash holds every port and instruction set to the same bits.
func TestMadeText(t *testing.T) {
	out := lines(t, saved(t, madeText()), "Red", "cat")
	require.Len(t, out, 5)
	assert.ElementsMatch(t, append([]string{"red:"}, colours[1:]...), strings.Fields(out[0]))
	assert.ElementsMatch(t, append([]string{"cat:"}, animals[1:]...), strings.Fields(out[1]))
	assert.Regexp(t, `^device: cpu:\w+$`, out[2])
	assert.Regexp(t, `^time: .* for 4900 tokens of 26 words$`, out[3])
	assert.Equal(t, "sha256: 8399aeb553d5bbdf0e9b075a3eebe0eedc34dfd1c11326f463a4d8791651e54b", out[4])
}

func TestOpticks(t *testing.T) {
	if _, err := os.Stat(opticksPath()); err != nil || testing.Short() {
		t.Skip("needs time, and the text that ships with Go")
	}
	out := lines(t, "")
	assert.Subset(t, strings.Fields(out[0]), []string{"red:", "blue", "green", "violet", "yellow"})
	assert.Regexp(t, `^sha256: [0-9a-f]{64}$`, out[len(out)-1])
}

// plainLearn is learn in plain loops.
func plainLearn(t *testing.T, text *corpus) []float32 {
	random, err := randomVectors(cpu.Stream(), text.counts)
	require.NoError(t, err)
	signatures, err := tensor.Values[float32](cpu.Stream(), random)
	require.NoError(t, err)
	sums, n := make([]float32, len(signatures)), len(text.tokens)
	for c := range width {
		for _, offset := range []int{-3, -2, -1, 1, 2, 3} {
			for i, id := range text.tokens {
				sums[int(id)*width+c] += signatures[int(text.tokens[(i-offset+n)%n])*width+c]
			}
		}
		var column []float32
		for id := range text.words {
			column = append(column, sums[id*width+c])
		}
		for id, count := range text.counts {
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
	text := newCorpus(madeText())
	want := plainLearn(t, text)
	for _, isa := range []cpu.ISA{cpu.Generic, cpu.Auto} {
		for _, workers := range []int{1, 7} {
			dev, err := cpu.New(workers, isa)
			require.NoError(t, err)
			s, err := dev.Stream()
			require.NoError(t, err)
			got, err := learn(s, text)
			require.NoError(t, err)
			assert.Equal(t, want, got, "%s with %d workers", dev.Info().Name, workers)
			require.NoError(t, dev.Close())
		}
	}
}

func TestEncodings(t *testing.T) {
	for _, saved := range []string{
		"Café au\r\nlait", "\ufeffcafé, au lait", "caf\xe9 au lait", "\xabcafé au lait\xbb",
		"\xff\xfec\x00a\x00f\x00\xe9\x00 \x00a\x00u\x00 \x00l\x00a\x00i\x00t\x00",
		"\xfe\xff\x00c\x00a\x00f\x00\xe9\x00 \x00a\x00u\x00 \x00l\x00a\x00i\x00t",
	} {
		assert.Equal(t, []string{"café", "au", "lait"}, newCorpus(decode([]byte(saved))).words, "%q", saved)
	}
}

func TestCommonestWordIsTheLastResort(t *testing.T) {
	assert.Equal(t, "b: a", lines(t, saved(t, strings.Repeat("a b b ", 10)))[0])
}

func TestBadInput(t *testing.T) {
	var out strings.Builder
	good := saved(t, madeText())
	assert.ErrorContains(t, run(&out, "cpu", good, []string{"red", "mauve"}), `"mauve" is not in the text`)
	assert.ErrorContains(t, run(&out, "tpu", good, nil), "tpu")
	assert.ErrorContains(t, run(&out, "cpu", saved(t, ""), nil), "too short")
	assert.ErrorContains(t, run(&out, "cpu", saved(t, "a\x00b"), nil), "not plain text")

	defer func(old string) { build.Default.GOROOT = old }(build.Default.GOROOT)
	build.Default.GOROOT = t.TempDir()
	assert.ErrorContains(t, run(&out, "cpu", "", nil), "-text FILE")
	assert.Empty(t, out.String())
}

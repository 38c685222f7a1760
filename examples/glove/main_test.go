package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/examples/internal/words"
	"github.com/sheaf/sheaf/examples/internal/words/wordstest"
)

func lines(t *testing.T, path string, queries ...string) []string {
	var out strings.Builder
	require.NoError(t, words.Run(&out, learn, "cpu", path, queries))
	return strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
}

// The hash holds every port and instruction set to the same bits.
func TestMadeText(t *testing.T) {
	out := lines(t, wordstest.Saved(t, wordstest.Text()), "red", "cat")
	require.Len(t, out, 12)
	losses := make([]float64, 7)
	for i := range losses {
		_, err := fmt.Sscanf(out[i], "step %d: loss %f", new(int), &losses[i])
		require.NoError(t, err)
	}
	assert.IsNonIncreasing(t, losses)
	assert.Less(t, losses[6], losses[0]/100)
	assert.ElementsMatch(t, append([]string{"red:"}, wordstest.Colours[1:]...), strings.Fields(out[7]))
	assert.ElementsMatch(t, append([]string{"cat:"}, wordstest.Animals[1:]...), strings.Fields(out[8]))
	assert.Equal(t, "sha256: 93d614af143280b5fcea6c9f7390825a1944fa9f395324d6b93b23b43ef56dd6", out[11])
}

func TestOpticks(t *testing.T) {
	if _, err := os.Stat(words.OpticksPath()); err != nil || testing.Short() {
		t.Skip("needs time, and the text that ships with Go")
	}
	assert.Subset(t, strings.Fields(lines(t, "", "red")[7]), strings.Fields("red: blue yellow green violet orange"))
}

func TestPairsAreCounted(t *testing.T) {
	j := &job{s: cpu.Stream()}
	defer j.free()
	text := words.NewCorpus("a b a")
	keys, counts := countKeys(j, pairKeys(text), 4)
	assert.Equal(t, []int64{0, 1, 2}, keys) // aa, ab and ba
	assert.Equal(t, []int64{2, 2, 2}, counts)

	p := countPairs(j, text)
	assert.Equal(t, []int64{0, 2, 3}, download[int64](j, p.offsets))
	assert.Equal(t, []int32{0, 1, 0}, download[int32](j, p.contexts))
	assert.NoError(t, j.err)
}

func TestSameBitsOnEveryPath(t *testing.T) {
	text := words.NewCorpus(wordstest.Text())
	want, err := learn(io.Discard, cpu.Stream(), text)
	require.NoError(t, err)
	for isa, workers := range map[cpu.ISA]int{cpu.Generic: 1, cpu.Auto: 7} {
		dev, err := cpu.New(workers, isa)
		require.NoError(t, err)
		s, err := dev.Stream()
		require.NoError(t, err)
		got, err := learn(io.Discard, s, text)
		require.NoError(t, err)
		assert.True(t, slices.Equal(want, got), "%s with %d workers", dev.Info().Name, workers)

		require.NoError(t, dev.Close())
		_, err = learn(io.Discard, s, text)
		assert.ErrorIs(t, err, device.ErrClosed)
	}
}

package words

import (
	"go/build"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/examples/internal/words/wordstest"
)

func ones(_ io.Writer, _ device.Stream, text *Corpus) ([]float32, error) {
	return slices.Repeat([]float32{1}, len(text.Words)), nil
}

func TestEncodings(t *testing.T) {
	for mark, line := range map[string]string{
		"":         "«Café au\r\nlait» ",
		"\ufeff":   "café, au lait\n",
		"\xff\xfe": "c\x00a\x00f\x00\xe9\x00 \x00a\x00u\x00 \x00l\x00a\x00i\x00t\x00 \x00",
		"\xfe\xff": "\x00c\x00a\x00f\x00\xe9\x00 \x00a\x00u\x00 \x00l\x00a\x00i\x00t\x00 ",
	} {
		text, err := readCorpus(wordstest.Saved(t, mark+strings.Repeat(line, minCount)))
		require.NoError(t, err)
		assert.Equal(t, []string{"café", "au", "lait"}, text.Words, "%q", mark)
	}
}

func TestCommonestWordIsTheLastResort(t *testing.T) {
	var out strings.Builder
	require.NoError(t, Run(&out, ones, "cpu", wordstest.Saved(t, strings.Repeat("a b b ", 10)), nil))
	assert.Regexp(t, "^b: a\n", out.String())
}

func TestBadInput(t *testing.T) {
	var out strings.Builder
	good := wordstest.Saved(t, wordstest.Text())
	assert.ErrorContains(t, Run(&out, ones, "cpu", good, []string{"red", "mauve"}), `"mauve" is not in the text`)
	assert.ErrorContains(t, Run(&out, ones, "tpu", good, nil), "tpu")
	assert.ErrorContains(t, Run(&out, ones, "cpu", wordstest.Saved(t, ""), nil), "too short")
	assert.ErrorContains(t, Run(&out, ones, "cpu", wordstest.Saved(t, "a\x00b"), nil), "not plain text")
	assert.ErrorContains(t, Run(&out, ones, "cpu", wordstest.Saved(t, "caf\xe9 au lait"), nil), "save it as UTF-8")

	defer func(old string) { build.Default.GOROOT = old }(build.Default.GOROOT)
	build.Default.GOROOT = t.TempDir()
	assert.ErrorContains(t, Run(&out, ones, "cpu", "", nil), "-text FILE")
	assert.Empty(t, out.String())
}

package words

import (
	"cmp"
	"fmt"
	"go/build"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// minCount is how often a word must occur to be a neighbour. The vector of a rarer
// one is mostly noise.
const minCount = 10

// A Corpus is a text as a list of word ids, which count from 0 in order of appearance.
type Corpus struct {
	Tokens []int32
	Words  []string // by id
	Counts []int    // by id
	ids    map[string]int32
}

// readCorpus reads the text at path, or Opticks if path is empty.
func readCorpus(path string) (*Corpus, error) {
	advice := ""
	if path == "" {
		path = OpticksPath()
		advice = "\nSome packages of Go leave this text out. Install Go from go.dev/dl, or name any long plain text with -text FILE."
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w%s", err, advice)
	}
	text, _, err := transform.String(utf.BOMOverride(encoding.UTF8Validator), string(data))
	if err != nil {
		return nil, fmt.Errorf("%s is neither UTF-8 nor UTF-16 with a byte order mark; save it as UTF-8: %w", path, err)
	}
	if strings.Contains(text, "\x00") {
		return nil, fmt.Errorf("%s is not plain text: it has NUL bytes", path)
	}
	c := NewCorpus(text)
	if !slices.ContainsFunc(c.Counts, func(count int) bool { return count >= minCount }) {
		return nil, fmt.Errorf("%s is too short: none of its %d words is there %d times", path, len(c.Words), minCount)
	}
	return c, nil
}

// OpticksPath returns where Go keeps the default text, which may be missing.
func OpticksPath() string {
	root := build.Default.GOROOT
	if root == "" { // built with -trimpath
		out, _ := exec.Command("go", "env", "GOROOT").Output()
		root = cmp.Or(strings.TrimSpace(string(out)), "$GOROOT")
	}
	return filepath.Join(root, "src", "testdata", "Isaac.Newton-Opticks.txt")
}

// NewCorpus takes each run of letters as a word, whatever its case.
func NewCorpus(text string) *Corpus {
	c := &Corpus{ids: map[string]int32{}}
	between := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsMark(r) }
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), between) {
		id, seen := c.ids[word]
		if !seen {
			id = int32(len(c.Words))
			c.ids[word], c.Words, c.Counts = id, append(c.Words, word), append(c.Counts, 0)
		}
		c.Tokens = append(c.Tokens, id)
		c.Counts[id]++
	}
	return c
}

// queries returns the ids of words. With no words, it picks some.
func (c *Corpus) queries(words []string) ([]int32, error) {
	if len(words) == 0 {
		words = slices.DeleteFunc([]string{"red", "glass"}, func(word string) bool {
			_, seen := c.ids[word]
			return !seen
		})
	}
	if len(words) == 0 {
		return []int32{int32(slices.Index(c.Counts, slices.Max(c.Counts)))}, nil
	}
	var ids []int32
	for _, word := range words {
		id, seen := c.ids[strings.ToLower(word)]
		if !seen {
			return nil, fmt.Errorf("the word %q is not in the text", word)
		}
		ids = append(ids, id)
	}
	return ids, nil
}

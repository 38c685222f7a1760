package main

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
	"unicode/utf16"
	"unicode/utf8"
)

// A corpus is a text as a list of word ids, which count from 0 in order of appearance.
type corpus struct {
	tokens []int32
	ids    map[string]int32
	words  []string // by id
	counts []int    // by id
}

// readCorpus reads the text at path, or Opticks if path is empty.
func readCorpus(path string) (*corpus, error) {
	advice := ""
	if path == "" {
		path = opticksPath()
		advice = "\nSome packages of Go leave this text out. Install Go from go.dev/dl, or name any long plain text with -text FILE."
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w%s", err, advice)
	}
	text := decode(data)
	if strings.Contains(text, "\x00") {
		return nil, fmt.Errorf("%s is not plain text: it has NUL bytes", path)
	}
	c := newCorpus(text)
	if !slices.ContainsFunc(c.counts, func(count int) bool { return count >= minCount }) {
		return nil, fmt.Errorf("%s is too short: none of its %d words is there %d times", path, len(c.words), minCount)
	}
	return c, nil
}

func opticksPath() string {
	root := build.Default.GOROOT
	if root == "" { // built with -trimpath
		out, _ := exec.Command("go", "env", "GOROOT").Output()
		root = cmp.Or(strings.TrimSpace(string(out)), "$GOROOT")
	}
	return filepath.Join(root, "src", "testdata", "Isaac.Newton-Opticks.txt")
}

// decode takes UTF-16 with a byte order mark, or UTF-8. Any other byte is Latin-1.
func decode(data []byte) string {
	if mark := string(data[:min(len(data), 2)]); mark == "\xff\xfe" || mark == "\xfe\xff" {
		var units []uint16
		for i, low := 2, strings.IndexByte(mark, 0xff); i+1 < len(data); i += 2 {
			units = append(units, uint16(data[i+low])|uint16(data[i+1-low])<<8)
		}
		return string(utf16.Decode(units))
	}
	var text strings.Builder
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if r == utf8.RuneError && size == 1 {
			r = rune(data[0])
		}
		text.WriteRune(r)
		data = data[size:]
	}
	return text.String()
}

// newCorpus takes each run of letters as a word, whatever its case.
func newCorpus(text string) *corpus {
	c := &corpus{ids: map[string]int32{}}
	between := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsMark(r) }
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), between) {
		id, seen := c.ids[word]
		if !seen {
			id = int32(len(c.words))
			c.ids[word], c.words, c.counts = id, append(c.words, word), append(c.counts, 0)
		}
		c.tokens = append(c.tokens, id)
		c.counts[id]++
	}
	return c
}

// queries returns the ids of words. With no words, it picks some.
func (c *corpus) queries(words []string) ([]int32, error) {
	if len(words) == 0 {
		words = slices.DeleteFunc([]string{"red", "glass"}, func(word string) bool {
			_, seen := c.ids[word]
			return !seen
		})
	}
	if len(words) == 0 {
		return []int32{int32(slices.Index(c.counts, slices.Max(c.counts)))}, nil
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

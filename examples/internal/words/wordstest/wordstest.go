// Package wordstest makes texts for the tests of the examples.
package wordstest

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The words that Text uses alike.
var (
	Colours = strings.Fields("red orange yellow green blue indigo violet")
	Animals = strings.Fields("cat dog fox owl hen cow elk")
)

// Text uses the colours in one way and the animals in another.
// It has 4,900 tokens.
func Text() string {
	random := rand.NewPCG(2, 2)
	var text strings.Builder
	for range 350 {
		text.WriteString("We painted it " + Colours[random.Uint64()%7] + ", all over again.\n")
		text.WriteString("Then a hungry " + Animals[random.Uint64()%7] + " ate its dinner.\n")
	}
	return text.String()
}

// Saved returns the path of a temporary file that holds text.
func Saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "text.txt")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

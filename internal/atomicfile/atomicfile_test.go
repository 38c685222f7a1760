package atomicfile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type files = map[string]string

// inFolderOf moves to a new folder with the given files.
func inFolderOf(t *testing.T, contents files) {
	t.Chdir(t.TempDir())
	for name, text := range contents {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o777))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o666))
	}
}

// regularFiles returns all that are under the current folder.
func regularFiles(t *testing.T) files {
	found := files{}
	require.NoError(t, fs.WalkDir(os.DirFS("."), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		found[path] = string(data)
		return err
	}))
	return found
}

// newThen is an output that writes "new", and then calls last.
func newThen(path string, last func() error) Output {
	return Output{path, func(w io.Writer) error {
		_, err := io.WriteString(w, "new")
		return errors.Join(err, last())
	}}
}

func newAt(path string) Output { return newThen(path, func() error { return nil }) }

func TestWrite(t *testing.T) {
	inFolderOf(t, files{"a": "the old one", "d/b": "old"})
	longest := strings.Repeat("n", 255)
	require.NoError(t, Write(t.Context(), newAt("a"), newAt("d/b"), newAt(longest)))
	assert.Equal(t, files{"a": "new", "d/b": "new", longest: "new"}, regularFiles(t))
}

func TestLaterFailureChangesNothing(t *testing.T) {
	for cause, last := range map[string]Output{
		"write b: disk full":            newThen("b", func() error { return errors.New("disk full") }),
		"write lost/b: ":                newAt("lost/b"),
		"write d: it is a directory":    newAt("d"),
		"the same file as the output a": newAt("d/../a"),
		"the path is empty":             newAt(""),
		"write unrenamable: ":           newThen("unrenamable", func() error { return os.Mkdir("unrenamable", 0o777) }),
	} {
		before := files{"a": "old", "b": "old", "d/c": "old"}
		inFolderOf(t, before)
		err := Write(t.Context(), newAt("a"), newAt("fresh"), last)
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), ".tmp")
		assert.Equal(t, before, regularFiles(t), cause)
	}
}

func TestCancelDoesNotWaitForAStuckWriter(t *testing.T) {
	inFolderOf(t, files{"a": "old"})
	ctx, cancel := context.WithCancel(t.Context())
	stuck := newThen("b", func() error {
		cancel()
		<-t.Context().Done()
		return nil
	})
	assert.ErrorIs(t, Write(ctx, newAt("a"), stuck), context.Canceled)
	assert.Equal(t, files{"a": "old"}, regularFiles(t))
}

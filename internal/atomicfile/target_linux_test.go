package atomicfile

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func stat(t *testing.T, path string) fs.FileInfo {
	info, err := os.Lstat(path)
	require.NoError(t, err)
	return info
}

func TestModes(t *testing.T) {
	inFolderOf(t, files{"private": "old", "public": "old"})
	defer syscall.Umask(syscall.Umask(0o027))
	require.NoError(t, os.Chmod("private", 0o600))
	require.NoError(t, os.Chmod("public", 0o777))
	require.NoError(t, Write(t.Context(), newAt("private"), newAt("public"), newAt("fresh")))
	for name, want := range map[string]fs.FileMode{"private": 0o600, "public": 0o777, "fresh": 0o640} {
		assert.Equal(t, want, stat(t, name).Mode(), name)
	}
}

func TestWriteProtectedFile(t *testing.T) {
	inFolderOf(t, files{"a": "old"})
	require.NoError(t, os.Chmod("a", 0o444))
	if os.Geteuid() != 0 {
		assert.ErrorIs(t, Write(t.Context(), newAt("a")), fs.ErrPermission)
		assert.Equal(t, files{"a": "old"}, regularFiles(t))
		return
	}
	// The superuser may write it, and must not come to own it.
	if err := os.Chown("a", 12, 34); err != nil {
		t.Skip(err)
	}
	require.NoError(t, Write(t.Context(), newAt("a")))
	owner := stat(t, "a").Sys().(*syscall.Stat_t)
	assert.Equal(t, [2]uint32{12, 34}, [2]uint32{owner.Uid, owner.Gid})
}

func TestLinks(t *testing.T) {
	inFolderOf(t, files{"d/a": "old", "d/e/b": "old"})
	for link, target := range map[string]string{
		"first": "d/e/second", "d/e/second": "../a", "dangling": "d/fresh", "deep": "d/e", "loop": "loop",
	} {
		require.NoError(t, os.Symlink(target, link))
	}
	require.NoError(t, Write(t.Context(), newAt("first"), newAt("dangling"), newAt("deep/../up")))
	assert.Equal(t, files{"d/a": "new", "d/e/b": "old", "d/fresh": "new", "d/up": "new"}, regularFiles(t))
	assert.ErrorContains(t, Write(t.Context(), newAt("first"), newAt("d/a")), "same file")
	assert.ErrorIs(t, Write(t.Context(), newAt("loop")), syscall.ELOOP)
}

func TestPipes(t *testing.T) {
	inFolderOf(t, files{"a": "old"})
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer w.Close()
	path := fmt.Sprint("/dev/fd/", w.Fd())
	require.NoError(t, Write(t.Context(), newAt(path)))
	got, err := io.ReadAll(io.LimitReader(r, 3))
	require.NoError(t, err)
	assert.Equal(t, "new", string(got))

	broken := newThen(path, func() error { return syscall.EPIPE })
	assert.ErrorIs(t, Write(t.Context(), broken, newAt("a")), syscall.EPIPE)
	assert.Equal(t, files{"a": "old"}, regularFiles(t))
	require.NoError(t, r.Close())
}

// This is "-o /dev/stdout >> log": the shell's descriptor must stay on the file.
func TestRedirectedDescriptorIsNotReplaced(t *testing.T) {
	inFolderOf(t, files{"log": "old "})
	f, err := os.OpenFile("log", os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	defer f.Close()
	require.NoError(t, os.Symlink(fmt.Sprint("/proc/self/fd/", f.Fd()), "stdout"))
	require.NoError(t, Write(t.Context(), newAt("stdout")))
	_, err = f.WriteString(" more")
	require.NoError(t, err)
	assert.Equal(t, files{"log": "old new more"}, regularFiles(t))
}

package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/tensor"
)

// smallDisk mounts an empty file system of 4 MiB, or skips the test.
func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=4m"); err != nil {
		t.Skip("cannot mount a tmpfs:", err)
	}
	t.Cleanup(func() { assert.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

func TestFullDiskLeavesTheOldOutput(t *testing.T) {
	t.Chdir(smallDisk(t))
	saveTensor(t, "x.npy", tensor.Vector([]float32{7, 8}))
	saveTensor(t, "column.npy", tensorOf(t, make([]float32, 300_000), 300_000, 1))
	printed(t, "run roll --x x.npy --shifts=1 -o a.npy", "run roll --x x.npy --shifts=1 -o b.safetensors")
	assertFull := func(line, path string) {
		t.Helper()
		before := folderContents(t)
		assert.Equal(t, outcome{exitFailure, "", "sheaf: write " + path + ": no space left on device\n"}, sheafLine(line))
		assert.True(t, maps.Equal(before, folderContents(t)), "%s changed the folder", line)
	}

	const large = "run broadcast_to --x x.npy --shape=600000,2 -o "
	for _, path := range []string{"a.npy", "b.safetensors", "x.npy", "new.npy"} {
		assertFull(large+path, path)
	}
	// There is room for either result, but not for both.
	assertFull("run broadcast_tensors --x x.npy --x column.npy -o a.npy -o b.safetensors", "b.safetensors")
	printed(t, "run broadcast_to --x x.npy --shape=300000,2 -o a.npy")

	require.ErrorIs(t, os.WriteFile("filler", make([]byte, 4<<20), 0o666), syscall.ENOSPC)
	assertFull("run roll --x x.npy --shifts=1 -o x.npy", "x.npy")
}

// A limit on the size of files stops a write part way too, and needs no privilege.
func TestFileSizeLimitLeavesTheOldOutput(t *testing.T) {
	inExampleFolder(t)
	before := folderContents(t)
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: limit.Max}))
	got := sheafLine("run broadcast_to --x values.npy --shape=200000,2 -o table.npy")
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))

	assert.Equal(t, outcome{exitFailure, "", "sheaf: write table.npy: file too large\n"}, got)
	assert.Equal(t, before, folderContents(t))
}

func TestSignalLeavesTheOldOutput(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if signal.Ignored(sig) {
			continue
		}
		inExampleFolder(t)
		before := folderContents(t)
		fifo := filepath.Join(t.TempDir(), "fifo")
		require.NoError(t, syscall.Mkfifo(fifo, 0o600))

		// The second output is more than a pipe holds, so the run stalls in it.
		done := make(chan outcome)
		saveTensor(t, fifo+".npy", tensorOf(t, make([]uint8, 1<<17), 1<<17, 1))
		go func() {
			done <- sheaf("run", "broadcast_tensors", "--x=values.npy", "--x="+fifo+".npy", "-o", "table.npy", "-o", fifo)
		}()
		reader, err := os.Open(fifo)
		require.NoError(t, err)
		assert.Len(t, folderContents(t), len(before)+1, "the first output waits in a temporary")
		require.NoError(t, syscall.Kill(os.Getpid(), sig))

		got := <-done
		assert.Equal(t, exitFailure, got.status)
		assert.Contains(t, got.stderr, sig.String())
		assert.Equal(t, before, folderContents(t))
		_, err = io.Copy(io.Discard, reader)
		require.NoError(t, err)
		require.NoError(t, reader.Close())
	}
}

func TestColonsInPathsAndNames(t *testing.T) {
	inExampleFolder(t)
	require.NoError(t, os.Mkdir("12:30", 0o777))
	require.NoError(t, os.Mkdir("12", 0o777))
	require.NoError(t, os.Rename("model.safetensors", "12:30/a:b"))
	require.NoError(t, os.Rename("values.npy", "ids.npy:2"))
	assert.Equal(t, "[1 2 3 4]", printed(t, "show --values 12:30/a:b:half:0"))
	assert.Equal(t, "[8 7]", printed(t, "run roll --x ids.npy:2 --shifts=1 -o 12:30/c:d.npy", "show --values 12:30/c:d.npy"))
}

func TestOnePipeForTwoOperands(t *testing.T) {
	inExampleFolder(t)
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	printed(t, fmt.Sprint("run roll --x offsets.npy --shifts=1 -o /dev/fd/", w.Fd()))
	require.NoError(t, w.Close())
	assert.Equal(t, "[0 2 2]", printed(t, fmt.Sprintf("run gather --x /dev/fd/%d --index /dev/fd/%[1]d", r.Fd())))
}

package tensorfile

import (
	"archive/zip"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/reclaim"
	"github.com/sheaf/sheaf/tensor"
)

// Mapped or loaded, a file's tensors behave alike.
func TestLifeOfATensor(t *testing.T) {
	s := cpu.Stream()
	for name, contents := range soundFiles() {
		f := mustOpen(t, putTemp(t, contents))
		x, freed := must(f.Tensor("")), must(f.Tensor(""))
		assert.ErrorContains(t, tensor.Copy(s, x, must(tensor.Zeros(s, tensor.Float32, 2, 3))), "read-only", name)

		freed.Free()
		_, err := freed.Bytes(s)
		assert.ErrorIs(t, err, device.ErrClosed, name)
		view, kept := must(x.Slice(0, 1, 2)), must(x.To(s))

		require.NoError(t, f.Close())
		_, err = view.Bytes(s)
		assert.ErrorIs(t, err, device.ErrClosed, name)
		_, err = f.Tensor("")
		assert.ErrorIs(t, err, device.ErrClosed, name)
		assert.Equal(t, oneToSix, must(tensor.Values[float32](s, kept)), name)
	}
}

func TestCloseRacesWithReaders(t *testing.T) {
	for _, name := range []string{"npy", "npy 2", "npy big-endian", "npz compressed"} {
		path := putTemp(t, soundFiles()[name])
		for range 10 {
			f := mustOpen(t, path)
			var started, done sync.WaitGroup
			for range 4 {
				started.Add(1)
				done.Go(func() {
					first := sync.OnceFunc(started.Done)
					defer first()
					for stillReads(t, f) {
						first()
						runtime.Gosched()
					}
				})
			}
			started.Wait()
			assert.NoError(t, f.Close())
			done.Wait()
		}
	}
}

func stillReads(t *testing.T, f *File) bool {
	var values []float32
	x, err := f.Tensor("")
	if err == nil {
		values, err = tensor.Values[float32](cpu.Stream(), x)
	}
	return !errors.Is(err, device.ErrClosed) && assert.NoError(t, err) && assert.Equal(t, oneToSix, values)
}

func TestTensorOutlivesAForgottenFile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a mapped file cannot be removed")
	}
	x := must(must(Open(putTemp(t, soundFiles()["npy 2"]))).Tensor("")) // large enough to be mapped
	runtime.GC()
	runtime.GC()
	assert.Equal(t, oneToSix, must(tensor.Values[float32](cpu.Stream(), x)))
}

func TestInflatedMemberCountsTowardsACollection(t *testing.T) {
	const size = 4 << 20
	member := npyFile(1, npyDict("|u1", "False", fmt.Sprintf("(%d,)", size)), strings.Repeat("a", size))
	f := mustOpen(t, putTemp(t, zipFile(zipped{name: "x.npy", contents: member, method: zip.Deflate})))
	before := reclaim.Held()
	must(f.Tensor(""))
	assert.InDelta(t, size, reclaim.Held()-before, size/4) // files that other tests forgot may go meanwhile
	require.NoError(t, f.Close())
	assert.LessOrEqual(t, reclaim.Held(), before)
}

func TestEntriesAreCopies(t *testing.T) {
	f := mustOpen(t, putTemp(t, goodNPY))
	slices.Reverse(f.Entries()[0].Shape)
	assertTensor(t, f, "", oneToSix, 2, 3)
}

func TestNilAndZeroFiles(t *testing.T) {
	for _, f := range []*File{nil, {}} {
		assert.Empty(t, f.Entries())
		_, err := f.Tensor("")
		assert.Error(t, err)
		assert.NoError(t, f.Close())
	}
}

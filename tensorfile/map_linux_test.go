package tensorfile

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

const hugeRows, hugeWidth = 1 << 20, 1024

// hugeCheckpoint makes a sparse file with a misaligned float32 table of 4 GiB,
// whose last row ends in oneToSix.
func hugeCheckpoint(t testing.TB) string {
	if strconv.IntSize < 64 {
		t.Skip("needs 64 bits")
	}
	const size int64 = hugeRows * hugeWidth * 4
	header := `{"x":` + describe("F32", fmt.Sprintf("[%d,%d]", hugeRows, hugeWidth), 0, size) + `}`
	start := safetensorsFile(header+padding(len(header), 8)+" ", "")
	path := putTemp(t, start)
	f := must(os.OpenFile(path, os.O_WRONLY, 0))
	must(f.WriteAt([]byte(sixBytes), int64(len(start))+size-int64(len(sixBytes))))
	require.NoError(t, f.Close())
	return path
}

func tenRows(f *File) []float32 {
	index := make([]int32, 10)
	for i := range index {
		index[i] = int32((i+1)*hugeRows/10 - 1)
	}
	rows := must(ops.Gather(cpu.Stream(), must(f.Tensor("x")), tensor.Vector(index), 0))
	defer rows.Free()
	return must(tensor.Values[float32](cpu.Stream(), rows))
}

// residentKiB returns how much of a mapped file is in the process's memory, or -1.
func residentKiB(path string) (kib int) {
	_, mapping, found := strings.Cut(string(must(os.ReadFile("/proc/self/smaps"))), path)
	if !found {
		return -1
	}
	_, rss, _ := strings.Cut(mapping, "Rss:")
	must(fmt.Sscan(rss, &kib))
	return kib
}

func TestTenRowsOfAHugeCheckpoint(t *testing.T) {
	path := hugeCheckpoint(t)
	f := mustOpen(t, path)
	rows := tenRows(f)
	assert.Equal(t, oneToSix, rows[len(rows)-6:])

	// The kernel may map a whole folio of 2 MiB for each row and for the header.
	resident := residentKiB(path)
	assert.Positive(t, resident)
	assert.LessOrEqual(t, resident, 2*11*2048)
	require.NoError(t, f.Close())
	assert.Equal(t, -1, residentKiB(path))
}

func BenchmarkTenRowsOfAHugeCheckpoint(b *testing.B) {
	path, resident := hugeCheckpoint(b), 0
	for b.Loop() {
		f := must(Open(path))
		tenRows(f)
		if resident == 0 {
			resident = residentKiB(path)
		}
		require.NoError(b, f.Close())
	}
	b.ReportMetric(float64(resident), "resident-KiB")
}

func TestRefusedFileIsUnmapped(t *testing.T) {
	path := putTemp(t, goodNPY+strings.Repeat(" ", smallFile))
	require.Error(t, readSole(path))
	assert.Equal(t, -1, residentKiB(path))
}

func TestFilesLeaveMappingsToTheProcess(t *testing.T) {
	small := putTemp(t, goodNPY)
	assertTensor(t, mustOpen(t, small), "", oneToSix, 2, 3)
	assert.Equal(t, -1, residentKiB(small))

	large := putTemp(t, soundFiles()["npy 2"])
	others := mappings.Load()
	mappings.Add(maxMappings - others - 1)
	defer mappings.Add(-(maxMappings - others - 1))
	last, surplus := mustOpen(t, large), mustOpen(t, large)
	assert.Equal(t, 1, strings.Count(string(must(os.ReadFile("/proc/self/maps"))), large))
	assertTensor(t, surplus, "", oneToSix, 2, 3)
	require.NoError(t, last.Close())
	mustOpen(t, large)
	assert.NotEqual(t, -1, residentKiB(large), "Close gave no mapping back")
}

func TestOpenAPipe(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	go func() {
		defer w.Close()
		_, err := w.WriteString(soundFiles()["npy 2"])
		assert.NoError(t, err)
	}()
	assertTensor(t, mustOpen(t, fmt.Sprint("/dev/fd/", r.Fd())), "", oneToSix, 2, 3)
}

package bench

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

const (
	touchedRows = 1000
	tableWidth  = 16
	bagMembers  = 10
	margin      = 4 // the rows or columns that a range leaves out on each side
)

// sparseOperands are those of a call that touches touchedRows rows of a table.
type sparseOperands struct {
	s                  device.Stream
	shape              []int // the table's
	table, index, rows *tensor.Tensor
	bagIndex, bags     *tensor.Tensor
}

var sparseCalls = []struct {
	name string
	call func(o *sparseOperands) (*tensor.Tensor, error)
}{
	{"gather", func(o *sparseOperands) (*tensor.Tensor, error) {
		return ops.Gather(o.s, o.table, o.index, 0, ops.Into(o.rows))
	}},
	{"scatter_assign", func(o *sparseOperands) (*tensor.Tensor, error) {
		return ops.Scatter(o.s, o.table, o.index, o.rows, 0, ops.Assign, ops.Into(o.table))
	}},
	{"scatter_add", func(o *sparseOperands) (*tensor.Tensor, error) {
		return ops.Scatter(o.s, o.table, o.index, o.rows, 0, ops.Add, ops.Into(o.table))
	}},
	{"scatter_exclude_self", func(o *sparseOperands) (*tensor.Tensor, error) {
		return ops.Scatter(o.s, o.table, o.index, o.rows, 0, ops.Add, ops.Into(o.table), ops.ExcludeSelf())
	}},
	{"gather_grad_accumulate", func(o *sparseOperands) (*tensor.Tensor, error) {
		return ops.GatherGrad(o.s, o.shape, o.index, o.rows, 0, ops.Into(o.table), ops.Accumulate())
	}},
	{"bag_grad_accumulate", func(o *sparseOperands) (*tensor.Tensor, error) {
		return ops.EmbeddingBagGrad(o.s, o.table, o.bagIndex, nil, o.bags, ops.BagSum, ops.Into(o.table), ops.Accumulate())
	}},
}

// BenchmarkTableSize shows that cost follows the work and not the table. It reads
// or updates 1,000 rows of a table, or of a range of its rows or columns, for
// tables of 10 thousand and of 10 million rows.
func BenchmarkTableSize(b *testing.B) {
	for _, rows := range []int{10_000, 10_000_000} {
		b.Run(fmt.Sprintf("rows=%d", rows), func(b *testing.B) {
			// The table is filled so that its pages are resident from the start.
			whole, err := tensor.FromSlice(slices.Repeat([]float32{1}, rows*tableWidth), rows, tableWidth)
			require.NoError(b, err)
			rowRange, err := whole.Slice(0, margin, rows-margin)
			require.NoError(b, err)
			columnRange, err := whole.Slice(1, margin, tableWidth-margin)
			require.NoError(b, err)
			b.Run("view=whole", func(b *testing.B) { benchmarkSparse(b, whole) })
			b.Run("view=rows", func(b *testing.B) { benchmarkSparse(b, rowRange) })
			b.Run("view=columns", func(b *testing.B) { benchmarkSparse(b, columnRange) })
		})
	}
}

func benchmarkSparse(b *testing.B, table *tensor.Tensor) {
	b.Helper()
	shape := table.Shape()
	for _, c := range sparseCalls {
		b.Run(c.name, func(b *testing.B) {
			o := &sparseOperands{
				s: newStream(b), shape: shape, table: table,
				index:    randomIndex(b, shape[0], touchedRows),
				rows:     zeros(b, touchedRows, shape[1]),
				bagIndex: randomIndex(b, shape[0], touchedRows/bagMembers, bagMembers),
				bags:     zeros(b, touchedRows/bagMembers, shape[1]),
			}
			call := func() error {
				_, err := c.call(o)
				return err
			}
			heap, resident := scratch(b, call)
			loop(b, call)
			b.ReportMetric(heap, "first-heap-B")
			if runtime.GOOS == "linux" {
				b.ReportMetric(resident, "first-resident-B")
			}
		})
	}
}

// newStream returns a stream on a device that holds no scratch memory yet.
func newStream(b *testing.B) device.Stream {
	b.Helper()
	dev, err := cpu.New(0, cpu.Auto)
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, dev.Close()) })
	s, err := dev.Stream()
	require.NoError(b, err)
	return s
}

// scratch returns the memory that a first call takes, which later calls reuse: the
// bytes from Go's heap, and the growth of the process, which counts mappings too.
func scratch(b *testing.B, call func() error) (heap, resident float64) {
	b.Helper()
	runtime.GC() // a sync.Pool is empty after two collections
	debug.FreeOSMemory()
	var before, after runtime.MemStats
	start := residentBytes(b)
	runtime.ReadMemStats(&before)
	err := call()
	runtime.ReadMemStats(&after)
	end := residentBytes(b)
	require.NoError(b, err)
	return float64(after.TotalAlloc - before.TotalAlloc), max(0, end-start)
}

// residentBytes returns the process's size in memory on Linux, and 0 elsewhere.
func residentBytes(b *testing.B) float64 {
	b.Helper()
	if runtime.GOOS != "linux" {
		return 0
	}
	statm, err := os.ReadFile("/proc/self/statm")
	require.NoError(b, err)
	var mapped, resident float64
	_, err = fmt.Sscan(string(statm), &mapped, &resident)
	require.NoError(b, err)
	return resident * float64(os.Getpagesize())
}

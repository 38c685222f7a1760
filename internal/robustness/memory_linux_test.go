//go:build !race

package robustness

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// memoryInUse returns the process's address space and resident memory, in MiB.
func memoryInUse(t *testing.T) (mapped, resident int) {
	_, err := fmt.Sscan(string(must(os.ReadFile("/proc/self/statm"))), &mapped, &resident)
	require.NoError(t, err)
	pages := 1 << 20 / os.Getpagesize()
	return mapped / pages, resident / pages
}

type sorter func(device.Stream, *tensor.Tensor, int, ...ops.Option) (a, b, c *tensor.Tensor, err error)

// mixedCall runs an op on a random range of table. One in 500 has a result of megabytes.
func mixedCall(s device.Stream, rng *rand.Rand, table, ids *tensor.Tensor) *tensor.Tensor {
	rows, width := 1+rng.IntN(24), 1+rng.IntN(32)
	if rng.IntN(500) == 0 {
		rows, width = 1+rng.IntN(tableRows), 1+rng.IntN(tableWidth)
	}
	x, index := must(must(table.Slice(0, 0, rows)).Slice(1, 0, width)), must(ids.Slice(0, 0, rows))
	switch rng.IntN(11) {
	case 0:
		return must(ops.Gather(s, x, index, 0))
	case 1:
		return must(ops.GatherGrad(s, []int{2 * rows, width}, index, x, 0))
	case 2:
		return must(ops.Roll(s, x, []int{1}, []int{1}))
	case 3:
		return must(ops.SumTo(s, x, []int{width}))
	case 4:
		return must(ops.Cast(s, x, tensor.Float16))
	case 5:
		return must(ops.Concat(s, []*tensor.Tensor{x, x}, 1))
	case 6:
		return must(ops.Prepare(s, index, rows))
	case 7:
		order, place, offsets, err := []sorter{ops.Group, ops.Unique}[rng.IntN(2)](s, index, rows)
		free(place, offsets)
		return must(order, err)
	case 8:
		return must(ops.EmbeddingBagWeightsGrad(s, x, must(index.Reshape(rows, 1)), nil, x, ops.BagSum))
	case 9:
		return must(ops.GatherGrad(s, x.Shape(), index, x, 0, ops.Into(must(x.To(s))), ops.SGD(1)))
	}
	return must(ops.EmbeddingBag(s, x, must(index.Reshape(rows, 1)), nil, ops.BagMean))
}

func TestMemoryStaysFlat(t *testing.T) {
	if testing.Short() {
		t.Skip("makes two million calls")
	}
	// The calls write over 3 GiB. Forgotten results may pile up to 256 MiB between collections.
	const calls, slackMiB = 1_000_000, 128
	for name, limitMiB := range map[string]int{"with Free": slackMiB, "without Free": 256 + slackMiB} {
		t.Run(name, func(t *testing.T) {
			dev := must(cpu.New(0, cpu.Auto))
			defer dev.Close()
			s, rng := must(dev.Stream()), rand.New(rand.NewPCG(3, 4))
			table, ids := must(numberedRows().To(s)), zeros(tensor.Int32, tableRows)
			debug.FreeOSMemory()
			_, start := memoryInUse(t)
			for i := range calls {
				if result := mixedCall(s, rng, table, ids); name == "with Free" {
					result.Free()
				}
				if i%10_000 == 0 {
					_, now := memoryInUse(t)
					require.Less(t, now-start, limitMiB, "after %d calls", i)
				}
			}
		})
	}
}

// Large results add almost nothing to Go's heap, so only Sheaf's own pacing collects them.
func TestForgottenLargeResultsAreCollected(t *testing.T) {
	if testing.Short() {
		t.Skip("writes 4 GiB")
	}
	_, start := memoryInUse(t)
	for range 128 {
		zeros(tensor.Int8, 32<<20)
	}
	_, now := memoryInUse(t)
	assert.Less(t, now-start, 1024)
}

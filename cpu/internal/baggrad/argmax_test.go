package baggrad

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/kerneltest"
	"github.com/sheaf/sheaf/device"
)

func TestWorkCoversEveryBagOfTheLongestIndex(t *testing.T) {
	const entries = math.MaxInt - 1
	b := kerneltest.RaggedBags([]int64{0}, []int64{0, 5, entries, entries, entries}, 1, 1, device.BagMax)
	b.Index.Entries[0] = device.Axis{Len: entries}
	bags, err := index.BagsOf(&b)
	require.NoError(t, err)
	a := argmax{bags: bags, end: bags.Len}
	assert.Equal(t, []int{0, 1, 2, 4}, []int{a.bagAt(0), a.bagAt(6), a.bagAt(math.MaxInt / 2), a.bagAt(a.work(a.end))})
}

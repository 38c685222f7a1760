package hostmem

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/device"
)

func TestImpossibleSizeLeavesNoMark(t *testing.T) {
	for _, bytes := range []int{math.MaxInt, math.MaxInt - math.MaxInt/1024} {
		require.ErrorIs(t, Check(bytes), device.ErrOutOfMemory)
		require.NoError(t, Check(0))
		require.NoError(t, Check(2*askEvery))
	}
}

func TestMapIsWritable(t *testing.T) {
	block, err := Map(2*HugePage + 1)
	require.NoError(t, err)
	defer Unmap(block)
	require.Len(t, block, 2*HugePage+1)
	clear(block)
}

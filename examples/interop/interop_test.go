package interop

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

func TestGonumSubMatrix(t *testing.T) {
	whole := mat.NewDense(3, 3, []float64{1, 2, 3, 4, 5, 6, 7, 8, 9})
	corner, err := fromDense(whole.Slice(1, 3, 1, 3).(*mat.Dense))
	require.NoError(t, err)
	_, err = ops.Scatter(cpu.Stream(), corner, tensor.Vector([]int32{1}), tensor.Vector([]float64{10, 20}), 0, ops.Add, ops.Into(corner))
	require.NoError(t, err)
	assert.Equal(t, []float64{1, 2, 3, 4, 5, 6, 7, 18, 29}, whole.RawMatrix().Data)

	rows, err := ops.Gather(cpu.Stream(), corner, tensor.Vector([]int32{1, 0}), 0)
	require.NoError(t, err)
	defer rows.Free()
	swapped, err := toDense(rows)
	require.NoError(t, err)
	assert.True(t, mat.Equal(mat.NewDense(2, 2, []float64{18, 29, 5, 6}), swapped))
}

func TestArrowListSlice(t *testing.T) {
	builder := array.NewListBuilder(memory.DefaultAllocator, arrow.PrimitiveTypes.Uint32)
	defer builder.Release()
	for _, tokens := range [][]uint32{{999}, {0, 2}, {}, {1}, {999, 999}} { // 999 is beyond the table
		builder.Append(true)
		builder.ValueBuilder().(*array.Uint32Builder).AppendValues(tokens, nil)
	}
	lists := builder.NewListArray()
	defer lists.Release()
	middle := array.NewSlice(lists, 1, 4).(*array.List)
	defer middle.Release()
	table, err := tensor.FromSlice([]float32{10, 20, 40}, 3, 1)
	require.NoError(t, err)

	means, err := embedLists(table, middle)
	require.NoError(t, err)
	got, err := tensor.Values[float32](cpu.Stream(), means)
	require.NoError(t, err)
	assert.Equal(t, []float32{25, 0, 20}, got)

	_, err = embedLists(table, lists)
	assert.ErrorContains(t, err, "index 999 at position 0")
}

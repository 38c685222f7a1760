package interop

import (
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// embedLists returns the mean of the rows that each list of uint32 tokens names.
// The array may be a slice of a longer one.
func embedLists(table *tensor.Tensor, lists *array.List) (*tensor.Tensor, error) {
	tokens := tensor.Vector(lists.ListValues().(*array.Uint32).Uint32Values())
	offsets := tensor.Vector(lists.Offsets()[lists.Offset():][:lists.Len()+1])
	return ops.EmbeddingBag(cpu.Stream(), table, tokens.ReadOnly(), offsets.ReadOnly(), ops.BagMean, ops.Window())
}

package bench

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// BenchmarkKinds times work that has a path of its own, but is in neither the
// workloads nor the sweep.
func BenchmarkKinds(b *testing.B) {
	const rows, columns, bags, members = 100_000, 64, 16384, 32
	s := cpu.Stream()
	b.Run("histogram", func(b *testing.B) {
		table, index, updates := zeros(b, rows), randomIndex(b, rows, 40*rows), zeros(b, 40*rows)
		loopOp(b, func() (*tensor.Tensor, error) {
			return ops.Scatter(s, table, index, updates, 0, ops.Add, ops.Into(table))
		})
	})
	b.Run("expanded-index", func(b *testing.B) {
		table, updates := zeros(b, rows, columns), zeros(b, 2*rows, columns)
		index, err := randomIndex(b, rows, 2*rows, 1).Expand(2*rows, columns)
		require.NoError(b, err)
		loopOp(b, func() (*tensor.Tensor, error) {
			return ops.PutAlongAxis(s, table, index, updates, 0, ops.Add, ops.Into(table))
		})
	})
	b.Run("weighted-bags", func(b *testing.B) {
		table, index, weights, out := zeros(b, rows, columns), randomIndex(b, rows, bags, members), zeros(b, bags, members), zeros(b, bags, columns)
		loopOp(b, func() (*tensor.Tensor, error) {
			return ops.EmbeddingBag(s, table, index, nil, ops.BagSum, ops.Weights(weights), ops.Into(out))
		})
	})
	b.Run("max-bags-grad", func(b *testing.B) {
		table, index, grad, out := zeros(b, rows, columns), randomIndex(b, rows, bags, members), zeros(b, bags, columns), zeros(b, rows, columns)
		loopOp(b, func() (*tensor.Tensor, error) {
			return ops.EmbeddingBagGrad(s, table, index, nil, grad, ops.BagMax, ops.Into(out))
		})
	})
	b.Run("transpose", func(b *testing.B) {
		out := zeros(b, 4096, 4096)
		x, err := zeros(b, 4096, 4096).Permute(1, 0)
		require.NoError(b, err)
		loop(b, func() error { return tensor.Copy(s, out, x) })
	})
}

func loopOp(b *testing.B, op func() (*tensor.Tensor, error)) {
	b.Helper()
	loop(b, func() error {
		_, err := op()
		return err
	})
}

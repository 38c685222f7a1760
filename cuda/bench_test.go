//go:build linux && (amd64 || arm64)

package cuda

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// timeQueued times work that is queued back to back, up to the end of the last.
func timeQueued(b *testing.B, s device.Stream, work func() error) {
	require.NoError(b, errors.Join(work(), s.Sync()))
	b.ReportAllocs()
	b.ResetTimer()
	for range b.N {
		if err := work(); err != nil {
			b.Fatal(err)
		}
	}
	require.NoError(b, s.Sync())
}

// BenchmarkSmallGather shows what a call costs the host.
func BenchmarkSmallGather(b *testing.B) {
	g := openGPU(b)
	for _, name := range []string{"own", "shared"} {
		s := must(g.Stream())
		if name == "shared" {
			must(device.StreamHandle(s))
		}
		table, index, out := put(s, make([]float32, 64000), 1000, 64), put(s, make([]int64, 16), 16), put(s, make([]float32, 1024), 16, 64)
		b.Run(name, func(b *testing.B) {
			timeQueued(b, s, func() error {
				_, err := ops.Gather(s, table, index, 0, ops.Into(out))
				return err
			})
		})
	}
}

// BenchmarkExpertsDecode routes the tokens of one decoding step to their experts, and combines the experts' outputs.
func BenchmarkExpertsDecode(b *testing.B) {
	const tokens, picks, experts, width, slots = 16, 8, 128, 2048, 16 * 8
	s := must(openGPU(b).Stream())
	random := rand.New(rand.NewPCG(1, 2))
	var ids, owners, bounds []int64
	for token := range int64(tokens) {
		bounds = append(bounds, token*picks)
		for _, expert := range random.Perm(experts)[:picks] {
			ids, owners = append(ids, int64(expert)), append(owners, token)
		}
	}
	zeros := func(dtype tensor.DType, shape ...int) *tensor.Tensor { return must(tensor.Zeros(s, dtype, shape...)) }
	var (
		routed, owner, bags   = put(s, ids, slots), put(s, owners, slots), put(s, append(bounds, slots), tokens+1)
		x, y, weights         = zeros(tensor.BFloat16, tokens, width), zeros(tensor.BFloat16, slots, width), zeros(tensor.BFloat16, slots)
		order, place, offsets = zeros(tensor.Int64, slots), zeros(tensor.Int64, slots), zeros(tensor.Int64, experts+1)
		token, moved, out     = zeros(tensor.Int64, slots), zeros(tensor.BFloat16, slots, width), zeros(tensor.BFloat16, tokens, width)
	)
	job := func() error {
		_, _, _, grouping := ops.Group(s, routed, experts, ops.Into(order, place, offsets))
		_, owning := ops.Gather(s, owner, order, 0, ops.Into(token))
		_, moving := ops.Gather(s, x, token, 0, ops.Into(moved))
		_, combining := ops.EmbeddingBag(s, y, place, bags, ops.BagSum, ops.Weights(weights), ops.Into(out))
		return errors.Join(grouping, owning, moving, combining)
	}
	b.Run("calls", func(b *testing.B) { timeQueued(b, s, job) })
	b.Run("replayed", func(b *testing.B) {
		graph, err := Record(s, job)
		require.NoError(b, err)
		defer graph.Close()
		timeQueued(b, s, graph.Replay)
	})
}

package bench

import (
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// A smallCall is an op whose time is mostly the fixed cost of a call. As in a
// server, every goroutine shares x and has an index and an output of its own.
type smallCall struct {
	name          string
	x, index, out []int
	bound         int
	call          func(s device.Stream, x, index, out *tensor.Tensor) (*tensor.Tensor, error)
}

var smallCalls = []smallCall{
	{
		name: "gather", x: []int{1000, 64}, index: []int{16}, out: []int{16, 64}, bound: 1000,
		call: func(s device.Stream, x, index, out *tensor.Tensor) (*tensor.Tensor, error) {
			return ops.Gather(s, x, index, 0, ops.Into(out))
		},
	},
	{
		name: "index_sample", x: []int{8, 1000}, index: []int{8, 5}, out: []int{8, 5}, bound: 1000,
		call: func(s device.Stream, x, index, out *tensor.Tensor) (*tensor.Tensor, error) {
			return ops.IndexSample(s, x, index, ops.Into(out))
		},
	},
	{
		name: "embedding_bag", x: []int{1000, 64}, index: []int{2, 8}, out: []int{2, 64}, bound: 1000,
		call: func(s device.Stream, x, index, out *tensor.Tensor) (*tensor.Tensor, error) {
			return ops.EmbeddingBag(s, x, index, nil, ops.BagMean, ops.Into(out))
		},
	},
	{
		name: "scatter_add", x: []int{16, 64}, index: []int{16}, out: []int{1000, 64}, bound: 1000,
		call: func(s device.Stream, updates, index, table *tensor.Tensor) (*tensor.Tensor, error) {
			return ops.Scatter(s, table, index, updates, 0, ops.Add, ops.Into(table))
		},
	},
}

func (c smallCall) bind(b *testing.B, x *tensor.Tensor) func() error {
	b.Helper()
	s, index, out := cpu.Stream(), randomIndex(b, c.bound, c.index...), zeros(b, c.out...)
	return func() error {
		_, err := c.call(s, x, index, out)
		return err
	}
}

// BenchmarkSmall shows the fixed cost of a call, and that it allocates nothing.
func BenchmarkSmall(b *testing.B) {
	for _, c := range smallCalls {
		b.Run(c.name, func(b *testing.B) { loop(b, c.bind(b, zeros(b, c.x...))) })
	}
}

// BenchmarkSmallParallel shares cpu.Stream() among goroutines.
// Run it with -cpu 1,2,4 to see how throughput grows with cores.
func BenchmarkSmallParallel(b *testing.B) {
	for _, c := range smallCalls {
		b.Run(c.name, func(b *testing.B) {
			x := zeros(b, c.x...)
			calls := make(chan func() error, runtime.GOMAXPROCS(0))
			for range cap(calls) {
				calls <- c.bind(b, x)
			}
			b.ReportAllocs()
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				call := <-calls
				for pb.Next() {
					if err := call(); err != nil {
						b.Error(err)
					}
				}
			})
		})
	}
}

// zeros returns a float32 tensor that lasts as long as the benchmark.
func zeros(b *testing.B, shape ...int) *tensor.Tensor {
	b.Helper()
	t, err := tensor.Zeros(cpu.Stream(), tensor.Float32, shape...)
	require.NoError(b, err)
	b.Cleanup(t.Free)
	return t
}

// randomIndex returns seeded values below bound.
func randomIndex(b *testing.B, bound int, shape ...int) *tensor.Tensor {
	b.Helper()
	n := 1
	for _, d := range shape {
		n *= d
	}
	random := rand.New(rand.NewPCG(1, 2))
	values := make([]int64, n)
	for i := range values {
		values[i] = random.Int64N(int64(bound))
	}
	index, err := tensor.FromSlice(values, shape...)
	require.NoError(b, err)
	return index
}

package workload

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
)

// BenchmarkWorkloads times every set on the best instruction set.
func BenchmarkWorkloads(b *testing.B) {
	benchmarkEach(b, load(b, Sets()...), func(c *instance) error { return c.run() })
}

// BenchmarkWithFree times the single calls without Into, freeing each result.
func BenchmarkWithFree(b *testing.B) {
	benchmarkEach(b, load(b, Large, Everyday), func(c *instance) error { return c.runAndFree() })
}

// BenchmarkPlainLoops times the same work in plain Go, on one goroutine.
func BenchmarkPlainLoops(b *testing.B) {
	benchmarkEach(b, load(b, Large, Everyday), func(c *instance) error { c.loop(); return nil })
}

// BenchmarkSweep makes the cases of 'sheaf bench --sweep' available to Go's profilers.
func BenchmarkSweep(b *testing.B) {
	if testing.Short() {
		b.Skip("the sweep has hundreds of cases")
	}
	benchmarkEach(b, Sweep(CPU, true), func(c *instance) error { return c.run() })
}

func load(b *testing.B, sets ...Set) []Spec {
	b.Helper()
	specs, err := Load(CPU, sets...)
	require.NoError(b, err)
	return specs
}

func benchmarkEach(b *testing.B, specs []Spec, run func(*instance) error) {
	b.Helper()
	for _, w := range specs {
		b.Run(w.Name, func(b *testing.B) {
			c, err := newInstance(cpu.Stream(), w)
			require.NoError(b, err)
			defer c.free()
			b.SetBytes(int64(c.bytes))
			b.ReportAllocs()
			require.NoError(b, run(c)) // warms scratch memory
			for b.Loop() {
				if err := run(c); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

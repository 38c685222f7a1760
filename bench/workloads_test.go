package bench

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/internal/workload"
)

// BenchmarkWorkloads times the standard workloads on the best instruction set.
func BenchmarkWorkloads(b *testing.B) {
	benchmarkEach(b, standard(b), (*workload.Case).Run)
}

// BenchmarkWithFree times them without Into, freeing each result.
func BenchmarkWithFree(b *testing.B) {
	benchmarkEach(b, standard(b), (*workload.Case).RunAndFree)
}

// BenchmarkPlainLoops times the same work in plain Go, on one goroutine.
func BenchmarkPlainLoops(b *testing.B) {
	benchmarkEach(b, standard(b), func(c *workload.Case) error { c.Loop(); return nil })
}

// BenchmarkSweep makes the cases of 'sheaf bench --sweep' available to Go's profilers.
func BenchmarkSweep(b *testing.B) {
	if testing.Short() {
		b.Skip("the sweep has hundreds of cases")
	}
	benchmarkEach(b, workload.Sweep(workload.CPU, true), (*workload.Case).Run)
}

func standard(b *testing.B) []workload.Spec {
	b.Helper()
	specs, err := workload.Standard(workload.CPU)
	require.NoError(b, err)
	return specs
}

func benchmarkEach(b *testing.B, specs []workload.Spec, run func(*workload.Case) error) {
	b.Helper()
	for _, w := range specs {
		b.Run(w.Name, func(b *testing.B) {
			c, err := workload.Prepare(cpu.Stream(), w)
			require.NoError(b, err)
			defer c.Free()
			b.SetBytes(int64(c.Bytes()))
			loop(b, func() error { return run(c) })
		})
	}
}

// loop times call, after one call that warms its scratch memory.
func loop(b *testing.B, call func() error) {
	b.Helper()
	b.ReportAllocs()
	require.NoError(b, call())
	for b.Loop() {
		if err := call(); err != nil {
			b.Fatal(err)
		}
	}
}

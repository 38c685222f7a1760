package workload

import (
	"errors"
	"math"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
)

// shrink returns w with no axis longer than 9, but for whole blocks in a quantised row.
func shrink(w Spec) Spec {
	for _, shape := range []*[]int{&w.X, &w.Index, &w.Full, &w.Tables} {
		*shape = slices.Clone(*shape)
		for i, n := range *shape {
			(*shape)[i] = min(n, 9)
		}
	}
	if w.Format != "" {
		w.X[1] = 512
	}
	return w
}

func everySpec(t *testing.T) []Spec {
	t.Helper()
	specs, err := Load(CPU, Sets()...)
	require.NoError(t, err)
	return slices.Concat(specs, Sweep(CPU, true))
}

func TestEveryCaseAgreesWithTheCPU(t *testing.T) {
	for _, w := range everySpec(t) {
		c, err := newInstance(cpu.Stream(), shrink(w))
		require.NoError(t, err, w.Name)
		assert.Positive(t, c.bytes, w.Name)
		c.free()
	}
}

func TestNamesAreDistinct(t *testing.T) {
	seen := map[string]bool{}
	for _, w := range everySpec(t) {
		assert.False(t, seen[w.Name], w.Name)
		seen[w.Name] = true
	}
}

func TestSizes(t *testing.T) {
	for size, want := range map[Size]Shapes{
		CPU: {X: []int{1000000, 64}, Index: []int{262144}},
		GPU: {X: []int{4000000, 64}, Index: []int{2097152}},
	} {
		specs, err := Load(size, Large)
		require.NoError(t, err)
		assert.Len(t, specs, 30)
		assert.Equal(t, Spec{Name: "gather/recsys", Op: "gather", DType: "float32", Dist: Zipf, Shapes: want}, specs[0])
	}
}

func TestSets(t *testing.T) {
	for set, want := range map[Set][2]int{Large: {30, 30}, Everyday: {20, 20}, Prepared: {14, 14}, Jobs: {9, 9}, Serve: {5, 3}} {
		for i, size := range []Size{CPU, GPU} {
			specs, err := Load(size, set)
			require.NoError(t, err)
			assert.Len(t, specs, want[i], "%s on a %s", set, size)
		}
	}
}

func TestEdgesAreDistinctAndSorted(t *testing.T) {
	const nodes, edges = 50, 400
	sources, offsets := randomGraph(nodes, edges, 1.5, 2.7)
	require.Len(t, sources, edges)
	largest := 0
	for node := range nodes {
		in := sources[offsets[node]:offsets[node+1]]
		assert.IsIncreasing(t, in)
		largest = max(largest, len(in))
	}
	assert.Greater(t, largest, 3*edges/nodes, "the graph has a hub")
}

// A card is the CPU posing as a device with memory of its own.
type card struct {
	device.Device
	idle bool // it accepts every kernel, and runs none
}

func (c card) Info() device.Info { return device.Info{Name: "card"} }

func (c card) Copy(_ device.Stream, dst, src device.Span) error {
	return c.Device.Copy(cpu.Stream(), dst, src)
}

func (c card) Launch(_ device.Stream, k device.Kernel) error {
	if c.idle {
		return nil
	}
	return c.Device.Launch(cpu.Stream(), k)
}

type cardStream struct {
	device.Stream
	idle bool
}

func (s cardStream) Device() device.Device { return card{s.Stream.Device(), s.idle} }

func TestEveryCaseRunsOnAnAccelerator(t *testing.T) {
	for _, w := range Sweep(GPU, false) {
		r, err := Meter{Free: true}.measure(cardStream{Stream: cpu.Stream()}, shrink(w))
		require.NoError(t, err, w.Name)
		assert.Positive(t, r.Micros, w.Name)
	}
}

func TestWrongResultIsNotTimed(t *testing.T) {
	w := Spec{Name: "w", Op: "gather_grad", DType: "float32", Shapes: Shapes{X: []int{9, 3}, Index: []int{4}}}
	r, err := Meter{}.Measure(cardStream{cpu.Stream(), true}, w, 1)
	require.ErrorContains(t, err, "wrong result: element 0 has the bytes")
	assert.Equal(t, Result{Name: "w", Error: err.Error()}, r)
}

// Each result of a job is checked, so none holds the right bits before the job has run.
func TestEveryResultOfAJobIsChecked(t *testing.T) {
	specs, err := Load(CPU, Jobs, Serve)
	require.NoError(t, err)
	for _, w := range specs {
		w = shrink(w)
		dtype, err := tensor.ParseDType(w.DType)
		require.NoError(t, err)
		c := &instance{stream: cpu.Stream()}
		jobs[w.Op](c, &w, dtype)
		require.NoError(t, c.err, w.Name)
		require.NotEmpty(t, c.results, w.Name)
		for _, r := range c.results {
			assert.ErrorContains(t, r.compare(c.stream), "wrong "+r.name, w.Name)
		}
		c.free()
	}
}

// With unit data the order of a sum does not matter, so the timed loop must give
// the checked result.
func TestLoopDoesTheCheckedWork(t *testing.T) {
	for _, w := range everySpec(t) {
		if w.Op != opBroadcast+gradSuffix || w.DType != "float32" {
			continue
		}
		w = shrink(w)
		h := newHostSide[int64](&w, device.Float32, true)
		h.loop()
		got := slices.Clone(h.out)
		h.expect()
		assert.Equal(t, h.out, got, w.Name)
	}
}

func TestPairwiseOrder(t *testing.T) {
	const big = 1 << 24 // big + 1 rounds back to big
	terms, groups := []float32{big, 0, 1, 1, 2}, []group{{n: 1}, {n: 5, repeated: true}}
	sum := make([]float32, 1)
	sumToPairwise(sum, terms, groups)
	assert.Equal(t, []float32{big + 4}, sum)
	sumTo(sum, terms, groups)
	assert.Equal(t, []float32{big + 2}, sum)
}

func TestBytes(t *testing.T) {
	table := Shapes{X: []int{100, 16}, Index: []int{10}}
	for want, w := range map[int]Spec{
		64 + 80 + 640:   {Op: "gather", Dist: Same, Shapes: table},
		6400 + 40 + 640: {Op: "gather_grad", Dist: Same, Int32: true, Shapes: table},
		6*32 + 48 + 24:  {Op: "index_sample", Shapes: Shapes{X: []int{2, 1000}, Index: []int{2, 3}}},
		128 + 80 + 640:  {Op: "scatter_add", Dist: Same, Shapes: table},
		6400:            {Op: "upload", Shapes: Shapes{X: table.X}},
	} {
		w.DType = "float32"
		c, err := newInstance(cpu.Stream(), w)
		require.NoError(t, err)
		assert.Equal(t, want, c.bytes, w.Op)
		c.free()
	}
}

func TestDataIsTheSameWithAnyThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	data, index := randomData(device.Float16, 999, inputSeed, false), randomIndex[int32](Zipf, []int{50, 7}, 998)
	runtime.GOMAXPROCS(7)
	assert.Equal(t, data, randomData(device.Float16, 999, inputSeed, false))
	assert.Equal(t, index, randomIndex[int32](Zipf, []int{50, 7}, 998))
}

func TestDistributions(t *testing.T) {
	const bound, n = 100, 50000
	for dist, want := range map[Dist]float64{Uniform: 1.0 / bound, Zipf: math.Ln2 / math.Log(bound+1), Same: 1} {
		counts := make([]float64, bound)
		for _, at := range randomIndex[int64](dist, []int{bound}, n) {
			counts[at]++
		}
		assert.InEpsilon(t, want, slices.Max(counts)/n, 0.2, "the share of the most crowded row under %s", dist)
	}
}

func TestSortedIndexRises(t *testing.T) {
	assert.IsNonDecreasing(t, randomIndex[int64](Sorted, []int{100}, 500))
}

func TestTimeSharesOneWaitAmongCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sleep := func(d time.Duration) func() error {
			return func() error { time.Sleep(d); return nil }
		}
		// A call and a wait take 3 ms, so a round of 30 ms has 10 calls.
		micros, err := Meter{Budget: FullBudget}.time(sleep(time.Millisecond), sleep(2*time.Millisecond))
		require.NoError(t, err)
		assert.InDelta(t, 1200, micros, 1e-9)

		late := errors.New("reported by the wait")
		_, err = Meter{}.time(sleep(0), func() error { return late })
		assert.ErrorIs(t, err, late)
	})
}

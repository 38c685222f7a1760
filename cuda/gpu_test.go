package cuda

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/conformance"
	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/cuda/internal/plan"
	"github.com/sheaf/sheaf/device"
)

// openGPU opens the first GPU, or skips the test unless SHEAF_REQUIRE_GPU is set.
func openGPU(t testing.TB) *gpu {
	t.Helper()
	d, err := device.Open("cuda")
	if errors.Is(err, device.ErrUnavailable) && os.Getenv("SHEAF_REQUIRE_GPU") == "" {
		t.Skipf("the CUDA kernels did not run: %v", err)
	}
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, d.Close()) })
	return d.(*gpu)
}

func newStream(t *testing.T, g *gpu) *stream {
	t.Helper()
	s, err := g.Stream()
	require.NoError(t, err)
	return s.(*stream)
}

// An outcome is all that a case lets a program see.
type outcome struct {
	result []byte // or the table that was to be updated, after a failure
	err    error
}

func runCase(t *testing.T, s device.Stream, c kernelCase, seed uint64, spoil bool) outcome {
	m := newMaker(t, s, c, seed)
	m.spoil = spoil
	defer m.free()
	result, err := c.run(m)
	if err == nil {
		defer result.Free()
	}
	out := outcome{err: cmp.Or(err, s.Sync())}
	if out.err != nil {
		result = m.inPlace
	}
	if result != nil {
		out.result, err = result.Bytes(s)
		require.NoError(t, err)
	}
	return out
}

// firstDifference returns the first place where a and b differ, or -1.
func firstDifference(a, b []byte) int {
	if bytes.Equal(a, b) {
		return -1
	}
	i := 0
	for i < min(len(a), len(b)) && a[i] == b[i] {
		i++
	}
	return i
}

// A limitSet sends small cases down the paths of large ones.
type limitSet struct {
	name   string
	adjust func(*plan.Limits, kernelCase)
}

func (set limitSet) apply(g *gpu, s *stream, c kernelCase) {
	s.queue.planner.Limits = g.limits
	set.adjust(&s.queue.planner.Limits, c)
}

// excuses reports whether err only says that ExcludeSelf cannot be taken in pieces.
func (set limitSet) excuses(err error) bool {
	return set.name == "entries-in-pieces" && errors.Is(err, device.ErrUnsupported)
}

// The cases reach every kernel with the first coveringSets of limitSets alone.
const coveringSets = 2

var limitSets = []limitSet{
	{"small-card", func(l *plan.Limits, _ kernelCase) { l.Processors, l.FusedTiles, l.BucketTiles = 1, 8, 6 }},
	{"wide", func(l *plan.Limits, _ kernelCase) { l.Narrow = 0 }},
	{"card", func(*plan.Limits, kernelCase) {}},
	{"places-in-pieces", func(l *plan.Limits, _ kernelCase) { l.SortPlaces, l.Winners, l.CacheBytes = 1<<15, 2000, 2000 }},
	{"entries-in-pieces", func(l *plan.Limits, c kernelCase) {
		if !slices.Contains(halves, c.dtype) {
			l.SortEntries = 512
		}
	}},
}

func TestConformance(t *testing.T) {
	openGPU(t)
	conformance.Run(t, func() (device.Device, error) { return device.Open("cuda") }, conformance.Everything())
}

// With -short, TestKernelsMatchCPU is the test to run under compute-sanitizer.
func TestKernelsMatchCPU(t *testing.T) {
	g := openGPU(t)
	s := newStream(t, g)
	sets := limitSets
	if testing.Short() {
		sets = sets[:coveringSets]
	}
	for seed, set := range sets {
		for _, c := range kernelCases() {
			t.Run(set.name+"/"+c.name, func(t *testing.T) {
				set.apply(g, s, c)
				for _, spoil := range []bool{false, true} {
					if spoil && testing.Short() && c.dtype != device.Float32 {
						continue
					}
					want, got := runCase(t, cpu.Stream(), c, uint64(seed), spoil), runCase(t, s, c, uint64(seed), spoil)
					if set.excuses(got.err) {
						continue
					}
					if !spoil {
						require.NoError(t, want.err)
					}
					require.Equal(t, want.err, got.err)
					require.Equal(t, -1, firstDifference(want.result, got.result), "the first wrong byte")
				}
			})
		}
	}
}

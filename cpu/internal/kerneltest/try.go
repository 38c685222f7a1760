package kerneltest

import (
	"bytes"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/guard"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/parallel"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/device"
)

var seeds = flag.Int("seeds", 800, "random kernels of each type; -short runs a twentieth")

func newEngine(isa routine.ISA, workers int, limits engine.Limits) *engine.Engine {
	return &engine.Engine{Routines: &routine.Indexed[isa], Dense: &routine.Dense[isa], Pool: parallel.NewPool(workers), Heap: new(memory.Heap), Limits: limits}
}

// guardedMemory returns a source of zeros that end at a guard page. Its blocks are
// reused after as many calls as a kernel has operands.
func guardedMemory(t *testing.T) func(int) []byte {
	t.Helper()
	var regions [6]guard.Region
	calls := 0
	return func(bytes int) []byte {
		r := &regions[calls%len(regions)]
		if calls++; len(*r) < bytes {
			*r = guard.New(t, 2*bytes)
		}
		block := r.Slice(guard.Place{AtEnd: true}, bytes)
		clear(block)
		return block
	}
}

// Try compares run with the reference, on kernels drawn from many seeds and on engines of many kinds.
func Try[K device.Kernel](t *testing.T, run func(*engine.Engine, K) error, draw func(d *Rand) K) {
	t.Parallel()
	n, blocks := *seeds, guardedMemory(t)
	if testing.Short() {
		n /= 20
	}
	for seed := range n {
		d := &Rand{rand.New(rand.NewPCG(uint64(seed), 0)), 4000, blocks}
		k := draw(d)
		c := trialOf(k)
		require.NoError(t, k.Validate(), "seed %d", seed)
		out := c.dst.Buffer.(device.HostBuffer).Bytes()
		before := bytes.Clone(out)
		wantErr := c.naive()
		want := bytes.Clone(out)
		for _, isa := range slices.Repeat(routine.Usable(), 2) {
			copy(out, before)
			e := newEngine(isa, OneOf(d, 1, 2, 3, 16), d.limits())
			about := lazy(func() string {
				return fmt.Sprintf("seed %d, %v, %d workers, %+v\n%+v", seed, isa, e.Pool.Workers(), e.Limits, k)
			})
			require.Equal(t, wantErr, run(e, k), "%v", about)
			if wantErr == nil || c.inPlace {
				require.Equal(t, -1, firstDifference(c, want), "%v", about)
			}
		}
	}
}

// A trial says how to judge a kernel's result.
type trial struct {
	dst     device.Operand
	naive   func() error
	moves   bool // NaNs keep their bits
	inPlace bool
}

func trialOf(k device.Kernel) trial {
	switch k := k.(type) {
	case *device.Gather:
		return trial{k.Dst, func() error { return naiveGather(k) }, k.Dst.DType == k.Src.DType, false}
	case *device.Scatter:
		return trial{k.Dst, func() error { return naiveScatter(k) }, k.Combiner == device.Assign, !k.Clear}
	case *device.Bag:
		return trial{k.Dst, func() error { return naiveBag(k) }, false, false}
	case *device.BagGrad:
		return trial{k.Dst, func() error { return naiveBagGrad(k) }, false, !k.Clear}
	}
	panic(fmt.Sprintf("kerneltest: no reference for %T", k))
}

type lazy func() string

func (l lazy) String() string { return l() }

// firstDifference returns the first byte of a trial's output that is not as wanted, or -1.
func firstDifference(c trial, want []byte) int {
	got, wanted := c.dst, c.dst
	got.DType, wanted.DType, wanted.Buffer = rowio.ScalarOf(got.DType), rowio.ScalarOf(got.DType), device.Host(want)
	for i, b := range got.Buffer.(device.HostBuffer).Bytes() {
		if b == want[i] {
			continue
		}
		element := (i - got.Offset) / got.DType.Size()
		if c.moves || i < got.Offset || !math.IsNaN(Get(got, element).Re) || !math.IsNaN(Get(wanted, element).Re) {
			return i
		}
	}
	return -1
}

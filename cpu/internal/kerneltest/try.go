package kerneltest

import (
	"bytes"
	"errors"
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
	var regions [12]guard.Region
	calls := 0
	return func(bytes int) []byte {
		r := &regions[calls%len(regions)]
		calls++
		if len(*r) < bytes {
			*r = guard.New(t, 2*bytes)
		}
		block := r.Slice(guard.Place{AtEnd: true}, bytes)
		clear(block)
		return block
	}
}

// Try compares run with the reference, on kernels drawn from many seeds and on engines of many
// kinds. The last engine runs out of memory, which must not harm what is updated in place.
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
		before := c.save()
		wantErr := c.naive()
		want := c.save()
		isas := slices.Repeat(routine.Usable(), 2)
		for i, isa := range append(isas, isas[0]) {
			c.restore(before)
			e := newEngine(isa, OneOf(d, 1, 2, 3, 16), d.limits())
			if i == len(isas) {
				e.Heap = &Heap{RefuseFrom: 1 + d.Int64N(3)}
			}
			about := lazy(func() string {
				return fmt.Sprintf("seed %d, %v, %d workers, %+v\n%+v", seed, isa, e.Pool.Workers(), e.Limits, k)
			})
			err := run(e, k)
			if errors.Is(err, errRefused) {
				want = before
			} else {
				require.Equal(t, wantErr, err, "%v", about)
			}
			for j := 0; j < len(want) && (err == nil || c.inPlace); j++ {
				require.Equal(t, -1, firstDifference(c.outputs[j], want[j], c.moves), "output %d, %v", j, about)
			}
		}
	}
}

// A trial says how to judge a kernel's results.
type trial struct {
	outputs []device.Operand
	naive   func() error
	moves   bool // NaNs keep their bits
	inPlace bool
}

func trialOf(k device.Kernel) trial {
	of := func(outputs ...device.Operand) []device.Operand {
		return slices.DeleteFunc(outputs, func(o device.Operand) bool { return o.Buffer == nil })
	}
	switch k := k.(type) {
	case *device.Gather:
		return trial{of(k.Dst), func() error { return naiveGather(k) }, k.Dst.DType == k.Src.DType, false}
	case *device.Scatter:
		return trial{of(k.Dst), func() error { return naiveScatter(k) }, k.Combiner == device.Assign && k.Dst.DType == k.Src.DType, !k.Clear}
	case *device.Bag:
		return trial{of(k.Dst), func() error { return naiveBag(k) }, false, false}
	case *device.BagWeightsGrad:
		return trial{of(k.Dst), func() error { return naiveWeightsGrad(k) }, false, false}
	case *device.BagGrad:
		return trial{of(k.Dst), func() error { return naiveBagGrad(k) }, false, !k.Clear}
	case *device.Step:
		return trial{of(k.Dst, k.State.Operand), func() error { return naiveStep(k) }, false, true}
	case *device.Group:
		return trial{of(k.Order, k.Place, k.Offsets), func() error { return naiveGroup(k) }, true, false}
	case *device.Unique:
		return trial{of(k.Values, k.Inverse, k.Count), func() error { return naiveUnique(k) }, true, false}
	}
	panic(fmt.Sprintf("kerneltest: no reference for %T", k))
}

func (c *trial) save() (copies [][]byte) {
	for _, o := range c.outputs {
		copies = append(copies, bytes.Clone(o.Buffer.(device.HostBuffer).Bytes()))
	}
	return copies
}

func (c *trial) restore(copies [][]byte) {
	for i, o := range c.outputs {
		copy(o.Buffer.(device.HostBuffer).Bytes(), copies[i])
	}
}

type lazy func() string

func (l lazy) String() string { return l() }

// firstDifference returns the first byte of an output that is not as wanted, or -1.
// Unless the kernel only moves elements, any NaN matches any other.
func firstDifference(got device.Operand, want []byte, moves bool) int {
	got.DType = rowio.ScalarOf(got.DType)
	wanted := device.Operand{Buffer: device.Host(want), Offset: got.Offset, DType: got.DType}
	for i, b := range got.Buffer.(device.HostBuffer).Bytes() {
		if b == want[i] {
			continue
		}
		element := (i - got.Offset) / got.DType.Size()
		if moves || i < got.Offset || !math.IsNaN(Get(got, element).Re) || !math.IsNaN(Get(wanted, element).Re) {
			return i
		}
	}
	return -1
}

package dense

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	_ "github.com/sheaf/sheaf/cpu/asm"
	"github.com/sheaf/sheaf/cpu/internal/guard"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/parallel"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

// A rig runs a kernel on each instruction set, between guard pages.
type rig struct {
	random   *rand.Rand
	dst, src guard.Region
	noise    []byte
	heap     memory.Heap
}

const rigBytes = 16 << 20

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{
		random: rand.New(rand.NewPCG(1, 2)),
		dst:    guard.New(t, rigBytes), src: guard.New(t, rigBytes), noise: make([]byte, rigBytes),
	}
	_, err := rand.NewChaCha8([32]byte{}).Read(r.noise[:1<<16+1])
	require.NoError(t, err)
	for n := 1<<16 + 1; n < len(r.noise); n *= 2 {
		copy(r.noise[n:], r.noise[:n])
	}
	t.Cleanup(r.heap.Close)
	return r
}

// place returns n bytes of a region: flush against a guard, or misaligned.
func (r *rig) place(region guard.Region, n int) []byte {
	return region.Slice([]guard.Place{{}, {AtEnd: true}, {AtEnd: true}, {Gap: r.random.IntN(64)}}[r.random.IntN(4)], n)
}

// check requires that run turns a destination of old into want, on each
// instruction set, with and without streaming, and with some number of workers.
func (r *rig) check(t *testing.T, old, want []byte, what any, run func(e *Engine, dst []byte) error) {
	t.Helper()
	for _, isa := range routine.Usable() {
		for _, streamBytes := range []int{len(want) / 2, math.MaxInt} {
			workers := []int{1, 2, 7}[r.random.IntN(3)]
			dst := r.place(r.dst, len(want))
			copy(dst, old)
			require.NoError(t, run(&Engine{&routine.Dense[isa], parallel.NewPool(workers), &r.heap, streamBytes}, dst))
			if bytes.Equal(want, dst) {
				continue
			}
			at := 0
			for want[at] == dst[at] {
				at++
			}
			t.Fatalf("%v, %d workers, streaming from %d bytes: byte %d is %#x, want %#x: %+v",
				isa, workers, streamBytes, at, dst[at], want[at], what)
		}
	}
}

// shape returns a few lengths, short ones and long, with a product of at most n.
func (r *rig) shape(n int) []int {
	lengths := make([]int, r.random.IntN(5))
	for i := range lengths {
		lengths[i] = 1 + r.random.IntN(min(n, []int{4, 20, 300, n}[r.random.IntN(4)]))
		n /= lengths[i]
	}
	r.random.Shuffle(len(lengths), func(i, j int) { lengths[i], lengths[j] = lengths[j], lengths[i] })
	return lengths
}

// A layout says how an operand's axes lie in memory.
type layout struct {
	order  []int // from the outermost axis in; nil is row-major
	gap    int   // unused elements after each run of the innermost axis
	repeat []int // the axes with a stride of 0
}

// layout returns a dense layout most often, and otherwise that of some view.
func (r *rig) layout(rank int, source bool) layout {
	var l layout
	if r.random.IntN(4) == 0 {
		l.gap = 1
	}
	if source && r.random.IntN(4) == 0 {
		l.order = r.random.Perm(rank)
	}
	if source && r.random.IntN(3) == 0 {
		l.repeat = r.random.Perm(rank)[:r.random.IntN(rank+1)]
	}
	return l
}

// strides returns those of the layout, and the elements from the first to the last.
func (l layout) strides(shape []int) (strides []int, extent int) {
	strides, extent = make([]int, len(shape)), 1
	stride, gap := 1, l.gap
	for i := range slices.Backward(shape) {
		if l.order != nil {
			i = l.order[i]
		}
		if !slices.Contains(l.repeat, i) {
			strides[i] = stride
			extent += (shape[i] - 1) * stride
			stride, gap = stride*shape[i]+gap, 0
		}
	}
	return strides, extent
}

// visit calls f with the offsets of each position of axes, in row-major order.
func visit(axes []device.Axis, dst, src int, f func(dst, src int)) {
	if len(axes) == 0 {
		f(dst, src)
		return
	}
	a := &axes[0]
	for i, to := 0, a.Shift; i < a.Len; i, to = i+1, to+1 {
		if to == a.Len {
			to = 0
		}
		visit(axes[1:], dst+to*a.Dst, src+i*a.Src, f)
	}
}

// trials returns how many random cases a test runs.
func trials(n int) int {
	if testing.Short() {
		return n / 10
	}
	return n
}

package indexed

import (
	"bytes"
	"flag"
	"fmt"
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

var seeds = flag.Int("seeds", 800, "random kernels of each type; -short runs a twentieth")

func newEngine(isa routine.ISA, workers int, limits Limits) *Engine {
	return &Engine{&routine.Indexed[isa], &routine.Dense[isa], parallel.NewPool(workers), new(memory.Heap), limits}
}

// A dice draws the parts of a kernel.
type dice struct {
	*rand.Rand
	budget int // the product of the lengths that are still to be drawn
	memory func(bytes int) []byte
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

func oneOf[T any](d *dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d *dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d *dice) length() int {
	n := 1 + d.IntN(min(d.budget, oneOf(d, 1, 4, 4, 20, 20, 150, 150, 1500)))
	if d.oneIn(4) {
		n = min(d.budget, oneOf(d, 2, 8, 16, 64))
	}
	d.budget /= n
	return n
}

func (d *dice) limits() Limits {
	if d.oneIn(8) {
		return Tuned
	}
	return Limits{
		Few: oneOf(d, 0, 64), Block: oneOf(d, 1, 7, 64, maxBlock), Stage: oneOf(d, 64, 512, maxStage),
		Task: oneOf(d, 64, 1024, 8192), Stream: oneOf(d, 0, 1<<30),
		Tile: oneOf(d, 128, 4096, 1<<16), MaxTile: oneOf(d, 256, 1<<16),
		Chunk: oneOf(d, 1, 200), Leg: oneOf(d, 1, 1024), Round: oneOf(d, 1, 300, 1<<20),
	}
}

// A dim is an axis of an operand, and the field that receives its stride.
type dim struct {
	len    int
	stride *int
}

// operand lays out dims, mostly densely, but also permuted, with gaps, misaligned,
// or, if it may repeat elements, broadcast. Its elements are random.
func (d *dice) operand(dtype device.DType, repeats bool, dims ...dim) device.Operand {
	if d.oneIn(5) {
		d.Shuffle(len(dims), func(i, j int) { dims[i], dims[j] = dims[j], dims[i] })
	}
	step, last, odd := 1, 0, d.oneIn(4)
	for _, a := range slices.Backward(dims) {
		if odd && d.oneIn(3) {
			step += 1 + d.IntN(2)
		}
		if *a.stride = 0; !repeats || !odd || d.oneIn(2) {
			*a.stride = step
			last += (a.len - 1) * step
			step *= a.len
		}
	}
	offset := oneOf(d, 0, 0, 0, 1, 3*dtype.Size())
	o := device.Operand{Buffer: device.Host(d.memory(offset + (last+1)*dtype.Size())), Offset: offset, DType: dtype}
	special := oneOf(d, 3, 1000)
	for i := range last + 1 {
		v := value{int64(d.Uint64()), d.NormFloat64(), d.NormFloat64()}
		if d.oneIn(special) {
			v.re = oneOf(d, 0, math.Copysign(0, -1), 0, math.Copysign(0, -1), 1, 1e-40, 1e-7, math.Inf(-1), math.NaN())
		}
		put(o, i, v)
	}
	return o
}

// dims lists axes with the stride that field picks.
func dims(axes []device.Axis, field func(*device.Axis) *int) (list []dim) {
	for i := range axes {
		list = append(list, dim{axes[i].Len, field(&axes[i])})
	}
	return list
}

func dstOf(a *device.Axis) *int    { return &a.Dst }
func srcOf(a *device.Axis) *int    { return &a.Src }
func indexOf(a *device.Axis) *int  { return &a.Index }
func weightOf(a *device.Axis) *int { return &a.Weight }

func (d *dice) axes(n int) []device.Axis {
	axes := make([]device.Axis, n)
	for i := range axes {
		axes[i].Len = d.length()
	}
	return axes
}

// index draws the values of an index, which now and then has bad ones.
func (d *dice) index(entries []device.Axis, coords int) device.Index {
	x := device.Index{Op: "test", Entries: entries, Coords: make([]device.Coord, coords), FromEnd: d.oneIn(4)}
	for i := range x.Coords {
		x.Coords[i].Bound = 1 + d.IntN(oneOf(d, 2, 10, 1+max(d.budget, 60)/coords/coords/coords))
	}
	x.Skip, x.HasSkip = oneOf[int64](d, 0, -1, -100), coords == 1 && d.oneIn(4)
	x.Values = d.operand(oneOf(d, device.Int32, device.Int64), true, append(dims(entries, indexOf), dim{coords, &x.CoordStride})...)
	crowding, bad := oneOf(d, 0, 0, 0.5, 1), oneOf(d, 0, 0, 0, 0, 0, 0.01)
	each(entries, device.Axis{}, func(at device.Axis) {
		for i, c := range x.Coords {
			v := int64(d.IntN(c.Bound))
			switch {
			case d.Float64() < bad:
				v = oneOf(d, int64(c.Bound), int64(-c.Bound-1), -1, math.MinInt64, math.MaxInt64, 1<<32)
			case x.HasSkip && d.oneIn(3):
				v = x.Skip
			case d.Float64() < crowding:
				v = int64(c.Bound / 2)
			case x.FromEnd && d.oneIn(2):
				v -= int64(c.Bound)
			}
			put(x.Values, at.Index+i*x.CoordStride, value{integer: v})
		}
	})
	return x
}

func (d *dice) weigh(x *device.Index, data device.DType) {
	if data.IsFloat() && d.oneIn(3) {
		x.Weights = d.operand(oneOf(d, data, data.Wide()), true, dims(x.Entries, weightOf)...)
	}
}

// indexed draws an index, a slice, and the two operands whose strides are picked by table and data.
func (d *dice) indexed(tableType, dataType device.DType, table, data func(*device.Axis) *int, writes bool) (
	x device.Index, slice []device.Axis, tableOperand, dataOperand device.Operand,
) {
	slice = d.axes(oneOf(d, 0, 0, 1, 1, 1, 2))
	entries := d.axes(oneOf(d, 0, 1, 1, 1, 2, 2, 3))
	x = d.index(entries, oneOf(d, 1, 1, 1, 2, 3))
	tableDims := dims(entries[:d.IntN(max(len(entries), 1))], table)
	for i := range x.Coords {
		tableDims = append(tableDims, dim{x.Coords[i].Bound, &x.Coords[i].Stride})
	}
	outer := 0 // axes of the slice that come first
	if d.oneIn(3) {
		outer = min(1, len(slice))
	}
	around := func(middle []dim, field func(*device.Axis) *int) []dim {
		return slices.Concat(dims(slice[:outer], field), middle, dims(slice[outer:], field))
	}
	tableOperand = d.operand(tableType, !writes, around(tableDims, table)...)
	return x, slice, tableOperand, d.operand(dataType, writes, around(dims(entries, data), data)...)
}

var floats = []device.DType{device.Float16, device.BFloat16, device.Float32, device.Float32, device.Float64}

func (d *dice) dtype() device.DType {
	if d.oneIn(2) {
		return oneOf(d, floats...)
	}
	return device.Bool + device.DType(d.IntN(int(device.Complex128)))
}

func (d *dice) bags(dtype device.DType) device.Bags {
	b := device.Bags{Mode: oneOf(d, device.BagSum, device.BagSum, device.BagMean, device.BagMax)}
	b.Columns.Len = d.length()
	entries := d.axes(2)
	if b.Rows.Len = entries[0].Len; d.oneIn(2) {
		entries = []device.Axis{{Len: entries[0].Len * entries[1].Len}}
		offsets := make([]int, b.Rows.Len+1)
		for i := range b.Rows.Len {
			offsets[i+1] = oneOf(d, 0, d.IntN(entries[0].Len+1), d.IntN(entries[0].Len+1))
		}
		offsets[b.Rows.Len] = entries[0].Len
		slices.Sort(offsets)
		b.Offsets = d.operand(oneOf(d, device.Int32, device.Int64), false, dim{len(offsets), &b.Rows.Index})
		for i, v := range offsets {
			put(b.Offsets, i*b.Rows.Index, value{integer: int64(v)})
		}
	}
	if b.Index = d.index(entries, 1); b.Mode == device.BagSum {
		d.weigh(&b.Index, dtype)
	}
	return b
}

// A trial is a kernel with the two ways to run it.
type trial struct {
	kernel  device.Kernel
	dst     device.Operand
	naive   func() error
	run     func(*Engine) error
	moves   bool // NaNs keep their bits
	inPlace bool
}

// try compares the engines with the naive kernel, on trials drawn from many seeds.
func try(t *testing.T, draw func(d *dice) trial) {
	t.Parallel()
	n, blocks := *seeds, guardedMemory(t)
	if testing.Short() {
		n /= 20
	}
	for seed := range n {
		d := &dice{rand.New(rand.NewPCG(uint64(seed), 0)), 4000, blocks}
		c := draw(d)
		require.NoError(t, c.kernel.Validate(), "seed %d", seed)
		out := c.dst.Buffer.(device.HostBuffer).Bytes()
		before := bytes.Clone(out)
		wantErr := c.naive()
		want := bytes.Clone(out)
		for _, isa := range slices.Repeat(routine.Usable(), 2) {
			copy(out, before)
			e := newEngine(isa, oneOf(d, 1, 2, 3, 16), d.limits())
			about := lazy(func() string {
				return fmt.Sprintf("seed %d, %v, %d workers, %+v\n%+v", seed, isa, e.Pool.Workers(), e.Limits, c.kernel)
			})
			require.Equal(t, wantErr, c.run(e), "%v", about)
			if wantErr == nil || c.inPlace {
				require.Equal(t, -1, firstDifference(c, want), "%v", about)
			}
		}
	}
}

type lazy func() string

func (l lazy) String() string { return l() }

// firstDifference returns the first byte of a trial's output that is not as wanted, or -1.
func firstDifference(c trial, want []byte) int {
	got, wanted := c.dst, c.dst
	got.DType, wanted.DType, wanted.Buffer = scalarOf(got.DType), scalarOf(got.DType), device.Host(want)
	for i, b := range got.Buffer.(device.HostBuffer).Bytes() {
		if b == want[i] {
			continue
		}
		element := (i - got.Offset) / got.DType.Size()
		if c.moves || i < got.Offset || !math.IsNaN(get(got, element).re) || !math.IsNaN(get(wanted, element).re) {
			return i
		}
	}
	return -1
}

func TestGather(t *testing.T) {
	try(t, func(d *dice) trial {
		k, dtype := new(device.Gather), d.dtype()
		k.Index, k.Slice, k.Src, k.Dst = d.indexed(dtype, oneOf(d, dtype, dtype.Wide()), srcOf, dstOf, false)
		return gatherTrial(k)
	})
}

func TestScatter(t *testing.T) {
	try(t, func(d *dice) trial {
		k, dtype := &device.Scatter{Clear: d.oneIn(2)}, d.dtype()
		k.Index, k.Slice, k.Dst, k.Src = d.indexed(dtype, dtype, dstOf, srcOf, true)
		d.combiner(k)
		return scatterTrial(k)
	})
}

// combiner draws how k joins its updates.
func (d *dice) combiner(k *device.Scatter) {
	for !k.Combiner.Takes(k.Dst.DType) {
		k.Combiner = oneOf(d, device.Assign, device.Add, device.Add, device.Add, device.Mul, device.Min, device.Max)
	}
	if k.Combiner == device.Add {
		d.weigh(&k.Index, k.Dst.DType)
	}
	k.ExcludeSelf = !k.Clear && k.Combiner != device.Assign && d.oneIn(3)
}

func TestBag(t *testing.T) {
	try(t, func(d *dice) trial {
		dtype := oneOf(d, floats...)
		k := &device.Bag{Bags: d.bags(dtype)}
		b := &k.Bags
		k.Src = d.operand(dtype, true, dim{b.Index.Coords[0].Bound, &b.Index.Coords[0].Stride}, dim{b.Columns.Len, &b.Columns.Src})
		k.Dst = d.operand(oneOf(d, dtype, dtype.Wide()), false, dim{b.Rows.Len, &b.Rows.Dst}, dim{b.Columns.Len, &b.Columns.Dst})
		return trial{k, k.Dst, func() error { return naiveBag(k) }, func(e *Engine) error { return e.Bag(k) }, false, false}
	})
}

func TestBagGrad(t *testing.T) {
	try(t, func(d *dice) trial {
		dtype := oneOf(d, floats...)
		k := &device.BagGrad{Bags: d.bags(dtype), Clear: d.oneIn(2)}
		b := &k.Bags
		rows := &b.Index.Coords[0]
		k.Dst = d.operand(dtype, false, dim{rows.Bound, &rows.Stride}, dim{b.Columns.Len, &b.Columns.Dst})
		k.Src = d.operand(dtype, true, dim{b.Rows.Len, &b.Rows.Src}, dim{b.Columns.Len, &b.Columns.Src})
		if b.Mode == device.BagMax {
			k.Table = d.operand(dtype, true, dim{rows.Bound, &k.TableRow}, dim{b.Columns.Len, &k.TableColumn})
		}
		return trial{k, k.Dst, func() error { return naiveBagGrad(k) }, func(e *Engine) error { return e.BagGrad(k) }, false, !k.Clear}
	})
}

// samples draws runs of single elements, each from a table of its own, which
// the draws above seldom give.
func (d *dice) samples(dtype device.DType, table, data func(*device.Axis) *int) (x device.Index, tableOperand, dataOperand device.Operand) {
	entries := []device.Axis{{Len: 1 + d.IntN(12)}, {Len: oneOf(d, 3, 30, 100) + d.IntN(oneOf(d, 5, 100))}}
	x = d.index(entries, 1)
	tableOperand = d.operand(dtype, false, dim{entries[0].Len, table(&entries[0])}, dim{x.Coords[0].Bound, &x.Coords[0].Stride})
	return x, tableOperand, d.operand(dtype, false, dims(entries, data)...)
}

func TestGatherRuns(t *testing.T) {
	try(t, func(d *dice) trial {
		k := new(device.Gather)
		k.Index, k.Src, k.Dst = d.samples(oneOf(d, device.Float32, d.dtype()), srcOf, dstOf)
		return gatherTrial(k)
	})
}

func TestScatterRuns(t *testing.T) {
	try(t, func(d *dice) trial {
		k, dtype := &device.Scatter{Clear: d.oneIn(2)}, oneOf(d, device.Float32, d.dtype(), d.dtype())
		k.Index, k.Dst, k.Src = d.samples(dtype, dstOf, srcOf)
		if d.oneIn(4) {
			k.Index.Entries[1].Src = 0
		}
		d.combiner(k)
		return scatterTrial(k)
	})
}

// expanded draws an index that repeats along the rows of a matrix, as graph networks give it.
func (d *dice) expanded(dtype device.DType, table, data func(*device.Axis) *int) (x device.Index, tableOperand, dataOperand device.Operand) {
	entries := d.axes(2)
	x = d.index(entries, 1)
	entries[1].Index = 0
	tableOperand = d.operand(dtype, false, dim{x.Coords[0].Bound, &x.Coords[0].Stride}, dim{entries[1].Len, table(&entries[1])})
	return x, tableOperand, d.operand(dtype, false, dims(entries, data)...)
}

func TestExpandedIndex(t *testing.T) {
	try(t, func(d *dice) trial {
		if d.oneIn(3) {
			k := new(device.Gather)
			k.Index, k.Src, k.Dst = d.expanded(d.dtype(), srcOf, dstOf)
			return gatherTrial(k)
		}
		k := &device.Scatter{Clear: d.oneIn(2)}
		k.Index, k.Dst, k.Src = d.expanded(d.dtype(), dstOf, srcOf)
		d.combiner(k)
		return scatterTrial(k)
	})
}

// Many entries meet a small table in place, and so work on its shadows.
func TestScatterShadows(t *testing.T) {
	try(t, func(d *dice) trial {
		k, dtype := &device.Scatter{Slice: []device.Axis{{Len: oneOf(d, 1, 1, 3)}}}, d.dtype()
		entries := []device.Axis{{Len: 300 + d.IntN(500)}}
		d.budget = 1
		k.Index = d.index(entries, 1)
		rows, row := &k.Index.Coords[0], &k.Slice[0]
		k.Dst = d.operand(dtype, false, dim{rows.Bound, &rows.Stride}, dim{row.Len, &row.Dst})
		k.Src = d.operand(dtype, true, dim{entries[0].Len, &entries[0].Src}, dim{row.Len, &row.Src})
		d.combiner(k)
		return scatterTrial(k)
	})
}

// Halves in place work on a shadow, and are widened run by run if their runs have gaps.
func TestScatterRunsOfHalves(t *testing.T) {
	try(t, func(d *dice) trial {
		k, dtype := &device.Scatter{Combiner: device.Add}, oneOf(d, device.Float16, device.BFloat16)
		d.budget = 1
		k.Index, k.Dst, k.Src = d.samples(dtype, dstOf, srcOf)
		k.Index.Entries[1].Len--
		return scatterTrial(k)
	})
}

// Most entries go to one row of some width, so workers take turns at it.
func TestScatterCrowds(t *testing.T) {
	try(t, func(d *dice) trial {
		k, dtype := &device.Scatter{Clear: d.oneIn(2), Slice: []device.Axis{{Len: 8 + d.IntN(oneOf(d, 30, 200))}}}, d.dtype()
		k.Combiner = oneOf(d, 0, device.Add)
		entries := []device.Axis{{Len: 50 + d.IntN(100)}}
		d.budget = 1
		k.Index = d.index(entries, 1)
		for i := range entries[0].Len {
			if !d.oneIn(8) {
				put(k.Index.Values, i*entries[0].Index, value{})
			}
		}
		rows, row := &k.Index.Coords[0], &k.Slice[0]
		k.Dst = d.operand(dtype, false, dim{rows.Bound, &rows.Stride}, dim{row.Len, &row.Dst})
		k.Src = d.operand(dtype, true, dim{entries[0].Len, &entries[0].Src}, dim{row.Len, &row.Src})
		d.combiner(k)
		return scatterTrial(k)
	})
}

func gatherTrial(k *device.Gather) trial {
	run := func(e *Engine) error { return e.Gather(k) }
	return trial{k, k.Dst, func() error { return naiveGather(k) }, run, k.Dst.DType == k.Src.DType, false}
}

func scatterTrial(k *device.Scatter) trial {
	run := func(e *Engine) error { return e.Scatter(k) }
	return trial{k, k.Dst, func() error { return naiveScatter(k) }, run, k.Combiner == device.Assign, !k.Clear}
}

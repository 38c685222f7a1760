// Package kerneltest draws random kernels for the tests of the CPU's indexed kernels, and
// compares an engine's results with a reference that goes one element at a time.
package kerneltest

import (
	"math"
	"math/rand/v2"
	"slices"

	_ "github.com/sheaf/sheaf/cpu/asm"
	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/group"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/walk"
	"github.com/sheaf/sheaf/device"
)

// A Rand draws the parts of a kernel.
type Rand struct {
	*rand.Rand
	Budget int // the product of the lengths that are still to be drawn
	memory func(bytes int) []byte
}

func OneOf[T any](d *Rand, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d *Rand) OneIn(n int) bool { return d.IntN(n) == 0 }

func (d *Rand) length() int {
	n := 1 + d.IntN(min(d.Budget, OneOf(d, 1, 4, 4, 20, 20, 150, 150, 1500)))
	if d.OneIn(4) {
		n = min(d.Budget, OneOf(d, 2, 8, 16, 64))
	}
	d.Budget /= n
	return n
}

func (d *Rand) limits() engine.Limits {
	if d.OneIn(8) {
		return engine.Tuned
	}
	return engine.Limits{
		SmallGather: OneOf(d, 0, 64), Block: OneOf(d, 1, 7, 64, grid.MaxBlock), Stage: OneOf(d, 64, 512, engine.MaxStage),
		Task: OneOf(d, 64, 1024, 8192), Stream: OneOf(d, 0, 1<<30), Cache: OneOf(d, 0, 1<<30),
		Tile: OneOf(d, 128, 4096, 1<<16), MaxTile: OneOf(d, 256, 1<<16),
		Chunk: OneOf(d, 1, 200), Turn: OneOf(d, 1, 1024), Round: OneOf(d, 1, 300, 1<<20), MaxRound: OneOf(d, 1, 300, 1<<20, 1<<20),
	}
}

// A Dim is an axis of an operand, and the field that receives its stride.
type Dim struct {
	Len    int
	Stride *int
}

// DimOf returns the Dim of an axis.
func DimOf(length int, stride *int) Dim { return Dim{length, stride} }

// Operand lays out dims, mostly densely, but also permuted, with gaps, misaligned,
// or, if it may repeat elements, broadcast. Its elements are random.
func (d *Rand) Operand(dtype device.DType, repeats bool, dims ...Dim) device.Operand {
	if d.OneIn(5) {
		d.Shuffle(len(dims), func(i, j int) { dims[i], dims[j] = dims[j], dims[i] })
	}
	step, last, odd := 1, 0, d.OneIn(4)
	for _, a := range slices.Backward(dims) {
		if odd && d.OneIn(3) {
			step += 1 + d.IntN(2)
		}
		*a.Stride = 0
		if !repeats || !odd || d.OneIn(2) {
			*a.Stride = step
			last += (a.Len - 1) * step
			step *= a.Len
		}
	}
	offset := OneOf(d, 0, 0, 0, 1, 3*dtype.Size())
	o := device.Operand{Buffer: device.Host(d.memory(offset + (last+1)*dtype.Size())), Offset: offset, DType: dtype}
	special := OneOf(d, 3, 1000)
	for i := range last + 1 {
		v := Value{int64(d.Uint64()), d.NormFloat64(), d.NormFloat64()}
		if d.OneIn(special) {
			v.Re = OneOf(d, 0, math.Copysign(0, -1), 0, math.Copysign(0, -1), 1, 1e-40, 1e-7, math.Inf(-1), math.NaN(), -math.NaN())
		}
		Put(o, i, v)
	}
	return o
}

// dims lists axes with the stride that field picks.
func dims(axes []device.Axis, field func(*device.Axis) *int) (list []Dim) {
	for i := range axes {
		list = append(list, Dim{axes[i].Len, field(&axes[i])})
	}
	return list
}

func DstOf(a *device.Axis) *int    { return &a.Dst }
func SrcOf(a *device.Axis) *int    { return &a.Src }
func indexOf(a *device.Axis) *int  { return &a.Index }
func weightOf(a *device.Axis) *int { return &a.Weight }

func (d *Rand) axes(n int) []device.Axis {
	axes := make([]device.Axis, n)
	for i := range axes {
		axes[i].Len = d.length()
	}
	return axes
}

// Index draws the values of an index, which now and then has bad ones.
func (d *Rand) Index(entries []device.Axis, coords int) device.Index {
	x := device.Index{Op: "test", Entries: entries, Coords: make([]device.Coord, coords), FromEnd: d.OneIn(4)}
	for i := range x.Coords {
		x.Coords[i].Bound = 1 + d.IntN(OneOf(d, 2, 10, 1+max(d.Budget, 60)/coords/coords/coords))
	}
	x.Skip, x.HasSkip = OneOf[int64](d, 0, -1, -100), coords == 1 && d.OneIn(4)
	dtype := OneOf(d, device.Int32, device.Int64)
	if !x.FromEnd && (!x.HasSkip || x.Skip >= 0) && d.OneIn(4) {
		dtype = device.Uint64
	}
	x.Values = d.Operand(dtype, true, append(dims(entries, indexOf), Dim{coords, &x.CoordStride})...)
	hot, bad := OneOf(d, 0, 0, 0.5, 1), OneOf(d, 0, 0, 0, 0, 0, 0.01)
	each(entries, device.Axis{}, func(at device.Axis) {
		for i, c := range x.Coords {
			v := int64(d.IntN(c.Bound))
			switch {
			case d.Float64() < bad:
				v = OneOf(d, int64(c.Bound), int64(-c.Bound-1), -1, math.MinInt64, math.MaxInt64, 1<<32)
			case x.HasSkip && d.OneIn(3):
				v = x.Skip
			case d.Float64() < hot:
				v = int64(c.Bound / 2)
			case x.FromEnd && d.OneIn(2):
				v -= int64(c.Bound)
			}
			Put(x.Values, at.Index+i*x.CoordStride, Value{integer: v})
		}
	})
	return x
}

func (d *Rand) weigh(x *device.Index, data device.DType) {
	if data.IsFloat() && d.OneIn(3) {
		x.Weights = d.Operand(OneOf(d, data, data.Wide()), true, dims(x.Entries, weightOf)...)
	}
}

// Indexed draws an index, a slice, and the two operands whose strides are picked by table and data.
func (d *Rand) Indexed(tableType, dataType device.DType, table, data func(*device.Axis) *int, writes bool) (
	x device.Index, slice []device.Axis, tableOperand, dataOperand device.Operand,
) {
	slice = d.axes(OneOf(d, 0, 0, 1, 1, 1, 2))
	entries := d.axes(OneOf(d, 0, 1, 1, 1, 2, 2, 3))
	x = d.Index(entries, OneOf(d, 1, 1, 1, 2, 3))
	tableDims := dims(entries[:d.IntN(max(len(entries), 1))], table)
	for i := range x.Coords {
		tableDims = append(tableDims, Dim{x.Coords[i].Bound, &x.Coords[i].Stride})
	}
	outer := 0 // axes of the slice that come first
	if d.OneIn(3) {
		outer = min(1, len(slice))
	}
	around := func(middle []Dim, field func(*device.Axis) *int) []Dim {
		return slices.Concat(dims(slice[:outer], field), middle, dims(slice[outer:], field))
	}
	tableOperand = d.Operand(tableType, !writes, around(tableDims, table)...)
	return x, slice, tableOperand, d.Operand(dataType, writes, around(dims(entries, data), data)...)
}

var Floats = []device.DType{device.Float16, device.BFloat16, device.Float32, device.Float32, device.Float64}

func (d *Rand) DType() device.DType {
	if d.OneIn(2) {
		return OneOf(d, Floats...)
	}
	return device.Bool + device.DType(d.IntN(int(device.Complex128)))
}

// Combiner draws how k joins its updates.
func (d *Rand) Combiner(k *device.Scatter) {
	for !k.Combiner.Takes(k.Dst.DType) {
		k.Combiner = OneOf(d, device.Assign, device.Add, device.Add, device.Add, device.Mul, device.Min, device.Max, device.Mean)
	}
	if k.Combiner == device.Add {
		d.weigh(&k.Index, k.Src.DType)
	}
	k.Clear = k.Clear && k.Combiner != device.Mean
	k.ExcludeSelf = !k.Clear && k.Combiner != device.Assign && d.OneIn(3)
}

// Samples draws runs of single elements, each from a table of its own, which
// the draws above seldom give.
func (d *Rand) Samples(dtype device.DType, table, data func(*device.Axis) *int) (x device.Index, tableOperand, dataOperand device.Operand) {
	entries := []device.Axis{{Len: 1 + d.IntN(12)}, {Len: OneOf(d, 3, 30, 100) + d.IntN(OneOf(d, 5, 100))}}
	x = d.Index(entries, 1)
	tableOperand = d.Operand(dtype, false, Dim{entries[0].Len, table(&entries[0])}, Dim{x.Coords[0].Bound, &x.Coords[0].Stride})
	return x, tableOperand, d.Operand(dtype, false, dims(entries, data)...)
}

// Expanded draws an index that repeats along the rows of a matrix, as graph networks give it.
func (d *Rand) Expanded(dtype device.DType, table, data func(*device.Axis) *int) (x device.Index, tableOperand, dataOperand device.Operand) {
	entries := d.axes(2)
	x = d.Index(entries, 1)
	entries[1].Index = 0
	tableOperand = d.Operand(dtype, false, Dim{x.Coords[0].Bound, &x.Coords[0].Stride}, Dim{entries[1].Len, table(&entries[1])})
	return x, tableOperand, d.Operand(dtype, false, dims(entries, data)...)
}

// Beside draws a dtype that may meet the given one in a kernel.
func (d *Rand) Beside(dtype device.DType) device.DType {
	switch {
	case !d.OneIn(3):
		return dtype
	case dtype == device.Float32:
		return OneOf(d, device.Float16, device.BFloat16)
	}
	return dtype.Wide()
}

// Prepare gives x what the kernel Prepare makes of it, if it is good and has one coordinate.
func (d *Rand) Prepare(x *device.Index) {
	k := device.Prepare{Index: *x}
	k.Dst.Len = group.PreparedBytes(walk.Count(x.Entries), x.Coords[0].Bound)
	k.Dst.Buffer, k.Index.Weights = device.Host(d.memory(k.Dst.Len)), device.Operand{}
	if len(x.Coords) == 1 && group.RunPrepare(newEngine(routine.Usable()[0], 3, d.limits()), &k) == nil {
		x.Prepared = k.Dst
	}
}

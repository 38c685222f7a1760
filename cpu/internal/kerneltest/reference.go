package kerneltest

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// This file follows the kernels' documentation one element at a time.

// each calls f with the offsets of every position of axes, in row-major order.
func each(axes []device.Axis, at device.Axis, f func(at device.Axis)) {
	if len(axes) == 0 {
		f(at)
		return
	}
	a := axes[0]
	for i := range a.Len {
		each(axes[1:], device.Axis{Dst: at.Dst + i*a.Dst, Src: at.Src + i*a.Src, Index: at.Index + i*a.Index, Weight: at.Weight + i*a.Weight}, f)
	}
}

func bytesAt(o device.Operand, i int) []byte {
	size := o.DType.Size()
	return o.Buffer.(device.HostBuffer).Bytes()[o.Offset+i*size:][:size]
}

func pointerAt(o device.Operand, i int) unsafe.Pointer { return unsafe.Pointer(&bytesAt(o, i)[0]) }

// A Value is an element of any dtype: an integer, or else one or two floats.
type Value struct {
	integer int64
	Re, im  float64
}

func Get(o device.Operand, i int) Value {
	switch p := pointerAt(o, i); o.DType {
	case device.Float16:
		return Value{Re: float64(scalar.WidenFloat16(scalar.Load[uint16](p)))}
	case device.BFloat16:
		return Value{Re: float64(scalar.WidenBFloat16(scalar.Load[uint16](p)))}
	case device.Float32:
		return Value{Re: float64(scalar.Load[float32](p))}
	case device.Float64:
		return Value{Re: scalar.Load[float64](p)}
	case device.Complex64:
		c := scalar.Load[complex64](p)
		return Value{Re: float64(real(c)), im: float64(imag(c))}
	case device.Complex128:
		c := scalar.Load[complex128](p)
		return Value{Re: real(c), im: imag(c)}
	case device.Int8, device.Uint8, device.Bool:
		return Value{integer: int64(scalar.Load[int8](p))}
	case device.Int16, device.Uint16:
		return Value{integer: int64(scalar.Load[int16](p))}
	default:
		return Value{integer: index.Integer(p, o.DType.Size())}
	}
}

func Put(o device.Operand, i int, v Value) {
	switch p := pointerAt(o, i); o.DType {
	case device.Float16:
		scalar.Store(p, scalar.RoundFloat16(float32(v.Re)))
	case device.BFloat16:
		scalar.Store(p, scalar.RoundBFloat16(float32(v.Re)))
	case device.Float32:
		scalar.Store(p, float32(v.Re))
	case device.Float64:
		scalar.Store(p, v.Re)
	case device.Complex64:
		scalar.Store(p, complex64(complex(v.Re, v.im)))
	case device.Complex128:
		scalar.Store(p, complex(v.Re, v.im))
	default:
		copy(bytesAt(o, i), binary.LittleEndian.AppendUint64(nil, uint64(v.integer)))
	}
}

// rounded gives a float64 result the precision of dtype's arithmetic. For one
// operation on float32s, rounding twice is the same as rounding once.
func rounded(dtype device.DType, x float64) float64 {
	if dtype == device.Float64 || dtype == device.Complex128 {
		return float64(x)
	}
	return float64(float32(x))
}

func joined(c device.Combiner, dtype device.DType, a, b Value) Value {
	less := a.integer < b.integer
	if device.Uint8 <= dtype && dtype <= device.Uint64 {
		less = uint64(a.integer) < uint64(b.integer) // extending the sign keeps this order
	}
	if !less {
		a.integer, b.integer = b.integer, a.integer
	}
	switch c {
	case device.Mul:
		return Value{integer: a.integer * b.integer, Re: rounded(dtype, a.Re*b.Re)}
	case device.Min:
		return Value{integer: a.integer, Re: min(a.Re, b.Re)}
	case device.Max:
		return Value{integer: b.integer, Re: max(a.Re, b.Re)}
	}
	return Value{a.integer + b.integer, rounded(dtype, a.Re+b.Re), rounded(dtype, a.im+b.im)}
}

type entry struct {
	at      device.Axis
	place   int
	row     int // the last coordinate
	skipped bool
}

func entriesOf(x *device.Index) (entries []entry, first error) {
	each(x.Entries, device.Axis{}, func(at device.Axis) {
		e, err := entryAt(x, x.Coords, at, len(entries))
		entries, first = append(entries, e), cmp.Or(first, err)
	})
	return entries, first
}

// entryAt reads the entry with the given offsets and position.
func entryAt(x *device.Index, coords []device.Coord, at device.Axis, position int) (entry, error) {
	e := entry{at: at}
	for i, c := range coords {
		v := Get(x.Values, at.Index+i*x.CoordStride).integer
		if v < 0 && x.Values.DType == device.Uint64 {
			v = math.MaxInt64
		}
		row := v
		e.skipped = x.HasSkip && v == x.Skip
		if v < 0 && x.FromEnd {
			row += int64(c.Bound)
		}
		if !e.skipped && (row < 0 || row >= int64(c.Bound)) {
			return e, &device.IndexError{Op: x.Op, Position: position*len(coords) + i, Value: v, Bound: c.Bound, FromEnd: x.FromEnd}
		}
		e.row = int(row)
		e.place += e.row * c.Stride
	}
	return e, nil
}

func weighed(x *device.Index, e entry, dtype device.DType, v Value) Value {
	if x.Weights.Buffer != nil {
		v.Re = rounded(dtype, v.Re*Get(x.Weights, e.at.Weight).Re)
	}
	return v
}

func naiveGather(k *device.Gather) error {
	if k.Encoding.Format != device.Plain {
		plain := device.Gather{Dst: k.Dst, Index: k.Index, Slice: slices.Clone(k.Slice)}
		plain.Src = decodeAll(k.Src, &k.Encoding, &plain.Index, &plain.Slice[0])
		return naiveGather(&plain)
	}
	entries, err := entriesOf(&k.Index)
	if err != nil {
		return err
	}
	for _, e := range entries {
		each(k.Slice, e.at, func(at device.Axis) {
			switch {
			case e.skipped:
				clear(bytesAt(k.Dst, at.Dst))
			case k.Dst.DType == k.Src.DType:
				copy(bytesAt(k.Dst, at.Dst), bytesAt(k.Src, e.place+at.Src))
			default:
				Put(k.Dst, at.Dst, Get(k.Src, e.place+at.Src))
			}
		})
	}
	return nil
}

func naiveClear(table device.Operand, x *device.Index, slice []device.Axis) {
	axes := append([]device.Axis{}, slice...)
	for _, c := range x.Coords {
		axes = append(axes, device.Axis{Len: c.Bound, Dst: c.Stride})
	}
	for _, a := range x.Entries {
		if a.Dst != 0 {
			axes = append(axes, a)
		}
	}
	each(axes, device.Axis{}, func(at device.Axis) { clear(bytesAt(table, at.Dst)) })
}

// totals holds the unrounded elements of a table that have been written.
type totals map[int]Value

func (t totals) join(table device.Operand, i int, c device.Combiner, v Value, excludeSelf bool) {
	old, seen := t[i]
	switch {
	case seen:
		t[i] = joined(c, table.DType, old, v)
	case excludeSelf:
		t[i] = v
	default:
		t[i] = joined(c, table.DType, Get(table, i), v)
	}
}

func (t totals) store(table device.Operand) {
	for i, v := range t {
		Put(table, i, v)
	}
}

func naiveScatter(k *device.Scatter) error {
	entries, err := entriesOf(&k.Index)
	if err != nil {
		return err
	}
	if k.Clear {
		naiveClear(k.Dst, &k.Index, k.Slice)
	}
	sums, counts := totals{}, map[int]float64{}
	for _, e := range entries {
		each(k.Slice, e.at, func(at device.Axis) {
			switch {
			case e.skipped:
			case k.Combiner == device.Assign && k.Dst.DType != k.Src.DType:
				Put(k.Dst, e.place+at.Dst, Get(k.Src, at.Src))
			case k.Combiner == device.Assign:
				copy(bytesAt(k.Dst, e.place+at.Dst), bytesAt(k.Src, at.Src))
			default:
				sums.join(k.Dst, e.place+at.Dst, k.Combiner, weighed(&k.Index, e, k.Src.DType, Get(k.Src, at.Src)), k.ExcludeSelf)
				counts[e.place+at.Dst]++
			}
		})
	}
	for i, n := range counts {
		if !k.ExcludeSelf {
			n++
		}
		if k.Combiner == device.Mean {
			sums[i] = Value{Re: rounded(k.Dst.DType, sums[i].Re/n)}
		}
	}
	sums.store(k.Dst)
	return nil
}

func naiveBag(k *device.Bag) error {
	b := new(k.Bags)
	table := decodeAll(k.Src, &k.Encoding, &b.Index, &b.Columns)
	dtype := table.DType
	bags, err := membersOf(b)
	if err != nil {
		return err
	}
	for bag, members := range bags {
		for column := range b.Columns.Len {
			var total Value
			for i, e := range members {
				switch v := weighed(&b.Index, e, dtype, Get(table, e.place+column*b.Columns.Src)); {
				case b.Mode != device.BagMax:
					total = joined(device.Add, dtype, total, v)
				case i == 0:
					total = v
				default:
					total = joined(device.Max, dtype, total, v)
				}
			}
			if b.Mode == device.BagMean {
				total.Re = rounded(dtype, total.Re/float64(max(len(members), 1)))
			}
			Put(k.Dst, rowOf(b, bag, DstOf)+column*b.Columns.Dst, total)
		}
	}
	return nil
}

func naiveBagGrad(k *device.BagGrad) error {
	b, dtype := &k.Bags, k.Src.DType
	bags, err := membersOf(b)
	if err != nil {
		return err
	}
	if k.Clear {
		naiveClear(k.Dst, &b.Index, []device.Axis{b.Columns})
	}
	sums := totals{}
	for bag, members := range bags {
		for column := range b.Columns.Len {
			v, receivers := Get(k.Src, rowOf(b, bag, SrcOf)+column*b.Columns.Src), members
			if b.Mode == device.BagMean {
				v.Re = rounded(dtype, v.Re/float64(len(members)))
			}
			if b.Mode == device.BagMax && len(members) > 0 {
				receivers = []entry{largest(k, members, column)}
			}
			for _, e := range receivers {
				sums.join(k.Dst, e.place+column*b.Columns.Dst, device.Add, weighed(&b.Index, e, dtype, v), false)
			}
		}
	}
	sums.store(k.Dst)
	return nil
}

func largest(k *device.BagGrad, members []entry, column int) entry {
	at := func(e entry) float64 { return Get(k.Table, e.row*k.TableRow+column*k.TableColumn).Re }
	best := members[0]
	for _, e := range members[1:] {
		if old := at(best); !math.IsNaN(old) && math.Float64bits(max(old, at(e))) != math.Float64bits(old) {
			best = e
		}
	}
	return best
}

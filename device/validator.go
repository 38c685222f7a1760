package device

import (
	"fmt"
	"math"
)

// A reach is the offset of the last element that some loops touch. As a float it
// cannot wrap around, and it is exact for any buffer that exists.
type reach = float64

// A validator follows a kernel's loops and keeps the first fault.
type validator struct {
	dst, src, values, weights reach
	repeats                   float64 // the number of positions, less one
	emptyOK, empty            bool
	fault                     string
}

func (v *validator) require(ok bool, fault string) {
	if !ok && v.fault == "" {
		v.fault = fault
	}
}

func (v *validator) result(kernel string) error {
	if v.fault == "" {
		return nil
	}
	return fmt.Errorf("device: invalid %s kernel: %s", kernel, v.fault)
}

// loop returns the reach of one loop.
func (v *validator) loop(length, stride int) reach {
	v.require(length|(length-1)|stride >= 0, "an axis is empty, or a length or stride is negative")
	return reach(length-1) * reach(stride)
}

func (v *validator) walk(axes []Axis) {
	positions := v.repeats + 1
	for i := range axes {
		a := &axes[i]
		if uint(a.Shift) >= uint(a.Len) || a.Len|a.Dst|a.Src|a.Index|a.Weight < 0 {
			v.require(a.Len == 0 && v.emptyOK, "an axis is empty, or has a negative stride or a shift out of range")
			v.empty = true
			continue
		}
		steps := reach(a.Len - 1)
		positions += positions * steps
		v.dst += steps * reach(a.Dst)
		v.src += steps * reach(a.Src)
		v.values += steps * reach(a.Index)
		v.weights += steps * reach(a.Weight)
	}
	v.repeats = positions - 1
	v.require(len(axes) <= MaxRank && positions < math.MaxInt+1, "too many axes or positions")
}

// slice walks axes along which the entry does not change.
func (v *validator) slice(axes []Axis) {
	v.values, v.weights = 0, 0
	v.walk(axes)
	v.require(v.values+v.weights == 0, "an axis of Slice has an Index or Weight stride")
}

func (v *validator) operand(name string, o *Operand, last reach) {
	size := o.DType.Size()
	switch {
	case o.Buffer == nil || size == 0:
		v.require(false, name+" is absent or has no dtype")
	case o.Offset < 0 || (last+1)*reach(size) > reach(o.Buffer.Len()-o.Offset):
		v.require(false, name+" reaches outside its buffer")
	case o.Offset&(size-1) != 0:
		if _, ok := o.Buffer.(HostBuffer); !ok {
			v.require(false, name+" is not aligned to its elements")
		}
	}
}

func isIndex(d DType) bool { return d == Int32 || d == Int64 }

// index walks x, whose weights would scale data, and returns the reach of its coordinates.
func (v *validator) index(x *Index, data DType) (table reach) {
	v.walk(x.Entries)
	v.require(1 <= len(x.Coords) && len(x.Coords) <= MaxRank, "no coordinates, or too many")
	v.require(!x.HasSkip || len(x.Coords) == 1, "Skip with several coordinates")
	v.require(isIndex(x.Values.DType), "the index is not int32 or int64")
	if !v.empty {
		v.operand("Index.Values", &x.Values, v.values+v.loop(len(x.Coords), x.CoordStride))
	}
	if w := &x.Weights; w.Buffer != nil {
		v.operand("Index.Weights", w, v.weights)
		v.require(data.IsFloat() && (w.DType == data || w.DType == data.Wide()), "the weights do not suit the data")
	}
	for _, c := range x.Coords {
		if c.Bound == 0 {
			table = math.Inf(1) // right only for a kernel without a table
		} else {
			table += v.loop(c.Bound, c.Stride)
		}
	}
	return table
}

// bags is like index.
func (v *validator) bags(b *Bags, data DType) reach {
	table := v.index(&b.Index, data)
	v.require(v.dst == 0 && v.src == 0, "an axis of Entries has a Dst or Src stride")
	v.require(len(b.Index.Coords) == 1, "several coordinates")
	v.require(BagSum <= b.Mode && b.Mode <= BagMax, "no such mode")
	v.require(b.Mode == BagSum || b.Index.Weights.Buffer == nil, "only BagSum takes weights")
	if entries := b.Index.Entries; b.Offsets.Buffer == nil {
		v.require(len(entries) == 2 && entries[0].Len == b.Rows.Len, "Entries is not bags by members")
	} else {
		v.require(len(entries) == 1, "Entries is not one axis")
		v.require(isIndex(b.Offsets.DType), "the offsets are not int32 or int64")
		v.operand("Offsets", &b.Offsets, v.loop(b.Rows.Len+1, b.Rows.Index))
	}
	v.repeats = 0 // the bags' matrix is not a loop inside the entries
	v.walk([]Axis{b.Rows, b.Columns})
	return table
}

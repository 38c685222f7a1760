package device

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
)

var errNilKernel = errors.New("device: nil kernel")

// Validate implements [Kernel].
func (k *Copy) Validate() error {
	if k == nil {
		return errNilKernel
	}
	var v validator
	v.walk(k.Axes)
	v.operand("Dst", &k.Dst, v.dst)
	if k.Src.Buffer != nil {
		v.operand("Src", &k.Src, v.src)
		v.require(k.Src.DType == k.Dst.DType, "Src and Dst differ in dtype")
	}
	return v.result("Copy")
}

// Validate implements [Kernel].
func (k *Sum) Validate() error {
	if k == nil {
		return errNilKernel
	}
	var v validator
	v.walk(k.Kept)
	v.operand("Dst", &k.Dst, v.dst)
	v.walk(k.Terms)
	v.operand("Src", &k.Src, v.src)
	v.require(Add.Takes(k.Src.DType), "the dtype has no sum")
	v.require(widens(k.Src, k.Dst) || widens(k.Dst, k.Src), "Src and Dst differ in dtype")
	return v.result("Sum")
}

// Validate implements [Kernel].
func (k *Gather) Validate() error {
	if k == nil {
		return errNilKernel
	}
	var v validator
	table := v.index(&k.Index, 0)
	if k.Dst.Buffer == nil {
		v.require(k.Src.Buffer == nil && len(k.Slice) == 0, "Dst is absent, but Src or Slice is not")
		return v.result("Gather")
	}
	v.walk(k.Slice)
	v.operand("Dst", &k.Dst, v.dst)
	v.operand("Src", &k.Src, v.src.and(table))
	v.require(widens(k.Src, k.Dst), "Src and Dst differ in dtype")
	return v.result("Gather")
}

// Validate implements [Kernel].
func (k *Scatter) Validate() error {
	if k == nil {
		return errNilKernel
	}
	var v validator
	table := v.index(&k.Index, k.Src.DType)
	v.walk(k.Slice)
	v.operand("Dst", &k.Dst, v.dst.and(table))
	v.operand("Src", &k.Src, v.src)
	v.require(k.Src.DType == k.Dst.DType, "Src and Dst differ in dtype")
	v.require(k.Combiner.Takes(k.Dst.DType), "the combiner does not take the dtype")
	v.require(k.Combiner == Add || k.Index.Weights.Buffer == nil, "only Add takes weights")
	v.require(!k.ExcludeSelf || k.Combiner != Assign && !k.Clear, "ExcludeSelf with Assign or Clear")
	return v.result("Scatter")
}

// Validate implements [Kernel].
func (k *Bag) Validate() error {
	if k == nil {
		return errNilKernel
	}
	v := validator{emptyOK: k.Dst.Buffer == nil}
	table := v.bags(&k.Bags, k.Src.DType)
	if k.Dst.Buffer == nil {
		v.require(k.Src.Buffer == nil, "Dst is absent, but Src is not")
		return v.result("Bag")
	}
	v.operand("Dst", &k.Dst, v.dst)
	v.operand("Src", &k.Src, v.src.and(table))
	v.require(k.Src.DType.IsFloat(), "the dtype is not a real float")
	v.require(widens(k.Src, k.Dst), "Src and Dst differ in dtype")
	return v.result("Bag")
}

// Validate implements [Kernel].
func (k *BagGrad) Validate() error {
	if k == nil {
		return errNilKernel
	}
	var v validator
	table := v.bags(&k.Bags, k.Src.DType)
	v.operand("Dst", &k.Dst, v.dst.and(table))
	v.operand("Src", &k.Src, v.src)
	v.require(k.Src.DType.IsFloat(), "the dtype is not a real float")
	v.require(k.Src.DType == k.Dst.DType, "Src and Dst differ in dtype")
	if k.Bags.Mode == BagMax && v.fault == "" {
		rows := reach(0).plus(k.Bags.Index.Coords[0].Bound, k.TableRow)
		v.operand("Table", &k.Table, rows.plus(k.Bags.Columns.Len, k.TableColumn))
		v.require(k.Table.DType == k.Dst.DType, "Table and Dst differ in dtype")
	}
	return v.result("BagGrad")
}

// widens reports whether to has the dtype of from, or its wide form.
func widens(from, to Operand) bool {
	return to.DType == from.DType || to.DType == from.DType.Wide()
}

// A reach is the offset of the last element that some loops touch.
type reach int

// tooFar is beyond every buffer. Overflow and negative arguments end there.
const tooFar reach = math.MaxInt

// plus returns the reach with one more loop.
func (r reach) plus(length, stride int) reach {
	high, low := bits.Mul(uint(length-1), uint(stride))
	sum := r + reach(low)
	if high != 0 || int(sum)|int(low)|length|(length-1)|stride < 0 {
		return tooFar
	}
	return sum
}

// and returns the reach of both sets of loops.
func (r reach) and(other reach) reach { return r + min(other, tooFar-r) }

// A validator follows a kernel's loops and keeps the first fault.
type validator struct {
	dst, src, values, weights reach
	steps                     reach // one less than the number of positions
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

func (v *validator) walk(axes []Axis) {
	v.require(len(axes) <= MaxRank, "too many axes")
	for i := range axes {
		a := &axes[i]
		if a.Len == 0 && v.emptyOK {
			v.empty = true
			continue
		}
		v.require(0 <= a.Shift && a.Shift < a.Len, "an axis is empty, or its shift is out of range")
		v.dst = v.dst.plus(a.Len, a.Dst)
		v.src = v.src.plus(a.Len, a.Src)
		if a.Index|a.Weight != 0 {
			v.values = v.values.plus(a.Len, a.Index)
			v.weights = v.weights.plus(a.Len, a.Weight)
		}
		v.steps = v.steps.plus(a.Len, int(v.steps+1))
	}
	v.require(v.steps != tooFar, "the number of positions overflows")
}

func (v *validator) operand(name string, o *Operand, last reach) {
	size := o.DType.Size()
	switch {
	case o.Buffer == nil || size == 0:
		v.fault = cmp.Or(v.fault, name+" is absent or has no dtype")
	case o.Offset < 0 || last >= reach(o.Buffer.Len()-o.Offset)>>bits.TrailingZeros(uint(size)):
		v.fault = cmp.Or(v.fault, name+" reaches outside its buffer")
	case o.Offset&(size-1) != 0:
		if _, ok := o.Buffer.(HostBuffer); !ok {
			v.fault = cmp.Or(v.fault, name+" is not aligned to its elements")
		}
	}
}

func (v *validator) integers(name string, o *Operand, last reach) {
	v.operand(name, o, last)
	v.require(o.DType == Int32 || o.DType == Int64, "an index or offsets are not int32 or int64")
}

// index walks x, whose weights would scale data, and returns the reach of its coordinates.
func (v *validator) index(x *Index, data DType) reach {
	v.walk(x.Entries)
	v.require(1 <= len(x.Coords) && len(x.Coords) <= MaxRank, "no coordinates, or too many")
	v.require(!x.HasSkip || len(x.Coords) == 1, "Skip with several coordinates")
	if !v.empty {
		v.integers("Index.Values", &x.Values, v.values.plus(len(x.Coords), x.CoordStride))
	}
	if w := &x.Weights; w.Buffer != nil {
		v.operand("Index.Weights", w, v.weights)
		v.require(data.IsFloat() && (w.DType == data || w.DType == data.Wide()), "the weights do not suit the data")
	}
	var table reach
	for _, c := range x.Coords {
		v.require(c.Bound >= 0, "a bound is negative")
		table = table.plus(c.Bound, c.Stride)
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
		v.integers("Offsets", &b.Offsets, reach(0).plus(b.Rows.Len+1, b.Rows.Index))
	}
	v.steps = 0 // the bags' matrix is not a loop inside the entries
	v.walk([]Axis{b.Rows, b.Columns})
	return table
}

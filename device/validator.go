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

func (v *validator) matrix(name string, m *Matrix, rows, columns int) {
	v.operand(name, &m.Operand, v.loop(rows, m.Row)+v.loop(columns, m.Column))
}

func (v *validator) span(name string, s *Span) {
	if !s.fits() || s.Offset%PreparedAlignment != 0 {
		v.require(false, name+" is absent, misaligned or reaches outside its buffer")
	}
}

func isIndex(d DType) bool { return d == Int32 || d == Int64 || d == Uint64 }

// index walks x, whose weights would scale data, and returns the reach of its coordinates.
func (v *validator) index(x *Index, data DType) (table reach) {
	v.walk(x.Entries)
	v.require(1 <= len(x.Coords) && len(x.Coords) <= MaxRank, "no coordinates, or too many")
	v.require(!x.HasSkip || len(x.Coords) == 1, "Skip with several coordinates")
	v.require(isIndex(x.Values.DType), "the index is not int32, int64 or uint64")
	v.require(x.Values.DType != Uint64 || !x.FromEnd && (!x.HasSkip || x.Skip >= 0), "uint64 with FromEnd or a negative Skip")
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

// prepared checks what x carries from Prepare, if anything.
func (v *validator) prepared(x *Index, allowed bool) {
	if x.Prepared.Buffer != nil {
		v.require(allowed && len(x.Coords) == 1, "this work takes no prepared index")
		v.span("Index.Prepared", &x.Prepared)
	}
}

// keys walks an index that is only sorted, and returns its entries and its bound.
func (v *validator) keys(x *Index) (entries, bound reach) {
	table := v.index(x, 0)
	v.prepared(x, false)
	v.require(len(x.Coords) == 1 && table+v.dst+v.src == 0, "the index has several coordinates, a Bound of 0, or a table")
	if v.fault != "" {
		return 1, 1
	}
	return v.repeats + 1, reach(x.Coords[0].Bound)
}

// positions checks a dense result of a sort, whose numbers go up to largest.
func (v *validator) positions(name string, o *Operand, last reach, dtype DType, largest reach) {
	v.operand(name, o, last)
	v.require(o.DType == dtype && (dtype == Int64 || dtype == Int32 && largest <= math.MaxInt32), "the results are not all int64, or int32 that fits")
}

// table checks the Src of a kernel that may decode it. Last is its reach if it is plain.
func (v *validator) table(src *Operand, last reach, e *Encoding, coords []Coord, columns []Axis) {
	v.require(e.Scale.Buffer != nil || e.Bias.Buffer == nil, "Bias without Scale")
	v.require(e.Scale.Buffer == nil || e.Format.TakesScales(), "the format takes no Scale")
	if e.Format == Plain || v.fault != "" {
		v.operand("Src", src, last)
		return
	}
	rows, width := coords[0].Bound, columns[0].Len
	bytes, err := e.Format.RowBytes(width)
	v.require(err == nil, "no such format, or the columns are not whole blocks of it")
	v.require(src.DType == Uint8 && columns[0].Src == 0, "an encoded Src is not uint8, or has a stride for its columns")
	v.operand("Src", src, last+reach(bytes)-1)
	for _, m := range [...]*Matrix{&e.Scale, &e.Bias} {
		if m.Buffer != nil {
			v.require(e.Groups > 0 && width%e.Groups == 0, "Groups does not divide the columns")
			v.require(m.DType.Wide() == Float32, "Scale or Bias is not float32 or a half")
			v.matrix("Scale or Bias", m, rows, e.Groups)
		}
	}
}

// bags is like index.
func (v *validator) bags(b *Bags, data DType) reach {
	table := v.index(&b.Index, data)
	v.require(v.dst == 0 && v.src == 0, "an axis of Entries has a Dst or Src stride")
	v.require(len(b.Index.Coords) == 1, "several coordinates")
	v.require(BagSum <= b.Mode && b.Mode <= BagMax, "no such mode")
	v.require(b.Mode != BagMax || b.Index.Weights.Buffer == nil, "BagMax takes no weights")
	if entries := b.Index.Entries; b.Offsets.Buffer == nil {
		v.require(len(entries) == 2 && entries[0].Len == b.Rows.Len, "Entries is not bags by members")
		v.require(!b.Window, "Window without Offsets")
	} else {
		v.require(len(entries) == 1, "Entries is not one axis")
		v.boundaries("Offsets", &b.Offsets, b.Rows)
	}
	rows, tables := b.Rows, Axis{Len: 1}
	if b.FirstRows.Buffer != nil {
		tables = b.Tables
		v.boundaries("FirstRows", &b.FirstRows, tables)
		v.require(tables.Len > 0 && rows.Len%tables.Len == 0, "the tables do not have equally many bags")
		rows.Len /= max(tables.Len, 1)
	}
	weights := v.weights
	v.repeats = 0 // the bags' matrix is not a loop inside the entries
	v.walk([]Axis{rows, tables, b.Columns})
	v.weights = weights
	return table
}

// boundaries checks the operand that holds the ends of so many parts.
func (v *validator) boundaries(name string, o *Operand, parts Axis) {
	v.require(isIndex(o.DType), "the boundaries are not int32, int64 or uint64")
	v.operand(name, o, v.loop(parts.Len+1, parts.Index))
}

// readBags checks a kernel whose bags pick rows of src. The bags' matrix has the
// Dst strides. If it is absent, the kernel only checks.
func (v *validator) readBags(b *Bags, src *Operand, e *Encoding, name string, matrix *Operand) {
	data := e.decoded(src)
	table := v.bags(b, data)
	v.prepared(&b.Index, false)
	if matrix.Buffer == nil {
		v.require(src.Buffer == nil, "Dst is absent, but Src is not")
		return
	}
	v.operand(name, matrix, v.dst)
	v.table(src, v.src+table, e, b.Index.Coords, []Axis{b.Columns})
	v.require(data.IsFloat(), "the dtype is not a real float")
	v.require(meet(data, matrix.DType), "Src and the bags' matrix differ in dtype")
}

// writeBags checks a kernel that adds the rows of the bags' matrix src to those of dst.
func (v *validator) writeBags(b *Bags, dst, src *Operand) {
	table := v.bags(b, src.DType)
	v.prepared(&b.Index, !b.Window && b.FirstRows.Buffer == nil)
	v.operand("Dst", dst, v.dst+table)
	v.operand("Src", src, v.src)
	v.require(src.DType.IsFloat(), "the dtype is not a real float")
	v.require(meet(src.DType, dst.DType), "Src and Dst differ in dtype")
}

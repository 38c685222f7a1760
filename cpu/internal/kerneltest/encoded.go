package kerneltest

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

// Encoded draws a quantised table for x, and sets the length of its columns to whole blocks.
func (d *Rand) Encoded(x *device.Index, columns *device.Axis) (table device.Operand, how device.Encoding) {
	how.Format = device.Q8_0 + device.Format(d.IntN(int(routine.Formats-1)))
	if d.OneIn(2) {
		how.Format = OneOf(d, device.Rowwise8, device.Rowwise4, device.E4M3, device.Int8Codes, device.Int8Codes, device.Uint4Codes)
	}
	block, rows := routine.Indexed[routine.Generic].Decoders[how.Format].BlockLen, &x.Coords[0]
	columns.Len = min(columns.Len, max(2, 160/block)) * block
	if d.OneIn(40) && rows.Bound < 100 {
		columns.Len += 2048 // more than one strip, whatever the limits
	}
	bytes, _ := how.Format.RowBytes(columns.Len)
	rows.Stride = OneOf(d, bytes, bytes, bytes, bytes+3, 0)
	table = d.List(device.Uint8, (rows.Bound-1)*rows.Stride+bytes)
	// Most tables have no scale that is infinite or NaN, which would hide the others in a sum.
	if data := table.Buffer.(device.HostBuffer).Bytes(); !d.OneIn(4) {
		for i := range data {
			data[i] &^= 0x40
		}
	}
	if how.Format.TakesScales() && !d.OneIn(4) {
		for how.Groups = OneOf(d, 1, 1, 1+d.IntN(columns.Len), columns.Len); columns.Len%how.Groups != 0; {
			how.Groups--
		}
		for _, m := range []*device.Matrix{&how.Scale, &how.Bias}[:1+d.IntN(2)] {
			m.Operand = d.Operand(OneOf(d, device.Float16, device.BFloat16, device.Float32), true, Dim{rows.Bound, &m.Row}, Dim{how.Groups, &m.Column})
		}
	}
	return table, how
}

// decodeAll returns a table as a plain one, and gives x and columns its strides. It uses
// the plain Go decoders, which package asm and the conformance suite hold to the formats.
func decodeAll(table device.Operand, how *device.Encoding, x *device.Index, columns *device.Axis) device.Operand {
	if how.Format == device.Plain {
		return table
	}
	rows, n := x.Coords[0], columns.Len
	bytes, _ := how.Format.RowBytes(n)
	trailer, _ := how.Format.RowBytes(0)
	values := make([]float32, rows.Bound*n)
	for row := range rows.Bound {
		out := values[row*n:][:n]
		routine.Indexed[routine.Generic].Decoders[how.Format].Decode(unsafe.Pointer(&out[0]), pointerAt(table, 0), []int{row}, 1,
			routine.Strip{Len: n, Stride: rows.Stride, Trailer: bytes - trailer})
		for c := range out {
			factor := func(m *device.Matrix) float32 { return float32(Get(m.Operand, row*m.Row+c/(n/how.Groups)*m.Column).Re) }
			if how.Scale.Buffer != nil {
				out[c] = float32(out[c] * factor(&how.Scale))
			}
			if how.Bias.Buffer != nil {
				out[c] += factor(&how.Bias)
			}
		}
	}
	x.Coords, columns.Src = []device.Coord{{Bound: rows.Bound, Stride: n}}, 1
	return OperandOf(device.Float32, values)
}

package suite

import (
	"math"

	"github.com/sheaf/sheaf/conformance/internal/reference"
	"github.com/sheaf/sheaf/device"
)

// A scaleShape returns the shape of a scale or a bias, given the rows of the
// table and the groups that its columns may form.
type scaleShape func(rows, groups int) []int

// fitBlocks returns the geometry with rows that are whole blocks of a format.
func (g geometry) fitBlocks(format device.Format) geometry {
	block := reference.Codecs[format].Values
	if g.inBlocks {
		g.x = dims{g.x[0], g.x[1] * block}
	}
	g.x = dims{g.x[0], roundUp(g.x[1], block)}
	return g
}

// table draws a table that is only read. If it is quantised, its codes are any
// bits, and the recipe's values are those of its scales.
func (b *builder) table() *reference.Array {
	if b.Encoding == device.Plain {
		return b.data(b.r.x)
	}
	codec, rows, width := reference.Codecs[b.Encoding], b.r.x[0], b.r.x[1]
	size := codec.RowBytes(width)
	x := b.src.bits(device.Uint8, dims{rows, size})
	if b.r.signedTable {
		x.DType = device.Int8
	}
	for i := range x.Data {
		if b.r.values == everyPattern {
			x.Data[i] = byte(i)
		} else if codec.Bytes == 1 && b.r.values != special && !isFinite(codec.Value(x.Data[i:], 0)) {
			x.Data[i] >>= 2 // or nearly every sum of float8 would be NaN
		}
	}
	for row := range rows {
		codec.Floats(x.Data[row*size:][:size], func(dtype device.DType, field []byte) {
			bits := b.src.float(reference.FormatOf(dtype), b.r.values)
			for i := range field {
				field[i] = byte(bits >> (8 * i))
			}
		})
	}
	groups := pick(b.src, divisors(width)...)
	b.Scale, b.Bias = b.factors(b.r.scale, rows, groups), b.factors(b.r.bias, rows, groups)
	return b.input(x)
}

func isFinite(v float32) bool { return math.Abs(float64(v)) <= math.MaxFloat32 }

// divisors returns those of n above 1, or 1 if there is no other.
func divisors(n int) []int {
	var list []int
	for d := 2; d <= n; d++ {
		if n%d == 0 {
			list = append(list, d)
		}
	}
	if list == nil {
		return []int{1}
	}
	return list
}

func (b *builder) factors(shape scaleShape, rows, groups int) *reference.Array {
	if shape == nil {
		return nil
	}
	return b.input(b.src.numbers(pick(b.src, device.Float16, device.BFloat16, device.Float32), shape(rows, groups), b.r.values))
}

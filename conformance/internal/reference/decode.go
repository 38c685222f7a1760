package reference

import (
	"encoding/binary"
	"math"

	"github.com/sheaf/sheaf/device"
)

// A Codec describes the rows of a quantised format: whole blocks, and then a trailer.
type Codec struct {
	Values, Bytes int // in a block

	halves  []int        // where a block holds a float16
	trailer device.DType // of the scale and the bias that end a row, or 0
	value   func(b block, i int) float32
}

// Codecs holds every format but Plain.
var Codecs = map[device.Format]Codec{
	device.Q8_0:   {32, 34, []int{0}, 0, func(b block, i int) float32 { return scaled(b.half(0), int(int8(b[2+i]))) }},
	device.Q4_0:   {32, 18, []int{0}, 0, func(b block, i int) float32 { return scaled(b.half(0), b.planes(2, 4, 16, i)-8) }},
	device.Q4_1:   {32, 20, []int{0, 2}, 0, func(b block, i int) float32 { return scaled(b.half(0), b.planes(4, 4, 16, i)) + b.half(2) }},
	device.Q5_0:   {32, 22, []int{0}, 0, func(b block, i int) float32 { return scaled(b.half(0), b.fiveBits(2, i)-16) }},
	device.Q5_1:   {32, 24, []int{0, 2}, 0, func(b block, i int) float32 { return scaled(b.half(0), b.fiveBits(4, i)) + b.half(2) }},
	device.IQ4_NL: {32, 18, []int{0}, 0, func(b block, i int) float32 { return scaled(b.half(0), codebook[b.planes(2, 4, 16, i)]) }},
	device.IQ4_XS: {256, 136, []int{0}, 0, block.iq4XS},
	device.Q2_K:   {256, 84, []int{80, 82}, 0, block.q2K},
	device.Q3_K:   {256, 110, []int{108}, 0, block.q3K},
	device.Q4_K:   {256, 144, []int{0, 2}, 0, func(b block, i int) float32 { return b.affineK(i, b.planes(16, 4, 32, i)) }},
	device.Q5_K:   {256, 176, []int{0, 2}, 0, func(b block, i int) float32 { return b.affineK(i, b.planes(48, 4, 32, i)|b.planes(16, 1, 32, i)<<4) }},
	device.Q6_K:   {256, 210, []int{208}, 0, block.q6K},

	device.Rowwise8:   {1, 1, nil, device.Float32, block.unsigned},
	device.Rowwise4:   {2, 1, nil, device.Float16, block.nibble},
	device.E4M3:       {1, 1, nil, 0, block.e4m3},
	device.E5M2:       {1, 1, nil, 0, func(b block, _ int) float32 { return float32(Format{5, 2}.decode(uint64(b[0]))) }},
	device.Int8Codes:  {1, 1, nil, 0, func(b block, _ int) float32 { return float32(int8(b[0])) }},
	device.Uint8Codes: {1, 1, nil, 0, block.unsigned},
	device.Uint4Codes: {2, 1, nil, 0, block.nibble},
}

// RowBytes returns the size of a row of the given number of values, which fill whole blocks.
func (c Codec) RowBytes(width int) int { return width/c.Values*c.Bytes + 2*c.trailer.Size() }

// Floats visits the bytes of each float that a row holds beside its codes.
func (c Codec) Floats(row []byte, visit func(dtype device.DType, field []byte)) {
	size := c.trailer.Size()
	end := len(row) - 2*size
	for start := 0; start < end && c.halves != nil; start += c.Bytes {
		for _, at := range c.halves {
			visit(device.Float16, row[start+at:][:2])
		}
	}
	for at := end; at < len(row); at += size {
		visit(c.trailer, row[at:][:size])
	}
}

// Value returns value i of a row, before any scale that lies outside its block.
func (c Codec) Value(row []byte, i int) float32 { return c.value(row[i/c.Values*c.Bytes:], i%c.Values) }

// decoded returns the call with its table in float32, if that is quantised.
func (c *Call) decoded() *Call {
	if c.Encoding == device.Plain {
		return c
	}
	codec, rows, rowBytes := Codecs[c.Encoding], c.X.Shape[0], c.X.Shape[1]
	size := codec.trailer.Size()
	width := (rowBytes - 2*size) / codec.Bytes * codec.Values
	plain := *c
	plain.X = New(device.Float32, rows, width)
	for r := range rows {
		row := block(c.X.Data[r*rowBytes:][:rowBytes])
		for i := range width {
			v := codec.Value(row, i)
			if size > 0 {
				v = float32(v*row.float(codec.trailer, rowBytes-2*size)) + row.float(codec.trailer, rowBytes-size)
			}
			if c.Scale != nil {
				v = float32(v * factor(c.Scale, r, i, width))
			}
			if c.Bias != nil {
				v += factor(c.Bias, r, i, width)
			}
			plain.X.SetFloat(r*width+i, float64(v))
		}
	}
	return &plain
}

// factor returns the element of a scale or a bias that covers a column of a row.
func factor(a *Array, row, column, width int) float32 {
	if len(a.Shape) == 0 {
		return float32(a.Float(0))
	}
	groups := a.Shape[1]
	return float32(a.Float(row%a.Shape[0]*groups + column/(width/groups)))
}

// A block is the bytes from the start of one. Its methods take offsets into it,
// and the number of one of its values.
type block []byte

var codebook = [16]int{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}

func scaled(scale float32, code int) float32 { return float32(scale * float32(code)) }

func (b block) float(dtype device.DType, at int) float32 {
	if dtype == device.Float16 {
		return float32(decode(dtype, uint64(binary.LittleEndian.Uint16(b[at:]))))
	}
	return math.Float32frombits(binary.LittleEndian.Uint32(b[at:]))
}

func (b block) half(at int) float32 { return b.float(device.Float16, at) }

// planes returns field i of the fields of the given width from an offset. They fill
// the lowest bits of a run of bytes, then the next bits of the same run, and so
// on, before they start on the next run.
func (b block) planes(at, bits, run, i int) int {
	plane, perByte := i/run, 8/bits
	return int(b[at+plane/perByte*run+i%run]) >> (plane % perByte * bits) & (1<<bits - 1)
}

func (b block) unsigned(int) float32 { return float32(b[0]) }

func (b block) nibble(i int) float32 { return float32(b.planes(0, 4, 1, i)) }

// e4m3 spends the top exponent on numbers, but for one NaN of each sign.
func (b block) e4m3(int) float32 {
	switch magnitude := b[0] & 0x7f; {
	case magnitude == 0x7f:
		return float32(math.NaN())
	case magnitude >= 0x78:
		return 2 * float32(Format{4, 3}.decode(uint64(b[0]-8)))
	}
	return float32(Format{4, 3}.decode(uint64(b[0])))
}

// fiveBits reads a code whose top bits lie at an offset, before its low four.
func (b block) fiveBits(at, i int) int { return b.planes(at, 1, 1, i)<<4 | b.planes(at+4, 4, 16, i) }

func (b block) iq4XS(i int) float32 {
	scale := b.planes(4, 4, 1, i/32) | b.planes(2, 2, 1, i/32)<<4
	return scaled(scaled(b.half(0), scale-32), codebook[b.planes(8, 4, 16, i)])
}

func (b block) q2K(i int) float32 {
	scale, minimum := int(b[i/16]&15), int(b[i/16]>>4)
	return scaled(scaled(b.half(80), scale), b.planes(16, 2, 32, i)) - scaled(b.half(82), minimum)
}

func (b block) q3K(i int) float32 {
	scale := b.planes(96, 4, 8, i/16) | b.planes(104, 2, 4, i/16)<<4
	code := b.planes(32, 2, 32, i) | b.planes(0, 1, 32, i)<<2
	return scaled(scaled(b.half(108), scale-32), code-4)
}

// affineK gives a code the six-bit scale and minimum of its 32 values, as Q4_K and Q5_K pack them.
func (b block) affineK(i, code int) float32 {
	part := i / 32
	scale, minimum := b[4+part]&63, b[8+part]&63
	if part >= 4 {
		scale, minimum = b[8+part]&15|b[part]>>6<<4, b[8+part]>>4|b[4+part]>>6<<4
	}
	return scaled(scaled(b.half(0), int(scale)), code) - scaled(b.half(2), int(minimum))
}

func (b block) q6K(i int) float32 {
	code := b.planes(0, 4, 64, i) | b.planes(128, 2, 32, i)<<4
	return scaled(scaled(b.half(208), int(int8(b[192+i/16]))), code-32)
}

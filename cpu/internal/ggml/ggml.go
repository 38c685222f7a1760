// Package ggml describes the blocks of ggml's quantised formats as data.
//
// The plain Go decoder interprets these descriptions, and the generator of the assembly
// compiles them. So a new format takes one more entry in [Blocks], and "go generate".
package ggml

import "github.com/sheaf/sheaf/device"

// A Block holds Len values, in groups that share a scale and a bias. Value i is
//
//	(scale * Scales(g)) * Codes(i) + bias * Biases(g)
//
// for its group g, where scale and bias are the block's own two float16. Every product
// is exact in float32, but the grouping decides the sign of a zero.
type Block struct {
	Format device.Format
	Len    int // a multiple of 32
	Group  int // values in a group: 16 or 32

	ScaleAt, BiasAt int // the offsets of the two float16
	HasBias         bool

	Codes Integers

	// These are absent from a block that is one group. With them, the bias is subtracted.
	Scales, Biases Integers
}

// Bytes returns the size of the block.
func (b *Block) Bytes() int {
	n, _ := b.Format.RowBytes(b.Len) // which is whole blocks
	return n
}

// Integers is a list of int8 that is packed into a block.
type Integers struct {
	Fields []Field   // whose bits make up each integer, lowest first
	Zero   int8      // is subtracted from those bits
	Levels *[16]int8 // or else, if present, is indexed by them
}

// A Field is a run of bits within one byte, for each integer of a list.
type Field func(i int) Bits

// Bits locates Len bits, from bit Shift of byte At of a block.
type Bits struct{ At, Shift, Len int }

// Blocks lists the formats.
var Blocks = []Block{
	{Format: device.Q8_0, Len: 32, Group: 32, Codes: signedBytes(2)},
	{Format: device.Q4_0, Len: 32, Group: 32, Codes: packed(8, planes(2, 4, 16))},
	{Format: device.Q4_1, Len: 32, Group: 32, HasBias: true, BiasAt: 2, Codes: packed(0, planes(4, 4, 16))},
	{Format: device.Q5_0, Len: 32, Group: 32, Codes: packed(16, planes(6, 4, 16), planes(2, 1, 1))},
	{Format: device.Q5_1, Len: 32, Group: 32, HasBias: true, BiasAt: 2, Codes: packed(0, planes(8, 4, 16), planes(4, 1, 1))},
	{Format: device.IQ4_NL, Len: 32, Group: 32, Codes: nonLinear(planes(2, 4, 16))},
	{
		Format: device.Q2_K, Len: 256, Group: 16, ScaleAt: 80, HasBias: true, BiasAt: 82,
		Codes:  packed(0, planes(16, 2, 32)),
		Scales: packed(0, func(g int) Bits { return Bits{g, 0, 4} }),
		Biases: packed(0, func(g int) Bits { return Bits{g, 4, 4} }),
	},
	{
		Format: device.Q3_K, Len: 256, Group: 16, ScaleAt: 108,
		Codes:  packed(4, planes(32, 2, 32), planes(0, 1, 32)),
		Scales: packed(32, planes(96, 4, 8), planes(104, 2, 4)),
	},
	{
		Format: device.Q4_K, Len: 256, Group: 32, HasBias: true, BiasAt: 2,
		Codes:  packed(0, planes(16, 4, 32)),
		Scales: sixBits(4, 0), Biases: sixBits(8, 4),
	},
	{
		Format: device.Q5_K, Len: 256, Group: 32, HasBias: true, BiasAt: 2,
		Codes:  packed(0, planes(48, 4, 32), planes(16, 1, 32)),
		Scales: sixBits(4, 0), Biases: sixBits(8, 4),
	},
	{
		Format: device.Q6_K, Len: 256, Group: 16, ScaleAt: 208,
		Codes:  packed(32, planes(0, 4, 64), planes(128, 2, 32)),
		Scales: signedBytes(192),
	},
	{
		Format: device.IQ4_XS, Len: 256, Group: 32,
		Codes:  nonLinear(planes(8, 4, 16)),
		Scales: packed(32, planes(4, 4, 1), planes(2, 2, 1)),
	},
}

// planes is ggml's usual packing, from byte at on. Integers go side by side into the
// lowest bits of a run of bytes, the next ones into the bits above, and so on until
// the run is full and the next begins.
func planes(at, bits, run int) Field {
	perRun := run * 8 / bits
	return func(i int) Bits { return Bits{at + i/perRun*run + i%run, i % perRun / run * bits, bits} }
}

// sixBits is the packing of the eight scales, or biases, of Q4_K and Q5_K. The first
// four have the low bits of the bytes from at on. The others have a half of each byte
// from 12 on, and the two bits that the first four leave over.
func sixBits(at, shift int) Integers {
	low := func(g int) Bits {
		if g < 4 {
			return Bits{at + g, 0, 4}
		}
		return Bits{12 + g - 4, shift, 4}
	}
	return packed(0, low, func(g int) Bits { return Bits{at + g%4, 4 + g/4*2, 2} })
}

func packed(zero int8, fields ...Field) Integers { return Integers{Fields: fields, Zero: zero} }

// signedBytes has a whole byte for each integer.
func signedBytes(at int) Integers { return packed(0, planes(at, 8, 1)) }

// nonLinear maps four bits to levels that lie closer together near 0.
func nonLinear(f Field) Integers {
	return Integers{Fields: []Field{f}, Levels: &[16]int8{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}}
}

package asm

import (
	"encoding/binary"
	"math"
	"math/bits"
	"sync"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/ggml"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// A rowDecoder decodes n values of one row. Only the row-wise formats have a trailer.
type rowDecoder func(dst, src unsafe.Pointer, n, trailer int)

func decodersGeneric() [routine.Formats]routine.Decoder {
	decoders := [...]routine.Decoder{
		device.Rowwise8:   eachRow(1, decodeRowwise8Row),
		device.Rowwise4:   eachRow(2, decodeRowwise4Row),
		device.E4M3:       eachRow(1, lookUpRow(widenE4M3)),
		device.E5M2:       eachRow(1, lookUpRow(func(b uint8) float32 { return scalar.WidenFloat16(uint16(b) << 8) })),
		device.Int8Codes:  eachRow(1, func(dst, src unsafe.Pointer, n, _ int) { convert[float32, int8](dst, src, n) }),
		device.Uint8Codes: eachRow(1, func(dst, src unsafe.Pointer, n, _ int) { convert[float32, uint8](dst, src, n) }),
		device.Uint4Codes: eachRow(2, decodeUint4Row),
	}
	for i := range ggml.Blocks {
		b := &ggml.Blocks[i]
		decoders[b.Format] = eachRow(b.Len, decodeBlocksRow(b))
	}
	return decoders
}

func eachRow(blockLen int, decode rowDecoder) routine.Decoder {
	return routine.Decoder{BlockLen: blockLen, Decode: func(dst, src unsafe.Pointer, rows []int, n int, s routine.Strip) {
		for i, row := range rows[:n] {
			decode(unsafe.Add(dst, 4*i*s.Len), unsafe.Add(src, row*s.Stride), s.Len, s.Trailer)
		}
	}}
}

func decodeUint4Row(dst, src unsafe.Pointer, n, _ int) {
	for i, b := range scalar.Bytes(src, n/2) {
		setElement(dst, 2*i, float32(b&15))
		setElement(dst, 2*i+1, float32(b>>4))
	}
}

func decodeRowwise8Row(dst, src unsafe.Pointer, n, trailer int) {
	t := scalar.Bytes(unsafe.Add(src, trailer), 8)
	convert[float32, uint8](dst, src, n)
	scaleGroup(dst, n, math.Float32frombits(binary.LittleEndian.Uint32(t)), math.Float32frombits(binary.LittleEndian.Uint32(t[4:])))
}

func decodeRowwise4Row(dst, src unsafe.Pointer, n, trailer int) {
	t := scalar.Bytes(unsafe.Add(src, trailer), 4)
	decodeUint4Row(dst, src, n, 0)
	scaleGroup(dst, n, float16At(t), float16At(t[2:]))
}

func float16At(b []byte) float32 { return scalar.WidenFloat16(binary.LittleEndian.Uint16(b)) }

// widenE4M3 returns the value of a float8. Its bits fit those of a float16, whose
// exponent has a bias that is greater by 8.
func widenE4M3(b uint8) float32 {
	half := uint16(b&0x80)<<8 | uint16(b&0x7F)<<7
	if b&0x7F == 0x7F {
		half |= 0x7C00
	}
	return scalar.WidenFloat16(half) * 0x1p8
}

// lookUpRow decodes a format of one byte a value through a table of them all.
func lookUpRow(widen func(uint8) float32) rowDecoder {
	var values [256]float32
	for b := range values {
		values[b] = widen(uint8(b))
	}
	return func(dst, src unsafe.Pointer, n, _ int) {
		for i, b := range scalar.Bytes(src, n) {
			setElement(dst, i, values[b])
		}
	}
}

func scaleGeneric(values, scales, biases unsafe.Pointer, groups, n int) {
	for g := range groups {
		scaleGroup(unsafe.Add(values, 4*g*n), n, element[float32](scales, g), element[float32](biases, g))
	}
}

func scaleGroup(values unsafe.Pointer, n int, scale, bias float32) {
	for i := range n {
		setElement(values, i, float32(element[float32](values, i)*scale)+bias)
	}
}

// maxBlockLen is the most values in one of ggml's blocks.
const maxBlockLen = 256

// decodeBlocksRow interprets the description of one of ggml's formats.
func decodeBlocksRow(b *ggml.Block) rowDecoder {
	size, groups := b.Bytes(), b.Len/b.Group
	// Most programs never need these, so they do not wait for them as they start.
	unpackers := sync.OnceValue(func() *[3]unpacker {
		return &[...]unpacker{newUnpacker(&b.Codes, b.Len), newUnpacker(&b.Scales, groups), newUnpacker(&b.Biases, groups)}
	})
	return func(dst, src unsafe.Pointer, n, _ int) {
		var codes, scales, biases [maxBlockLen]int8
		u := unpackers()
		for i := range n / b.Len {
			block := scalar.Bytes(unsafe.Add(src, i*size), size)
			u[0].unpack(codes[:b.Len], block)
			u[1].unpack(scales[:groups], block)
			u[2].unpack(biases[:groups], block)
			for g := range groups {
				scale, bias := float16At(block[b.ScaleAt:]), float32(math.Copysign(0, -1)) // which changes no sum
				if b.Scales.Fields != nil {
					scale *= float32(scales[g])
				}
				if b.HasBias {
					bias = float16At(block[b.BiasAt:])
				}
				if b.Biases.Fields != nil {
					bias *= -float32(biases[g])
				}
				first := i*b.Len + g*b.Group
				for j, code := range codes[g*b.Group:][:b.Group] {
					setElement(dst, first+j, float32(scale*float32(code))+bias)
				}
			}
		}
	}
}

// An unpacker has the place of each field of each of a block's integers, worked out once.
type unpacker struct {
	*ggml.Integers
	fields [][]bitField
}

// A bitField is byte at of a block, rotated right and then masked.
type bitField struct{ at, rotation, mask uint8 }

func newUnpacker(list *ggml.Integers, n int) unpacker {
	u, position := unpacker{Integers: list}, 0
	for _, field := range list.Fields {
		places := make([]bitField, n)
		for i := range places {
			b := field(i)
			places[i] = bitField{uint8(b.At), uint8(b.Shift-position) % 8, uint8((1<<b.Len - 1) << position)}
		}
		u.fields, position = append(u.fields, places), position+field(0).Len
	}
	return u
}

func (u *unpacker) unpack(dst []int8, block []byte) {
	for i := range dst {
		dst[i] = -u.Zero
	}
	for _, places := range u.fields {
		for i, f := range places[:len(dst)] {
			dst[i] += int8(bits.RotateLeft8(block[f.at], -int(f.rotation)) & f.mask)
		}
	}
	if u.Levels != nil {
		for i, code := range dst {
			dst[i] = u.Levels[code]
		}
	}
}

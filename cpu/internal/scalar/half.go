package scalar

import "math"

// The bits of float32 values that the conversions turn on.
const (
	signBit  = 1 << 31
	infinity = 0xFF << 23
	quietBit = 1 << 22

	rebias          = (127 - 15) << 23 // from a float16's exponent to a float32's
	float16Normal   = (127 - 14) << 23 // the least normal float16
	float16Overflow = (127 + 16) << 23
)

// WidenFloat16 returns the value of the float16 with the given bits.
// A NaN keeps its sign and payload and becomes quiet, as in hardware.
func WidenFloat16(h uint16) float32 {
	bits := uint32(h&0x7FFF)<<13 + rebias
	switch {
	case bits < float16Normal:
		bits = math.Float32bits(float32(h&0x3FF) * 0x1p-24)
	case bits > float16Overflow:
		bits |= infinity | quietBit
	case bits == float16Overflow:
		bits = infinity
	}
	return math.Float32frombits(bits | uint32(h&0x8000)<<16)
}

// RoundFloat16 returns the bits of the float16 nearest to f, with ties to even.
func RoundFloat16(f float32) uint16 {
	bits := math.Float32bits(f)
	sign := uint16(bits>>16) & 0x8000
	bits &^= signBit
	switch {
	case bits > infinity:
		return sign | 0x7E00 | uint16(bits>>13)&0x3FF
	case bits >= float16Overflow:
		return sign | 0x7C00
	case bits < float16Normal:
		// The last place of 0.5 is that of a subnormal float16, so the addition rounds.
		return sign | uint16(math.Float32bits(math.Float32frombits(bits)+0.5))
	}
	return sign | uint16((bits-rebias+0xFFF+bits>>13&1)>>13)
}

// WidenBFloat16 returns the value of the bfloat16 with the given bits.
func WidenBFloat16(h uint16) float32 { return math.Float32frombits(uint32(h) << 16) }

// RoundBFloat16 returns the bits of the bfloat16 nearest to f, with ties to even.
// A NaN keeps its sign and the top of its payload, and becomes quiet.
func RoundBFloat16(f float32) uint16 {
	bits := math.Float32bits(f)
	if bits&^signBit > infinity {
		return uint16((bits | quietBit) >> 16)
	}
	return uint16((bits + 0x7FFF + bits>>16&1) >> 16)
}

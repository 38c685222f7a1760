// The formats of quantised tables. To add one, write its struct and list it in FOR_EACH_FORMAT.
//
// A format's read gives the codes of the elements from i on, one in each byte of a word,
// with the scale and the bias that they share. A value is code * scale + bias.
#pragma once

#include "arithmetic.cuh"

// In the order of device.Format.
// clang-format off
#define FOR_EACH_FORMAT(F)                                                                            \
  F(q8_0) F(q4_0) F(q4_1) F(q5_0) F(q5_1) F(q2_k) F(q3_k) F(q4_k) F(q5_k) F(q6_k) F(iq4_nl) F(iq4_xs) \
  F(rowwise8) F(rowwise4) F(e4m3) F(e5m2) F(int8) F(uint8) F(uint4)
// clang-format on

namespace format {

constexpr u32 kEachByte = 0x01010101;

// A Block loads the fields of one block of a row, for V elements at a time: 1 or 4.
// Its address is a multiple of Align, and so is that of any field that is as large.
template <int V, u32 Align>
struct Block {
  const u8* start;
  const u8* rowEnd;

  template <u32 Bytes>
  DEVICE static u32 field(const u8* at) {
    if constexpr (Bytes <= Align) {
      return load(reinterpret_cast<const Bits<Bytes>*>(at));
    } else {
      return field<Bytes / 2>(at) | field<Bytes / 2>(at + Bytes / 2) << 4 * Bytes;
    }
  }

  DEVICE u32 byte(u32 at) const { return field<1>(start + at); }
  DEVICE f32 half(u32 at) const { return widen(f16{u16(field<2>(start + at))}); }
  DEVICE f32 halfFromEnd(u32 by) const { return widen(f16{u16(field<2>(rowEnd - by))}); }
  DEVICE f32 floatFromEnd(u32 by) const { return bitCast<f32>(field<4>(rowEnd - by)); }

  // bytes returns a byte for each element, and bits so many bits of each, from bit `low` up.
  DEVICE u32 bytes(u32 at) const { return field<V>(start + at); }
  DEVICE u32 bits(u32 count, u32 at, u32 low) const { return bytes(at) >> low & ((1 << count) - 1) * kEachByte; }

  // packedBits and packedNibbles return elements from i on, of those that lie side by side from `at`.
  DEVICE u32 packedBits(u32 at, u32 i) const { return (byte(at + i / 8) >> i % 8 & 15) * 0x204081 & kEachByte; }
  DEVICE u32 packedNibbles(u32 at, u32 i) const {
    const u32 packed = field<(V + 1) / 2>(start + at + i / 2) >> i % 2 * 4;
    return __byte_perm(packed, packed >> 4, 0x5140) & 15 * kEachByte;
  }

  // splitNibbles is for runs of 2n elements in n bytes, of which the first n elements have the low nibbles.
  DEVICE u32 splitNibbles(u32 n, u32 at, u32 i) const { return bits(4, at + i / (2 * n) * n + i % n, i / n % 2 * 4); }

  // splitPairs is the same for runs of 128 elements of two bits.
  DEVICE u32 splitPairs(u32 at, u32 i) const { return bits(2, at + i / 128 * 32 + i % 32, i / 32 % 4 * 2); }
};

struct Codes {
  u32 bytes;
  f32 scale = 1, bias = -0.0f;  // which change no bit
};

// Blocks of a format hold Elements values, at least 4, in Bytes. A code stands for itself less Zero.
template <u32 Elements, u32 Bytes, u32 Zero = 0>
struct Blocks {
  static constexpr u32 kElements = Elements, kBytes = Bytes;
  static constexpr bool kTakesScales = false;

  // A conversion is one instruction for the top byte, but has an eighth of the rate of an
  // addition. So the other bytes are put in the last place of 2^23.
  DEVICE static f32 code(u32 bytes, u32 v) {
    if (Zero == 0 && v == 3) return u8(bytes >> 24);
    return bitCast<f32>(__byte_perm(bytes, 0x4b000000, 0x7440 + v)) - f32((1 << 23) + Zero);
  }
};

// Bare formats leave the scale and the bias to operands of their own.
template <u32 Bytes, u32 Zero = 0>
struct Bare : Blocks<4, Bytes, Zero> {
  static constexpr bool kTakesScales = true;
};

// unsign adds 128 to signed bytes.
DEVICE u32 unsign(u32 bytes) { return bytes ^ 128 * kEachByte; }

// nonLinear looks up four nibbles in the table of the IQ4 formats, and adds 128.
DEVICE u32 nonLinear(u32 nibbles) {
  const auto word = [](int a, int b, int c, int d) { return unsign(u8(a) | u8(b) << 8 | u8(c) << 16 | u8(d) << 24); };
  const u32 picks = __byte_perm(nibbles | nibbles >> 4, 0, 0x20);
  const u32 low = __byte_perm(word(-127, -104, -83, -65), word(-49, -35, -22, -10), picks & 0x7777);
  const u32 high = __byte_perm(word(1, 13, 25, 38), word(53, 69, 89, 113), picks & 0x7777);
  return __byte_perm(low, high, 0x3210 | (picks >> 1 & 0x4444));
}

// withSixBitFactors gives codes the scale and the minimum of group g of a block of q4_k or q5_k.
template <class B>
DEVICE Codes withSixBitFactors(B b, u32 g, u32 bytes) {
  const u32 first = b.byte(4 + g % 4), second = b.byte(8 + g % 4), third = b.byte(12 + g % 4);
  const u32 scale = g < 4 ? first & 63 : (third & 15) | first >> 6 << 4;
  const u32 minimum = g < 4 ? second & 63 : third >> 4 | second >> 6 << 4;
  return {bytes, b.half(0) * f32(scale), -(b.half(2) * f32(minimum))};
}

#define READ         \
  template <class B> \
  DEVICE static Codes read(B b, u32 i)

struct q8_0 : Blocks<32, 34, 128> {
  READ { return {unsign(b.bytes(2 + i)), b.half(0)}; }
};

struct q4_0 : Blocks<32, 18, 8> {
  READ { return {b.splitNibbles(16, 2, i), b.half(0)}; }
};

struct q4_1 : Blocks<32, 20> {
  READ { return {b.splitNibbles(16, 4, i), b.half(0), b.half(2)}; }
};

struct q5_0 : Blocks<32, 22, 16> {
  READ { return {b.splitNibbles(16, 6, i) | b.packedBits(2, i) << 4, b.half(0)}; }
};

struct q5_1 : Blocks<32, 24> {
  READ { return {b.splitNibbles(16, 8, i) | b.packedBits(4, i) << 4, b.half(0), b.half(2)}; }
};

struct q2_k : Blocks<256, 84> {
  READ {
    const u32 factors = b.byte(i / 16);
    return {b.splitPairs(16, i), b.half(80) * f32(factors & 15), -(b.half(82) * f32(factors >> 4))};
  }
};

struct q3_k : Blocks<256, 110, 4> {
  READ {
    const u32 g = i / 16, low = b.byte(96 + g % 8) >> g / 8 * 4 & 15, high = b.byte(104 + g % 4) >> g / 4 * 2 & 3;
    return {b.splitPairs(32, i) | b.bits(1, i % 32, i / 32) << 2, b.half(108) * f32(int(low | high << 4) - 32)};
  }
};

struct q4_k : Blocks<256, 144> {
  READ { return withSixBitFactors(b, i / 32, b.splitNibbles(32, 16, i)); }
};

struct q5_k : Blocks<256, 176> {
  READ { return withSixBitFactors(b, i / 32, b.splitNibbles(32, 48, i) | b.bits(1, 16 + i % 32, i / 32) << 4); }
};

struct q6_k : Blocks<256, 210, 32> {
  READ {
    const signed char scale = b.byte(192 + i / 16);
    return {b.splitNibbles(64, 0, i) | b.splitPairs(128, i) << 4, b.half(208) * f32(scale)};
  }
};

struct iq4_nl : Blocks<32, 18, 128> {
  READ { return {nonLinear(b.splitNibbles(16, 2, i)), b.half(0)}; }
};

struct iq4_xs : Blocks<256, 136, 128> {
  READ {
    const u32 g = i / 32, low = b.byte(4 + g / 2) >> g % 2 * 4 & 15, high = b.byte(2 + g / 4) >> g % 4 * 2 & 3;
    return {nonLinear(b.splitNibbles(16, 8, i)), b.half(0) * f32(int(low | high << 4) - 32)};
  }
};

struct rowwise8 : Blocks<4, 4> {
  READ { return {b.bytes(i), b.floatFromEnd(8), b.floatFromEnd(4)}; }
};

struct rowwise4 : Blocks<4, 2> {
  READ { return {b.packedNibbles(0, i), b.halfFromEnd(4), b.halfFromEnd(2)}; }
};

struct uint8 : Bare<4> {
  READ { return {b.bytes(i)}; }
};

struct int8 : Bare<4, 128> {
  READ { return {unsign(b.bytes(i))}; }
};

struct uint4 : Bare<2> {
  READ { return {b.packedNibbles(0, i)}; }
};

struct e5m2 : uint8 {
  DEVICE static f32 code(u32 bytes, u32 v) { return widen(f16{u16(__byte_perm(bytes, 0, v << 4 | 4))}); }
};

// With one more bit of exponent, a code is the float16 of its value over 256. That bit is set only for NaN.
struct e4m3 : uint8 {
  DEVICE static f32 code(u32 bytes, u32 v) {
    const u32 magnitudes = bytes & 127 * kEachByte, nans = (magnitudes + kEachByte) & 128 * kEachByte;
    const u32 high = (bytes ^ magnitudes) | ((magnitudes | nans) >> 1 & 127 * kEachByte), low = (bytes & kEachByte)
                                                                                                << 7;
    return widen(f16{u16(__byte_perm(low, high, 0x40 + 0x11 * v))}) * 256;
  }
};

#undef READ

}  // namespace format

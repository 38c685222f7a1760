// The arithmetic that gives the CPU's bits. The compiler runs with -fmad=false,
// so no product is fused with a sum.
#pragma once

#include <cuda_fp16.h>

#include "common.cuh"

// Signed integers are computed as unsigned ones, and complex numbers as pairs.
struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};
using f32 = float;
using f64 = double;

#define FOR_EACH_FLOAT(F) F(f16) F(bf16) F(f32) F(f64)
#define FOR_EACH_NUMBER(F) F(u8) F(u16) F(u32) F(u64) FOR_EACH_FLOAT(F)

DEVICE u32 widen(u8 x) { return x; }
DEVICE u32 widen(u16 x) { return x; }
DEVICE u32 widen(u32 x) { return x; }
DEVICE u64 widen(u64 x) { return x; }
DEVICE f32 widen(f16 x) { return __half2float(__ushort_as_half(x.bits)); }
DEVICE f32 widen(bf16 x) { return bitCast<f32>(u32(x.bits) << 16); }
DEVICE f32 widen(f32 x) { return x; }
DEVICE f64 widen(f64 x) { return x; }

// Wide<T> is the type in which arithmetic on T is done.
template <class T>
using Wide = decltype(widen(T{}));

template <class T>
constexpr bool kIsFloat = Wide<T>(0.5) != 0;

template <class T>
constexpr bool kIsHalf = kIsFloat<T> && sizeof(T) == 2;

// narrow rounds to nearest even, or wraps an integer.
template <class T>
DEVICE T narrow(Wide<T> x) {
  return T(x);
}

template <>
DEVICE f16 narrow<f16>(f32 x) {
  return {__half_as_ushort(__float2half_rn(x))};
}

template <>
DEVICE bf16 narrow<bf16>(f32 x) {
  const u32 bits = bitCast<u32>(x);
  return {u16(x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
}

// nothing returns the term that changes no sum: -0.
template <class T>
DEVICE T nothing() {
  using B = Bits<sizeof(T)>;
  return bitCast<T>(B(kIsFloat<T> ? B(1) << (8 * sizeof(T) - 1) : 0));
}

// extreme is Go's max, or its min: NaN wins, and -0 is below +0.
template <class F>
DEVICE F extreme(bool largest, F a, F b) {
  using B = Bits<sizeof(F)>;
  const bool below = a == b ? bitCast<B>(a) > bitCast<B>(b) : a < b;
  return b != b || (a == a && below == largest) ? b : a;
}

enum : u32 { kAssign = 1, kAdd, kMul, kMin, kMax };

// A Combiner says how a scatter joins its terms, and what it starts from.
// Assign comes with unsigned types, which keep every bit, unless it converts.
struct Combiner {
  u32 op;
  u32 fromTable;  // start from the table's own value, and not from `start`
  u64 start;      // the bits of an element
  u64 signBit;    // of a signed integer, or 0
  u64 averages;   // a sum is divided by the number of its terms
};

template <class T>
DEVICE Wide<T> startValue(const Combiner& c) {
  return widen(bitCast<T>(Bits<sizeof(T)>(c.start)));
}

// combine joins N terms to N values, choosing the operation once.
template <class W, int N>
DEVICE void combine(const Combiner& c, W (&value)[N], const W (&term)[N]) {
  if (c.op == kAdd) {
#pragma unroll
    for (int i = 0; i < N; i++) value[i] += term[i];
    return;
  }
#pragma unroll
  for (int i = 0; i < N; i++) {
    const W a = value[i], b = term[i];
    if constexpr (kIsFloat<W>) {
      value[i] = c.op == kMul ? a * b : c.op == kAssign ? b : extreme(c.op == kMax, a, b);
    } else {
      const bool below = (a ^ W(c.signBit)) < (b ^ W(c.signBit));
      value[i] = c.op == kMul ? a * b : c.op == kAssign || below == (c.op == kMax) ? b : a;
    }
  }
}

template <class W>
DEVICE W combined(const Combiner& c, W a, W b) {
  W value[1] = {a};
  combine(c, value, {b});
  return value[0];
}

// Weights are a factor for each entry of an index, if values is not null.
struct Weights {
  const void* values;
  u64 wide;  // they are Wide<T>, and not T
};

template <class T>
DEVICE Wide<T> weightAt(const Weights& w, u64 at) {
  if (kIsHalf<T> && w.wide) return load(static_cast<const Wide<T>*>(w.values) + at);
  return widen(load(static_cast<const T*>(w.values) + at));
}

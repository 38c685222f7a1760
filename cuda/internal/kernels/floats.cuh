// Operands whose float type a kernel learns at run time, so that it need not be
// compiled for every mix of float32 and halves.
#pragma once

#include "arithmetic.cuh"

// The values of device.DType.
enum : u32 { kBool = 1, kI8, kI16, kI32, kI64, kU8, kU16, kU32, kU64, kF16, kBF16, kF32, kF64 };

// A FloatType widens elements that were loaded as bits, so that a thread need not wait
// for memory where it loads them.
struct FloatType {
  u32 dtype;  // or 0 for an absent operand, whose bits are taken for f32

  DEVICE bool isHalf() const { return dtype == kF16 || dtype == kBF16; }

  DEVICE f32 value(u32 bits) const {
    return dtype == kF16 ? widen(f16{u16(bits)}) : bitCast<f32>(bits << (dtype == kBF16 ? 16 : 0));
  }
  DEVICE f64 value(u64 bits) const { return bitCast<f64>(bits); }
};

// The caller knows the wide type W of a FloatArray. It holds f32 or a half for f32, and f64 for f64.
struct FloatArray {
  void* values;  // null if absent
  FloatType type;

  // visit calls f with the array as a pointer to its own type.
  template <class W, class F>
  DEVICE void visit(F f) const {
    if constexpr (sizeof(W) == 4) {
      if (type.dtype == kF16) return f(static_cast<f16*>(values));
      if (type.dtype == kBF16) return f(static_cast<bf16*>(values));
    }
    f(static_cast<W*>(values));
  }

  template <class W>
  DEVICE Bits<sizeof(W)> fetch(u64 at) const {
    if (sizeof(W) == 4 && type.isHalf()) return load(static_cast<const u16*>(values) + at);
    return load(static_cast<const Bits<sizeof(W)>*>(values) + at);
  }
};

// storeRounded writes V neighbours at once.
template <class T, int V>
DEVICE void storeRounded(T* at, const Pack<Wide<T>, V>& values) {
  Pack<T, V> rounded;
#pragma unroll
  for (int v = 0; v < V; v++) rounded.at[v] = narrow<T>(values.at[v]);
  storeResult(reinterpret_cast<Pack<T, V>*>(at), rounded);
}

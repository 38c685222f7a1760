// Conversions between dtypes. A kernel is for two sizes, and learns the dtypes at run time.
#include <algorithm>
#include <type_traits>

#include "floats.cuh"

struct CastParams {
  void* dst;
  const void* src;
  u32 dstType, srcType;
  Walk axes;
};

// Any byte but 0 is true.
struct Boolean {
  u8 byte;
};

// number returns an element as a type that C++ computes with.
template <class T>
DEVICE T number(T x) {
  return x;
}
DEVICE u8 number(Boolean x) { return x.byte != 0; }
DEVICE f32 number(f16 x) { return widen(x); }
DEVICE f32 number(bf16 x) { return widen(x); }

// roundToOdd truncates, and sets the last bit if that lost anything. Rounding its result
// to a half is then the same as rounding x.
template <class T>
DEVICE f32 roundToOdd(T x) {
  if constexpr (std::is_same_v<T, f64>) {
    const f32 nearest = x;
    const bool tooLarge = x < 0 ? nearest < x : nearest > x;
    return bitCast<f32>((bitCast<u32>(nearest) - tooLarge) | (nearest != x));
  } else if constexpr (std::is_integral_v<T> && sizeof(T) >= 4) {
    const bool negative = std::is_signed_v<T> && i64(x) < 0;
    const u64 magnitude = negative ? 0 - u64(x) : u64(x);
    const int extraBits = 64 - 24 - __clzll(magnitude);
    const u64 lost = extraBits > 0 ? (1ull << extraBits) - 1 : 0;
    const f32 odd = (magnitude | ((magnitude & lost) + lost)) & ~lost;
    return negative ? -odd : odd;
  } else {
    return x;
  }
}

template <class To, class F>
DEVICE To saturate(F x) {
  constexpr To kLowest = std::is_signed_v<To> ? To(1ull << (8 * sizeof(To) - 1)) : 0, kHighest = ~kLowest;
  return x != x ? 0 : x <= F(kLowest) ? kLowest : x >= F(kHighest) ? kHighest : To(x);
}

template <class To, class From>
DEVICE To convert(From x) {
  if constexpr (std::is_same_v<To, Boolean>) {
    return {x != 0};
  } else if constexpr (std::is_class_v<To>) {
    return narrow<To>(roundToOdd(x));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return saturate<To>(x);
  } else {
    return To(x);
  }
}

// withType calls f with a value of a dtype that has so many bytes.
template <int Bytes, class F>
DEVICE void withType(u32 dtype, F f) {
  using Unsigned = Bits<Bytes>;
  if constexpr (Bytes == 1) {
    if (dtype == kBool) return f(Boolean{});
  } else if constexpr (Bytes == 2) {
    if (dtype == kF16) return f(f16{});
    if (dtype == kBF16) return f(bf16{});
  } else {
    if (dtype >= kF32) return f(std::conditional_t<Bytes == 4, f32, f64>{});
  }
  if (dtype >= kU8) return f(Unsigned{});
  f(std::make_signed_t<Unsigned>{});
}

// cast converts a unit of V elements at each position.
template <int SrcBytes, int DstBytes, int V>
DEVICE void cast(const CastParams& p) {
  using Src = Pack<Bits<SrcBytes>, V>;
  using Dst = Pack<Bits<DstBytes>, V>;
  constexpr int N = V > 1 ? 2 : 4;
  const u64 first = u64(blockIdx.x) * (kThreads * N) + threadIdx.x;
  u64 position[N];
  Offsets at[N];
  spaced(position, first, kThreads, p.axes.count - 1);
  locate(p.axes, position, at);
  Src src[N];
  Dst dst[N];
#pragma unroll
  for (int i = 0; i < N; i++) src[i] = load(static_cast<const Src*>(p.src) + at[i].src);
  withType<SrcBytes>(p.srcType, [&](auto from) {
    withType<DstBytes>(p.dstType, [&](auto to) {
#pragma unroll
      for (int i = 0; i < N * V; i++) {
        const auto x = number(bitCast<decltype(from)>(src[i / V].at[i % V]));
        dst[i / V].at[i % V] = bitCast<Bits<DstBytes>>(convert<decltype(to)>(x));
      }
    });
  });
#pragma unroll
  for (int i = 0; i < N; i++) {
    if (first + i * kThreads < p.axes.count) storeResult(static_cast<Dst*>(p.dst) + at[i].dst, dst[i]);
  }
}

// A vector is 16 bytes of the larger type, but at most 8 elements.
template <int A, int B>
constexpr int kVector = 16 / std::max({A, B, 2});

#define CAST(from, to)                                                          \
  KERNEL(cast_scalar_##from##_##to, CastParams, kThreads, 6, cast<from, to, 1>) \
  KERNEL(cast_vector_##from##_##to, CastParams, kThreads, 6, cast<from, to, kVector<from, to>>)
#define CASTS(from) \
  CAST(from, 1)     \
  CAST(from, 2)     \
  CAST(from, 4)     \
  CAST(from, 8)
CASTS(1)
CASTS(2)
CASTS(4)
CASTS(8)

// The parts of CUDA C++ that the kernels use, for g++. It is included before each .cu file.
#pragma once

#include <cmath>
#include <cstring>
#include <limits>

#include "threads.h"

#define __device__
#define __constant__
#define __forceinline__ inline
#define __noinline__
#define __align__(n) __attribute__((aligned(n)))
#define __shared__ static  // one block runs at a time

struct alignas(8) uint2 {
  unsigned x, y;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

// A prefetch does nothing. Any other inline PTX fails to assemble.
asm(".macro prefetch.global.L2 address\n.endm");

namespace standin {

template <class To, class From>
To asBits(From from) {
  To to{};
  memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
  return to;
}

// fromLane returns poison for a lane that takes no part.
template <class T>
T fromLane(unsigned mask, T value, unsigned lane) {
  const Exchange& all = exchange(mask, asBits<uint64_t>(value));
  return asBits<T>((all.lanes & mask) >> lane & 1 ? all.values[lane] : 0xa5a5a5a5a5a5a5a5);
}

inline unsigned lanesWith(unsigned mask, uint64_t value, uint64_t wanted) {
  const Exchange& all = exchange(mask, value);
  unsigned lanes = 0;
  for (int i = 0; i < 32; i++) lanes |= unsigned(all.values[i] == wanted) << i;
  return lanes & all.lanes & mask;
}

template <class T>
T* global(T* at) {
  checkGlobal(at, sizeof(T));
  return at;
}

// saturate truncates as the GPU does, where C++ leaves the result undefined.
template <class To, class From>
To saturate(From x) {
  using Limits = std::numeric_limits<To>;
  if (x != x) return sizeof(To) == 4 && sizeof(From) == 4 ? 0 : To(1) << (8 * sizeof(To) - 1);
  return x <= From(Limits::min()) ? Limits::min() : x >= From(Limits::max()) ? Limits::max() : To(x);
}

}  // namespace standin

inline void __threadfence() {}
inline void __threadfence_system() {}
inline void __syncthreads() { standin::barrier(false); }
inline int __syncthreads_count(int vote) { return standin::barrier(vote); }
inline int __syncthreads_or(int vote) { return standin::barrier(vote) != 0; }
inline int __syncthreads_and(int vote) { return standin::barrier(!vote) == 0; }

inline void __syncwarp(unsigned mask = ~0u) { standin::exchange(mask, 0); }
inline unsigned __ballot_sync(unsigned mask, int vote) { return standin::lanesWith(mask, vote != 0, 1); }
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
inline unsigned __match_any_sync(unsigned mask, uint64_t value) { return standin::lanesWith(mask, value, value); }

// SHUFFLE defines a shuffle, given the lane to read. Lanes count within groups of `width`.
#define SHUFFLE(name, source)                                                  \
  template <class T>                                                           \
  T name(unsigned mask, T value, unsigned n, unsigned width = 32) {            \
    const unsigned lane = threadIdx.x % width;                                 \
    return standin::fromLane(mask, value, threadIdx.x % 32 - lane + (source)); \
  }
SHUFFLE(__shfl_sync, n % width)
SHUFFLE(__shfl_up_sync, lane >= n ? lane - n : lane)
SHUFFLE(__shfl_down_sync, lane + n < width ? lane + n : lane)
SHUFFLE(__shfl_xor_sync, (lane ^ n) < width ? lane ^ n : lane)
#undef SHUFFLE

// Threads switch only at barriers and warp operations, so every update is atomic.
#define ATOMIC(name, next)              \
  template <class T, class V>           \
  T name(T* at, V operand) {            \
    const T old = *at, value = operand; \
    *at = (next);                       \
    return old;                         \
  }
ATOMIC(atomicAdd, old + value)
ATOMIC(atomicSub, old - value)
ATOMIC(atomicAnd, old& value)
ATOMIC(atomicOr, old | value)
ATOMIC(atomicXor, old ^ value)
ATOMIC(atomicExch, value)
ATOMIC(atomicMin, value < old ? value : old)
ATOMIC(atomicMax, value > old ? value : old)
ATOMIC(atomicInc, old >= value ? 0 : old + 1)
#undef ATOMIC

template <class T, class C, class V>
T atomicCAS(T* at, C expected, V value) {
  return *at == T(expected) ? atomicExch(at, value) : *at;
}

#define LOAD(name)               \
  template <class T>             \
  T name(const T* at) {          \
    return *standin::global(at); \
  }
LOAD(__ldg)
LOAD(__ldcs)
LOAD(__ldcg)
#undef LOAD

template <class T>
void __stcs(T* at, T value) {
  *standin::global(at) = value;
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(uint64_t x) { return __builtin_popcountll(x); }
inline int __ffs(unsigned x) { return __builtin_ffs(x); }
inline int __ffsll(uint64_t x) { return __builtin_ffsll(x); }
inline int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(uint64_t x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }
inline unsigned long long __umul64hi(uint64_t a, uint64_t b) { return __uint128_t(a) * b >> 64; }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned n) {
  return (uint64_t(high) << 32 | low) >> n % 32;
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  const uint64_t bytes = uint64_t(high) << 32 | low;
  unsigned picked = 0;
  for (int i = 0; i < 4; i++) picked |= uint8_t(bytes >> 8 * (selectors >> 4 * i & 7)) << 8 * i;
  return picked;
}

inline float __fmaf_rz(float a, float b, float c) { return std::fma(a, b, c); }  // right where the result is exact
inline float __fdiv_rn(float a, float b) { return a / b; }
inline double __ddiv_rn(double a, double b) { return a / b; }
inline float __fsqrt_rn(float x) { return std::sqrt(x); }
inline double __dsqrt_rn(double x) { return std::sqrt(x); }
using std::sqrt;

// As on the GPU, -0 is below +0.
template <class F>
F gpuMax(F a, F b) {
  return a == b ? (std::signbit(a) ? b : a) : std::fmax(a, b);
}
#define fmax gpuMax

inline int __float2int_rz(float x) { return standin::saturate<int>(x); }
inline unsigned __float2uint_rz(float x) { return standin::saturate<unsigned>(x); }
inline long long __float2ll_rz(float x) { return standin::saturate<long long>(x); }
inline unsigned long long __float2ull_rz(float x) { return standin::saturate<unsigned long long>(x); }
inline int __double2int_rz(double x) { return standin::saturate<int>(x); }
inline unsigned __double2uint_rz(double x) { return standin::saturate<unsigned>(x); }
inline long long __double2ll_rz(double x) { return standin::saturate<long long>(x); }
inline unsigned long long __double2ull_rz(double x) { return standin::saturate<unsigned long long>(x); }

#include "common.cuh"

// An entry point takes its parameters by reference, which spares each thread a copy.
#undef KERNEL
#define KERNEL(name, Params, threads, resident, ...) \
  static const standin::Kernel name(                 \
      #name, [](const void* p) { __VA_ARGS__(*static_cast<const Params*>(p)); }, sizeof(Params));

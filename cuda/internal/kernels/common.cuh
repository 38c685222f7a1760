// Types, addressing and warp helpers for every kernel.
//
// A kernel takes one struct, which package plan mirrors field by field.
#pragma once

#include <tuple>

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

#define DEVICE __device__ __forceinline__

// KERNEL defines an entry point. The last arguments name the function that it
// calls, and `resident` is how many blocks should fit on a multiprocessor.
#define KERNEL(name, Params, threads, resident, ...)                                                       \
  extern "C" __global__ void __launch_bounds__(threads, resident) name(const __grid_constant__ Params p) { \
    __VA_ARGS__(p);                                                                                        \
  }

constexpr u32 kThreads = 256;  // in a block, unless a kernel says otherwise
constexpr u32 kWarp = 32;
constexpr u32 kWarps = kThreads / kWarp;
constexpr u32 kAllLanes = 0xffffffff;
constexpr int kMaxRank = 12;
constexpr int kMaxAxes = kMaxRank + 1;  // a complex number adds an axis

template <class T>
DEVICE T lesser(T a, T b) {
  return b < a ? b : a;
}

// element is array[i], without moving the array out of registers.
template <class T, int N>
DEVICE T element(const T (&array)[N], int i) {
  T chosen = array[0];
#pragma unroll
  for (int j = 1; j < N; j++) chosen = i == j ? array[j] : chosen;
  return chosen;
}

DEVICE u32 laneId() { return threadIdx.x % kWarp; }

// The shuffle tells the compiler that lanes agree, which spares it tests for divergence.
DEVICE u32 warpId() { return __shfl_sync(kAllLanes, threadIdx.x / kWarp, 0); }

DEVICE u32 lanesBelow() { return (1u << laneId()) - 1; }
DEVICE u64 threadInGrid() { return u64(blockIdx.x) * kThreads + threadIdx.x; }
DEVICE u64 threadsInGrid() { return u64(gridDim.x) * kThreads; }

// sumBefore returns the sum of the values of the block's earlier threads.
template <class T>
DEVICE T sumBefore(T value) {
  __shared__ T totals[kWarps];
  T sum = value;
#pragma unroll
  for (u32 distance = 1; distance < kWarp; distance *= 2) {
    const T earlier = __shfl_up_sync(kAllLanes, sum, distance);
    if (laneId() >= distance) sum += earlier;
  }
  if (laneId() == kWarp - 1) totals[threadIdx.x / kWarp] = sum;
  __syncthreads();
#pragma unroll
  for (u32 w = 0; w < kWarps - 1; w++) {
    if (w < threadIdx.x / kWarp) sum += totals[w];
  }
  return sum - value;
}

// A Pack is N elements that move with one instruction, or two if above 16 bytes.
template <class T, int N>
struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) Pack {
  T at[N];
};

// Bits<n> is the type in which n bytes move.
template <int Bytes>
using Bits =
    std::tuple_element_t<(Bytes > 1) + (Bytes > 2) + (Bytes > 4) + (Bytes > 8), std::tuple<u8, u16, u32, u64, uint4>>;

template <class To, class From>
DEVICE To bitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// load reads global memory that no thread of this launch writes.
template <class T>
DEVICE T load(const T* at) {
  return bitCast<T>(__ldg(reinterpret_cast<const Bits<sizeof(T)>*>(at)));
}

// loadOnce is load for data that is not read again, which leaves the caches first.
template <class T>
DEVICE T loadOnce(const T* at) {
  return bitCast<T>(__ldcs(reinterpret_cast<const Bits<sizeof(T)>*>(at)));
}

// storeResult writes a result, which leaves the caches before any table does.
template <class T>
DEVICE void storeResult(T* at, T value) {
  if constexpr (sizeof(T) > 16) {
    *at = value;
  } else {
    __stcs(reinterpret_cast<Bits<sizeof(T)>*>(at), bitCast<Bits<sizeof(T)>>(value));
  }
}

DEVICE void prefetch(const void* at) { asm volatile("prefetch.global.L2 [%0];" ::"l"(at)); }

constexpr u32 kSectorBytes = 32;  // the least that memory reads or writes

// fetchEnds brings into the cache the sectors that a row about to be written covers
// only in part. Memory is far slower to complete such a sector as it leaves the cache.
template <class T, class U>
DEVICE void fetchEnds(const T* row, U len) {
  if (reinterpret_cast<u64>(row) % kSectorBytes) prefetch(row);
  if (reinterpret_cast<u64>(row + len) % kSectorBytes) prefetch(row + len - 1);
}

// loadUnaligned returns the first `count` elements at `at`, and anything for the
// rest of 16 bytes. It reads only the aligned words that hold those elements.
template <class T>
DEVICE Pack<T, 16 / sizeof(T)> loadUnaligned(const T* at, u32 count) {
  Pack<T, 16 / sizeof(T)> pack = {};
  if constexpr (sizeof(T) >= 4) {
#pragma unroll
    for (u32 i = 0; i < 16 / sizeof(T); i++) {
      if (i < count) pack.at[i] = load(at + i);
    }
    return pack;
  } else {
    const u32 skew = reinterpret_cast<u64>(at) % 4;
    const u32* words = reinterpret_cast<const u32*>(reinterpret_cast<const u8*>(at) - skew);
    const u32 end = count ? skew + count * sizeof(T) : 0;
    u32 word[5];
#pragma unroll
    for (u32 i = 0; i < 5; i++) word[i] = 4 * i < end ? load(words + i) : 0;
    Pack<u32, 4> shifted;
#pragma unroll
    for (u32 i = 0; i < 4; i++) shifted.at[i] = __funnelshift_r(word[i], word[i + 1], 8 * skew);
    return bitCast<decltype(pack)>(shifted);
  }
}

// A Divisor turns division by len into multiplication.
struct Divisor {
  u64 len;
  u64 reciprocal;    // (2^64 - 1) / len
  u32 magic, shift;  // for dividends below kNarrow
};

constexpr u64 kNarrow = 1ull << 31;

DEVICE u32 divide(u32 n, const Divisor& d, u32& remainder) {
  const u32 quotient = (__umulhi(n, d.magic) + n) >> d.shift;
  remainder = n - quotient * u32(d.len);
  return quotient;
}

DEVICE u64 divide(u64 n, const Divisor& d, u64& remainder) {
  u64 quotient = __umul64hi(n, d.reciprocal);  // at most one short
  remainder = n - quotient * d.len;
  if (remainder >= d.len) {
    remainder -= d.len;
    quotient++;
  }
  return quotient;
}

// At counts the elements of each operand. Each kernel says what extra is.
template <class U>
struct At {
  U dst, src, index, extra;
};

using Offsets = At<u64>;

struct Axis {
  Divisor len;
  Offsets stride;
};

// A Walk is a nest of loops, whose positions are numbered in row-major order.
struct Walk {
  u64 count;
  u64 rank;             // at least 1
  Axis axes[kMaxAxes];  // innermost first
};

// The helpers below compute in U. With u32 they take a third of the instructions,
// which decides the speed of a kernel with narrow elements. The host chooses u32
// only for fewer than kNarrow positions, whose offsets all fit.

// along returns the offsets of `steps` along an axis. If Rolled, the axis's extra
// is a cyclic shift from src to dst.
template <bool Rolled, class U>
DEVICE At<U> along(const Axis& axis, U steps) {
  const Offsets& s = axis.stride;
  const U from = Rolled ? steps - U(s.extra) + (steps < U(s.extra) ? U(axis.len.len) : 0) : steps;
  return {steps * U(s.dst), from * U(s.src), steps * U(s.index), steps * U(s.extra)};
}

template <class U>
DEVICE At<U> operator+(const At<U>& a, const At<U>& b) {
  return {a.dst + b.dst, a.src + b.src, a.index + b.index, a.extra + b.extra};
}

// locate finds the offsets of N positions at once, so that the loads which follow
// are in flight together. The compiler drops the offsets that a caller ignores.
template <bool Rolled = false, class U, int N>
DEVICE void locate(const Walk& walk, const U (&position)[N], At<U> (&at)[N]) {
  const int outermost = int(walk.rank) - 1;
  if (outermost == 0) {
#pragma unroll
    for (int i = 0; i < N; i++) at[i] = along<Rolled>(walk.axes[0], position[i]);
    return;
  }
  U rest[N], steps;
#pragma unroll
  for (int i = 0; i < N; i++) {
    rest[i] = divide(position[i], walk.axes[0].len, steps);
    at[i] = along<Rolled>(walk.axes[0], steps);
  }
#pragma unroll 1
  for (int a = 1; a < outermost; a++) {
#pragma unroll
    for (int i = 0; i < N; i++) {
      rest[i] = divide(rest[i], walk.axes[a].len, steps);
      at[i] = at[i] + along<Rolled>(walk.axes[a], steps);
    }
  }
#pragma unroll
  for (int i = 0; i < N; i++) at[i] = at[i] + along<Rolled>(walk.axes[outermost], rest[i]);
}

template <bool Rolled = false, class U>
DEVICE At<U> locate(const Walk& walk, U position) {
  const U positions[1] = {position};
  At<U> at[1];
  locate<Rolled>(walk, positions, at);
  return at[0];
}

// spaced fills position with first, first + step and so on, stopping at last.
// Repeating the last position lets a kernel load without testing for the end.
template <class U, int N>
DEVICE void spaced(U (&position)[N], U first, u32 step, U last) {
#pragma unroll
  for (int i = 0; i < N; i++) position[i] = lesser<U>(first + i * step, last);
}

// Ragged describes dense rows of dst that end inside sectors which nothing else fills.
struct Ragged {
  u64 width;          // or 0 if there are none
  Divisor positions;  // in a row

  template <class T, class U, int N>
  DEVICE void prepare(const T* dst, const U (&position)[N], const At<U> (&at)[N]) const {
    if (!width) return;
#pragma unroll
    for (int i = 0; i < N; i++) {
      U column;
      divide(position[i], positions, column);
      if (column == 0) fetchEnds(dst + at[i].dst, U(width));
    }
  }
};

// Strided copies, with a cyclic shift on each axis. A null src writes zeros.
#include "common.cuh"

struct CopyParams {
  void* dst;
  const void* src;
  Ragged ragged;
  Walk axes;  // extra is the shift
};

constexpr int kCopyItems = 4;

// copy moves one unit for each position. It takes any strides.
template <class Unit, class U>
DEVICE void copy(const CopyParams& p) {
  const U first = U(blockIdx.x) * (kThreads * kCopyItems) + threadIdx.x, count = p.axes.count;
  U position[kCopyItems];
  At<U> at[kCopyItems];
  spaced(position, first, kThreads, count - 1);
  locate<true>(p.axes, position, at);
  p.ragged.prepare(static_cast<Unit*>(p.dst), position, at);
  Unit unit[kCopyItems] = {};
  if (p.src) {
#pragma unroll
    for (int i = 0; i < kCopyItems; i++) unit[i] = load(static_cast<const Unit*>(p.src) + at[i].src);
  }
#pragma unroll
  for (int i = 0; i < kCopyItems; i++) {
    if (first + i * kThreads < count) storeResult(static_cast<Unit*>(p.dst) + at[i].dst, unit[i]);
  }
}

// PackParams describe a dense, aligned dst, where 32-bit arithmetic will do.
struct PackParams {
  void* dst;
  const void* src;
  u32 count;
  u32 period;  // dst repeats after so many elements, which are whole packs
  Axis row;
  Walk rows;
};

// collect returns `count` elements of dst from position `first` on.
template <class T>
DEVICE Pack<T, 16 / sizeof(T)> collect(const PackParams& p, u32 first, u32 count) {
  constexpr u32 N = 16 / sizeof(T);
  const u32 len = p.row.len.len, shift = p.row.stride.extra, step = p.row.stride.src;
  u32 column;
  u32 row = divide(first, p.row.len, column);
  u32 from = column - shift + (column < shift ? len : 0);
  u32 start = locate<true>(p.rows, row).src;
  const T* src = static_cast<const T*>(p.src);
  Pack<T, N> pack = {};
  // In short rows, every warp would take this path and the general one too.
  if (step == 1 && len >= 4 * N && column + N <= len && from + N <= len) return loadUnaligned(src + (start + from), N);
  if (step == 0 && len >= N) {
    const u32 left = len - column;
    const T element = load(src + start), next = left < count ? load(src + locate<true>(p.rows, row + 1).src) : element;
#pragma unroll
    for (u32 i = 0; i < N; i++) pack.at[i] = i < left ? element : next;
    return pack;
  }
#pragma unroll
  for (u32 i = 0; i < N; i++) {
    if (i < count) pack.at[i] = load(src + (start + from * step));
    if (++from == len) from = 0;
    if (++column == len && i + 1 < N) {
      column = 0;
      start = locate<true>(p.rows, ++row).src;
    }
  }
  return pack;
}

// pack writes 16 bytes for each thread, where rows, shifts or addresses would
// hold copy to narrower units.
template <class T>
DEVICE void pack(const PackParams& p) {
  constexpr u32 N = 16 / sizeof(T);
  u32 first = (blockIdx.x * kThreads + threadIdx.x) * N;
  if (first >= lesser(p.count, p.period)) return;
  Pack<T, N> elements = {};
  if (p.src) elements = collect<T>(p, first, lesser(p.count - first, N));
  T* dst = static_cast<T*>(p.dst);
#pragma unroll 1
  for (; first + N <= p.count; first += p.period) storeResult(reinterpret_cast<Pack<T, N>*>(dst + first), elements);
  if (first >= p.count) return;
#pragma unroll
  for (u32 i = 0; i < N - 1; i++) {
    if (first + i < p.count) dst[first + i] = elements.at[i];
  }
}

// PutParams carry a small upload in the launch itself.
struct PutParams {
  u8* dst;
  u64 count;
  u8 bytes[1024];
};

DEVICE void put(const PutParams& p) {
  for (u32 i = threadIdx.x; i < p.count; i += kThreads) p.dst[i] = p.bytes[i];
}

#define COPIES(n)                                               \
  KERNEL(copy_##n, CopyParams, kThreads, 6, copy<Bits<n>, u32>) \
  KERNEL(copy_wide_##n, CopyParams, kThreads, 4, copy<Bits<n>, u64>)
COPIES(1)
COPIES(2)
COPIES(4)
COPIES(8)
COPIES(16)

KERNEL(copy_pack_1, PackParams, kThreads, 6, pack<u8>)
KERNEL(copy_pack_2, PackParams, kThreads, 8, pack<u16>)
KERNEL(copy_pack_4, PackParams, kThreads, 8, pack<u32>)
KERNEL(copy_pack_8, PackParams, kThreads, 8, pack<u64>)
KERNEL(copy_put, PutParams, kThreads, 1, put)

// Strided copies, with a cyclic shift on each axis. A null src writes zeros.
#include "common.cuh"

struct CopyParams {
  void* dst;
  const void* src;
  Walk axes;  // extra is the shift
};

constexpr int kCopyItems = 4;

// copy moves one unit for each position. It takes any strides.
template <class Unit>
DEVICE void copy(const CopyParams& p) {
  const u64 first = u64(blockIdx.x) * (kThreads * kCopyItems) + threadIdx.x;
  u64 position[kCopyItems];
  Offsets at[kCopyItems];
  spaced(position, first, kThreads, p.axes.count - 1);
  locate<true>(p.axes, position, at);
  Unit unit[kCopyItems] = {};
  if (p.src) {
#pragma unroll
    for (int i = 0; i < kCopyItems; i++) unit[i] = load(static_cast<const Unit*>(p.src) + at[i].src);
  }
#pragma unroll
  for (int i = 0; i < kCopyItems; i++) {
    if (first + i * kThreads < p.axes.count) storeResult(static_cast<Unit*>(p.dst) + at[i].dst, unit[i]);
  }
}

// PackParams describe a dense, aligned dst of fewer than kNarrow elements.
struct PackParams {
  void* dst;
  const void* src;
  u64 count;
  Axis row;
  Walk rows;
};

template <class T>
DEVICE const T* rowStart(const PackParams& p, u32 row) {
  Offsets at[1];
  locateAs<u32, true>(p.rows, {row}, at);
  return static_cast<const T*>(p.src) + at[0].src;
}

// collect returns `count` elements of dst from position `first` on.
template <class T>
DEVICE Pack<T, 16 / sizeof(T)> collect(const PackParams& p, u32 first, u32 count) {
  constexpr u32 N = 16 / sizeof(T);
  const u32 len = p.row.len.len, shift = p.row.stride.extra;
  const u64 step = p.row.stride.src;
  u32 column;
  u32 row = divide(first, p.row.len, column);
  u32 from = column - shift + (column < shift ? len : 0);
  const T* src = rowStart<T>(p, row);
  Pack<T, N> pack = {};
  if (len >= 4 * N && column + N <= len) {  // in short rows, both paths would run in every warp
    if (step == 1 && from + N <= len) return loadUnaligned(src + from, N);
    if (step == 0) {
      const T element = load(src);
#pragma unroll
      for (u32 i = 0; i < N; i++) pack.at[i] = element;
      return pack;
    }
  }
#pragma unroll
  for (u32 i = 0; i < N; i++) {
    if (i < count) pack.at[i] = load(src + from * step);
    if (++from == len) from = 0;
    if (++column == len && i + 1 < N) {
      column = 0;
      src = rowStart<T>(p, ++row);
    }
  }
  return pack;
}

// pack writes 16 bytes for each thread, where rows, shifts or addresses would
// hold copy to narrower units.
template <class T>
DEVICE void pack(const PackParams& p) {
  constexpr u32 N = 16 / sizeof(T);
  const u32 first = (blockIdx.x * kThreads + threadIdx.x) * N;
  if (first >= p.count) return;
  const u32 count = lesser(u32(p.count) - first, N);
  Pack<T, N> elements = {};
  if (p.src) elements = collect<T>(p, first, count);
  T* dst = static_cast<T*>(p.dst) + first;
  if (count == N) return storeResult(reinterpret_cast<Pack<T, N>*>(dst), elements);
#pragma unroll
  for (u32 i = 0; i < N - 1; i++) {
    if (i < count) dst[i] = elements.at[i];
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

KERNEL(copy_1, CopyParams, kThreads, 6, copy<u8>)
KERNEL(copy_2, CopyParams, kThreads, 6, copy<u16>)
KERNEL(copy_4, CopyParams, kThreads, 6, copy<u32>)
KERNEL(copy_8, CopyParams, kThreads, 5, copy<u64>)
KERNEL(copy_16, CopyParams, kThreads, 5, copy<uint4>)
KERNEL(copy_pack_1, PackParams, kThreads, 6, pack<u8>)
KERNEL(copy_pack_2, PackParams, kThreads, 8, pack<u16>)
KERNEL(copy_pack_4, PackParams, kThreads, 8, pack<u32>)
KERNEL(copy_pack_8, PackParams, kThreads, 8, pack<u64>)
KERNEL(copy_put, PutParams, kThreads, 1, put)

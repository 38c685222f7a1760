// Strided copies, with a cyclic shift on each axis. A null src makes copy write zeros.
#include "common.cuh"

struct CopyParams {
  void* dst;
  const void* src;
  Ragged ragged;
  Walk axes;  // extra is the shift
};

// filled returns a unit that is full of copies of an element.
template <class Unit, class From>
DEVICE Unit filled(From element) {
  Pack<From, sizeof(Unit) / sizeof(From)> pack;
#pragma unroll
  for (From& copy : pack.at) copy = element;
  return bitCast<Unit>(pack);
}

// copy moves one unit for each position, or fills it from a narrower one. It takes any strides.
template <class Unit, class U, class From = Unit>
DEVICE void copy(const CopyParams& p) {
  // Narrow units need several in flight. One wide one keeps the card's accesses closest together.
  constexpr int N = sizeof(From) == 16 ? 1 : 4;
  const U first = U(blockIdx.x) * (kThreads * N) + threadIdx.x, count = p.axes.count;
  U position[N];
  At<U> at[N];
  spaced(position, first, kThreads, count - 1);
  locate<true>(p.axes, position, at);
  p.ragged.prepare(static_cast<Unit*>(p.dst), position, at);
  From unit[N] = {};
  if (p.src) {
#pragma unroll
    for (int i = 0; i < N; i++) unit[i] = load(static_cast<const From*>(p.src) + at[i].src);
  }
#pragma unroll
  for (int i = 0; i < N; i++) {
    if (first + i * kThreads < count) storeResult(static_cast<Unit*>(p.dst) + at[i].dst, filled<Unit>(unit[i]));
  }
}

// PackParams describe a dense dst, where 32-bit arithmetic will do.
//
// A period is 2^stepBits steps along one of the axes, and a whole number of packs.
// Packs that lie a period apart come from the same offsets but for a constant,
// until that axis wraps around in dst or in src.
struct PackParams {
  void* dst;
  const void* src;
  u32 period, srcPeriod;
  u32 stepBits, repeats;  // a thread writes so many packs, a period apart
  Divisor packs;          // in a period
  Divisor step;           // elements of dst in one step
  Axis axis;
  Walk axes;  // extra is the shift
};

// periodsLeft returns how many packs, from the one with these positions on, keep to its pattern.
DEVICE u32 periodsLeft(const PackParams& p, u32 first, u32 last) {
  u32 unused, start;
  const u32 steps = divide(first, p.step, unused), shift = p.axis.stride.extra;
  divide(steps, p.axis.len, start);
  const u32 end = start + divide(last, p.step, unused) - steps + 1, wrap = start < shift ? shift : u32(p.axis.len.len);
  return end < wrap ? ((wrap - end) >> p.stepBits) + 1 : 1;
}

template <class T>
constexpr u32 kPerPack = sizeof(T) == 8 ? 2 : 4;

// joined packs elements that each fill a register.
template <class T, class Word>
DEVICE auto joined(const Word (&e)[kPerPack<T>]) {
  if constexpr (sizeof(T) == 1) {
    return __byte_perm(__byte_perm(e[0], e[1], 0x40), __byte_perm(e[2], e[3], 0x40), 0x5410);
  } else if constexpr (sizeof(T) == 2) {
    return Pack<u32, 2>{__byte_perm(e[0], e[1], 0x5410), __byte_perm(e[2], e[3], 0x5410)};
  } else {
    Pack<T, kPerPack<T>> pack;
    memcpy(&pack, e, sizeof pack);
    return pack;
  }
}

// repeat writes `count` packs, a period apart, the first of which comes from `from`.
template <class T>
DEVICE void repeat(const PackParams& p, T* dst, const T* const (&from)[kPerPack<T>], u32 count) {
  constexpr u32 N = kPerPack<T>, kAtOnce = 8;
  Bits<sizeof(T) == 8 ? 8 : 4> element[kAtOnce][N];
  const auto read = [&](u32 to, u32 repeat) {
#pragma unroll
    for (u32 i = 0; i < N; i++) element[to][i] = load(from[i] + repeat * p.srcPeriod);
  };
  const auto write = [&](u32 repeat, auto pack) {
    storeResult(reinterpret_cast<decltype(pack)*>(dst + repeat * p.period), pack);
  };
  if (p.srcPeriod == 0) {
    read(0, 0);
#pragma unroll 4
    for (u32 r = 0; r < count; r++) write(r, joined<T>(element[0]));
    return;
  }
  // Only bytes take more than one round.
#pragma unroll 1
  for (u32 done = 0; done < (sizeof(T) == 1 ? count : 1); done += kAtOnce) {
#pragma unroll
    for (u32 r = 0; r < kAtOnce; r++) read(r, lesser(done + r, count - 1));
#pragma unroll
    for (u32 r = 0; r < kAtOnce; r++) {
      if (done + r < count) write(done + r, joined<T>(element[r]));
    }
  }
}

// pack collects narrow elements one by one and writes them together, where rows,
// shifts or addresses would hold copy to units that small.
template <class T>
DEVICE void pack(const PackParams& p) {
  constexpr u32 N = kPerPack<T>;
  const u32 skew = reinterpret_cast<u64>(p.dst) / sizeof(T) % N, end = skew + u32(p.axes.count);
  T* dst = static_cast<T*>(p.dst) - skew;  // aligned, with positions from skew to end
  const T* src = static_cast<const T*>(p.src);
  u32 first;
  const u32 group = divide(blockIdx.x * kThreads + threadIdx.x, p.packs, first);
  first = first * N + group * p.repeats * p.period;
#pragma unroll 1
  for (u32 left = p.repeats, done; left && first < end; left -= done, first += done * p.period) {
    u32 position[N];
    At<u32> at[N];
    const T* from[N];
#pragma unroll
    for (u32 i = 0; i < N; i++) position[i] = lesser(first + i < skew ? skew : first + i, end - 1) - skew;
    locate<true>(p.axes, position, at);
#pragma unroll
    for (u32 i = 0; i < N; i++) from[i] = src + at[i].src;
    if (first >= skew && first + N <= end) {
      done = lesser(left, periodsLeft(p, position[0], position[N - 1]));
      repeat(p, dst + first, from, done);
      continue;
    }
    done = 1;
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (first + i >= skew && first + i < end) dst[first + i] = load(from[i]);
    }
  }
}

// TransposeParams describe matrices whose rows are dense in dst, and whose columns are dense in src.
struct TransposeParams {
  void* dst;
  const void* src;
  u64 rows, columns;
  u64 dstPitch, srcPitch;
  Divisor down, across;  // tiles in a matrix
  Walk matrices;
};

// transpose turns a tile over in shared memory, so that both its loads and its stores are dense.
template <class T, u32 Rows, u32 Columns>
DEVICE void transpose(const TransposeParams& p) {
  constexpr u32 N = Rows * Columns / kThreads, kColumnStep = kThreads / Rows, kRowStep = kThreads / Columns;
  constexpr u32 kPad =
      (sizeof(T) < 4 ? 4 / sizeof(T) : 1) * (Rows < kWarp ? kWarp / Rows : 1);  // against bank conflicts
  __shared__ T tile[Rows][Columns + kPad];
  u32 down, across;
  const Offsets at = locate(p.matrices, u64(divide(divide(blockIdx.x, p.across, across), p.down, down)));
  const u64 top = u64(down) * Rows, left = u64(across) * Columns;
  const u32 rows = lesser<u64>(p.rows - top, Rows), columns = lesser<u64>(p.columns - left, Columns);

  u32 row = threadIdx.x % Rows, column = threadIdx.x / Rows;
  const T* src = static_cast<const T*>(p.src) + at.src + (left + column) * p.srcPitch + top + row;
  T element[N] = {};
#pragma unroll
  for (u32 i = 0; i < N; i++) {
    if (row < rows && column + i * kColumnStep < columns) element[i] = load(src + i * kColumnStep * p.srcPitch);
  }
#pragma unroll
  for (u32 i = 0; i < N; i++) tile[row][column + i * kColumnStep] = element[i];
  __syncthreads();

  row = threadIdx.x / Columns, column = threadIdx.x % Columns;
  T* dst = static_cast<T*>(p.dst) + at.dst + (top + row) * p.dstPitch + left + column;
#pragma unroll
  for (u32 i = 0; i < N; i++) {
    if (column < columns && row + i * kRowStep < rows)
      storeResult(dst + i * kRowStep * p.dstPitch, tile[row + i * kRowStep][column]);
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

#define TRANSPOSE(n, rows, columns)                                                         \
  KERNEL(copy_transpose_##rows##x##columns##_##n, TransposeParams, kThreads, n < 8 ? 6 : 4, \
         transpose<Bits<n>, rows, columns>)

#define NARROW_COPIES(n)                                                    \
  KERNEL(copy_fill_##n, CopyParams, kThreads, 6, copy<uint4, u32, Bits<n>>) \
  KERNEL(copy_pack_##n, PackParams, kThreads, 4, pack<Bits<n>>)             \
  TRANSPOSE(n, 64, 64)                                                      \
  TRANSPOSE(n, 32, 32)                                                      \
  TRANSPOSE(n, 16, 256)                                                     \
  TRANSPOSE(n, 8, 256)
NARROW_COPIES(1)
NARROW_COPIES(2)
NARROW_COPIES(4)
NARROW_COPIES(8)

KERNEL(copy_put, PutParams, kThreads, 1, put)

// Pairwise sums of any layout, which read their terms straight from memory.
#include "pairwise.cuh"

struct SumParams {
  Result result;
  const void* src;
  u32 laneBits;     // 2^laneBits threads share a chunk
  u32 rounds;       // leaves for each of those threads, in sumColumns
  u32 width;        // kept positions in a block, likewise
  u64 chunkStride;  // in the result
  Divisor split;    // chunks in a row for sumRows; blocks in a chunk for sumColumns
  Walk kept;
  Walk terms;
};

// acrossLanes sums each of N values over each group of `lanes` lanes.
template <class W, int N>
DEVICE void acrossLanes(W (&value)[N], u32 lanes) {
#pragma unroll 1
  for (u32 distance = 1; distance < lanes; distance *= 2) {
#pragma unroll
    for (int i = 0; i < N; i++) value[i] += __shfl_xor_sync(kAllLanes, value[i], distance);
  }
}

// A Leaf is up to 16 bytes of neighbouring terms. Aligned leaves are never partial.
template <class T, bool Aligned>
struct Leaf {
  static constexpr int N = 16 / sizeof(T);
  Pack<T, N> terms;
  u32 count;

  // read takes the terms from `first` on, of a row of `len`.
  DEVICE void read(const T* row, u32 first, u32 len) {
    count = first < len ? lesser<u32>(len - first, N) : 0;
    if constexpr (Aligned) {
      terms = {};
      if (count) terms = loadOnce(reinterpret_cast<const Pack<T, N>*>(row + first));
    } else {
      terms = loadUnaligned(row + first, count);
    }
  }

  DEVICE void readWhole(const T* at) {
    count = N;
    terms = loadUnaligned(at, N);
  }

  DEVICE Wide<T> sum() const {
    const Wide<T> none = nothing<Wide<T>>();
    const Wide<T> all = tree<N>([&](u32 i) { return Aligned || i < count ? widen(terms.at[i]) : none; });
    return count ? all : none;
  }
};

// sumRows sums dense rows. The lanes of a chunk read a leaf each, a span in all,
// and the sum of span i waits in lane i. So a chunk has as many spans as lanes.
template <class T, bool Aligned>
DEVICE void sumRows(const SumParams& p) {
  constexpr int N = Aligned ? 8 : 4;  // spans in flight
  const u32 lanes = 1 << p.laneBits, lane = threadIdx.x & (lanes - 1);
  const u32 span = lanes * Leaf<T, Aligned>::N;
  const u64 item = threadInGrid() >> p.laneBits;
  u64 chunk;
  const u64 row = divide(item, p.split, chunk);
  const bool live = row < p.kept.count;
  const Offsets at = locate(p.kept, row);
  const u64 start = chunk * span * lanes;
  const T* src = static_cast<const T*>(p.src) + at.src + start;
  const u32 len = lesser<u64>(p.terms.count - start, span * lanes);  // the same in a whole warp

  Wide<T> mine[1] = {nothing<Wide<T>>()};
#pragma unroll 1
  for (u32 first = 0; first * span < len; first += N) {
    Leaf<T, Aligned> leaf[N];
    Wide<T> sum[N];
    const u32 offset = first * span + lane * leaf[0].N;
    if (!Aligned && live && (first + N) * span <= len) {
#pragma unroll
      for (int i = 0; i < N; i++) leaf[i].readWhole(src + (offset + i * span));
#pragma unroll
      for (int i = 0; i < N; i++) sum[i] = leaf[i].sum();
    } else {
#pragma unroll
      for (int i = 0; i < N; i++) leaf[i].read(src, offset + i * span, live ? len : 0);
#pragma unroll
      for (int i = 0; i < N; i++) sum[i] = leaf[i].sum();
    }
    acrossLanes(sum, lanes);
#pragma unroll
    for (int i = 0; i < N; i++) {
      if (lane == first + i) mine[0] = sum[i];
    }
  }
  acrossLanes(mine, lanes);
  if (live && lane == 0) p.result.store<T>(at.dst + chunk * p.chunkStride, mine[0]);
}

constexpr int kShortRows = 4;

// sumShort sums dense rows of one span, several at a time, with 32-bit offsets.
template <class T, bool Aligned>
DEVICE void sumShort(const SumParams& p) {
  const u32 lanes = 1 << p.laneBits, lane = threadIdx.x & (lanes - 1), step = kThreads >> p.laneBits;
  const u32 first = blockIdx.x * kShortRows * step + (threadIdx.x >> p.laneBits), rows = p.kept.count;
  u32 row[kShortRows];
  At<u32> at[kShortRows];
  Leaf<T, Aligned> leaf[kShortRows];
  Wide<T> sum[kShortRows];
  spaced(row, first, step, rows - 1);
  locate(p.kept, row, at);
#pragma unroll
  for (int i = 0; i < kShortRows; i++) {
    leaf[i].read(static_cast<const T*>(p.src) + at[i].src, lane * leaf[i].N, p.terms.count);
  }
#pragma unroll
  for (int i = 0; i < kShortRows; i++) sum[i] = leaf[i].sum();
  acrossLanes(sum, lanes);
#pragma unroll
  for (int i = 0; i < kShortRows; i++) {
    if (lane == 0 && first + i * step < rows) p.result.store<T>(at[i].dst, sum[i]);
  }
}

// columnLeaf sums the Terms terms from `first` on, for V neighbouring columns.
// If Whole, none lies beyond the end.
template <class T, int V, int Terms, bool Nested, bool Whole>
DEVICE Pack<Wide<T>, V> columnLeaf(const SumParams& p, const T* column, u64 first) {
  Offsets at[Terms];
  if constexpr (Nested) {
    u64 position[Terms];
    spaced(position, first, 1, p.terms.count - 1);
    locate(p.terms, position, at);
  }
  const u64 stride = p.terms.axes[0].stride.src;
  const u32 count = Whole ? Terms : first < p.terms.count ? lesser<u64>(p.terms.count - first, Terms) : 0;
  Pack<T, V> term[Terms];
#pragma unroll
  for (u32 i = 0; i < Terms; i++) {
#pragma unroll
    for (int v = 0; v < V; v++) term[i].at[v] = nothing<T>();
    const auto* src = reinterpret_cast<const Pack<T, V>*>(column + (Nested ? at[i].src : first * stride + i * stride));
    if (i < count) term[i] = V > 1 ? loadOnce(src) : load(src);
  }
  Pack<Wide<T>, V> sum;
#pragma unroll
  for (int v = 0; v < V; v++) sum.at[v] = tree<Terms>([&](int i) { return widen(term[i].at[v]); });
  return sum;
}

// sumColumns takes any layout, and suits those where neighbouring kept positions
// are neighbours in memory. A kept position stands for V dense columns. Threads
// leave their leaves in shared memory, where the block finishes the tree.
//
// A scalar leaf has only 4 terms, or 8 narrow ones, so that on a narrow matrix one
// load of a warp touches few cache lines.
template <class T, int V, bool Nested>
DEVICE void sumColumns(const SumParams& p) {
  constexpr int kTerms = V > 1 || sizeof(T) < 4 ? 8 : 4, kMaxRounds = V > 1 ? 4 : 8;
  constexpr int kTogether = V > 1 || Nested ? 1 : 4;  // leaves in flight
  using Sums = Pack<Wide<T>, V>;
  __shared__ Sums sums[kMaxRounds * kThreads];
  const u32 x = threadIdx.x % p.width, y = threadIdx.x / p.width;
  const u32 lanes = 1 << p.laneBits, leaves = lanes * p.rounds;
  u64 block;
  const u64 chunk = divide(u64(blockIdx.x), p.split, block);
  const u64 position = block * p.width + x;
  const Offsets at = locate(p.kept, lesser(position, p.kept.count - 1));
  const T* column = static_cast<const T*>(p.src) + at.src;

  const bool whole = kTogether > 1 && p.rounds >= kTogether && (chunk + 1) * leaves * kTerms <= p.terms.count;
#pragma unroll 1
  for (u32 first = y; first < leaves; first += kTogether * lanes) {
    Sums leaf[kTogether];
    const auto start = [&](int i) { return (chunk * leaves + first + i * lanes) * kTerms; };
    if (whole) {
#pragma unroll
      for (int i = 0; i < kTogether; i++) leaf[i] = columnLeaf<T, V, kTerms, Nested, true>(p, column, start(i));
    } else {
#pragma unroll
      for (int i = 0; i < kTogether; i++) {
        leaf[i] =
            columnLeaf<T, V, kTerms, Nested, false>(p, column, first + i * lanes < leaves ? start(i) : p.terms.count);
      }
    }
#pragma unroll
    for (int i = 0; i < kTogether; i++) {
      if (first + i * lanes < leaves) sums[(first + i * lanes) * p.width + x] = leaf[i];
    }
  }
#pragma unroll 1
  for (u32 gap = 1; gap < leaves; gap *= 4) {
    __syncthreads();
#pragma unroll 1
    for (u32 l = 4 * gap * y; l < leaves; l += 4 * gap * lanes) {
      Sums* part = sums + l * p.width + x;
      const u32 step = gap * p.width;
      Sums sum = part[0];
      const Sums second = part[step];
#pragma unroll
      for (int v = 0; v < V; v++) sum.at[v] += second.at[v];
      if (2 * gap < leaves) {
        const Sums third = part[2 * step], fourth = part[3 * step];
#pragma unroll
        for (int v = 0; v < V; v++) sum.at[v] += third.at[v] + fourth.at[v];
      }
      part[0] = sum;
    }
  }
  if (y != 0 || position >= p.kept.count) return;
  const Sums sum = sums[x];  // which this thread wrote last
#pragma unroll
  for (int v = 0; v < V; v++) p.result.store<T>(at.dst + chunk * p.chunkStride + v, sum.at[v]);
}

#define SUMS(T)                                                            \
  KERNEL(sum_rows_##T, SumParams, kThreads, 4, sumRows<T, false>)          \
  KERNEL(sum_short_##T, SumParams, kThreads, 5, sumShort<T, false>)        \
  KERNEL(sum_columns_##T, SumParams, kThreads, 4, sumColumns<T, 1, false>) \
  KERNEL(sum_nested_##T, SumParams, kThreads, 4, sumColumns<T, 1, true>)
FOR_EACH_NUMBER(SUMS)

#define VECTOR_SUMS(T)                                                    \
  KERNEL(sum_rows_vector_##T, SumParams, kThreads, 4, sumRows<T, true>)   \
  KERNEL(sum_short_vector_##T, SumParams, kThreads, 5, sumShort<T, true>) \
  KERNEL(sum_columns_vector_##T, SumParams, kThreads, 4, sumColumns<T, 16 / sizeof(T), false>)
FOR_EACH_FLOAT(VECTOR_SUMS)

// The scatter of slices, after the sort has listed each place's entries in order.
// The blocks that follow those of the runs write zeros where no run lands.
#include "scatter.cuh"

// Untouched are the places where no run lands, which get zeros.
template <class T, bool Vector, Form F>
struct Untouched {
  using Sink = ScatterSink<T, Vector, F>;
  using MyShare = typename Sink::MyShare;
  using U = typename MyShare::U;
  static constexpr int kZeros = 8;  // shares for each thread

  const ScatterRowsParams& p;

  // find returns a bit for each of a thread's shares whose place has no run.
  DEVICE u32 find(U first) const {
    U share;
    const auto keyOf = [&](U item) { return u32(lesser<U>(divide(item, p.rows.columns.shares, share), p.span)); };
    u32 untouched = 0;
    if (p.rows.runs.touched) {
#pragma unroll
      for (int i = 0; i < kZeros; i++) {
        const u32 key = keyOf(first + i * kThreads);
        untouched |= !(key < u32(p.span) ? load(p.rows.runs.touched + key) : 1) << i;
      }
      return untouched;
    }
    // The places far outnumber the entries, so few of those lie among the block's.
    const U origin = first - threadIdx.x;
    const u32 lowest = keyOf(origin), highest = keyOf(origin + kZeros * kThreads - 1), count = p.sorted.count;
    const u32 low = firstWhereInWarp(0u, count, [&](u32 i) { return load(p.sorted.keys + i) >= lowest; });
    const u32 high = nextWhereInWarp(low, count, [&](u32 i) { return load(p.sorted.keys + i) > highest; });
    if (low == high && highest < u32(p.span)) return ~0u;
#pragma unroll 1
    for (int i = 0; i < kZeros; i++) {
      const u32 key = keyOf(first + i * kThreads), at = p.sorted.search(key, low, high);
      untouched |= (key < u32(p.span) && (at == high || load(p.sorted.keys + at) != key)) << i;
    }
    return untouched;
  }

  DEVICE void zero(u32 block) const {
    const U first = U(block) * (kThreads * kZeros) + threadIdx.x;
    const u32 untouched = find(first);
#pragma unroll(F == kPlain ? kZeros : 1)
    for (int i = 0; i < kZeros; i++) {
      U share;
      const U key = divide(first + i * kThreads, p.rows.columns.shares, share);
      if (untouched >> i & 1) Sink(p, MyShare(p.rows.columns, share)).write(key, {});
    }
  }
};

template <class T, bool Vector, Form F>
DEVICE void scatterRows(const ScatterRowsParams& p) {
  const Rows<T, Vector, F, ScatterSink<T, Vector, F>> rows = {p, p.rows};
  if (const int block = rows.run(); block >= 0) Untouched<T, Vector, F>{p}.zero(block);
}

#define ROWS(T)                                                                                       \
  KERNEL(rows_##T, ScatterRowsParams, kThreads, kIsFloat<T> ? 2 : 3, scatterRows<T, false, kGeneral>) \
  KERNEL(rows_vector_##T, ScatterRowsParams, kThreads, 3, scatterRows<T, true, kGeneral>)
FOR_EACH_NUMBER(ROWS)

#define FLOAT_ROWS(T)                                                                               \
  KERNEL(rows_plain_##T, ScatterRowsParams, kThreads, 4, scatterRows<T, false, kPlain>)             \
  KERNEL(rows_plain_vector_##T, ScatterRowsParams, kThreads, 4, scatterRows<T, true, kPlain>)       \
  KERNEL(rows_combined_vector_##T, ScatterRowsParams, kThreads, 4, scatterRows<T, true, kCombined>) \
  KERNEL(rows_weighted_##T, ScatterRowsParams, kThreads, 4, scatterRows<T, false, kWeighted>)       \
  KERNEL(rows_weighted_vector_##T, ScatterRowsParams, kThreads, kIsHalf<T> ? 3 : 4, scatterRows<T, true, kWeighted>)
FOR_EACH_FLOAT(FLOAT_ROWS)

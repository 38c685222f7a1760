// The scatter of slices, after the sort has listed each place's entries in order.
// The blocks that follow those of the runs write zeros where no run lands.
#include "rows.cuh"

struct ScatterRowsParams {
  RowsParams rows;
  Target dst;
  Combiner combiner;
  u64 lowest, span;   // the places that keys count from, and how many
  u64 ragged;         // a slice is a dense row whose ends must be fetched
  SortedKeys sorted;  // for the zeros, if the runs have no marks
  Walk places;
};

template <class T, bool Vector, Form F>
struct ScatterSink {
  using W = Wide<T>;
  using U = Position<F != kGeneral>;
  using Mine = Share<T, Vector, F != kGeneral>;
  static constexpr int V = kShare<T, Vector>;
  static constexpr bool kPadded = false;

  const ScatterRowsParams& p;

  DEVICE Combiner combiner() const { return F == kPlain ? Combiner{kAdd} : p.combiner; }

  template <class Use>
  DEVICE void withSlice(u32 key, Use use) const {
    const u64 at = F == kGeneral ? locate(p.places, p.lowest + key).dst : u64(key) * u32(p.places.axes[0].stride.dst);
    p.dst.visit<T, F != kPlain>([&](auto* dst) { use(dst + at); });
  }

  // start returns a bit for each element that must not be written. The gradient of a
  // maximum adds -0 where no entry wins, which would change only a NaN's bits. Where one
  // does win, a NaN stays a NaN.
  DEVICE u32 start(const Run& run, const Mine& share, W (&value)[V]) const {
#pragma unroll
    for (int v = 0; v < V; v++) value[v] = startValue<T>(p.combiner);
    if (!p.combiner.fromTable || !run.len) return 0;
    const Columns& c = p.rows.columns;
    withSlice(run.key, [&](auto* slice) { readShare(c, share, slice + share.dst, c.dstStep, value); });
    u32 spared = 0;
#pragma unroll
    for (int v = 0; v < V; v++) spared |= (F == kGeneral && !Vector && p.rows.terms.winners && value[v] != value[v]) << v;
    return spared;
  }

  DEVICE void finish(const Run& run, Slot, const Mine& share, W (&value)[V], u32 spared) const {
    if (!run.len) return;
    if (kIsFloat<T> && F != kPlain && p.combiner.averages) {
#pragma unroll
      for (int v = 0; v < V; v++) value[v] /= W(run.len + p.combiner.fromTable);
    }
    write(run.key, share, value, spared);
  }

  DEVICE void finishHot(const Run& run, Slot slot, const Mine& share, W (&value)[V], u32 spared) const {
    finish(run, slot, share, value, spared);
  }

  DEVICE void write(u32 key, const Mine& share, const W (&value)[V], u32 spared = 0) const {
    withSlice(key, [&](auto* slice) {
      if (p.ragged && share.dst == 0) fetchEnds(slice, U(p.rows.columns.width));
      share.write(p.rows.columns, slice, value, spared);
    });
  }

  static constexpr int kZeros = 8;  // shares for each thread

  // findUntouched returns a bit for each of a thread's shares whose place has no run.
  DEVICE u32 findUntouched(U first) const {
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
    const u32 low = p.sorted.search(keyOf(origin), 0, p.sorted.count);
    const u32 high = p.sorted.search(keyOf(origin + kZeros * kThreads - 1) + 1, low, p.sorted.count);
#pragma unroll 1
    for (int i = 0; i < kZeros; i++) {
      const u32 key = keyOf(first + i * kThreads), at = p.sorted.search(key, low, high);
      untouched |= (key < u32(p.span) && (at == high || load(p.sorted.keys + at) != key)) << i;
    }
    return untouched;
  }

  DEVICE void zeroUntouched(u32 block) const {
    const U first = U(block) * (kThreads * kZeros) + threadIdx.x;
    const u32 untouched = findUntouched(first);
#pragma unroll(F == kPlain ? kZeros : 1)
    for (int i = 0; i < kZeros; i++) {
      U share;
      const U key = divide(first + i * kThreads, p.rows.columns.shares, share);
      if (untouched >> i & 1) write(key, Mine(p.rows.columns, share), {});
    }
  }
};

template <class T, bool Vector, Form F>
DEVICE void scatterRows(const ScatterRowsParams& p) {
  const Rows<T, Vector, F, ScatterSink<T, Vector, F>> rows = {p.rows, {p}};
  if (const int block = rows.run(); block >= 0) rows.sink.zeroUntouched(block);
}

#define ROWS(T)                                                                     \
  KERNEL(rows_##T, ScatterRowsParams, kThreads, 3, scatterRows<T, false, kGeneral>) \
  KERNEL(rows_vector_##T, ScatterRowsParams, kThreads, 3, scatterRows<T, true, kGeneral>)
FOR_EACH_NUMBER(ROWS)

#define FLOAT_ROWS(T)                                                                         \
  KERNEL(rows_plain_##T, ScatterRowsParams, kThreads, 4, scatterRows<T, false, kPlain>)       \
  KERNEL(rows_plain_vector_##T, ScatterRowsParams, kThreads, 4, scatterRows<T, true, kPlain>) \
  KERNEL(rows_dense_vector_##T, ScatterRowsParams, kThreads, 4, scatterRows<T, true, kDense>)
FOR_EACH_FLOAT(FLOAT_ROWS)

// The scatter of slices, after the sort has listed each place's entries in order.
//
// One launch has blocks of three kinds. The first share a crowded run's loads
// among a whole block. The next give a thread its share of a whole run. The last
// write zeros where no run lands. A crowded run is one chain of additions, which
// nothing can shorten, so it starts first and the rest runs beside it.
#include "columns.cuh"
#include "index.cuh"
#include "runs.cuh"

constexpr int kCrowdedTiers = 2;

struct RowsParams {
  void* dst;
  const void* src;
  const Status* status;
  const u32* order;  // the sorted entries
  u64 first;         // the entry that order counts from
  u64 lowest, span;  // the places that keys count from, and how many
  Combiner combiner;
  Weights weights;

  // For the gradient of bags, or null. See bag.cu.
  const u64* owners;
  const double* counts;
  const u64* winners;
  u64 bagPitch;

  u64 ragged;                   // a slice is a dense row whose ends must be fetched
  u32 blocks[kTiers];           // for each tier
  u32 laneBits[kCrowdedTiers];  // a block takes a strip of 2^laneBits shares
  Runs runs;
  Columns columns;
  Walk entries;  // extra is the stride of the weights
  Walk places;
};

// A Plain scatter adds, has one axis each of entries, places and slice, and is
// sorted in one piece.
template <class T, bool Vector, bool Plain>
struct Rows {
  using W = Wide<T>;
  using U = Position<Plain>;
  using Mine = Share<T, Vector, Plain>;
  static constexpr int V = kShare<T, Vector>;

  const RowsParams& p;

  DEVICE bool adds() const { return Plain || p.combiner.op == kAdd; }

  // spares reports whether an element that starts as `value` must not be written.
  // The gradient of a maximum adds -0 where no entry wins, which would change only
  // a NaN's bits. Where one does win, a NaN stays a NaN.
  DEVICE bool spares(W value) const { return !Plain && !Vector && p.winners && value != value; }

  DEVICE T* sliceAt(u32 key) const {
    return static_cast<T*>(p.dst) +
           (Plain ? u64(key) * u32(p.places.axes[0].stride.dst) : locate(p.places, p.lowest + key).dst);
  }

  DEVICE void write(const Mine& share, u32 key, const W (&value)[V], u32 spared = 0) const {
    T* slice = sliceAt(key);
    if (p.ragged && share.dst == 0) fetchEnds(slice, U(p.columns.width));
    share.write(p.columns, slice, value, spared);
  }

  // Terms are a thread's share of the slices of N entries.
  template <int N>
  struct Terms {
    Pack<T, V> raw[N];
    W factor[N];  // a weight, or the count that a mean divides by
  };

  // fetch starts the loads of the first `count` entries. The rest must be valid too.
  template <int N>
  DEVICE void fetch(Terms<N>& terms, const Mine& share, const u32 (&order)[N], u32 count) const {
    u64 entry[N], bag[N] = {};
    Offsets at[N];
#pragma unroll
    for (int i = 0; i < N; i++) {
      const Offsets& stride = p.entries.axes[0].stride;
      entry[i] = p.first + order[i];
      at[i] = {0, u64(order[i]) * u32(stride.src), 0, u64(order[i]) * u32(stride.extra)};
    }
    if constexpr (!Plain) locate(p.entries, entry, at);
    if constexpr (kIsFloat<T>) {
      if (!Plain && p.owners) {
#pragma unroll
        for (int i = 0; i < N; i++) {
          bag[i] = load(p.owners + entry[i]);
          at[i].src = bag[i] * p.bagPitch;
          if (p.counts) terms.factor[i] = load(p.counts + bag[i]);
        }
      }
      if (p.weights.values) {
#pragma unroll
        for (int i = 0; i < N; i++) terms.factor[i] = weightAt<T>(p.weights, at[i].extra);
      }
    }
    const T* src = static_cast<const T*>(p.src) + share.src;
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (i < count) terms.raw[i] = share.template read<true>(p.columns, src + at[i].src, p.columns.srcStep);
    }
    if constexpr (kIsFloat<T> && !Vector && !Plain) {
      if (!p.winners) return;
#pragma unroll
      for (int i = 0; i < N; i++) {
        const u64* winners = p.winners + bag[i] * p.columns.width + share.column;
#pragma unroll
        for (u32 v = 0; v < V; v++) {
          if (v < share.count && load(winners + v * p.columns.lanes.len) != entry[i]) terms.raw[i].at[v] = nothing<T>();
        }
      }
    }
  }

  template <int N>
  DEVICE void get(const Terms<N>& terms, int i, W (&term)[V]) const {
#pragma unroll
    for (int v = 0; v < V; v++) term[v] = widen(terms.raw[i].at[v]);
    if constexpr (kIsFloat<T>) {
      if (p.weights.values) {
#pragma unroll
        for (int v = 0; v < V; v++) term[v] *= terms.factor[i];
      } else if (!Plain && p.counts) {
#pragma unroll
        for (int v = 0; v < V; v++) term[v] /= terms.factor[i];
      }
    }
  }

  // readOrder reads N entries of a run, `step` apart. Those beyond its end are the first of all.
  template <int N>
  DEVICE void readOrder(const Run& run, u32 first, u32 step, u32 (&order)[N]) const {
    const u32* from = p.order + (run.start + first);
#pragma unroll
    for (int i = 0; i < N; i++) order[i] = first + i * step < run.len ? load(from + i * step) : 0;
  }

  // In a crowded run, the first warp only combines. The others load a strip of the
  // run's slices into shared memory for it, one stage ahead.
  static constexpr u32 kLoaders = kThreads - kWarp;
  static constexpr int kLoads = V == 8 ? 2 : 4;  // by each loader, in a stage
  static constexpr u32 kChunk = kLoaders / 2;    // a stage has a multiple of this many terms
  static constexpr u32 kPad = 16 / sizeof(W);    // puts neighbouring columns in different banks
  static constexpr u32 kStage = kLoaders * kLoads * V + kWarp * kPad;

  // fold combines `count` staged terms in order. A sum is padded to whole chunks.
  DEVICE W fold(W value, const W* terms, u32 count) const {
#pragma unroll 1
    for (u32 done = 0; done < count; done += adds() ? kChunk : 1) {
      if (!adds()) {
        value = combined(p.combiner, value, terms[done]);
        continue;
      }
#pragma unroll
      for (u32 i = 0; i < kChunk / kPad; i++) {
        const auto pack = reinterpret_cast<const Pack<W, kPad>*>(terms + done)[i];
#pragma unroll
        for (u32 n = 0; n < kPad; n++) value += pack.at[n];
      }
    }
    return value;
  }

  // crowdedStrip combines 2^laneBits shares of a run. The two stages take turns,
  // also from one strip to the next.
  DEVICE void crowdedStrip(const Run& run, U firstShare, u32 laneBits, u32& turn) const {
    __shared__ Pack<W, kPad> stages[2][kStage / kPad];
    const u32 lanes = 1 << laneBits, step = kLoaders >> laneBits, staged = step * kLoads, pitch = staged + kPad;
    const bool loads = threadIdx.x >= kWarp;
    const u32 lane = threadIdx.x & (lanes - 1), row = (threadIdx.x - (loads ? kWarp : 0)) >> laneBits;
    const Mine share(p.columns, lesser<U>(firstShare + lane, p.columns.shares.len - 1));

    // In the first warp, row v combines element v of its shares.
    bool folds = !loads && row < share.count && firstShare + lane < U(p.columns.shares.len);
    const auto element = [&] { return sliceAt(run.key) + share.dst + share.gap(p.columns, row, p.columns.dstStep); };
    W value = folds && p.combiner.fromTable ? widen(*element()) : startValue<T>(p.combiner);
    folds &= !spares(value);

    u32 order[kLoads] = {};
    if (loads) readOrder(run, row, step, order);
#pragma unroll 1
    for (u32 done = 0; done < run.len; done += staged, turn ^= 1) {
      W* stage = reinterpret_cast<W*>(stages[turn]);
      if (loads) {
        Terms<kLoads> terms;
        fetch(terms, share, order, kLoads);
        readOrder(run, done + staged + row, step, order);
#pragma unroll
        for (int i = 0; i < kLoads; i++) {
          W term[V];
          get(terms, i, term);
          const bool real = done + i * step + row < run.len;
#pragma unroll
          for (int v = 0; v < V; v++) {
            stage[(v * lanes + lane) * pitch + i * step + row] = real ? term[v] : nothing<W>();
          }
        }
      }
      __syncthreads();
      if (folds) value = fold(value, stage + threadIdx.x * pitch, lesser(run.len - done, staged));
    }
    if (folds) *element() = narrow<T>(value);
  }

  DEVICE void crowdedRuns(int tier, u32 block) const {
    const u32 laneBits = p.laneBits[tier];
    const U strips = U((p.columns.shares.len - 1) >> laneBits) + 1, tasks = load(p.runs.counts + tier) * strips;
    u32 turn = 0;
#pragma unroll 1
    for (U task = block; task < tasks; task += p.blocks[tier]) {
      crowdedStrip(load(p.runs.lists[tier] + task / strips), task % strips << laneBits, laneBits, turn);
    }
  }

  // runOf returns the run of an item, which is a share of it. It is empty beyond the last.
  DEVICE Run runOf(int tier, U item, U items) const {
    U share;
    return item < items ? load(p.runs.lists[tier] + divide(item, p.columns.shares, share)) : Run{};
  }

  // wholeRuns gives each thread one share of a run after another. Most runs are
  // short, so the next one's entries are read while this one's terms are on their way.
  DEVICE void wholeRuns(int tier, u32 block) const {
    constexpr u32 N = 4;
    const U items = load(p.runs.counts + tier) * U(p.columns.shares.len), stride = p.blocks[tier] * kThreads;
    U item = block * kThreads + threadIdx.x;
    Run run = runOf(tier, item, items);
    u32 order[N];
    readOrder(run, 0, 1, order);
#pragma unroll 1
    for (; item < items; item += stride) {
      const Run next = runOf(tier, item + stride, items);
      U s;
      divide(item, p.columns.shares, s);
      const Mine share(p.columns, s);
      W value[V];
      start(value, run, share);
      u32 spared = 0, done = 0;
#pragma unroll
      for (int v = 0; v < V; v++) spared |= spares(value[v]) << v;
#pragma unroll 1
      do {
        const u32 left = run.len - done;
        Terms<N> terms;
        fetch(terms, share, order, left);
        done += N;
        readOrder(left > N ? run : next, left > N ? done : 0, 1, order);
#pragma unroll
        for (u32 i = 0; i < N; i++) {
          if (i < left) apply(value, terms, i);
        }
      } while (done < run.len);
      if (run.len) write(share, run.key, value, spared);
      run = next;
    }
  }

  DEVICE void start(W (&value)[V], const Run& run, const Mine& share) const {
#pragma unroll
    for (int v = 0; v < V; v++) value[v] = startValue<T>(p.combiner);
    if (!p.combiner.fromTable || !run.len) return;
    // Only this thread writes these elements, and later.
    const Pack<T, V> old = share.read(p.columns, sliceAt(run.key) + share.dst, p.columns.dstStep);
#pragma unroll
    for (int v = 0; v < V; v++) value[v] = widen(old.at[v]);
  }

  template <int N>
  DEVICE void apply(W (&value)[V], const Terms<N>& terms, int i) const {
    W term[V];
    get(terms, i, term);
    combine(Plain ? Combiner{kAdd} : p.combiner, value, term);
  }

  DEVICE void zeroUntouched(u32 block) const {
    constexpr int N = 8;
    const U first = U(block) * (kThreads * N) + threadIdx.x;
    U share;
    u32 touched[N];
#pragma unroll
    for (int i = 0; i < N; i++) {
      const U key = divide(first + i * kThreads, p.columns.shares, share);
      touched[i] = key < U(p.span) ? load(p.runs.touched + key) : 1;
    }
#pragma unroll(Plain ? N : 1)
    for (int i = 0; i < N; i++) {
      const U key = divide(first + i * kThreads, p.columns.shares, share);
      if (!element(touched, i)) write(Mine(p.columns, share), key, {});
    }
  }
};

template <class T, bool Vector, bool Plain>
DEVICE void scatterRows(const RowsParams& p) {
  if (load(&p.status->launch)) return;
  const Rows<T, Vector, Plain> rows = {p};
  u32 block = blockIdx.x;
  int tier = 0;
#pragma unroll
  for (int t = 0; t < kTiers; t++) {
    if (tier == t && block >= p.blocks[t]) {
      block -= p.blocks[t];
      tier++;
    }
  }
  if (tier < kCrowdedTiers) {
    rows.crowdedRuns(tier, block);
  } else if (tier < kTiers) {
    rows.wholeRuns(tier, block);
  } else {
    rows.zeroUntouched(block);
  }
}

#define ROWS(T)                                                           \
  KERNEL(rows_##T, RowsParams, kThreads, 3, scatterRows<T, false, false>) \
  KERNEL(rows_vector_##T, RowsParams, kThreads, 3, scatterRows<T, true, false>)
FOR_EACH_NUMBER(ROWS)

#define PLAIN_ROWS(T)                                                          \
  KERNEL(rows_plain_##T, RowsParams, kThreads, 4, scatterRows<T, false, true>) \
  KERNEL(rows_plain_vector_##T, RowsParams, kThreads, 4, scatterRows<T, true, true>)
FOR_EACH_FLOAT(PLAIN_ROWS)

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
constexpr int kBatch = 4;  // terms that a thread has in flight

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
  const u64 *owners, *counts, *winners;
  u64 bagPitch;

  u32 blocks[kTiers];           // for each tier
  u32 laneBits[kCrowdedTiers];  // a block takes a strip of 2^laneBits shares
  Runs runs;
  Columns columns;
  Walk entries;  // extra is the stride of the weights
  Walk places;
};

// Terms are a thread's share of kBatch entries' slices.
template <class T, bool Vector>
struct Terms {
  static constexpr int V = kShare<T, Vector>;
  Pack<T, V> raw[kBatch];
  Wide<T> factor[kBatch];  // a weight, or the count that a mean divides by

  // fetch starts the loads of the first `count` entries. The rest must be valid too.
  DEVICE void fetch(const RowsParams& p, const Share<T, Vector>& share, const u32 (&order)[kBatch], u32 count) {
    u64 entry[kBatch], bag[kBatch] = {};
    Offsets at[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; i++) entry[i] = p.first + order[i];
    locate(p.entries, entry, at);
    if constexpr (kIsFloat<T>) {
      if (p.owners) {
#pragma unroll
        for (int i = 0; i < kBatch; i++) {
          bag[i] = load(p.owners + entry[i]);
          at[i].src = bag[i] * p.bagPitch;
          if (p.counts) factor[i] = load(p.counts + bag[i]);
        }
      }
      if (p.weights.values) {
#pragma unroll
        for (int i = 0; i < kBatch; i++) factor[i] = weightAt<T>(p.weights, at[i].extra);
      }
    }
    const T* src = static_cast<const T*>(p.src) + share.src;
#pragma unroll
    for (u32 i = 0; i < kBatch; i++) {
      if (i < count) raw[i] = share.template read<true>(p.columns, src + at[i].src, p.columns.srcStep);
    }
    if constexpr (kIsFloat<T> && !Vector) {
      if (!p.winners) return;
#pragma unroll
      for (int i = 0; i < kBatch; i++) {
        const u64* winners = p.winners + bag[i] * p.columns.width + share.column;
#pragma unroll
        for (u32 v = 0; v < V; v++) {
          if (v < share.count && load(winners + v * p.columns.lanes.len) != entry[i]) raw[i].at[v] = nothing<T>();
        }
      }
    }
  }

  DEVICE void get(const RowsParams& p, int i, Wide<T> (&term)[V]) const {
#pragma unroll
    for (int v = 0; v < V; v++) term[v] = widen(raw[i].at[v]);
    if constexpr (kIsFloat<T>) {
      if (p.weights.values) {
#pragma unroll
        for (int v = 0; v < V; v++) term[v] *= factor[i];
      } else if (p.counts) {
#pragma unroll
        for (int v = 0; v < V; v++) term[v] /= factor[i];
      }
    }
  }
};

// readOrder reads kBatch entries of a run, `step` apart, repeating its last.
DEVICE void readOrder(const RowsParams& p, const Run& run, u32 first, u32 step, u32 (&order)[kBatch]) {
#pragma unroll
  for (int i = 0; i < kBatch; i++) order[i] = load(p.order + run.start + lesser(first + i * step, run.len - 1));
}

template <class T>
DEVICE T* sliceAt(const RowsParams& p, u64 key) {
  return static_cast<T*>(p.dst) + locate(p.places, p.lowest + key).dst;
}

// fold combines `count` staged terms in order. For a sum it reads a group ahead,
// so that only the additions wait for each other; the stage has room for that.
template <class W>
DEVICE W fold(const Combiner& combiner, W value, const W* terms, u32 count) {
  constexpr int N = 16 / sizeof(W), kPacks = 4, kGroup = N * kPacks;
  u32 done = 0;
  if (combiner.op == kAdd) {
    const Pack<W, N>* packs = reinterpret_cast<const Pack<W, N>*>(terms);
    Pack<W, N> group[kPacks];
#pragma unroll
    for (int i = 0; i < kPacks; i++) group[i] = packs[i];
#pragma unroll 2
    for (; done + kGroup <= count; done += kGroup) {
      packs += kPacks;
#pragma unroll
      for (int i = 0; i < kPacks; i++) {
#pragma unroll
        for (int n = 0; n < N; n++) value += group[i].at[n];
        group[i] = packs[i];
      }
    }
  }
#pragma unroll 2
  for (; done < count; done++) value = combined(combiner, value, terms[done]);
  return value;
}

// crowdedStrip has the whole block load one strip of a run's slices into shared
// memory, stage by stage, where one thread for each column combines them. The
// next stage's loads are in flight meanwhile.
template <class T, bool Vector>
DEVICE void crowdedStrip(const RowsParams& p, const Run& run, u64 firstShare, u32 laneBits) {
  using W = Wide<T>;
  constexpr int V = kShare<T, Vector>, kMaxLanes = 8;
  constexpr int kPad = 16 / sizeof(W);  // puts neighbouring columns in different banks
  __shared__ Pack<W, kPad> memory[(kThreads * kBatch + kMaxLanes * kPad) * V / kPad + 4];
  W* stage = reinterpret_cast<W*>(memory);
  const u32 lanes = 1 << laneBits, step = kThreads >> laneBits, staged = step * kBatch, pitch = staged + kPad;
  const u32 lane = threadIdx.x & (lanes - 1), row = threadIdx.x >> laneBits;
  const Share<T, Vector> share(p.columns, lesser(firstShare + lane, p.columns.shares.len - 1));

  // The threads of row v < V combine element v of their shares.
  const bool folds = row < share.count && firstShare + lane < p.columns.shares.len;
  T* dst = sliceAt<T>(p, run.key) + share.dst + (Vector ? row : row * p.columns.lanes.len * p.columns.dstStep);
  W value = folds && p.combiner.fromTable ? widen(*dst) : startValue<T>(p.combiner);

  Terms<T, Vector> terms = {};
  u32 order[kBatch];
  readOrder(p, run, row, step, order);
#pragma unroll 1
  for (u32 next = 0, count = 0;; next += staged) {
    if (next < run.len) {
      terms.fetch(p, share, order, kBatch);
      readOrder(p, run, next + staged + row, step, order);
    }
    if (folds && count) value = fold(p.combiner, value, stage + threadIdx.x * pitch, count);
    __syncthreads();
    if (next >= run.len) break;
#pragma unroll
    for (int i = 0; i < kBatch; i++) {
      W term[V];
      terms.get(p, i, term);
#pragma unroll
      for (int v = 0; v < V; v++) stage[(v * lanes + lane) * pitch + i * step + row] = term[v];
    }
    count = lesser(run.len - next, staged);
    __syncthreads();
  }
  if (folds) *dst = narrow<T>(value);
}

template <class T, bool Vector>
DEVICE void crowdedRuns(const RowsParams& p, int tier, u32 block) {
  const u32 laneBits = p.laneBits[tier];
  const u64 strips = ((p.columns.shares.len - 1) >> laneBits) + 1, tasks = load(p.runs.counts + tier) * strips;
#pragma unroll 1
  for (u64 task = block; task < tasks; task += p.blocks[tier]) {
    crowdedStrip<T, Vector>(p, load(p.runs.lists[tier] + task / strips), task % strips << laneBits, laneBits);
  }
}

template <class T, bool Vector>
DEVICE void wholeRun(const RowsParams& p, const Run& run, const Share<T, Vector>& share) {
  constexpr int V = kShare<T, Vector>;
  u32 order[kBatch];
#pragma unroll
  for (u32 i = 0; i < kBatch; i++) order[i] = i > 0 && i < run.len ? load(p.order + run.start + i) : run.firstEntry;
  T* slice = sliceAt<T>(p, run.key);
  Wide<T> value[V];
#pragma unroll
  for (int v = 0; v < V; v++) value[v] = startValue<T>(p.combiner);
  if (p.combiner.fromTable) {
    // Only this thread writes these elements, and later.
    const Pack<T, V> old = share.read(p.columns, slice + share.dst, p.columns.dstStep);
#pragma unroll
    for (int v = 0; v < V; v++) value[v] = widen(old.at[v]);
  }
#pragma unroll 1
  for (u32 done = 0; done < run.len; done += kBatch) {
    const u32 left = run.len - done;
    Terms<T, Vector> terms = {};
    terms.fetch(p, share, order, left);
    if (left > kBatch) readOrder(p, run, done + kBatch, 1, order);
#pragma unroll
    for (u32 i = 0; i < kBatch; i++) {
      if (i >= left) break;
      Wide<T> term[V];
      terms.get(p, i, term);
      combine(p.combiner, value, term);
    }
  }
  share.write(p.columns, slice, value);
}

template <class T, bool Vector>
DEVICE void wholeRuns(const RowsParams& p, int tier, u32 block) {
  const u32 runs = load(p.runs.counts + tier);
#pragma unroll 1
  for (u64 item = u64(block) * kThreads + threadIdx.x;; item += u64(p.blocks[tier]) * kThreads) {
    u64 share;
    const u64 run = divide(item, p.columns.shares, share);
    if (run >= runs) return;
    wholeRun(p, load(p.runs.lists[tier] + run), Share<T, Vector>(p.columns, share));
  }
}

constexpr int kZeroItems = 8;

template <class T, bool Vector>
DEVICE void zeroUntouched(const RowsParams& p, u32 block) {
  const u64 first = u64(block) * (kThreads * kZeroItems) + threadIdx.x;
  u32 wanted = 0;
#pragma unroll
  for (int i = 0; i < kZeroItems; i++) {
    u64 share;
    const u64 key = divide(first + i * kThreads, p.columns.shares, share);
    wanted |= u32(key < p.span ? load(p.runs.touched + key) ^ 1 : 0) << i;
  }
#pragma unroll 1
  for (u64 item = first; wanted; item += kThreads, wanted >>= 1) {
    if (!(wanted & 1)) continue;
    u64 share;
    const u64 key = divide(item, p.columns.shares, share);
    Share<T, Vector>(p.columns, share).write(p.columns, sliceAt<T>(p, key), {});
  }
}

template <class T, bool Vector>
DEVICE void scatterRows(const RowsParams& p) {
  if (load(&p.status->launch)) return;
  u32 block = blockIdx.x;
  int tier = 0;
  for (; tier < kTiers && block >= p.blocks[tier]; tier++) block -= p.blocks[tier];
  if (tier < kCrowdedTiers) {
    crowdedRuns<T, Vector>(p, tier, block);
  } else if (tier < kTiers) {
    wholeRuns<T, Vector>(p, tier, block);
  } else {
    zeroUntouched<T, Vector>(p, block);
  }
}

#define ROWS(T)                                                           \
  KERNEL(rows_##T, RowsParams, kThreads, 3, scatterRows<T, false>)        \
  KERNEL(rows_vector_##T, RowsParams, kThreads, 4, scatterRows<T, true>)
FOR_EACH_NUMBER(ROWS)

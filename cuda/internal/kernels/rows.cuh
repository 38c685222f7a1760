// Combining the slices of each run of sorted entries, for scatters and training steps.
//
// A whole block shares the loads of a hot run, which is a long one. Other blocks give a
// thread its share of a whole run. A hot run is one chain of additions, which nothing can
// shorten, so it starts first and the rest runs beside it.
#pragma once

#include "runs.cuh"
#include "target.cuh"
#include "terms.cuh"

constexpr int kHotTiers = 2;

struct RowsParams {
  Guard guard;
  Runs runs;
  u32 blocks[kTiers];       // for each tier
  u32 laneBits[kHotTiers];  // a block takes a strip of 2^laneBits shares
  Divisor team;             // the threads that take a run that is not hot: at least its shares
  Columns columns;
  TermsParams terms;
};

// A Slot names a run by its place in the lists.
struct Slot {
  int tier;
  u32 at;
};

// Rows hands the result of each run to a Sink, which has these members:
//
//   kPadded                             whether a team may have more threads than shares
//   combiner()                          how terms are joined
//   start(run, share, value)            sets the values that a run starts from, and returns a note
//   finish(run, slot, share, value, note)      is called by all threads of a block at once; the run may be empty
//   finishHot(run, slot, share, value, note)   is called by one thread for each share
template <class T, bool Vector, Form F, class Sink>
struct Rows {
  template <int N>
  using Some = Terms<T, Vector, F, N>;
  using W = Wide<T>;
  using U = typename Some<1>::U;
  using Mine = typename Some<1>::Mine;
  static constexpr int V = kShare<T, Vector>;

  const RowsParams& p;
  Sink sink;

  // run does the work of one block. It returns the number of the block among those that
  // come after the last tier's, or -1.
  DEVICE int run() const {
    u32 block = blockIdx.x;
    int tier = 0;
#pragma unroll
    for (int t = 0; t < kTiers; t++) {
      if (tier == t && block >= p.blocks[t]) {
        block -= p.blocks[t];
        tier++;
      }
    }
    const u32 runs = load(p.runs.counts + tier % kTiers);
    if (!p.guard.admits()) return -1;
    if (tier == kTiers) return block;
    if (tier < kHotTiers && !assigns()) {
      hotRuns(tier, runs, block);
    } else {
      wholeRuns(tier, runs, block);
    }
    return -1;
  }

  DEVICE bool assigns() const { return sink.combiner().op == kAssign; }

  // readOrder reads N entries of a run, `step` apart. Those beyond its end are the first of all.
  template <int N>
  DEVICE void readOrder(Run run, u32 first, u32 step, u32 (&order)[N]) const {
    const u32* from = p.terms.order + (run.start + first);
#pragma unroll
    for (int i = 0; i < N; i++) order[i] = first + i * step < run.len ? load(from + i * step) : 0;
  }

  template <int N>
  DEVICE void apply(W (&value)[V], const Some<N>& terms, int i) const {
    W term[V];
    terms.get(p.terms, i, term);
    combine(sink.combiner(), value, term);
  }

  // runOf returns the run of an item, which is a share of it. It is empty beyond the last.
  DEVICE Run runOf(int tier, U item, U items) const {
    U share;
    Run run = item < items ? load(p.runs.lists[tier] + divide(item, p.team, share)) : Run{};
    if (assigns() && run.len) run = {run.key, run.start + run.len - 1, 1};  // only the last entry counts
    return run;
  }

  // wholeRuns gives each thread one share of a run after another. Most runs are
  // short, so the next one's entries are read while this one's terms are on their way.
  DEVICE void wholeRuns(int tier, u32 runs, u32 block) const {
    constexpr u32 N = 4;
    const U items = runs * U(p.team.len), stride = p.blocks[tier] * kThreads;
    U item = block * kThreads + threadIdx.x;
    Run run = runOf(tier, item, items);
    u32 order[N];
    readOrder(run, 0, 1, order);
#pragma unroll 1
    for (; item - (Sink::kPadded ? threadIdx.x : 0) < items; item += stride) {
      const Run next = runOf(tier, item + stride, items);
      U s;
      const Slot slot = {tier, u32(divide(item, p.team, s))};
      if (Sink::kPadded && s >= U(p.columns.shares.len)) s = run.len = 0;
      const Mine share(p.columns, s);
      W value[V];
      const u32 note = sink.start(run, share, value);
      u32 done = 0;
#pragma unroll 1
      do {
        const u32 left = run.len - done;
        Some<N> terms;
        terms.fetch(p.terms, p.columns, share, order, left);
        done += N;
        readOrder({0, left > N ? run.start + done : next.start, left > N ? left - N : next.len}, 0, 1, order);
#pragma unroll
        for (u32 i = 0; i < N; i++) {
          if (i < left) apply(value, terms, i);
        }
      } while (done < run.len);
      sink.finish(run, slot, share, value, note);
      run = next;
    }
  }

  // The columns of a hot run are cut into strips, each of which is a task for a block.
  // Its threads pass terms through two stages of shared memory, which take turns.
  static constexpr u32 kLoaders = kThreads - kWarp;
  static constexpr int kLoads = V == 8 ? 2 : 4;  // by each loader, in a stage
  static constexpr u32 kChunk = kLoaders / 2;    // a stage has a multiple of this many terms
  static constexpr u32 kPad = 16 / sizeof(W);    // puts neighbouring columns in different banks
  static constexpr u32 kStage = kLoaders * kLoads * V + kWarp * kPad;

  struct Stages {
    u32 turn = 0;

    DEVICE W* next() {
      __shared__ Pack<W, kPad> stages[2][kStage / kPad];
      return reinterpret_cast<W*>(stages[turn ^= 1]);
    }
  };

  DEVICE void hotRuns(int tier, u32 runs, u32 block) const {
    const u32 laneBits = p.laneBits[tier], lane = threadIdx.x & ((1 << laneBits) - 1);
    const U shares = p.columns.shares.len, strips = ((shares - 1) >> laneBits) + 1;
    Stages stages;
#pragma unroll 1
    for (U task = block; task < runs * strips; task += p.blocks[tier]) {
      const Slot slot = {tier, u32(task / strips)};
      const Run run = load(p.runs.lists[tier] + slot.at);
      const U s = (task % strips << laneBits) + lane;
      const Mine share(p.columns, lesser<U>(s, shares - 1));
      W value[V];
      const u32 note = sink.start(run, share, value);
      if (sink.combiner().op >= kMin) {
        findExtremes(run, share, laneBits, stages, value);
      } else {
        chain(run, share, laneBits, stages, value);
      }
      if (threadIdx.x == lane && s < shares) sink.finishHot(run, slot, share, value, note);
    }
  }

  // fold joins `count` staged terms in order. They are padded to whole chunks.
  template <int Unrolled, class Join>
  DEVICE static W fold(W value, const W* terms, u32 count, Join join) {
#pragma unroll 1
    for (u32 done = 0; done < count; done += kChunk) {
#pragma unroll Unrolled
      for (u32 i = 0; i < kChunk / kPad; i++) {
        const auto pack = reinterpret_cast<const Pack<W, kPad>*>(terms + done)[i];
#pragma unroll
        for (u32 n = 0; n < kPad; n++) value = join(value, pack.at[n]);
      }
    }
    return value;
  }

  // chain adds or multiplies the terms of a strip in order. The first warp does only that,
  // with a lane for each column, and the others load the terms one stage ahead.
  DEVICE void chain(const Run& run, const Mine& share, u32 laneBits, Stages& stages, W (&value)[V]) const {
    const u32 lanes = 1 << laneBits, step = kLoaders >> laneBits, staged = step * kLoads, pitch = staged + kPad;
    const bool loads = threadIdx.x >= kWarp, adds = sink.combiner().op == kAdd;
    const u32 lane = threadIdx.x & (lanes - 1), row = (threadIdx.x - (loads ? kWarp : 0)) >> laneBits;
    const bool folds = !loads && row < share.count;  // element `row` of its share
    W column = element(value, row);
    u32 order[kLoads] = {};
    if (loads) readOrder(run, row, step, order);
#pragma unroll 1
    for (u32 done = 0; done < run.len; done += staged) {
      W* stage = stages.next();
      if (loads) {
        Some<kLoads> terms;
        terms.fetch(p.terms, p.columns, share, order, kLoads);
        readOrder(run, done + staged + row, step, order);
#pragma unroll
        for (int i = 0; i < kLoads; i++) {
          W term[V];
          terms.get(p.terms, i, term);
          const bool real = done + i * step + row < run.len;
#pragma unroll
          for (int v = 0; v < V; v++) {
            stage[(v * lanes + lane) * pitch + i * step + row] = real ? term[v] : adds ? nothing<W>() : W(1);
          }
        }
      }
      __syncthreads();
      if (!folds) continue;
      const W* terms = stage + threadIdx.x * pitch;
      const u32 count = lesser(run.len - done, staged);
      column = adds ? fold<kChunk / kPad>(column, terms, count, [](W a, W b) { return a + b; })
                    : fold<2>(column, terms, count, [](W a, W b) { return a * b; });
    }
    if (loads) return;
#pragma unroll
    for (int v = 0; v < V; v++) value[v] = __shfl_sync(kAllLanes, column, v * lanes + lane);
  }

  // findExtremes needs no order, and a value may count twice. So every thread starts
  // from the run's first value, and the first warp joins what they find.
  DEVICE void findExtremes(const Run& run, const Mine& share, u32 laneBits, Stages& stages, W (&value)[V]) const {
    constexpr int N = F == kDense && V < 8 ? 4 : 2;
    const u32 lanes = 1 << laneBits, step = kThreads >> laneBits, row = threadIdx.x >> laneBits;
    const Combiner extremum = {sink.combiner().op == kMax ? kMax : kMin, 0, 0, sink.combiner().signBit};
    u32 order[N];
    readOrder(run, row, step, order);
#pragma unroll 1
    for (u32 first = row; first < run.len; first += N * step) {
      Some<N> terms;
      terms.template fetch<false>(p.terms, p.columns, share, order, N);
      readOrder(run, first + N * step, step, order);
#pragma unroll
      for (int i = 0; i < N; i++) {
        W term[V];
        terms.template get<false>(p.terms, i, term);
        if (first + i * step < run.len) combine(extremum, value, term);
      }
    }
    W* stage = stages.next();
    W other[V];
#pragma unroll
    for (int v = 0; v < V; v++) stage[v * kThreads + threadIdx.x] = value[v];
    __syncthreads();
    if (threadIdx.x >= kWarp) return;
#pragma unroll 1
    for (u32 warp = 1; warp < kWarps; warp++) {
#pragma unroll
      for (int v = 0; v < V; v++) other[v] = stage[v * kThreads + warp * kWarp + threadIdx.x];
      combine(extremum, value, other);
    }
#pragma unroll 1
    for (u32 distance = lanes; distance < kWarp; distance *= 2) {
#pragma unroll
      for (int v = 0; v < V; v++) other[v] = __shfl_xor_sync(kAllLanes, value[v], distance);
      combine(extremum, value, other);
    }
  }
};

// Combining the slices of each run of sorted entries, for scatters and training steps.
//
// A whole block shares the loads of a hot run, which is a long one. Other blocks give a
// thread its share of a whole run. A hot run is one chain of additions, which nothing can
// shorten, so it starts first and the rest runs beside it.
#pragma once

#include "runs.cuh"
#include "target.cuh"
#include "terms.cuh"

struct RowsParams {
  Guard guard;
  Runs runs;
  u32 blocks[kTiers];    // for each tier
  u32 laneBits[kTiers];  // a block takes a strip of 2^laneBits shares
  u32 maxHot[kTiers];    // a tier's runs are hot unless they are more than this
  Divisor team;          // the threads that take a run that is not hot: at least its shares
  Columns columns;
  TermsParams terms;
};

// A Slot names a run by its place in the lists.
struct Slot {
  int tier;
  u32 at;
};

// Rows hands the result of each run to a Sink, which is made from the Params and a thread's share. It has:
//
//   kPadded       whether a team may have more threads than shares
//   kReadsOnce    whether each slice of the terms is likely to have one entry
//   combiner      how terms are joined
//   start         sets the values that a run starts from, and returns a note for the next two
//   finish        is called by whole warps and teams at once; the run may be empty
//   finishHot     is called by one thread for each share
//
// The last three are told whether the run is Short, and so leaves registers to spare.
template <class T, bool Vector, Form F, class Sink>
struct Rows {
  template <int N>
  using Some = Terms<T, Vector, F, N, Sink::kReadsOnce>;
  using W = Wide<T>;
  using U = typename Some<1>::U;
  using MyShare = typename Some<1>::MyShare;
  using Source = typename Some<1>::Source;
  static constexpr int V = kShare<T, Vector>;

  const typename Sink::Params& all;
  const RowsParams& p;

  DEVICE Combiner combiner() const { return Sink::combiner(all); }
  DEVICE Source sourceOf(const MyShare& share) const {
    return share.in(p.terms.src, share.src, p.columns.srcStep, sizeof(T));
  }

  // run does the work of one block. It returns the number of the block among those that
  // come after the last tier's, or -1.
  DEVICE int run() const {
    return run([&](int tier, u32 runs, u32 block) {
      if (F == kPlain && V < 8 && tier < kTiers - 1) {
        wholeRuns<8, false>(tier, runs, block);
      } else {
        wholeRuns<4, true>(tier, runs, block);
      }
    });
  }

  // This form of run leaves the runs that are not hot to `others`.
  template <class Others>
  DEVICE int run(Others others) const {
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
    if (!runs) return -1;
    if (runs <= p.maxHot[tier]) {
      hotRuns(tier, runs, block);
    } else {
      others(tier, runs, block);
    }
    return -1;
  }

  // readOrder reads N entries of a run, `step` apart. Those beyond its end are the first of all.
  template <int N>
  DEVICE void readOrder(const Run& run, u32 first, u32 step, u32 (&order)[N]) const {
    const u32* from = p.terms.order + (run.start + first);
#pragma unroll
    for (int i = 0; i < N; i++) order[i] = first + i * step < run.len ? load(from + i * step) : 0;
  }

  // readAhead reads N entries whether or not a run has so many, for which order has room.
  template <int N>
  DEVICE void readAhead(u32 first, u32 (&order)[N]) const {
#pragma unroll
    for (int i = 0; i < N; i++) order[i] = load(p.terms.order + first + i);
  }

  // runAt returns a run of a list, or an empty one beyond the last.
  DEVICE Run runAt(const Run* list, u32 at, u32 runs) const {
    Run run = at < runs ? load(list + at) : Run{};
    if (combiner().op == kAssign && run.len) run = {run.key, run.start + run.len - 1, 1};  // only the last entry counts
    return run;
  }

  // wholeRuns gives each thread the same share of one run after another, with N terms in flight. If
  // the runs are Short, the next one's entries are read while this one's terms are on their way.
  template <u32 N, bool Short>
  DEVICE void wholeRuns(int tier, u32 runs, u32 block) const {
    // Long runs may be few, so their warps go to one block after another, if no team spans several.
    const bool byWarp = tier < kTiers - 1 && !(Sink::kPadded && p.team.len > kWarp);
    const U group = byWarp ? U(threadIdx.x / kWarp * p.blocks[tier] + block) * kWarp : U(block) * kThreads;
    U s, unused;
    u32 at = divide(group + (byWarp ? laneId() : threadIdx.x), p.team, s);
    const u32 teams = divide(U(p.blocks[tier]) * kThreads, p.team, unused);
    const bool idle = at >= teams || s >= U(p.columns.shares.len);
    const u32 mine = idle ? 0 : runs, end = Sink::kPadded ? runs + at - u32(divide(group, p.team, unused)) : mine;
    const MyShare share(p.columns, idle ? 0 : s);
    const Source src = sourceOf(share);
    const Sink sink(all, share);
    const Run* list = p.runs.lists[tier];
    Run next = {};
    u32 order[N];
    if (Short) readAhead((next = runAt(list, at, mine)).start, order);
#pragma unroll 1
    for (; at < end; at += teams) {
      Run run = next;
      if (Short) {
        next = runAt(list, at + teams, mine);
      } else {
        readAhead((run = runAt(list, at, mine)).start, order);
      }
      W value[V];
      const auto note = sink.template start<Short>(run, value);
      u32 done = 0;
#pragma unroll 1
      do {
        const u32 left = run.len - done;
        Some<N> terms;
        terms.fetch(p.terms, p.columns, share, src, order, left);
        done += N;
        readAhead(left > N ? run.start + done : next.start, order);
#pragma unroll
        for (u32 i = 0; i < N; i++) {
          if (i >= left) continue;
          W term[V];
          terms.get(p.terms, i, term);
          combine(combiner(), value, term);
        }
      } while (done < run.len);
      sink.template finish<Short>(run, Slot{tier, at}, value, note);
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
      const MyShare share(p.columns, lesser<U>(s, shares - 1));
      W value[V];
      const auto note = Sink(all, share).template start<false>(run, value);
      if (combiner().op >= kMin) {
        findExtremes(run, share, laneBits, stages, value);
      } else {
        chain(run, share, laneBits, stages, value);
      }
      if (threadIdx.x == lane && s < shares) Sink(all, share).template finishHot<false>(run, slot, value, note);
    }
  }

  // fold adds or multiplies `count` staged terms in order. A sum is padded to whole chunks.
  DEVICE W fold(W value, const W* terms, u32 count) const {
    if (combiner().op != kAdd) {
#pragma unroll 4
      for (u32 i = 0; i < count; i++) value *= terms[i];
      return value;
    }
#pragma unroll 1
    for (u32 done = 0; done < count; done += kChunk) {
#pragma unroll
      for (u32 i = 0; i < kChunk / kPad; i++) {
        const auto pack = reinterpret_cast<const Pack<W, kPad>*>(terms + done)[i];
#pragma unroll
        for (u32 n = 0; n < kPad; n++) value += pack.at[n];
      }
    }
    return value;
  }

  // chain adds or multiplies the terms of a strip in order. The first warp does only that,
  // with a lane for each column, and the others load the terms one stage ahead.
  DEVICE void chain(const Run& run, const MyShare& share, u32 laneBits, Stages& stages, W (&value)[V]) const {
    const u32 lanes = 1 << laneBits, step = kLoaders >> laneBits, staged = step * kLoads, pitch = staged + kPad;
    const bool loads = threadIdx.x >= kWarp;
    const u32 lane = threadIdx.x & (lanes - 1), row = (threadIdx.x - (loads ? kWarp : 0)) >> laneBits;
    const bool folds = !loads && row < share.count;  // element `row` of its share
    const Source src = sourceOf(share);
    W column = element(value, row);
    u32 order[kLoads] = {};
    if (loads) readOrder(run, row, step, order);
#pragma unroll 1
    for (u32 done = 0; done < run.len; done += staged) {
      W* stage = stages.next();
      if (loads) {
        Some<kLoads> terms;
        terms.fetch(p.terms, p.columns, share, src, order, kLoads);
        readOrder(run, done + staged + row, step, order);
#pragma unroll
        for (int i = 0; i < kLoads; i++) {
          W term[V];
          terms.get(p.terms, i, term);
          const bool real = done + i * step + row < run.len;
#pragma unroll
          for (int v = 0; v < V; v++) {
            stage[(v * lanes + lane) * pitch + i * step + row] = real ? term[v] : nothing<W>();
          }
        }
      }
      __syncthreads();
      if (folds) column = fold(column, stage + threadIdx.x * pitch, lesser(run.len - done, staged));
    }
    if (loads) return;
#pragma unroll
    for (int v = 0; v < V; v++) value[v] = __shfl_sync(kAllLanes, column, v * lanes + lane);
  }

  // findExtremes needs no order, and a value may count twice. So every thread starts
  // from the run's first value, and the first warp joins what they find.
  DEVICE void findExtremes(const Run& run, const MyShare& share, u32 laneBits, Stages& stages, W (&value)[V]) const {
    constexpr int N = F == kCombined && V < 8 ? 4 : 2;
    const u32 lanes = 1 << laneBits, step = kThreads >> laneBits, row = threadIdx.x >> laneBits;
    const Combiner extremum = {combiner().op == kMax ? kMax : kMin, 0, 0, combiner().signBit};
    const Source src = sourceOf(share);
    u32 order[N];
    readOrder(run, row, step, order);
#pragma unroll 1
    for (u32 first = row; first < run.len; first += N * step) {
      Terms<T, Vector, F, N, true, false> terms;
      terms.fetch(p.terms, p.columns, share, src, order, N);
      readOrder(run, first + N * step, step, order);
#pragma unroll
      for (int i = 0; i < N; i++) {
        W term[V];
        terms.get(p.terms, i, term);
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

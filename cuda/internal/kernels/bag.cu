// Embedding bags, and what their gradients need to know before they scatter.
#include "columns.cuh"
#include "index.cuh"

enum : u64 { kBagSum = 1, kBagMean, kBagMax };

struct Bags {
  u64 count;
  Integers offsets;  // null if every bag has `members` entries
  u64 offsetStride;
  u64 members;
  Offsets perBag, perMember;  // strides; extra is that of the weights
  Index index;
};

// A Bag is a run of entries. Offsets must have passed checkOffsets.
template <class U>
struct Bag {
  U first, len;
  At<U> start;

  DEVICE Bag(const Bags& bags, U bag) {
    first = bag * U(bags.members);
    len = bags.members;
    start = {0, 0, bag * U(bags.perBag.index), bag * U(bags.perBag.extra)};
    if (bags.offsets.values) {
      first = bags.offsets[bag * bags.offsetStride];
      len = bags.offsets[(bag + 1) * bags.offsetStride] - first;
      start = {0, 0, first * U(bags.perMember.index), first * U(bags.perMember.extra)};
    }
  }

  DEVICE At<U> member(const Bags& bags, U m) const {
    return {0, 0, start.index + m * U(bags.perMember.index), start.extra + m * U(bags.perMember.extra)};
  }
};

struct OffsetsParams {
  Integers offsets;
  u64 stride, bags, entries;
  Reporter reporter;
};

DEVICE void checkOffsets(const OffsetsParams& p) {
  for (u64 i = threadInGrid(); i <= p.bags; i += threadsInGrid()) {
    const i64 value = p.offsets[i * p.stride], entries = p.entries;
    const bool bad = i == 0 ? value != 0 : value < p.offsets[(i - 1) * p.stride];
    if (bad || value > entries || (i == p.bags && value != entries)) report(p.reporter, i, value, entries, p.bags);
  }
}

struct BagParams {
  void* dst;
  const void* src;
  u64 dstPitch;
  u64 wideDst;
  u64 mode;
  Weights weights;
  Bags bags;
  Columns columns;
};

// reduce gives each thread its share of one bag's row.
template <class T, bool Vector, bool Plain>
DEVICE void reduce(const BagParams& p) {
  constexpr int V = kShare<T, Vector>;
  constexpr int N = Plain && Vector && V < 8 ? 8 : 4;  // rows in flight
  using W = Wide<T>;
  using U = Position<Plain>;
  U s;
  const U b = divide(U(threadInGrid()), p.columns.shares, s);
  if (b >= U(p.bags.count) || (p.bags.offsets.values && failedBefore(p.bags.index.reporter))) return;
  const Share<T, Vector, Plain> share(p.columns, s);
  const Bag<U> bag(p.bags, b);
  const T* table = static_cast<const T*>(p.src) + share.src;
  W value[V] = {};
  U count = 0;
  bool good = true;
#pragma unroll 1
  for (U first = 0; first < bag.len; first += N) {
    At<U> at[N];
    U place[N];
#pragma unroll
    for (u32 i = 0; i < N; i++) at[i] = bag.member(p.bags, lesser<U>(first + i, bag.len - 1));
    good &= resolve(p.bags.index, at, place);
    Pack<T, V> row[N] = {};
    bool live[N];
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      live[i] = first + i < bag.len && place[i] != kNowhere<U>;
      if (live[i]) row[i] = share.read(p.columns, table + place[i], p.columns.srcStep);
    }
    if (p.mode == kBagMax) {
#pragma unroll
      for (int i = 0; i < N; i++) {
        if (!live[i]) continue;
#pragma unroll
        for (int v = 0; v < V; v++) {
          value[v] = count ? extreme(true, value[v], widen(row[i].at[v])) : widen(row[i].at[v]);
        }
        count++;
      }
    } else if (p.weights.values) {
#pragma unroll
      for (int i = 0; i < N; i++) {
        const W weight = live[i] ? weightAt<T>(p.weights, bag.member(p.bags, first + i).extra) : 0;
#pragma unroll
        for (int v = 0; v < V; v++) value[v] += weight * widen(row[i].at[v]);
      }
    } else {
      // A sum that starts from +0 is never -0, so an absent row of +0 changes nothing.
#pragma unroll
      for (int i = 0; i < N; i++) {
#pragma unroll
        for (int v = 0; v < V; v++) value[v] += widen(row[i].at[v]);
        count += live[i];
      }
    }
  }
  if (p.mode == kBagMean && count) {
#pragma unroll
    for (int v = 0; v < V; v++) value[v] /= W(count);
  }
  if (kIsHalf<T> && p.wideDst) {
    share.write(p.columns, static_cast<W*>(p.dst) + b * p.dstPitch, value);
  } else {
    share.write(p.columns, static_cast<T*>(p.dst) + b * p.dstPitch, value);
  }
  if (good || s != 0) return;
#pragma unroll 1
  for (U m = 0; m < bag.len; m++) inspect(p.bags.index, bag.member(p.bags, m).index, bag.first + m);
}

struct SurveyParams {
  u64* owners;  // the bag of each entry
  u64* counts;  // of each bag's entries that are not skipped
  Bags bags;
};

// survey gives each bag to a warp.
DEVICE void survey(const SurveyParams& p) {
  const u64 b = threadInGrid() / kWarp;
  if (b >= p.bags.count || hasFailed(p.bags.index.reporter.status)) return;
  const Bag<u64> bag(p.bags, b);
  u64 count = 0;
  for (u64 first = 0; first < bag.len; first += kWarp) {
    const u64 m = first + laneId();
    bool counted = m < bag.len;
    if (counted) p.owners[bag.first + m] = b;
    if (counted && p.bags.index.hasSkip) {
      counted = p.bags.index.values[bag.member(p.bags, m).index] != p.bags.index.skip;
    }
    count += __popc(__ballot_sync(kAllLanes, counted));
  }
  if (laneId() == 0) p.counts[b] = count;
}

struct WinnersParams {
  u64* winners;  // for each bag and column, the entry with the first largest element
  const void* table;
  u64 tableStep;
  Divisor width;
  Bags bags;
};

template <class T>
DEVICE void findWinners(const WinnersParams& p) {
  constexpr int N = 4;
  using B = Bits<sizeof(Wide<T>)>;
  u64 column;
  const u64 b = divide(threadInGrid(), p.width, column);
  if (b >= p.bags.count || hasFailed(p.bags.index.reporter.status)) return;
  const Bag<u64> bag(p.bags, b);
  const T* table = static_cast<const T*>(p.table) + column * p.tableStep;
  u64 winner = kNowhere<u64>;
  Wide<T> best = 0;
#pragma unroll 1
  for (u64 first = 0; first < bag.len; first += N) {
    Offsets at[N];
    u64 place[N];
    T candidate[N] = {};
#pragma unroll
    for (int i = 0; i < N; i++) at[i] = bag.member(p.bags, lesser(first + i, bag.len - 1));  // a repeat never wins
    resolve(p.bags.index, at, place);
#pragma unroll
    for (int i = 0; i < N; i++) {
      if (place[i] != kNowhere<u64>) candidate[i] = load(table + place[i]);
    }
#pragma unroll
    for (int i = 0; i < N; i++) {
      const Wide<T> x = widen(candidate[i]);
      const bool beats = best == best && bitCast<B>(extreme(true, best, x)) != bitCast<B>(best);
      if (place[i] != kNowhere<u64> && (winner == kNowhere<u64> || beats)) {
        winner = bag.first + first + i;
        best = x;
      }
    }
  }
  p.winners[threadInGrid()] = winner;
}

#define BAGS(T)                                                               \
  KERNEL(bag_##T, BagParams, kThreads, 4, reduce<T, false, false>)            \
  KERNEL(bag_vector_##T, BagParams, kThreads, 4, reduce<T, true, false>)      \
  KERNEL(bag_plain_##T, BagParams, kThreads, 5, reduce<T, false, true>)       \
  KERNEL(bag_plain_vector_##T, BagParams, kThreads, 4, reduce<T, true, true>) \
  KERNEL(bag_winners_##T, WinnersParams, kThreads, 4, findWinners<T>)
FOR_EACH_FLOAT(BAGS)

KERNEL(bag_offsets, OffsetsParams, kThreads, 4, checkOffsets)
KERNEL(bag_survey, SurveyParams, kThreads, 4, survey)

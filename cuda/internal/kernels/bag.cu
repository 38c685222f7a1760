// Embedding bags.
//
// The terms of each column are one chain of additions, so a bag's rows can be loaded
// together but not added together. Most bags go to a group of lanes, which keeps its
// columns in registers. That would wait on memory all through a long bag, so the first
// blocks of a launch take those, a few columns each, and load with all their warps.
#include "bags.cuh"
#include "readers.cuh"

enum : u32 { kBagSum = 1, kBagMean, kBagMax };

// A LongList has the numbers of the long bags, in any order.
struct LongList {
  u64 *count, *bags;  // null if there is no list, and every bag is to be looked at
  u64 least;          // entries in a long bag
};

struct BagParams {
  FloatArray dst, weights;
  u64 dstStep;
  u32 mode, laneBits;  // a group has 2^laneBits lanes
  u64 byParts;         // groups take the first part of every bag's row before any second part
  Divisor inner;       // the bags if so, and else the parts of a row
  u64 warpTasks;       // a task has a warp's worth of groups
  u32* tickets;        // or null, if there is a warp for each task
  u64 longBlocks;
  Divisor longStrips;  // in one bag
  LongList longs;
  Source src;
  Bags bags;
};

// Members reads a bag's entries, one for each lane. It loads the next while the last is in use.
template <class W, class U>
struct Members {
  const BagParams& p;
  const Bag<U>& bag;
  U len, next;
  u32 low = 0, high = 0;  // halves of the value; to widen an int32 at once would wait for it
  Bits<sizeof(W)> weightBits = 0;

  DEVICE Members(const BagParams& p, const Bag<U>& bag, U len, U first) : p(p), bag(bag), len(len), next(first) {
    fetch();
  }

  DEVICE void fetch() {
    if (next >= len) return;
    const At<U> at = bag.member(p.bags, next);
    const Integers& values = p.bags.index.values;
    const u32* words = static_cast<const u32*>(values.values) + (u64(at.index) << values.wide);
    low = load(words);
    if (values.wide) high = load(words + 1);
    if (p.weights.values) weightBits = p.weights.fetch<W>(at.extra);
  }

  // take checks an entry and moves on by `step`. It returns the entry's row, or kNowhere.
  DEVICE U take(u32 step, W& weight) {
    U row = kNowhere<U>;
    if (next < len) {
      const i64 value = p.bags.index.values.wide ? i64(u64(high) << 32 | low) : int(low);
      row = bag.table.rowOf(p.bags.index, value);
      if (row == kNowhere<U>) bag.table.inspect(p.bags.index, value, bag.first + next);
    }
    weight = p.weights.type.value(weightBits);
    next += step;
    fetch();
    return row;
  }
};

// identity is where a column starts, and the term that changes nothing: a sum from +0 is never -0.
template <class W>
DEVICE W identity(const BagParams& p) {
  return p.mode == kBagMax ? W(bitCast<f32>(0xff800000)) : 0;
}

// larger is extreme in fewer instructions, for fmax too puts -0 below +0.
template <class W>
DEVICE W larger(W a, W b) {
  return a != a || b != b ? W(bitCast<f32>(0x7fc00000)) : fmax(a, b);
}

// finish gives a column's result, from its value after so many terms.
template <class W, class U>
DEVICE W finish(const BagParams& p, W value, U count) {
  return count == 0 ? 0 : p.mode == kBagMean ? value / W(count) : value;
}

// reduceInGroup gives each group of lanes some columns of one bag. The lanes take an entry
// each, and hand them round. A warp stays together until its longest bag ends.
template <class Reader>
DEVICE void reduceInGroup(const BagParams& p, u64 thread) {
  using W = typename Reader::W;
  using U = typename Reader::U;
  constexpr int V = Reader::kColumns, S = Reader::kPieces, N = Reader::kRows;
  const u32 lanes = 1 << p.laneBits, lane = threadIdx.x & (lanes - 1);
  U inner;
  const U outer = divide(U(thread >> p.laneBits), p.inner, inner);
  const U b = p.byParts ? inner : outer, part = p.byParts ? outer : inner;
  const Bag<U> bag(p.bags, lesser<U>(b, p.bags.count - 1));
  const bool mine = b < U(p.bags.count) && bag.len < p.longs.least;
  Members<W, U> members(p, bag, mine ? bag.len : 0, lane);

  const auto piece = [&](int s) { return (part * S + s) * lanes + lane; };
  Reader reader[S];
  W value[S][V];
#pragma unroll
  for (int s = 0; s < S; s++) {
    reader[s] = Reader(p.src, lesser<U>(piece(s), p.src.pieces - 1));
#pragma unroll
    for (W& x : value[s]) x = identity<W>(p);
  }
  U count = 0;
#pragma unroll 1
  while (__any_sync(kAllLanes, members.next < members.len)) {
    W myWeight;
    const U myRow = members.take(lanes, myWeight);
    u32 first = laneId() - lane;  // the lane whose entry is next
    u32 present = __ballot_sync(kAllLanes, myRow != kNowhere<U>) >> first & kAllLanes >> (kWarp - lanes);
    count += __popc(present);
#pragma unroll 1
    for (; __any_sync(kAllLanes, present); first += N, present >>= N) {
      typename Reader::Raw raw[N][S];
#pragma unroll
      for (int i = 0; i < N; i++) {
        const U row = __shfl_sync(kAllLanes, myRow == kNowhere<U> ? 0 : myRow, first + i);
#pragma unroll
        for (int s = 0; s < S; s++) raw[i][s] = reader[s].fetch(p.src, row);
      }
      const auto apply = [&](int i, auto combine) {
        if (!(present >> i & 1)) return;
#pragma unroll
        for (int s = 0; s < S; s++) {
          const Pack<W, V> terms = Reader::values(p.src, raw[i][s]);
#pragma unroll
          for (int v = 0; v < V; v++) value[s][v] = combine(value[s][v], terms.at[v]);
        }
      };
      if (p.mode == kBagMax) {
#pragma unroll
        for (int i = 0; i < N; i++) apply(i, [](W a, W x) { return larger(a, x); });
      } else if (p.weights.values) {
#pragma unroll
        for (int i = 0; i < N; i++) {
          const W weight = __shfl_sync(kAllLanes, myWeight, first + i);
          apply(i, [=](W a, W x) { return a + weight * x; });
        }
      } else {
#pragma unroll
        for (int i = 0; i < N; i++) apply(i, [](W a, W x) { return a + x; });
      }
    }
  }
  if (!mine) return;
  Pack<W, V> result[S];
#pragma unroll
  for (int i = 0; i < S * V; i++) result[i / V].at[i % V] = finish(p, value[i / V][i % V], count);
  p.dst.visit<W>([&](auto* dst) {
    dst += p.bags.rows.offset(b);
#pragma unroll
    for (int s = 0; s < S; s++) {
      if (piece(s) < U(p.src.pieces)) storeRounded(dst + piece(s) * (V > 1 ? V : p.dstStep), result[s]);
    }
  });
}

// In a long bag the first warp only combines. Each thread of the others takes an entry of
// a stage, and kStripPieces of them load a strip of one row. That is two sectors of
// float32: a wider strip would leave a bag to fewer multiprocessors.
constexpr u32 kStage = kThreads - kWarp, kStripPieces = 4;

// Shared memory takes as long to answer as the additions of a few packs do.
constexpr u32 kPacksAhead = 4;

// fold joins packs of terms to value, in order, up to a multiple of kPacksAhead. It reads that many further.
template <class W, int N, class Join>
DEVICE W fold(W value, const Pack<W, N>* packs, u32 terms, Join join) {
  Pack<W, N> ahead[kPacksAhead];
#pragma unroll
  for (u32 i = 0; i < kPacksAhead; i++) ahead[i] = packs[i];
#pragma unroll 2
  for (u32 done = 0; done < terms; done += kPacksAhead * N) {
    packs += kPacksAhead;
#pragma unroll
    for (u32 i = 0; i < kPacksAhead; i++) {
      value = join(value, ahead[i]);
      ahead[i] = packs[i];
    }
  }
  return value;
}

template <class W, int N>
DEVICE W foldStage(const BagParams& p, W value, const Pack<W, N>* packs, u32 terms) {
  if (p.mode == kBagMax) {
    return fold(value, packs, terms, [](W most, const Pack<W, N>& pack) {
      const W first = larger(pack.at[0], pack.at[1]);  // the order is free, and a tree waits less
      return larger(most, N > 2 ? larger(first, larger(pack.at[N - 2], pack.at[N - 1])) : first);
    });
  }
  return fold(value, packs, terms, [](W sum, const Pack<W, N>& pack) {
#pragma unroll
    for (const W term : pack.at) sum += term;
    return sum;
  });
}

// loadStage gives the thread's piece of the terms of kStripPieces entries of its warp, whose
// rows and weights are one in each lane. It calls `meanwhile` once the loads are on their way.
template <class Reader, class W, class U, int V, class F>
DEVICE void loadStage(const BagParams& p, const Reader& reader, U myRow, W myWeight, Pack<W, V> (&terms)[kStripPieces],
                      F meanwhile) {
  const u32 firstLane = laneId() / kStripPieces, step = kWarp / kStripPieces;
  const u32 present = __ballot_sync(kAllLanes, myRow != kNowhere<U>) >> firstLane;
  typename Reader::Raw raw[kStripPieces];
#pragma unroll
  for (u32 i = 0; i < kStripPieces; i++) {
    raw[i] = reader.fetch(p.src, __shfl_sync(kAllLanes, myRow == kNowhere<U> ? 0 : myRow, firstLane + i * step));
  }
  meanwhile();
#pragma unroll
  for (u32 i = 0; i < kStripPieces; i++) {
    const W weight = __shfl_sync(kAllLanes, p.weights.values ? myWeight : 1, firstLane + i * step);
    terms[i] = Reader::values(p.src, raw[i]);
#pragma unroll
    for (W& term : terms[i].at) term = present >> i * step & 1 ? weight * term : identity<W>(p);
  }
}

// reduceInBlock combines one strip of a long bag. While one stage is combined, the rows of
// the next are loaded, and those of the one after are fetched into the cache.
template <class Reader, class U = typename Reader::U>
DEVICE void reduceInBlock(const BagParams& p, U b, U strip) {
  using W = typename Reader::W;
  constexpr u32 V = Reader::kColumns, N = 16 / sizeof(W);
  // A stage has a line for each column, of odd length against bank conflicts. Those of
  // four blocks must fit 64 KiB, or the next size of shared memory takes from the cache.
  constexpr u32 kLine = kStage / N + 1;
  __shared__ Pack<W, N> stage[kStripPieces * V * kLine + kPacksAhead];
  const Bag<U> bag(p.bags, b);
  const bool loads = warpId() > 0;
  const U column = strip * (kStripPieces * V) + threadIdx.x;
  const bool folds = threadIdx.x < kStripPieces * V && column < U(p.src.pieces) * V;
  const u32 piece = threadIdx.x % kStripPieces, slot = threadIdx.x - kWarp - laneId() + laneId() / kStripPieces;
  const Reader reader(p.src, lesser<U>(strip * kStripPieces + piece, p.src.pieces - 1));
  Members<W, U> members(p, bag, loads ? bag.len : 0, threadIdx.x - kWarp);
  W value = identity<W>(p), myWeight;
  U count = 0, myRow = members.take(kStage, myWeight);
#pragma unroll 1
  for (U done = 0;; done += kStage) {
    const bool counted = myRow != kNowhere<U>;
    if (folds && done)
      value = foldStage(p, value, stage + threadIdx.x * kLine, lesser<U>(bag.len - (done - kStage), kStage));
    if (done >= bag.len) break;
    Pack<W, V> terms[kStripPieces] = {};
    if (loads) {
      loadStage(p, reader, myRow, myWeight, terms, [&] {
        myRow = members.take(kStage, myWeight);
        if (myRow != kNowhere<U>) prefetch(p.src.at(reader.start, myRow));
      });
    }
    count += __syncthreads_count(counted);
#pragma unroll
    for (u32 i = 0; i < kStripPieces * V; i++) {
      W* line = reinterpret_cast<W*>(stage + (piece * V + i % V) * kLine);
      if (loads) line[slot + i / V * (kWarp / kStripPieces)] = terms[i / V].at[i % V];
    }
    __syncthreads();
  }
  if (!folds) return;
  const Pack<W, 1> result = {finish(p, value, count)};
  p.dst.visit<W>([&](auto* dst) { storeRounded(dst + p.bags.rows.offset(b) + column * p.dstStep, result); });
}

// reduceLong goes through the block's share of the strips of the bags that may be long.
// Every warp looks at the same ones, one in each lane.
template <class Reader, class U = typename Reader::U>
DEVICE void reduceLong(const BagParams& p) {
  const U tasks = (p.longs.count ? load(p.longs.count) : p.bags.count) * p.longStrips.len, step = p.longBlocks;
  U strip;
  const auto bagOf = [&](U task) {
    const U i = divide(task, p.longStrips, strip);
    return p.longs.bags ? U(load(p.longs.bags + i)) : i;
  };
#pragma unroll 1
  for (U first = blockIdx.x; first < tasks; first += kWarp * step) {
    const U task = first + laneId() * step;
    const bool isLong =
        task < tasks && (p.longs.count || p.bags.members || p.bags.offsets.part(bagOf(task)).len >= p.longs.least);
#pragma unroll 1
    for (u32 lanes = __ballot_sync(kAllLanes, isLong); lanes; lanes &= lanes - 1) {
      const U b = bagOf(first + (__ffs(lanes) - 1) * step);
      reduceInBlock<Reader>(p, b, strip);
    }
  }
}

// A block holds its place on the card until its last warp ends, which among bags of
// uneven length leaves half the warps idle. So in a large call the blocks stay, and each
// warp draws a ticket for its next bags. There are several counters, since each serves one warp at a time.
constexpr u32 kCounters = 32, kCounterPitch = 32;

template <class U>
DEVICE U drawTask(const BagParams& p) {
  const u32 counter = (blockIdx.x * kWarps + warpId()) % kCounters;
  const u32 ticket = laneId() == 0 ? atomicAdd(p.tickets + counter * kCounterPitch, 1u) : 0;
  return U(__shfl_sync(kAllLanes, ticket, 0)) * kCounters + counter;
}

template <class Reader>
DEVICE void reduce(const BagParams& p) {
  using U = typename Reader::U;
  if (!p.bags.admit()) return;
  if (blockIdx.x < p.longBlocks) {
    reduceLong<Reader>(p);
    if (!p.tickets) return;
  }
#pragma unroll 1
  do {
    const U task = p.tickets ? drawTask<U>(p) : (blockIdx.x - U(p.longBlocks)) * kWarps + warpId();
    if (task >= U(p.warpTasks)) return;
    reduceInGroup<Reader>(p, u64(task) * kWarp + laneId());
  } while (p.tickets);
}

struct LongListParams {
  LongList longs;
  u64 room;  // in the list, which only bad offsets can exceed
  u32* tickets;
  u64* arrivals;  // zero between launches
  Bags bags;
};

// listLong checks the boundaries, resets the tickets, and lists the long bags. Its counter has the bags above
// the blocks that have finished, so that the last block can hand it on and reset it.
DEVICE void listLong(const LongListParams& p) {
  constexpr u32 kBlockBits = 20;
  p.bags.admit();
  if (threadInGrid() < kCounters) p.tickets[threadIdx.x * kCounterPitch] = 0;
#pragma unroll 1
  for (u64 b = threadInGrid(); b < p.bags.count; b += threadsInGrid()) {
    if (p.bags.offsets.part(b).len < p.longs.least) continue;
    const u64 slot = atomicAdd(p.arrivals, 1ull << kBlockBits) >> kBlockBits;
    if (slot < p.room) p.longs.bags[slot] = b;
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  const u64 arrivals = atomicAdd(p.arrivals, 1ull) + 1;
  if (arrivals % (1 << kBlockBits) != gridDim.x) return;
  *p.longs.count = lesser(arrivals >> kBlockBits, p.room);
  *p.arrivals = 0;
}

#define READER_KERNEL(name, ...) KERNEL(bag_##name, BagParams, kThreads, 4, reduce<__VA_ARGS__>)
FOR_EACH_READER

KERNEL(bag_list, LongListParams, kThreads, 8, listLong)

// The radix sort of an index of middling size, in one launch.
//
// Its phases are the keys, each pass, and the runs, and each has a task for every tile.
// Blocks draw tasks in order, and wait until all those of earlier phases are done. Those
// were drawn first, so they are running, however few blocks the card holds at once.
//
// Each phase counts the digits that the next will find in each tile. A pass thus has all
// the counts as it starts, and no tile waits for another within a phase.
#include "keys.cuh"
#include "radix.cuh"
#include "runs.cuh"

constexpr int kMaxFusedPasses = 4;
constexpr u32 kMaxFusedTiles = 128;
constexpr u32 kCountWords = kDigits / 2;  // of a tile: two counts of 16 bits share a word

struct FusedParams {
  u64* tasks;  // those done above those drawn; zero between launches
  u32 tiles, passCount;
  u32* unsorted;
  u32* counts;  // for each pass and tile
  Pass passes[kMaxFusedPasses];
  Zeros zeros;
  RunsParams runs;  // with a count of 0 if none are wanted
  Keys keys;

  DEVICE u32* countsOf(u32 pass, u32 tile) const { return counts + (pass * tiles + tile) * kCountWords; }
};

constexpr u32 kNoCounter = ~0u;

DEVICE void raise(u32* counters, u32 counter, u32 by) { atomicAdd(&counters[counter / 2], by << counter % 2 * 16); }

// count is for a whole warp, and raises a counter from each lane. Neighbours that
// share one raise it together, since a hot key would have them all take turns.
DEVICE void count(u32* counters, u32 counter) {
  const bool leads = __shfl_up_sync(kAllLanes, counter, 1) != counter || laneId() == 0;
  const u32 later = __ballot_sync(kAllLanes, leads) >> laneId() >> 1, len = later ? __ffs(later) : kWarp - laneId();
  if (leads && counter != kNoCounter) raise(counters, counter, len);
}

template <int Items>
DEVICE void makeKeys(const FusedParams& p, u32 tile) {
  __shared__ u32 counts[kCountWords];
  const u32 first = tile * (Items * kThreads) + threadIdx.x;
  u32 key[Items];
  p.keys.read<u32>(first, key);
  if (threadIdx.x < kCountWords) counts[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll
  for (int i = 0; i < Items; i++) {
    if (first + i * kThreads >= u32(p.keys.count)) break;
    p.unsorted[first + i * kThreads] = key[i];
    raise(counts, p.passes[0].digit.of(key[i]), 1);
  }
  p.zeros.write(tile, p.tiles);
  __syncthreads();
  for (u32 pass = 0; pass < p.passCount && threadIdx.x < kCountWords; pass++) {
    p.countsOf(pass, tile)[threadIdx.x] = pass ? 0 : counts[threadIdx.x];
  }
}

// TileCounts sums the counts of a pass over its tiles. Each warp takes every kWarps-th,
// which are few enough for their sums to stay in 16 bits.
template <int Items>
struct TileCounts {
  static_assert(kMaxFusedTiles / kWarps * Items * kThreads <= 0xffff);
  using Words = Pack<u32, kCountWords / kWarp>;
  using Sums = Words[kWarps][kWarp];

  const FusedParams& p;
  u32 pass, tile;
  Sums &all, &before;

  DEVICE void start() const {
    constexpr u32 N = kMaxFusedTiles / kWarps;
    const u32 warp = threadIdx.x / kWarp;
    Words words[N] = {}, sum = {}, sumBefore = {};
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (const u32 t = i * kWarps + warp; t < p.tiles)
        words[i] = reinterpret_cast<Words*>(p.countsOf(pass, t))[laneId()];
    }
#pragma unroll
    for (u32 i = 0; i < N; i++) {
#pragma unroll
      for (u32 w = 0; w < kCountWords / kWarp; w++) sum.at[w] += words[i].at[w];
      if (i * kWarps + warp < tile) sumBefore = sum;
    }
    all[warp][laneId()] = sum;
    before[warp][laneId()] = sumBefore;
  }

  DEVICE static u32 total(const Sums& sums) {
    u32 sum = 0;
#pragma unroll
    for (u32 w = 0; w < kWarps; w++) sum += reinterpret_cast<const u16*>(sums[w])[threadIdx.x];
    return sum;
  }

  DEVICE u32 overall(u32) const { return total(all); }
  DEVICE u32 earlier(u32) const { return total(before); }

  DEVICE void moved(u32 key, u32 place) const {
    if (pass + 1 == p.passCount) return;
    const u32 counter = place / (Items * kThreads) * kDigits + p.passes[pass + 1].digit.of(key);
    count(p.countsOf(pass + 1, 0), place < u32(p.keys.count) ? counter : kNoCounter);
  }
};

// nextTask counts the block's last task as done, if it had one, and returns the next once
// it may start. The block that draws the last ticket of all leaves the word at zero.
DEVICE u32 nextTask(const FusedParams& p, u32 tasks, bool hadOne) {
  __shared__ u32 task;
  __syncthreads();
  if (threadIdx.x == 0) {
    if (hadOne) __threadfence();
    const u64 step = u64(hadOne) << 32 | 1;
    u64 word = atomicAdd(p.tasks, step) + step;
    const u32 drawn = u32(word) - 1, awaited = lesser(drawn / p.tiles, p.passCount + 1) * p.tiles;
    if (drawn == tasks + gridDim.x - 1) *p.tasks = 0;
    if (drawn < tasks && awaited) {
      while (word >> 32 < awaited) word = *static_cast<volatile u64*>(p.tasks);
      __threadfence();
    }
    task = drawn;
  }
  __syncthreads();
  return task;
}

template <int Items>
DEVICE void sortFused(const FusedParams& p) {
  __shared__ typename TileCounts<Items>::Sums all, before;
  const u32 sorting = (p.passCount + 1) * p.tiles, tasks = sorting + (p.runs.count + kRunTile - 1) / kRunTile;
#pragma unroll 1
  for (u32 task = nextTask(p, tasks, false); task < tasks; task = nextTask(p, tasks, true)) {
    if (task < p.tiles) {
      makeKeys<Items>(p, task);
    } else if (task < sorting) {
      const u32 pass = task / p.tiles - 1, tile = task % p.tiles;
      sortTile<Items>(p.passes[pass], p.passes[pass].from, tile, TileCounts<Items>{p, pass, tile, all, before});
    } else {
      listRuns(p.runs, task - sorting);
    }
  }
}

KERNEL(fused_4, FusedParams, kThreads, 2, sortFused<4>)
KERNEL(fused_12, FusedParams, kThreads, 2, sortFused<12>)

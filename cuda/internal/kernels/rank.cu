// The sort of a small index, in one launch.
//
// An entry's rank is the number of those that come before it. Comparing every pair
// needs no passes, and at this size the whole card does it sooner than one block sorts.
#include "keys.cuh"
#include "runs.cuh"

constexpr u32 kMaxRanked = 4096;

struct RankParams {
  u32 *sortedKeys, *order;
  const u32* payloads;  // for order, or null to number the entries
  u32* arrivals;        // zero between launches
  Zeros zeros;
  RunsParams runs;  // with a count of 0 if none are wanted
  Keys keys;
};

// countBefore returns how many of every kWarps-th group of keys come before a lane's
// key, in the block's own group. Equal keys in that group are left out.
DEVICE u32 countBefore(const u32* keys, u32 mine) {
  u32 count = 0;
#pragma unroll 1
  for (u32 group = threadIdx.x / kWarp; group < gridDim.x; group += kWarps) {
    const u32 limit = mine + (group < blockIdx.x);
#pragma unroll
    for (u32 i = 0; i < kWarp; i += 4) {
      const auto four = *reinterpret_cast<const Pack<u32, 4>*>(keys + group * kWarp + i);
#pragma unroll
      for (u32 j = 0; j < 4; j++) count += four.at[j] < limit;
    }
  }
  return count;
}

// arrivesLast reports whether all other blocks have come here. It then sees what they wrote.
DEVICE bool arrivesLast(u32* arrivals) {
  __shared__ bool last;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) last = atomicInc(arrivals, gridDim.x - 1) == gridDim.x - 1;
  __syncthreads();
  __threadfence();
  return last;
}

// rank gives each block a group of kWarp entries.
template <class U>
DEVICE void rank(const RankParams& p) {
  constexpr int N = kKeysAtOnce<U>;
  __shared__ uint4 packs[kMaxRanked / 4];
  __shared__ u32 counts[kWarps][kWarp];
  u32* keys = reinterpret_cast<u32*>(packs);
  const u32 count = p.keys.count;
  p.zeros.write(blockIdx.x, gridDim.x);
#pragma unroll 1
  for (u32 first = threadIdx.x; first < gridDim.x * kWarp; first += N * kThreads) {
    u32 key[N];
    p.keys.read<U>(first, key);
#pragma unroll
    for (int i = 0; i < N; i++) keys[first + i * kThreads] = first + i * kThreads < count ? key[i] : ~0u;
  }
  __syncthreads();
  const u32 entry = blockIdx.x * kWarp + laneId(), mine = keys[entry];
  counts[threadIdx.x / kWarp][laneId()] = countBefore(keys, mine);
  __syncthreads();
  if (threadIdx.x < kWarp) {
    u32 before = __popc(__match_any_sync(kAllLanes, mine) & lanesBelow());
#pragma unroll
    for (u32 w = 0; w < kWarps; w++) before += counts[w][laneId()];
    if (entry < count) {
      p.sortedKeys[before] = mine;
      p.order[before] = p.payloads ? load(p.payloads + entry) : entry;
    }
  }
  if (p.runs.count && arrivesLast(p.arrivals)) listRunsFrom(p.runs, 0, 1);
}

KERNEL(rank_keys, RankParams, kThreads, 2, rank<u32>)
KERNEL(rank_wide_keys, RankParams, kThreads, 2, rank<u64>)

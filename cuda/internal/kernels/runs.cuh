// What a sort leaves for the scatters: the runs of equal keys, and where each key starts.
#pragma once

#include "search.cuh"

// A Run is the sorted entries that share a key.
struct alignas(16) Run {
  u32 key, start, len;
};

// Runs are listed in tiers, longest first, so that the longest start first.
constexpr int kTiers = 4;

struct Runs {
  u32* counts;  // one for each tier, zero at the start
  Run* lists[kTiers];
  u8* touched;  // if not null, 1 for each key that has a run, zero at the start
};

// SortedKeys tell where the entries of any key start.
struct SortedKeys {
  const u32* keys;
  const u32* bounds;  // the answer for each key, or null
  u64 count;

  DEVICE u32 startOf(u32 key) const { return bounds ? load(bounds + key) : search(key, 0, count); }

  // search is for a key that starts in [low, high].
  DEVICE u32 search(u32 key, u32 low, u32 high) const {
    return firstWhere(low, high, [&](u32 i) { return load(keys + i) >= key; });
  }
};

// Zeros are the memory that a sort in one launch must clear before it lists runs.
struct Zeros {
  uint4* at;
  u64 count;

  // write is for one of several blocks.
  DEVICE void write(u32 block, u32 blocks) const {
#pragma unroll 1
    for (u64 i = block * kThreads + threadIdx.x; i < count; i += blocks * kThreads) at[i] = {};
  }
};

struct RunsParams {
  const u32* keys;  // with room to read up to a multiple of kRunItems
  u32 count, nowhere;
  u32 shortest[kTiers];  // the least length in each tier
  Runs runs;

  DEVICE int tierOf(u32 len) const {
    int tier = 0;
#pragma unroll
    for (int t = 0; t < kTiers - 1; t++) tier += len < shortest[t];
    return tier;
  }
};

constexpr int kRunItems = 8;
constexpr u32 kRunTile = kThreads * kRunItems;

// findHeads returns a bit for each of the keys from `first` on that starts a run.
DEVICE u32 findHeads(const RunsParams& p, u32 first) {
  if (first >= p.count) return 0;
  const auto keys = *reinterpret_cast<const Pack<u32, kRunItems>*>(p.keys + first);
  u32 heads = first == 0 || p.keys[first - 1] != keys.at[0];
#pragma unroll
  for (int i = 1; i < kRunItems; i++) heads |= (keys.at[i] != keys.at[i - 1]) << i;
  return heads & ((1u << lesser<u32>(p.count - first, kRunItems)) - 1);
}

// endOfLastRun is for a warp. It returns where the last run that starts in a tile ends, if any does.
DEVICE u32 endOfLastRun(const RunsParams& p, u32 origin) {
  const u32 end = lesser(origin + kRunTile, p.count), key = p.keys[end - 1];
  if (origin > 0 && p.keys[origin - 1] == key) return end;
  return nextWhereInWarp(end, p.count, [&](u32 i) { return p.keys[i] != key; });
}

// listRuns lists the runs that start in a tile. Each has a slot in the last tier, which thus
// follows the order of the keys. It is left with a length of 0 if the run belongs to another.
DEVICE void listRuns(const RunsParams& p, u32 tile) {
  constexpr int kLast = kTiers - 1;
  __shared__ u16 starts[kRunTile];
  __shared__ u32 counts[kTiers], firstSlots[kTiers], lastEnd;
  const u32 origin = tile * kRunTile, first = origin + threadIdx.x * kRunItems;
  u32 heads = findHeads(p, first);
  if (threadIdx.x < kWarp) {
    const u32 end = endOfLastRun(p, origin);
    if (threadIdx.x < kLast) counts[threadIdx.x] = 0;
    if (threadIdx.x == 0) lastEnd = end;
  }
  u32 at = sumBefore<u32>(__popc(heads));
  for (; heads; heads &= heads - 1) starts[at++] = first - origin + __ffs(heads) - 1;
  if (threadIdx.x == kThreads - 1) counts[kLast] = at;
  __syncthreads();

  // The runs of the other tiers are numbered within the tile first, so that it waits for the lists once.
  const u32 runs = counts[kLast];
  const auto runAt = [&](u32 r) {
    const u32 start = origin + starts[r], key = p.keys[start];
    return Run{key, start, key == p.nowhere ? 0 : (r + 1 < runs ? origin + starts[r + 1] : lastEnd) - start};
  };
  u32 slot[kRunItems];
#pragma unroll
  for (u32 i = 0, r = threadIdx.x; i < kRunItems && r < runs; i++, r += kThreads) {
    if (const int tier = p.tierOf(runAt(r).len); tier < kLast) slot[i] = atomicAdd(&counts[tier], 1u);
  }
  __syncthreads();
  if (const u32 t = threadIdx.x; t < kTiers && counts[t]) firstSlots[t] = atomicAdd(&p.runs.counts[t], counts[t]);
  __syncthreads();
#pragma unroll
  for (u32 i = 0, r = threadIdx.x; i < kRunItems && r < runs; i++, r += kThreads) {
    Run run = runAt(r);
    if (run.len && p.runs.touched) p.runs.touched[run.key] = 1;
    if (const int tier = p.tierOf(run.len); tier < kLast) {
      p.runs.lists[tier][firstSlots[tier] + slot[i]] = run;
      run.len = 0;
    }
    p.runs.lists[kLast][firstSlots[kLast] + r] = run;
  }
}

// listRunsFrom lists the runs that start in every so many tiles.
DEVICE void listRunsFrom(const RunsParams& p, u32 first, u32 step) {
#pragma unroll 1
  for (u32 tile = first; tile * kRunTile < p.count; tile += step) {
    __syncthreads();
    listRuns(p, tile);
  }
}

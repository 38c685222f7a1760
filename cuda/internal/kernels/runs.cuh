// Runs of equal keys, which a sort hands to the scatter of rows.
#pragma once

#include "common.cuh"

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

// firstWhere returns the first place in [low, high) whose key passes a test, or else
// high. All later ones must pass too.
template <class Test>
DEVICE u32 firstWhere(const u32* keys, u32 low, u32 high, Test passes) {
  while (low < high) {
    const u32 middle = low + (high - low) / 2;
    if (passes(keys[middle])) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

struct RunsParams {
  const u32* keys;  // with room to read up to a multiple of kRunItems
  u32 count, nowhere;
  u64 lastOnly;          // a run is cut down to its last entry
  u32 shortest[kTiers];  // the least length in each tier
  Runs runs;
};

constexpr int kRunItems = 8;
constexpr u32 kRunTile = kThreads * kRunItems;

// endOfRun finds the end of the run that holds keys[from], in doubling steps.
DEVICE u32 endOfRun(const RunsParams& p, u32 from) {
  const u32 key = p.keys[from];
  u32 step = 4;
  for (; from + step < p.count && p.keys[from + step] == key; step *= 4) from += step;
  return firstWhere(p.keys, from + 1, lesser(from + step, p.count), [&](u32 other) { return other != key; });
}

// listRuns lists the runs that start in a tile. Each has a slot in the last tier,
// which is left with a length of 0 if the run belongs to another.
DEVICE void listRuns(const RunsParams& p, u32 tile) {
  __shared__ u16 starts[kRunTile];
  __shared__ u32 runCount, firstSlot, lastEnd;
  const u32 origin = tile * kRunTile, first = origin + threadIdx.x * kRunItems;
  u32 heads = 0;  // a bit for each of the thread's keys that starts a run
  if (first < p.count) {
    const auto keys = *reinterpret_cast<const Pack<u32, kRunItems>*>(p.keys + first);
    heads = first == 0 || p.keys[first - 1] != keys.at[0];
#pragma unroll
    for (int i = 1; i < kRunItems; i++) heads |= (keys.at[i] != keys.at[i - 1]) << i;
    heads &= (1u << lesser<u32>(p.count - first, kRunItems)) - 1;
  }
  u32 at = sumBefore<u32>(__popc(heads));
  for (; heads; heads &= heads - 1) starts[at++] = first - origin + __ffs(heads) - 1;
  if (threadIdx.x == kThreads - 1) {
    runCount = at;
    if (at) {
      firstSlot = atomicAdd(&p.runs.counts[kTiers - 1], at);
      lastEnd = endOfRun(p, lesser(first + kRunItems, p.count) - 1);
    }
  }
  __syncthreads();
#pragma unroll 2
  for (u32 r = threadIdx.x; r < runCount; r += kThreads) {
    const u32 end = r + 1 < runCount ? origin + starts[r + 1] : lastEnd;
    const u32 start = p.lastOnly ? end - 1 : origin + starts[r], key = p.keys[start];
    Run run = {key, start, key == p.nowhere ? 0 : end - start};
    if (run.len && p.runs.touched) p.runs.touched[key] = 1;
#pragma unroll
    for (int tier = 0; tier < kTiers - 1; tier++) {
      if (run.len < p.shortest[tier]) continue;
      p.runs.lists[tier][atomicAdd(&p.runs.counts[tier], 1u)] = run;
      run.len = 0;
    }
    p.runs.lists[kTiers - 1][firstSlot + r] = run;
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

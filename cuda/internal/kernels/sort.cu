// A stable radix sort of an index's entries by the place that they pick.
//
// sort_keys turns entries into keys and counts every digit. Each sort_pass then
// moves them once: a block ranks one tile, and learns how many of each digit come
// before it by looking back at the tiles in front. sort_runs and sort_bounds cut
// the result up. sort_small does it all in one block.
#include "index.cuh"
#include "runs.cuh"

constexpr int kDigitBits = 8;
constexpr u32 kDigits = 1 << kDigitBits;
constexpr int kMaxPasses = 4;
constexpr int kSortItems = 16;
constexpr u32 kSortTile = kThreads * kSortItems;
static_assert(kDigits == kThreads, "each thread looks after one digit");

struct Pass {
  const u32 *keys, *payloads;  // null payloads number the entries
  u32 *sortedKeys, *sortedPayloads;
  u32* histogram;  // kDigits counts; these three are zero at the start
  u32* ticket;
  u32* progress;  // kDigits words for each tile
  u64 count;
  u32 shift, mask;
};

struct KeysParams {
  u32* keys;
  u64 first, count;  // the entries to sort
  u64 lowest, span;  // the places to sort; others, and skipped entries, get the key `nowhere`
  u32 nowhere;
  u32 passCount;
  Pass passes[kMaxPasses];
  Index index;
  Walk entries;  // dst is the batch's part of the place
};

DEVICE void makeKeys(const KeysParams& p) {
  constexpr int N = 4;
  __shared__ u32 histogram[kMaxPasses][kDigits];
  for (int pass = 0; pass < kMaxPasses; pass++) histogram[pass][threadIdx.x] = 0;
  __syncthreads();
#pragma unroll 1
  for (u64 first = blockIdx.x * (N * kThreads) + threadIdx.x; first < p.count; first += N * threadsInGrid()) {
    Offsets at[N];
    u64 place[N];
    resolveEntries(p.index, p.entries, p.first + first, kThreads, p.first + p.count - 1, at, place);
#pragma unroll
    for (int i = 0; i < N; i++) {
      if (first + i * kThreads >= p.count) break;
      const u64 offset = place[i] + at[i].dst - p.lowest;
      const u32 key = place[i] != kNowhere && offset < p.span ? u32(offset) : p.nowhere;
      p.keys[first + i * kThreads] = key;
#pragma unroll
      for (u32 pass = 0; pass < kMaxPasses; pass++) {
        if (pass < p.passCount) atomicAdd(&histogram[pass][key >> p.passes[pass].shift & p.passes[pass].mask], 1u);
      }
    }
  }
  __syncthreads();
  for (u32 pass = 0; pass < p.passCount; pass++) {
    if (const u32 n = histogram[pass][threadIdx.x]) atomicAdd(&p.passes[pass].histogram[threadIdx.x], n);
  }
}

// sumBefore returns the sum of the values of the block's earlier threads.
DEVICE u64 sumBefore(u64 value) {
  __shared__ u64 totals[kWarps];
  u64 sum = value;
#pragma unroll
  for (u32 distance = 1; distance < kWarp; distance *= 2) {
    const u64 earlier = __shfl_up_sync(kAllLanes, sum, distance);
    if (laneId() >= distance) sum += earlier;
  }
  if (laneId() == kWarp - 1) totals[threadIdx.x / kWarp] = sum;
  __syncthreads();
#pragma unroll
  for (u32 w = 0; w < kWarps - 1; w++) {
    if (w < threadIdx.x / kWarp) sum += totals[w];
  }
  return sum - value;
}

// A word of progress is zero until it holds a count, with one of these flags.
constexpr u32 kOwnCount = 1u << 30, kRunningCount = 1u << 31, kCountMask = kOwnCount - 1;

// lookBack returns how often the caller's digit occurs in earlier tiles. They took
// their tickets first, so they are running and the wait ends.
DEVICE u32 lookBack(const volatile u32* progress, int tile) {
  constexpr int N = 4;
  u32 sum = 0;
  for (int next = tile - 1;;) {
    u32 word[N];
#pragma unroll
    for (int i = 0; i < N; i++) word[i] = next >= i ? progress[u64(next - i) * kDigits] : kRunningCount;
#pragma unroll
    for (int i = 0; i < N; i++) {
      if (word[i] == 0) break;
      sum += word[i] & kCountMask;
      if (word[i] & kRunningCount) return sum;
      next--;
    }
  }
}

DEVICE void sortTile(const Pass& p, u32 tile) {
  __shared__ u16 counts[kWarps][kDigits];
  __shared__ u32 moves[kDigits];  // from a digit's place in the tile to its place in the result
  __shared__ uint2 pairs[kSortTile];
  const u32 warp = threadIdx.x / kWarp, digit = threadIdx.x;
  const u32 count = lesser<u32>(u32(p.count) - tile * kSortTile, kSortTile);
  const u32 mine = warp * (kWarp * kSortItems) + laneId(), first = tile * kSortTile + mine;

  // Keys beyond the end have the highest digit and come last, so they stay last.
  u32 key[kSortItems];
  u16 rank[kSortItems];
#pragma unroll
  for (int i = 0; i < kSortItems; i++) key[i] = mine + i * kWarp < count ? p.keys[first + i * kWarp] : ~0u;
  const u32 overall = p.histogram[digit];
#pragma unroll
  for (u32 d = 0; d < kDigits; d += kWarp) counts[warp][d + laneId()] = 0;
  __syncwarp();
#pragma unroll
  for (int i = 0; i < kSortItems; i++) {
    const u32 d = key[i] >> p.shift & p.mask;
    const u32 peers = equalLanes<kDigitBits>(d);
    rank[i] = counts[warp][d] + __popc(peers & lanesBelow());
    __syncwarp();
    if (peers >> laneId() == 1) counts[warp][d] = rank[i] + 1;
    __syncwarp();
  }
  u32 payload[kSortItems];
#pragma unroll
  for (int i = 0; i < kSortItems; i++) {
    payload[i] = p.payloads && mine + i * kWarp < count ? p.payloads[first + i * kWarp] : first + i * kWarp;
  }
  __syncthreads();

  u32 own = 0;
#pragma unroll
  for (u32 w = 0; w < kWarps; w++) own += counts[w][digit];
  volatile u32* progress = p.progress + digit;
  const bool used = digit <= p.mask;
  if (used) progress[u64(tile) * kDigits] = own | kOwnCount;
  const u64 starts = sumBefore(u64(overall) << 32 | own);
  u32 start = u32(starts);
#pragma unroll
  for (u32 w = 0; w < kWarps; w++) {
    const u32 n = counts[w][digit];
    counts[w][digit] = start;
    start += n;
  }
  __syncthreads();

#pragma unroll
  for (int i = 0; i < kSortItems; i++) {
    pairs[counts[warp][key[i] >> p.shift & p.mask] + rank[i]] = {key[i], payload[i]};
  }
  if (used) {
    const u32 earlier = lookBack(progress, tile);
    progress[u64(tile) * kDigits] = (earlier + own) | kRunningCount;
    moves[digit] = u32(starts >> 32) + earlier - u32(starts);
  }
  __syncthreads();

#pragma unroll
  for (int i = 0; i < kSortItems; i++) {
    const u32 from = i * kThreads + threadIdx.x;
    if (from >= count) break;
    const uint2 pair = pairs[from];
    const u32 to = from + moves[pair.x >> p.shift & p.mask];
    p.sortedKeys[to] = pair.x;
    p.sortedPayloads[to] = pair.y;
  }
}

DEVICE void sortPass(const Pass& p) {
  __shared__ u32 tile;
  if (threadIdx.x == 0) tile = atomicAdd(p.ticket, 1u);
  __syncthreads();
  sortTile(p, tile);
}

// firstAtLeast returns the first place in [low, high) whose key, shifted, is at
// least `wanted`, or else high.
DEVICE u32 firstAtLeast(const u32* keys, u32 low, u32 high, u32 shift, u32 wanted) {
  while (low < high) {
    const u32 middle = low + (high - low) / 2;
    if (keys[middle] >> shift < wanted) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

struct RunsParams {
  const u32 *keys, *entries;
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
  return firstAtLeast(p.keys, from + 1, lesser(from + step, p.count), 0, key + 1);
}

// listRuns lists the runs that start in a tile.
DEVICE void listRuns(const RunsParams& p, u32 tile) {
  constexpr u32 kWords = kRunTile / kWarp;
  __shared__ u32 heads[kWords], counts[kTiers], bases[kTiers], lastEnd;
  const u32 origin = tile * kRunTile;
  if (threadIdx.x < kTiers) counts[threadIdx.x] = 0;
  u32 key[kRunItems], before[kRunItems];
#pragma unroll
  for (int i = 0; i < kRunItems; i++) {
    const u32 at = origin + i * kThreads + threadIdx.x;
    key[i] = at < p.count ? p.keys[at] : p.nowhere;
    before[i] = at > 0 && at <= p.count ? p.keys[at - 1] : p.nowhere;
  }
#pragma unroll
  for (int i = 0; i < kRunItems; i++) {
    const u32 word = __ballot_sync(kAllLanes, key[i] != before[i]);
    if (laneId() == 0) heads[i * kWarps + threadIdx.x / kWarp] = word;
  }
  if (threadIdx.x == kThreads - 1 && key[kRunItems - 1] != p.nowhere) lastEnd = endOfRun(p, origin + kRunTile - 1);
  __syncthreads();

  Run run[kRunItems];
  u32 slot[kRunItems];  // times kTiers, plus the tier
#pragma unroll
  for (int i = 0; i < kRunItems; i++) {
    run[i] = {key[i], origin + i * kThreads + threadIdx.x, 0, 0};
    u32 tier = kTiers;
    if (key[i] != before[i] && key[i] != p.nowhere) {
      u32 w = i * kWarps + threadIdx.x / kWarp, later = heads[w] & ~lanesBelow() << 1;
      while (!later && ++w < kWords) later = heads[w];
      const u32 end = later ? origin + w * kWarp + __ffs(later) - 1 : lastEnd;
      if (p.lastOnly) run[i].start = end - 1;
      run[i].len = end - run[i].start;
      run[i].firstEntry = p.entries[run[i].start];
      tier = 0;
#pragma unroll
      for (int t = 0; t < kTiers - 1; t++) tier += run[i].len < p.shortest[t];
    }
    // Most runs are in the last tier. A warp takes their slots together, in order.
    const u32 common = __ballot_sync(kAllLanes, tier == kTiers - 1);
    u32 taken = laneId() == 0 && common ? atomicAdd(&counts[kTiers - 1], u32(__popc(common))) : 0;
    taken = __shfl_sync(kAllLanes, taken, 0) + __popc(common & lanesBelow());
    if (tier < kTiers - 1) taken = atomicAdd(&counts[tier], 1u);
    slot[i] = taken * kTiers + tier;
  }
  __syncthreads();
  if (threadIdx.x < kTiers && counts[threadIdx.x]) {
    bases[threadIdx.x] = atomicAdd(&p.runs.counts[threadIdx.x], counts[threadIdx.x]);
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kRunItems; i++) {
    if (run[i].len == 0) continue;
    const u32 tier = slot[i] % kTiers;
    p.runs.lists[tier][bases[tier] + slot[i] / kTiers] = run[i];
    if (p.runs.touched) p.runs.touched[key[i]] = 1;
  }
}

DEVICE void findRuns(const RunsParams& p) { listRuns(p, blockIdx.x); }

struct BoundsParams {
  const u32* keys;
  u32* bounds;  // where each group of 2^shift keys starts, and where the last ends
  u64 count;
  u32 groups, shift;
};

DEVICE void findBounds(const BoundsParams& p) {
  const u64 group = threadInGrid();
  if (group <= p.groups) p.bounds[group] = firstAtLeast(p.keys, 0, p.count, p.shift, group);
}

struct SmallParams {
  uint4* zeros;  // all that must be zero at the start
  u64 zeroCount;
  RunsParams runs;  // with a count of 0 if none are wanted
  KeysParams keys;
};

DEVICE void sortSmall(const SmallParams& p) {
  for (u32 i = threadIdx.x; i < p.zeroCount; i += kThreads) p.zeros[i] = {};
  makeKeys(p.keys);
#pragma unroll 1
  for (u32 pass = 0; pass < p.keys.passCount; pass++) {
#pragma unroll 1
    for (u32 tile = 0; tile * kSortTile < p.keys.count; tile++) {
      __syncthreads();
      sortTile(p.keys.passes[pass], tile);
    }
  }
#pragma unroll 1
  for (u32 tile = 0; tile * kRunTile < p.runs.count; tile++) {
    __syncthreads();
    listRuns(p.runs, tile);
  }
}

KERNEL(sort_keys, KeysParams, kThreads, 6, makeKeys)
KERNEL(sort_pass, Pass, kThreads, 4, sortPass)
KERNEL(sort_runs, RunsParams, kThreads, 4, findRuns)
KERNEL(sort_bounds, BoundsParams, kThreads, 4, findBounds)
KERNEL(sort_small, SmallParams, kThreads, 1, sortSmall)

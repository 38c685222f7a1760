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
  u32 count;
  u32 halfPayloads;  // the payloads to read have 16 bits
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

template <class U>
DEVICE void makeKeys(const KeysParams& p) {
  constexpr int N = sizeof(U) == 4 ? 8 : 4;
  __shared__ u32 histogram[kMaxPasses][kDigits];
  for (int pass = 0; pass < kMaxPasses; pass++) histogram[pass][threadIdx.x] = 0;
  __syncthreads();
  const u32 count = p.count;
#pragma unroll 1
  for (u32 first = blockIdx.x * (N * kThreads) + threadIdx.x; first < count; first += gridDim.x * (N * kThreads)) {
    U entry[N], place[N];
    At<U> at[N];
    spaced<U>(entry, p.first + first, kThreads, p.first + count - 1);
    locate(p.entries, entry, at);
    resolveEntries(p.index, entry, at, place);
    u32 key[N];
#pragma unroll
    for (int i = 0; i < N; i++) {
      const U offset = place[i] + at[i].dst - U(p.lowest);
      key[i] = place[i] != kNowhere<U> && offset < U(p.span) ? u32(offset) : p.nowhere;
      if (first + i * kThreads < count) p.keys[first + i * kThreads] = key[i];
    }
#pragma unroll 1
    for (u32 pass = 0; pass < p.passCount; pass++) {
#pragma unroll
      for (int i = 0; i < N; i++) {
        atomicAdd(&histogram[pass][key[i] >> p.passes[pass].shift & p.passes[pass].mask],
                  u32(first + i * kThreads < count));
      }
    }
  }
  __syncthreads();
  for (u32 pass = 0; pass < p.passCount; pass++) {
    if (const u32 n = histogram[pass][threadIdx.x]) atomicAdd(&p.passes[pass].histogram[threadIdx.x], n);
  }
}

// sumBefore returns the sum of the values of the block's earlier threads.
template <class T>
DEVICE T sumBefore(T value) {
  __shared__ T totals[kWarps];
  T sum = value;
#pragma unroll
  for (u32 distance = 1; distance < kWarp; distance *= 2) {
    const T earlier = __shfl_up_sync(kAllLanes, sum, distance);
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

// rankKeys gives each key its place among those of the warp with the same digit,
// and leaves their number in counts. Lanes find each other through `lanes`.
DEVICE void rankKeys(const Pass& p, const u32 (&key)[kSortItems], u16 (&rank)[kSortItems], u16* counts, u32* lanes) {
#pragma unroll
  for (u32 d = 0; d < kDigits; d += kWarp) lanes[d + laneId()] = counts[d + laneId()] = 0;
  __syncwarp();
#pragma unroll
  for (int i = 0; i < kSortItems; i++) {
    const u32 d = key[i] >> p.shift & p.mask;
    atomicOr(&lanes[d], 1u << laneId());
    __syncwarp();
    const u32 peers = lanes[d];
    rank[i] = counts[d] + __popc(peers & lanesBelow());
    __syncwarp();
    if (peers >> laneId() == 1) {
      counts[d] = rank[i] + 1;
      lanes[d] = 0;
    }
    __syncwarp();
  }
}

// readItems reads a thread's items of a tile, of which `count` are left from its first.
template <class T>
DEVICE void readItems(u32 (&item)[kSortItems], const T* first, int count, u32 padding) {
#pragma unroll
  for (int i = 0; i < kSortItems; i++) item[i] = i * int(kWarp) < count ? first[i * kWarp] : padding;
}

DEVICE void sortTile(const Pass& p, u32 tile) {
  __shared__ u16 counts[kWarps][kDigits];
  __shared__ u32 moves[kDigits];  // from a digit's place in the tile to its place in the result
  __shared__ uint2 pairs[kSortTile];
  const u32 warp = threadIdx.x / kWarp, digit = threadIdx.x;
  const u32 count = lesser(p.count - tile * kSortTile, kSortTile);
  const u32 mine = warp * (kWarp * kSortItems) + laneId(), first = tile * kSortTile + mine;

  // Keys beyond the end have the highest digit and come last, so they stay last.
  u32 key[kSortItems], payload[kSortItems];
  u16 rank[kSortItems];
  readItems(key, p.keys + first, count - mine, ~0u);
  const u32 overall = p.histogram[digit];
  rankKeys(p, key, rank, counts[warp], reinterpret_cast<u32*>(pairs) + warp * kDigits);
  if (p.halfPayloads) {
    readItems(payload, reinterpret_cast<const u16*>(p.payloads) + first, count - mine, 0);
  } else if (p.payloads) {
    readItems(payload, p.payloads + first, count - mine, 0);
  } else {
#pragma unroll
    for (int i = 0; i < kSortItems; i++) payload[i] = first + i * kWarp;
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
  return firstAtLeast(p.keys, from + 1, lesser(from + step, p.count), 0, key + 1);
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
  makeKeys<u64>(p.keys);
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

KERNEL(sort_keys, KeysParams, kThreads, 4, makeKeys<u32>)
KERNEL(sort_wide_keys, KeysParams, kThreads, 4, makeKeys<u64>)
KERNEL(sort_pass, Pass, kThreads, 4, sortPass)
KERNEL(sort_runs, RunsParams, kThreads, 8, findRuns)
KERNEL(sort_bounds, BoundsParams, kThreads, 4, findBounds)
KERNEL(sort_small, SmallParams, kThreads, 1, sortSmall)

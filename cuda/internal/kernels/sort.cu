// A stable radix sort of an index's entries by the place that they pick.
//
// sort_keys turns entries into keys and counts every digit. Each sort_pass then
// moves them once: a block ranks one tile, and learns how many of each digit come
// before it by looking back at the tiles in front.
//
// tiles.cu needs no order within a group of places, so its sort skips the passes
// over the low bits, unless sort_keys finds that one group is crowded.
#include "keys.cuh"

constexpr int kDigitBits = 8;
constexpr u32 kDigits = 1 << kDigitBits;
constexpr int kMaxPasses = 5;
constexpr int kSortItems = 20;
constexpr u32 kSortTile = kThreads * kSortItems;
static_assert(kDigits == kThreads, "each thread looks after one digit");

struct Pairs {
  const u32 *keys, *payloads;  // null payloads number the entries
  u64 halfPayloads;            // they have 16 bits
};

struct Pass {
  Pairs from;  // with null keys, the pass is skipped
  Pairs fromIfCrowded;
  const u32* crowded;  // or null
  u32 *sortedKeys, *sortedPayloads;
  u32* histogram;  // kDigits counts; these three are zero at the start
  u32* ticket;
  u32* progress;  // kDigits words for each tile
  u64 count;
  u32 shift, mask;
};

// A Census counts a sample of the keys by group, in bins that groups may share.
struct Census {
  u32 *crowded, *bins;  // zero at the start
  u32 rate;             // entries in 2^32 that are sampled
  u32 limit;            // of a bin
  u32 shift, mask;

  DEVICE void count(u32 entry, u32 key) const {
    // Multiples of the golden ratio fall in step with no pattern in an index.
    if (entry * 0x9e3779b1u < rate && atomicAdd(&bins[key >> shift & mask], 1u) == limit) *crowded = 1;
  }
};

struct KeysParams {
  u32* unsorted;
  u64 passCount;
  Census census;
  Pass passes[kMaxPasses];
  Keys keys;
};

template <class U>
DEVICE void makeKeys(const KeysParams& p) {
  constexpr int N = kKeysAtOnce<U>;
  __shared__ u32 histogram[kMaxPasses][kDigits];
  for (int pass = 0; pass < kMaxPasses; pass++) histogram[pass][threadIdx.x] = 0;
  __syncthreads();
  const u32 count = p.keys.count;
#pragma unroll 1
  for (u32 first = blockIdx.x * (N * kThreads) + threadIdx.x; first < count; first += gridDim.x * (N * kThreads)) {
    u32 key[N];
    p.keys.read<U>(first, key);
#pragma unroll
    for (int i = 0; i < N; i++) {
      if (first + i * kThreads >= count) continue;
      p.unsorted[first + i * kThreads] = key[i];
      if (key[i] < u32(p.keys.span)) p.census.count(first + i * kThreads, key[i]);
    }
#pragma unroll 1
    for (u32 pass = 0; pass < u32(p.passCount); pass++) {
#pragma unroll
      for (int i = 0; i < N; i++) {
        atomicAdd(&histogram[pass][key[i] >> p.passes[pass].shift & p.passes[pass].mask],
                  u32(first + i * kThreads < count));
      }
    }
  }
  __syncthreads();
  for (u32 pass = 0; pass < u32(p.passCount); pass++) {
    if (const u32 n = histogram[pass][threadIdx.x]) atomicAdd(&p.passes[pass].histogram[threadIdx.x], n);
  }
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

// Ranks lie two to a register, of which a pass has none to spare. They are set in order.
struct Ranks {
  u32 words[kSortItems / 2];

  DEVICE void set(int i, u32 rank) { words[i / 2] = i % 2 ? __byte_perm(words[i / 2], rank, 0x5410) : rank; }
  DEVICE u32 operator[](int i) const { return words[i / 2] >> i % 2 * 16 & 0xffff; }
};

// rankKeys gives each key its place among those of the warp with the same digit,
// and leaves their number in counts. Lanes find each other through `lanes`.
DEVICE void rankKeys(const Pass& p, const u32 (&key)[kSortItems], Ranks& ranks, u16* counts, u32* lanes) {
#pragma unroll
  for (u32 d = 0; d < kDigits; d += kWarp) lanes[d + laneId()] = counts[d + laneId()] = 0;
  __syncwarp();
#pragma unroll
  for (int i = 0; i < kSortItems; i++) {
    const u32 d = key[i] >> p.shift & p.mask;
    atomicOr(&lanes[d], 1u << laneId());
    __syncwarp();
    const u32 peers = lanes[d];
    const u32 rank = counts[d] + __popc(peers & lanesBelow());
    ranks.set(i, rank);
    __syncwarp();
    if (peers >> laneId() == 1) {
      counts[d] = rank + 1;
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

DEVICE void sortTile(const Pass& p, const Pairs& from, u32 tile) {
  __shared__ u16 counts[kWarps][kDigits];
  __shared__ u32 moves[kDigits];  // from a digit's place in the tile to its place in the result
  __shared__ uint2 pairs[kSortTile];
  const u32 warp = threadIdx.x / kWarp, digit = threadIdx.x;
  const u32 count = lesser(u32(p.count) - tile * kSortTile, kSortTile);
  const u32 mine = warp * (kWarp * kSortItems) + laneId(), first = tile * kSortTile + mine;

  // Keys beyond the end have the highest digit and come last, so they stay last.
  u32 key[kSortItems], payload[kSortItems];
  Ranks ranks;
  readItems(key, from.keys + first, count - mine, ~0u);
  const u32 overall = p.histogram[digit];
  rankKeys(p, key, ranks, counts[warp], reinterpret_cast<u32*>(pairs) + warp * kDigits);
  if (from.halfPayloads) {
    readItems(payload, reinterpret_cast<const u16*>(from.payloads) + first, count - mine, 0);
  } else if (from.payloads) {
    readItems(payload, from.payloads + first, count - mine, 0);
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
    pairs[counts[warp][key[i] >> p.shift & p.mask] + ranks[i]] = {key[i], payload[i]};
  }
  if (used) {
    const u32 earlier = lookBack(progress, tile);
    progress[u64(tile) * kDigits] = (earlier + own) | kRunningCount;
    moves[digit] = u32(starts >> 32) + earlier - u32(starts);
  }
  __syncthreads();

#pragma unroll
  for (int i = 0; i < kSortItems; i++) {
    const u32 at = i * kThreads + threadIdx.x;
    if (at >= count) break;
    const uint2 pair = pairs[at];
    const u32 to = at + moves[pair.x >> p.shift & p.mask];
    p.sortedKeys[to] = pair.x;
    p.sortedPayloads[to] = pair.y;
  }
}

DEVICE void sortPass(const Pass& p) {
  __shared__ u32 tile;
  const Pairs& from = p.crowded && load(p.crowded) ? p.fromIfCrowded : p.from;
#pragma unroll 1
  while (from.keys) {
    if (threadIdx.x == 0) tile = atomicAdd(p.ticket, 1u);
    __syncthreads();
    if (u64(tile) * kSortTile >= p.count) return;
    sortTile(p, from, tile);
  }
}

KERNEL(sort_keys, KeysParams, kThreads, 4, makeKeys<u32>)
KERNEL(sort_wide_keys, KeysParams, kThreads, 4, makeKeys<u64>)
KERNEL(sort_pass, Pass, kThreads, 3, sortPass)

// The radix sort of a large index, with a launch for each pass.
//
// sort_keys turns entries into keys and counts every digit. Each sort_pass then
// moves them once: a block ranks one tile, and learns how many of each digit come
// before it by looking back at the tiles in front.
//
// tiles.cu needs no order within a bucket of places, so its sort skips the passes
// over the low bits, unless sort_keys finds that the index is skewed to one bucket.
#include "keys.cuh"
#include "radix.cuh"

constexpr int kMaxPasses = 5;
constexpr int kSortItems = 20;

struct PassParams {
  Pass pass;  // it is skipped if it has no keys to read
  Pairs fromIfSkewed;
  const u32* skewed;  // or null
  u32* histogram;     // kDigits counts; these three are zero at the start
  u32* ticket;
  u32* progress;  // kDigits words for each tile
};

// A Sample counts some of the keys by bucket, in bins that buckets may share.
struct Sample {
  u32 *skewed, *bins;  // zero at the start
  u32 rate;            // entries in 2^32 that are counted
  u32 limit;           // of a bin
  Digit bin;

  DEVICE void count(u32 entry, u32 key) const {
    // Multiples of the golden ratio fall in step with no pattern in an index.
    if (entry * 0x9e3779b1u < rate && atomicAdd(&bins[bin.of(key)], 1u) == limit) *skewed = 1;
  }
};

struct KeysParams {
  u32* unsorted;
  u64 passCount;
  Sample sample;
  PassParams passes[kMaxPasses];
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
      if (key[i] < u32(p.keys.span)) p.sample.count(first + i * kThreads, key[i]);
    }
#pragma unroll 1
    for (u32 pass = 0; pass < u32(p.passCount); pass++) {
#pragma unroll
      for (int i = 0; i < N; i++) {
        atomicAdd(&histogram[pass][p.passes[pass].pass.digit.of(key[i])], u32(first + i * kThreads < count));
      }
    }
  }
  __syncthreads();
  for (u32 pass = 0; pass < u32(p.passCount); pass++) {
    if (const u32 n = histogram[pass][threadIdx.x]) atomicAdd(&p.passes[pass].histogram[threadIdx.x], n);
  }
}

// LookBack finds the counts of earlier tiles in their words of progress. Those tiles
// took their tickets first, so they are running and the wait ends.
struct LookBack {
  // A word is zero until it holds a count, with one of these flags.
  static constexpr u32 kOwnCount = 1u << 30, kRunningCount = 1u << 31, kCountMask = kOwnCount - 1;

  const PassParams& p;
  int tile;
  u32 total;

  DEVICE volatile u32& word(int of) const { return p.progress[u64(of) * kDigits + threadIdx.x]; }

  DEVICE void start() { total = p.histogram[threadIdx.x]; }

  DEVICE u32 overall(u32 own) const {
    if (threadIdx.x <= p.pass.digit.mask) word(tile) = own | kOwnCount;
    return total;
  }

  DEVICE u32 earlier(u32 own) const {
    const u32 sum = await();
    word(tile) = (sum + own) | kRunningCount;
    return sum;
  }

  DEVICE u32 await() const {
    constexpr int N = 4;
    u32 sum = 0;
    for (int next = tile - 1;;) {
      u32 words[N];
#pragma unroll
      for (int i = 0; i < N; i++) words[i] = next >= i ? u32(word(next - i)) : kRunningCount;
#pragma unroll
      for (int i = 0; i < N; i++) {
        if (words[i] == 0) break;
        sum += words[i] & kCountMask;
        if (words[i] & kRunningCount) return sum;
        next--;
      }
    }
  }

  DEVICE void moved(u32, u32) const {}
};

DEVICE void sortPass(const PassParams& p) {
  __shared__ u32 tile;
  const Pairs& from = p.skewed && load(p.skewed) ? p.fromIfSkewed : p.pass.from;
#pragma unroll 1
  while (from.keys) {
    if (threadIdx.x == 0) tile = atomicAdd(p.ticket, 1u);
    __syncthreads();
    if (u64(tile) * (kSortItems * kThreads) >= p.pass.count) return;
    sortTile<kSortItems>(p.pass, from, tile, LookBack{p, int(tile)});
  }
}

KERNEL(sort_keys, KeysParams, kThreads, 4, makeKeys<u32>)
KERNEL(sort_wide_keys, KeysParams, kThreads, 4, makeKeys<u64>)
KERNEL(sort_pass, PassParams, kThreads, 3, sortPass)

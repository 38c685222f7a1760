// Sums of floats into a table of few, narrow rows, in two launches and with no sort of the whole index.
//
// Place p belongs to bucket p % buckets, in which it has slot p / buckets. Neighbours thus
// fall apart, as they should where the low values of an index are the common ones.
//
// The first launch checks the index, and orders the terms of each tile of it by bucket. In the
// second, a block reads its bucket's segment of every tile, and orders those terms by slot.
// A thread then has the terms of one element side by side, in the order of the index.
#include "keys.cuh"
#include "radix.cuh"
#include "target.cuh"

constexpr int kBucketBits = 10;
constexpr u32 kMaxBuckets = 1 << kBucketBits;
constexpr u32 kMaxTiles = 512;
constexpr int kMaxRounds = 16;  // entries of a tile for each thread
constexpr int kChunkRounds = 8;

// A Partition is the index and its terms, ordered by bucket within each tile.
struct Partition {
  Divisor buckets;
  u32 tiles, tileLen;
  u16* starts;  // for each tile, where each bucket starts in it, and where the last ends
  u8* slots;
  void* terms;  // wide, with weights applied; all the tiles of one column, then the next

  DEVICE u16* startsOf(u32 tile) const { return starts + tile * (u32(buckets.len) + 1); }

  template <class W>
  DEVICE W* column(u32 c) const {
    return static_cast<W*>(terms) + c * tiles * tileLen;
  }
};

struct PartitionParams {
  Partition partition;
  Target src;               // its type is that beside wide terms
  u32 width, step;          // of a row of src
  u32 pitch, weightStride;  // between entries
  Weights weights;
  Keys keys;
};

// takeRank is for a whole warp. It counts an item from each lane that takes part, and returns its place among
// the warp's items with that digit. Lanes find each other by votes, which need no memory for each digit.
template <int Bits>
DEVICE u32 takeRank(u16* counts, u32 digit, bool takesPart) {
  u32 peers = __ballot_sync(kAllLanes, takesPart);
#pragma unroll
  for (int bit = 0; bit < Bits; bit++) {
    const bool set = digit >> bit & 1;
    peers &= __ballot_sync(kAllLanes, set) ^ (set ? 0 : kAllLanes);
  }
  const u32 rank = counts[digit] + __popc(peers & lanesBelow());
  __syncwarp();
  if (peers >> laneId() == 1) counts[digit] = rank + 1;
  __syncwarp();
  return rank;
}

// scanCounts turns each warp's count of each digit into the place where those items start,
// in the order of digits and then warps. A thread looks after N digits, and gets their starts.
// It returns where its last digit ends.
template <int N>
DEVICE u32 scanCounts(u16 (&counts)[kWarps][N * kThreads], u32 (&starts)[N]) {
  Pack<u16, N> mine[kWarps];
  u32 total = 0;
  __syncthreads();
#pragma unroll
  for (u32 w = 0; w < kWarps; w++) {
    mine[w] = reinterpret_cast<Pack<u16, N>*>(counts[w])[threadIdx.x];
#pragma unroll
    for (int d = 0; d < N; d++) total += mine[w].at[d];
  }
  u32 at = sumBefore(total);
#pragma unroll
  for (int d = 0; d < N; d++) {
    starts[d] = at;
#pragma unroll
    for (u32 w = 0; w < kWarps; w++) {
      const u32 count = mine[w].at[d];
      mine[w].at[d] = at;
      at += count;
    }
  }
#pragma unroll
  for (u32 w = 0; w < kWarps; w++) reinterpret_cast<Pack<u16, N>*>(counts[w])[threadIdx.x] = mine[w];
  __syncthreads();
  return at;
}

template <u32 Digits>
DEVICE void clearCounts(u16 (&counts)[Digits]) {
#pragma unroll
  for (u32 i = laneId(); i < Digits / 8; i += kWarp) reinterpret_cast<uint4*>(counts)[i] = {};
  __syncwarp();
}

// copyTerms writes some of a tile's terms in their new order. `sorted` lists their entries below their slots.
template <int Rounds, class T>
DEVICE void copyTerms(const PartitionParams& p, const T* src, const u32* sorted, u32 first, u32 count) {
  using W = Wide<T>;
  const u32 origin = blockIdx.x * p.partition.tileLen;
  u32 entry[Rounds];
#pragma unroll
  for (u32 i = 0, at = first; i < Rounds; i++, at += kThreads) {
    entry[i] = origin + (at < count ? sorted[at] & 0xffff : 0);
    if (at < count) p.partition.slots[origin + at] = sorted[at] >> 16;
  }
#pragma unroll 1
  for (u32 c = 0; c < p.width; c++) {
    W term[Rounds];
#pragma unroll
    for (int i = 0; i < Rounds; i++) term[i] = widen(load(src + (entry[i] * p.pitch + c * p.step)));
    if (p.weights.values) {
#pragma unroll
      for (int i = 0; i < Rounds; i++) term[i] *= weightAt<T>(p.weights, entry[i] * p.weightStride);
    }
#pragma unroll
    for (int i = 0; i < Rounds; i++) p.partition.column<W>(c)[origin + first + i * kThreads] = term[i];
  }
}

template <class W, int Rounds>
DEVICE void partition(const PartitionParams& p) {
  constexpr int kMine = kMaxBuckets / kThreads, kAtOnce = Rounds < 8 ? Rounds : 8;
  __shared__ __align__(16) u16 counts[kWarps][kMaxBuckets];
  __shared__ u32 sorted[Rounds * kThreads], total;
  const u32 warp = threadIdx.x / kWarp, mine = warp * (Rounds * kWarp) + laneId(),
            first = blockIdx.x * (Rounds * kThreads) + mine;
  const Divisor& buckets = p.partition.buckets;
  u32 key[Rounds], bucket;
  Ranks<Rounds> ranks;
#pragma unroll
  for (int i = 0; i < Rounds; i += kAtOnce) {
    u32 some[kAtOnce];
    p.keys.read<u32>(first + i * kWarp, some, kWarp);
#pragma unroll
    for (int j = 0; j < kAtOnce; j++)
      key[i + j] = first + (i + j) * kWarp < u32(p.keys.count) ? some[j] : p.keys.nowhere;
  }
  clearCounts(counts[warp]);
#pragma unroll
  for (int i = 0; i < Rounds; i++) {
    divide(key[i], buckets, bucket);
    ranks.set(i, takeRank<kBucketBits>(counts[warp], bucket, key[i] != u32(p.keys.nowhere)));
  }
  u32 starts[kMine];
  const u32 end = scanCounts(counts, starts);
  u16* out = p.partition.startsOf(blockIdx.x);
#pragma unroll
  for (u32 d = 0, b = threadIdx.x * kMine; d < kMine; d++, b++) {
    if (b < u32(buckets.len)) out[b] = starts[d];
  }
  if (threadIdx.x == kThreads - 1) out[buckets.len] = total = end;
#pragma unroll
  for (int i = 0; i < Rounds; i++) {
    const u32 slot = divide(key[i], buckets, bucket);
    if (key[i] != u32(p.keys.nowhere)) sorted[counts[warp][bucket] + ranks[i]] = slot << 16 | (mine + i * kWarp);
  }
  __syncthreads();
  p.src.visit<W>([&](auto* src) {
#pragma unroll 1
    for (u32 at = threadIdx.x; at < total; at += kAtOnce * kThreads) copyTerms<kAtOnce>(p, src, sorted, at, total);
  });
}

struct SumBucketsParams {
  Partition partition;
  Guard guard;
  Target dst;  // its type is that beside wide terms
  u64 step;    // between its columns
  u64 clear;
  Combiner combiner;  // its start is wide
  Walk places;
};

// Segments are the parts of the tiles that belong to one bucket, as if they lay end to end.
// They are padded, or a 16-byte load of the next shared variable would race with their last word.
struct alignas(16) Segments {
  u32 starts[kMaxTiles + 1];
  u32 moves[kMaxTiles];  // from a place among those to one in the partition

  DEVICE void find(const Partition& p, u32 bucket) {
    constexpr u32 N = kMaxTiles / kThreads;
    u32 first[N] = {}, len[N] = {}, total = 0;
#pragma unroll
    for (u32 i = 0, tile = threadIdx.x * N; i < N; i++, tile++) {
      if (tile < p.tiles)
        first[i] = load(p.startsOf(tile) + bucket), len[i] = load(p.startsOf(tile) + bucket + 1) - first[i];
      total += len[i];
    }
    u32 at = sumBefore(total);
#pragma unroll
    for (u32 i = 0, tile = threadIdx.x * N; i < N; i++, tile++) {
      starts[tile] = at;
      moves[tile] = tile * p.tileLen + first[i] - at;
      at += len[i];
    }
    if (threadIdx.x == kThreads - 1) starts[kMaxTiles] = at;
    __syncthreads();
  }

  DEVICE u32 locate(u32 at) const {
    u32 tile = 0;
#pragma unroll
    for (u32 step = kMaxTiles / 2; step; step /= 2) tile += starts[tile + step] <= at ? step : 0;
    return at + moves[tile];
  }
};

// addInOrder loads many terms of a long run at once, so that only the additions take turns.
template <class W>
DEVICE W addInOrder(W sum, const W* terms, u32 count) {
  constexpr u32 N = 128, V = 16 / sizeof(W);
  if (count >= N) {
    for (; reinterpret_cast<u64>(terms) % 16; count--) sum += *terms++;
  }
#pragma unroll 1
  for (; count >= N; count -= N, terms += N) {
#pragma unroll
    for (u32 i = 0; i < N / V; i++) {
      const auto pack = reinterpret_cast<const Pack<W, V>*>(terms)[i];
#pragma unroll
      for (u32 v = 0; v < V; v++) sum += pack.at[v];
    }
  }
#pragma unroll 8
  for (u32 i = 0; i < count; i++) sum += terms[i];
  return sum;
}

// A Chunk is as many of a bucket's terms as a block orders at once. Each warp has a stretch of them.
template <class W>
struct Chunk {
  static constexpr u32 kMost = kChunkRounds * kThreads;

  u32 count, rounds, mine;
  u32 slot[kChunkRounds];
  W term[kChunkRounds];

  // fetch starts the loads of the terms from `first` on, if there are any.
  DEVICE void fetch(const Partition& p, const Segments& segments, u32 column, u32 first) {
    const u32 total = segments.starts[kMaxTiles];
    count = lesser(total - lesser(first, total), kMost);
    rounds = (count + kThreads - 1) / kThreads;
    mine = threadIdx.x / kWarp * rounds * kWarp + laneId();
#pragma unroll
    for (u32 i = 0; i < kChunkRounds; i++) {
      if (i >= rounds) break;
      const u32 at = segments.locate(first + lesser(mine + i * kWarp, count - 1));
      slot[i] = load(p.slots + at);
      term[i] = load(p.column<W>(column) + at);
    }
  }

  // order returns the terms of the thread's own slot, and sets their number.
  DEVICE const W* order(u32& len) const {
    __shared__ __align__(16) u16 counts[kWarps][kDigits];
    __shared__ W sorted[kMost];
    u16(&ofWarp)[kDigits] = counts[threadIdx.x / kWarp];
    Ranks<kChunkRounds> ranks = {};
    clearCounts(ofWarp);
#pragma unroll
    for (u32 i = 0; i < kChunkRounds; i++) {
      if (i < rounds) ranks.set(i, takeRank<kDigitBits>(ofWarp, slot[i], mine + i * kWarp < count));
    }
    u32 start[1];
    len = scanCounts(counts, start) - start[0];
#pragma unroll
    for (u32 i = 0; i < kChunkRounds; i++) {
      if (i < rounds && mine + i * kWarp < count) sorted[ofWarp[slot[i]] + ranks[i]] = term[i];
    }
    __syncthreads();
    return sorted + start[0];
  }
};

// sumBucket gives a block one column of a bucket, and a thread one of its slots.
template <class W>
DEVICE void sumBucket(const SumBucketsParams& p) {
  __shared__ Segments segments;
  u32 bucket;
  const u32 column = divide(blockIdx.x, p.partition.buckets, bucket),
            place = threadIdx.x * u32(p.partition.buckets.len) + bucket;
  const bool inside = place < u32(p.places.count);
  const u64 at = locate(p.places, u64(inside ? place : 0)).dst + column * p.step;
  const bool admitted = p.guard.admits();
  W sum = startValue<W>(p.combiner);
  if (inside && p.combiner.fromTable) p.dst.visit<W>([&](auto* dst) { sum = widen(dst[at]); });
  segments.find(p.partition, bucket);
  if (!admitted) return;
  u32 terms = 0;
  Chunk<W> chunk;
  chunk.fetch(p.partition, segments, column, 0);
#pragma unroll 1
  for (u32 next = chunk.kMost, len; chunk.count; next += chunk.kMost, terms += len) {
    const W* mine = chunk.order(len);
    chunk.fetch(p.partition, segments, column, next);
    sum = addInOrder(sum, mine, len);
  }
  if (!inside || !(terms || p.clear)) return;
  if (p.combiner.averages) sum /= W(terms + p.combiner.fromTable);
  p.dst.visit<W>([&](auto* dst) { storeNarrowed(dst + at, sum); });
}

#define BUCKETS(W)                                                                         \
  KERNEL(buckets_partition_4_##W, PartitionParams, kThreads, 3, partition<W, 4>)           \
  KERNEL(buckets_partition_16_##W, PartitionParams, kThreads, 2, partition<W, kMaxRounds>) \
  KERNEL(buckets_sum_##W, SumBucketsParams, kThreads, sizeof(W) == 4 ? 4 : 3, sumBucket<W>)
BUCKETS(f32)
BUCKETS(f64)

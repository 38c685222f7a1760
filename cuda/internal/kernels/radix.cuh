// One pass of a stable radix sort, over one tile of its pairs of keys and payloads.
#pragma once

#include "common.cuh"

constexpr int kDigitBits = 8;
constexpr u32 kDigits = 1 << kDigitBits;
static_assert(kDigits == kThreads, "each thread looks after one digit");

struct Pairs {
  const u32 *keys, *payloads;  // null payloads number the entries
  u64 halfPayloads;            // they have 16 bits
};

struct Digit {
  u32 shift, mask;

  DEVICE u32 of(u32 key) const { return key >> shift & mask; }
};

struct Pass {
  Pairs from;
  u32 *sortedKeys, *sortedPayloads;
  u64 count;
  Digit digit;
};

// Ranks lie two to a register, of which a pass has none to spare. They are set in order.
template <int Items>
struct Ranks {
  u32 words[Items / 2];

  DEVICE void set(int i, u32 rank) { words[i / 2] = i % 2 ? __byte_perm(words[i / 2], rank, 0x5410) : rank; }
  DEVICE u32 operator[](int i) const { return words[i / 2] >> i % 2 * 16 & 0xffff; }
};

// rankKeys gives each key its place among those of the warp with the same digit,
// and leaves their number in counts. Lanes find each other through `lanes`.
template <int Items>
DEVICE void rankKeys(const Digit& digit, const u32 (&key)[Items], Ranks<Items>& ranks, u16* counts, u32* lanes) {
#pragma unroll
  for (u32 d = 0; d < kDigits; d += kWarp) lanes[d + laneId()] = counts[d + laneId()] = 0;
  __syncwarp();
#pragma unroll
  for (int i = 0; i < Items; i++) {
    const u32 d = digit.of(key[i]);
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
template <class T, int Items>
DEVICE void readItems(u32 (&item)[Items], const T* first, int count, u32 padding) {
#pragma unroll
  for (int i = 0; i < Items; i++) item[i] = i * int(kWarp) < count ? first[i * kWarp] : padding;
}

// sortTile moves a tile of Items pairs for each thread to their places in the result.
//
// `others` knows how often the thread's digit occurs in the other tiles. Its methods
// are called in this order, the first two with a barrier between them:
//
//   start()             begins to find out
//   overall(own)        returns the count in all tiles, given that in this one
//   earlier(own)        returns the count in the tiles before this one
//   moved(key, place)   is told where each key went, by whole warps; a place beyond the end is no key's
template <int Items, class Others>
DEVICE void sortTile(const Pass& p, const Pairs& from, u32 tile, Others others) {
  constexpr u32 kTile = Items * kThreads;
  static_assert(2 * kTile >= kWarps * kDigits, "the pairs' memory first serves rankKeys");
  __shared__ u16 counts[kWarps][kDigits];
  __shared__ u32 moves[kDigits];  // from a digit's place in the tile to its place in the result
  __shared__ uint2 pairs[kTile];
  const u32 warp = threadIdx.x / kWarp, digit = threadIdx.x;
  const u32 count = lesser(u32(p.count) - tile * kTile, kTile);
  const u32 mine = warp * (kWarp * Items) + laneId(), first = tile * kTile + mine;

  // Keys beyond the end have the highest digit and come last, so they stay last.
  u32 key[Items], payload[Items];
  Ranks<Items> ranks;
  readItems(key, from.keys + first, count - mine, ~0u);
  others.start();
  rankKeys(p.digit, key, ranks, counts[warp], reinterpret_cast<u32*>(pairs) + warp * kDigits);
  if (from.halfPayloads) {
    readItems(payload, reinterpret_cast<const u16*>(from.payloads) + first, count - mine, 0);
  } else if (from.payloads) {
    readItems(payload, from.payloads + first, count - mine, 0);
  } else {
#pragma unroll
    for (int i = 0; i < Items; i++) payload[i] = first + i * kWarp;
  }
  __syncthreads();

  u32 own = 0;
#pragma unroll
  for (u32 w = 0; w < kWarps; w++) own += counts[w][digit];
  const u64 starts = sumBefore(u64(others.overall(own)) << 32 | own);
  u32 start = u32(starts);
#pragma unroll
  for (u32 w = 0; w < kWarps; w++) {
    const u32 n = counts[w][digit];
    counts[w][digit] = start;
    start += n;
  }
  __syncthreads();

#pragma unroll
  for (int i = 0; i < Items; i++) pairs[counts[warp][p.digit.of(key[i])] + ranks[i]] = {key[i], payload[i]};
  if (digit <= p.digit.mask) moves[digit] = u32(starts >> 32) + others.earlier(own) - u32(starts);
  __syncthreads();

#pragma unroll
  for (int i = 0; i < Items; i++) {
    const u32 at = i * kThreads + threadIdx.x;
    const uint2 pair = pairs[at];
    const u32 to = at + moves[p.digit.of(pair.x)];
    if (at < count) {
      p.sortedKeys[to] = pair.x;
      p.sortedPayloads[to] = pair.y;
    }
    others.moved(pair.x, at < count ? to : ~0u);
  }
}

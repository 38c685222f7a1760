// The gradient of a bag's weights: for each entry, the dot product of its row and its bag's.
//
// Threads follow the entries, so long bags need no care. owners.cu has checked the index,
// and has found each entry's row and bag.
#include <type_traits>

#include "bags.cuh"
#include "pairwise.cuh"
#include "readers.cuh"

struct DotsParams {
  FloatArray dst, grad;
  const void* counts;  // that each bag's products are divided by, if present
  const Status* status;
  const void *rows, *owners;  // in the type that the reader counts in
  u64 entries;
  Divisor members;        // entries along the index's last axis
  u64 dstPitch, dstStep;  // along its axes
  u64 gradStep;
  u64 laneBits;  // 2^laneBits threads share kDots entries
  BagRows gradRows;
  Source src;
};

constexpr int kDots = 4;

// sumAcrossLanes sums each of kDots values pairwise over a group of lanes, and returns
// sum number lane % kDots. In its first steps neighbours share out the values that are left.
template <class W>
DEVICE W sumAcrossLanes(W (&sum)[kDots], u32 lanes) {
#pragma unroll
  for (u32 distance = 1; distance < kDots; distance *= 2) {
    const bool odd = threadIdx.x & distance;
#pragma unroll
    for (u32 i = 0; i < kDots / distance / 2; i++) {
      const W kept = odd ? sum[2 * i + 1] : sum[2 * i], given = odd ? sum[2 * i] : sum[2 * i + 1];
      sum[i] = kept + __shfl_xor_sync(kAllLanes, given, distance);
    }
  }
#pragma unroll
  for (u32 distance = kDots; distance < kWarp; distance *= 2) {
    if (distance < lanes) sum[0] += __shfl_xor_sync(kAllLanes, sum[0], distance);
  }
  return sum[0];
}

// joinSubtrees sums subtree(0) to subtree(count - 1) pairwise. Each bit of the number
// taken so far has a sum that waits for its equal, as a carry does in counting.
template <class U, class Subtree>
DEVICE auto joinSubtrees(U count, Subtree subtree) {
  decltype(subtree(count)) waiting[8 * sizeof(U)];
#pragma unroll 1
  for (U i = 0;; i++) {
    auto sum = subtree(i);
    const bool last = i + 1 == count;
    u32 level = 0;
#pragma unroll 1
    for (U bits = i; last ? bits : bits & 1; bits /= 2, level++) {
      if (bits & 1) sum = waiting[level] + sum;
    }
    if (last) return sum;
    waiting[level] = sum;
  }
}

template <class Reader>
DEVICE void dots(const DotsParams& p) {
  using W = typename Reader::W;
  using U = typename Reader::U;
  constexpr int V = Reader::kColumns;
  const u32 lanes = 1 << p.laneBits, lane = threadIdx.x & (lanes - 1);
  const U first = U(threadInGrid() >> p.laneBits) * kDots, entries = p.entries, pieces = p.src.pieces;
  const U myEntry = lesser<U>(first + lane % kDots, entries - 1);
  const U myRow = load(static_cast<const U*>(p.rows) + myEntry),
          myBag = load(static_cast<const U*>(p.owners) + myEntry);
  if (hasFailed(p.status)) return;
  U row[kDots], gradAt[kDots];
#pragma unroll
  for (int i = 0; i < kDots; i++) {
    row[i] = __shfl_sync(kAllLanes, myRow == kNowhere<U> ? 0 : myRow, i, kDots);
    gradAt[i] = __shfl_sync(kAllLanes, U(p.gradRows.offset(myBag)), i, kDots);
  }

  W dot = joinSubtrees<U>(((pieces - 1) >> p.laneBits) + 1, [&](U span) {
    const U wanted = span * lanes + lane, piece = lesser<U>(wanted, pieces - 1);
    const Reader reader(p.src, piece);
    typename Reader::Raw raw[kDots];
#pragma unroll
    for (int i = 0; i < kDots; i++) raw[i] = reader.fetch(p.src, row[i]);
    Pack<W, V> grad[kDots];
    p.grad.visit<W>([&](auto* grads) {
      using Raw = Pack<std::decay_t<decltype(*grads)>, V>;
      grads += piece * (V > 1 ? V : p.gradStep);
#pragma unroll
      for (int i = 0; i < kDots; i++) {
        const Raw terms = loadOnce(reinterpret_cast<const Raw*>(grads + gradAt[i]));
#pragma unroll
        for (int v = 0; v < V; v++) grad[i].at[v] = widen(terms.at[v]);
      }
    });
    W sum[kDots];
#pragma unroll
    for (int i = 0; i < kDots; i++) {
      const Pack<W, V> values = Reader::values(p.src, raw[i]);
      sum[i] = wanted < pieces ? tree<V>([&](int v) { return values.at[v] * grad[i].at[v]; }) : nothing<W>();
    }
    return sumAcrossLanes(sum, lanes);
  });

  if (lane >= kDots || first + lane >= entries) return;
  if (myRow == kNowhere<U>) {
    dot = 0;
  } else if (p.counts) {
    dot /= load(static_cast<const W*>(p.counts) + myBag);
  }
  U member;
  const U line = divide(myEntry, p.members, member);
  p.dst.visit<W>([&](auto* dst) { storeRounded(dst + line * p.dstPitch + member * p.dstStep, Pack<W, 1>{dot}); });
}

#define READER_KERNEL(name, ...) KERNEL(dots_##name, DotsParams, kThreads, 5, dots<__VA_ARGS__>)
FOR_EACH_READER

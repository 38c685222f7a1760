// The terms that a scatter of slices adds, and the forms that its kernels come in.
#pragma once

#include "bags.cuh"
#include "columns.cuh"

// The first three forms count in 32 bits, have one axis each of places and slice, and are
// sorted in one piece. The fewer instructions a term takes, the sooner a run is over.
enum Form {
  kPlain,     // a sum, in one dtype, of terms that lie evenly apart
  kCombined,  // such terms with any combiner, into any Target
  kWeighted,  // a sum into any Target, with weights or in bags
  kGeneral,   // anything
};

struct TermsParams {
  const void* src;
  const u32* order;  // the sorted entries, or their bags
  Weights weights;

  // For the gradient of bags, src is their matrix. See owners.cu and winners.cu.
  Integers owners;     // the bag of each entry, or null
  const void* counts;  // of a mean's bags, or null

  // For all forms but kGeneral. Without owners, so many consecutive entries share a slice.
  Divisor members;
  u32 pitch;  // in bytes
  u32 weightStride;

  // For kGeneral.
  u64 first;  // the entry that order counts from
  u64 inBags;
  const u64* winners;  // of a maximum, or null
  BagRows bagRows;
  Walk entries;  // extra is the stride of the weights
};

// divideEach has the values take turns in one place, which spares a kernel many copies of a long routine.
template <class W, int V>
DEVICE void divideEach(W (&value)[V], W divisor) {
#pragma unroll 1
  for (int turn = 0; turn < V; turn++) {
    const W quotient = value[0] / divisor;
#pragma unroll
    for (int v = 0; v < V; v++) value[v] = v + 1 < V ? value[(v + 1) % V] : quotient;
  }
}

template <int V>
DEVICE void divideByCount(f64 (&value)[V], f64 count, f64) {
  divideEach(value, count);
}

// divideByCount gives each value its correctly rounded quotient by a whole number, in a third of the usual
// instructions.
//
// The product with the reciprocal is off by a few units in the last place, and its remainder is exact. One correction
// then comes within 2^-21 units of the quotient, which lies at least 1/(4*count) units from any tie. That holds if
// the correction is finite and not subnormal.
template <int V>
DEVICE void divideByCount(f32 (&value)[V], f32 count, f32 reciprocal) {
  f32 quotient[V];
  bool sure = count <= 1 << 18;
#pragma unroll
  for (int v = 0; v < V; v++) {
    const f32 guess = value[v] * reciprocal, excess = __fmaf_rz(guess, count, -value[v]),
              correction = excess * reciprocal;
    quotient[v] = guess - correction;
    sure &= (fabsf(correction) >= 0x1p-126f) | (excess == 0);
  }
  if (!sure) return divideEach(value, count);
#pragma unroll
  for (int v = 0; v < V; v++) value[v] = quotient[v];
}

// TermPlaces say where the parts of N terms are. Only the first `wanted` entries need be valid.
template <class T, Form F, int N, bool Weighs = F >= kWeighted>
struct TermPlaces {
  using U = Bits<F == kGeneral ? 8 : 4>;

  U entry[N], bag[N];
  u64 slice[N];  // in bytes
  u64 weight[N];

  DEVICE TermPlaces(const TermsParams& p, const u32 (&order)[N], u32 wanted) {
#pragma unroll
    for (int i = 0; i < N; i++) bag[i] = entry[i] = (F == kGeneral ? p.first : 0) + order[i];
    if constexpr (F == kGeneral) {
      locateAny(p, wanted);
    } else {
      locateEvenly(p, wanted);
    }
  }

  DEVICE void locateEvenly(const TermsParams& p, u32 wanted) {
    if (Weighs && p.owners.values) {
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        if (i < wanted) bag[i] = load(static_cast<const u32*>(p.owners.values) + entry[i]);
      }
    } else if (Weighs) {
      U member;
#pragma unroll
      for (int i = 0; i < N; i++) bag[i] = divide(entry[i], p.members, member);
    }
#pragma unroll
    for (int i = 0; i < N; i++) slice[i] = u64(bag[i]) * p.pitch, weight[i] = entry[i] * p.weightStride;
  }

  DEVICE void locateAny(const TermsParams& p, u32 wanted) {
    Offsets at[N];
    locate(p.entries, entry, at);
#pragma unroll
    for (int i = 0; i < N; i++) slice[i] = at[i].src * sizeof(T), weight[i] = at[i].extra;
    if (Weighs && p.inBags) {
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        if (i < wanted && p.owners.values) bag[i] = p.owners[entry[i]];
        slice[i] = p.bagRows.offset(bag[i]) * sizeof(T);
      }
    }
  }
};

// Terms are a thread's share of the slices of N entries. Only those that are Added can have weights or bags.
// Slices that are read Once leave the caches first; the row of a bag is read again for each of its entries.
template <class T, bool Vector, Form F, int N, bool Once, bool Added = true>
struct Terms {
  using W = Wide<T>;
  using MyShare = Share<T, Vector, F != kGeneral>;
  using U = typename MyShare::U;
  using Source = typename MyShare::Mine;
  static constexpr int V = kShare<T, Vector>;
  static constexpr bool kWeighs = Added && kIsFloat<T> && F >= kWeighted;
  using Places = TermPlaces<T, F, N, kWeighs>;

  Pack<T, V> raw[N];
  W weight[N], count[N];

  // fetch starts the loads of the first `wanted` entries. The rest may be anything.
  DEVICE void fetch(const TermsParams& p, const Columns& c, const MyShare& share, const Source& src,
                    const u32 (&order)[N], u32 wanted) {
    const Places at(p, order, wanted);
    if (kWeighs && p.weights.values) {
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        if (i < wanted) weight[i] = weightAt<T>(p.weights, at.weight[i]);
      }
    }
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (i < wanted) raw[i] = src.template fetch<T, Once>(at.slice[i]);
    }
    if (kWeighs && p.counts) {
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        if (i < wanted) count[i] = load(static_cast<const W*>(p.counts) + at.bag[i]);
      }
    }
    if constexpr (kWeighs && F == kGeneral && !Vector) {
      if (p.winners) dropLosers(p, c, share, at, wanted);
    }
  }

  DEVICE void get(const TermsParams& p, int i, W (&term)[V]) const {
#pragma unroll
    for (int v = 0; v < V; v++) term[v] = widen(raw[i].at[v]);
    if constexpr (kWeighs) {
      if (p.counts && F == kGeneral) divideEach(term, count[i]);
      if (p.counts && F != kGeneral) divideByCount(term, count[i], 1 / count[i]);
      if (!p.weights.values) return;
#pragma unroll
      for (int v = 0; v < V; v++) term[v] *= weight[i];
    }
  }

 private:
  // dropLosers leaves only the elements for which the entry is the largest of its bag.
  DEVICE void dropLosers(const TermsParams& p, const Columns& c, const MyShare& share, const Places& at, u32 wanted) {
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      const u64* winners = p.winners + at.bag[i] * c.width + share.column;
#pragma unroll
      for (u32 v = 0; v < V; v++) {
        if (i < wanted && v < share.count && load(winners + v * share.lanes) != at.entry[i])
          raw[i].at[v] = nothing<T>();
      }
    }
  }
};

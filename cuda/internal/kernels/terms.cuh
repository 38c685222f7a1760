// The terms that a scatter of slices adds, and the forms that its kernels come in.
#pragma once

#include "bags.cuh"
#include "columns.cuh"

// Each form takes all the work of those before it, with more instructions.
enum Form {
  kPlain,    // as kDense, but it only adds, in one dtype, with no bags and one axis of entries
  kDense,    // it counts in 32 bits, has one axis each of places and slice, and is sorted in one piece
  kGeneral,  // anything
};

struct TermsParams {
  const void* src;
  const u32* order;  // the sorted entries, or their bags
  u64 first;         // the entry that order counts from
  Weights weights;
  Walk entries;  // extra is the stride of the weights

  // For the gradient of bags, src is their matrix. See owners.cu and winners.cu.
  u64 inBags;
  Integers owners;     // null if order holds bags
  const void* counts;  // of a mean, or null
  const u64* winners;  // of a maximum, or null
  BagRows bagRows;
};

// Terms are a thread's share of the slices of N entries.
template <class T, bool Vector, Form F, int N>
struct Terms {
  using W = Wide<T>;
  using U = Position<F != kGeneral>;
  using Mine = Share<T, Vector, F != kGeneral>;
  static constexpr int V = kShare<T, Vector>;
  static constexpr bool kBags = kIsFloat<T> && F != kPlain;

  Pack<T, V> raw[N];
  W weight[N], count[N];

  // fetch starts the loads of the first `wanted` entries. The rest must be valid too.
  // Only terms that are Added can have weights or bags.
  template <bool Added = true>
  DEVICE void fetch(const TermsParams& p, const Columns& c, const Mine& share, const u32 (&order)[N], u32 wanted) {
    U entry[N], bag[N] = {};
    u64 slice[N], extra[N];
#pragma unroll
    for (int i = 0; i < N; i++) {
      const Offsets& stride = p.entries.axes[0].stride;
      entry[i] = (F == kGeneral ? p.first : 0) + order[i];
      slice[i] = u64(order[i]) * u32(stride.src);
      extra[i] = u64(order[i]) * u32(stride.extra);
    }
    if (F == kGeneral || (F == kDense && p.entries.rank > 1)) {
      At<U> at[N];
      locate(p.entries, entry, at);
#pragma unroll
      for (int i = 0; i < N; i++) slice[i] = at[i].src, extra[i] = at[i].extra;
    }
    if (Added && kIsFloat<T> && p.weights.values) {
#pragma unroll
      for (int i = 0; i < N; i++) weight[i] = weightAt<T>(p.weights, extra[i]);
    }
    if (Added && kBags && p.inBags) fetchBags(p, entry, bag, slice);
    const T* src = static_cast<const T*>(p.src) + share.src;
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      // The row of a bag is read again for each of its entries.
      if (i < wanted) raw[i] = share.template read<F != kDense>(c, src + slice[i], c.srcStep);
    }
    if constexpr (Added && kBags && !Vector) {
      if (p.winners) dropLosers(p, c, share, entry, bag);
    }
  }

  template <bool Added = true>
  DEVICE void get(const TermsParams& p, int i, W (&term)[V]) const {
#pragma unroll
    for (int v = 0; v < V; v++) term[v] = widen(raw[i].at[v]);
    if (!Added) return;
    if (kBags && p.counts) {
#pragma unroll
      for (int v = 0; v < V; v++) term[v] /= count[i];
    }
    if (kIsFloat<T> && p.weights.values) {
#pragma unroll
      for (int v = 0; v < V; v++) term[v] *= weight[i];
    }
  }

 private:
  DEVICE void fetchBags(const TermsParams& p, const U (&entry)[N], U (&bag)[N], u64 (&slice)[N]) {
#pragma unroll
    for (int i = 0; i < N; i++) {
      bag[i] = entry[i];
      if (p.owners.values) bag[i] = F == kGeneral ? p.owners[entry[i]] : load(static_cast<const u32*>(p.owners.values) + entry[i]);
    }
#pragma unroll
    for (int i = 0; i < N; i++) {
      slice[i] = U(p.bagRows.offset(bag[i]));
      if (p.counts) count[i] = load(static_cast<const W*>(p.counts) + bag[i]);
    }
  }

  // dropLosers leaves only the elements for which the entry is the largest of its bag.
  DEVICE void dropLosers(const TermsParams& p, const Columns& c, const Mine& share, const U (&entry)[N], const U (&bag)[N]) {
#pragma unroll
    for (int i = 0; i < N; i++) {
      const u64* winners = p.winners + bag[i] * c.width + share.column;
#pragma unroll
      for (u32 v = 0; v < V; v++) {
        if (v < share.count && load(winners + v * c.lanes.len) != entry[i]) raw[i].at[v] = nothing<T>();
      }
    }
  }
};

// readShare widens a thread's elements of a slice of any type. They start at `first`, and columns are `step` apart.
template <class T, bool Vector, bool Plain, class E, int V>
DEVICE void readShare(const Columns& c, const Share<T, Vector, Plain>& share, const E* first, u64 step, Wide<T> (&value)[V]) {
  Pack<E, V> pack = {};
  if constexpr (Vector) {
    pack = *reinterpret_cast<const Pack<E, V>*>(first);
  } else {
#pragma unroll
    for (u32 v = 0; v < V; v++) {
      if (v < share.count) pack.at[v] = first[share.gap(c, v, step)];
    }
  }
#pragma unroll
  for (int v = 0; v < V; v++) value[v] = widen(pack.at[v]);
}

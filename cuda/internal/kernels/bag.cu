// Embedding bags.
#include "bags.cuh"
#include "columns.cuh"

enum : u64 { kBagSum = 1, kBagMean, kBagMax };

struct BagParams {
  void* dst;
  const void* src;
  u64 wideDst;
  u64 mode;
  Weights weights;
  Bags bags;
  Columns columns;
};

// reduce gives each thread its share of one bag's row.
template <class T, bool Vector, bool Plain>
DEVICE void reduce(const BagParams& p) {
  constexpr int V = kShare<T, Vector>;
  constexpr int N = Plain && Vector && V < 8 ? 8 : 4;  // rows in flight
  using W = Wide<T>;
  using U = Position<Plain>;
  U s;
  const U b = divide(U(threadInGrid()), p.columns.shares, s);
  if (!p.bags.admit() || b >= U(p.bags.count)) return;
  const Share<T, Vector, Plain> share(p.columns, s);
  const Bag<U> bag(p.bags, b);
  const T* table = static_cast<const T*>(p.src) + share.src;
  W value[V] = {};
  U count = 0;
  bool good = true;
#pragma unroll 1
  for (U first = 0; first < bag.len; first += N) {
    At<U> at[N];
    U place[N];
#pragma unroll
    for (u32 i = 0; i < N; i++) at[i] = bag.member(p.bags, lesser<U>(first + i, bag.len - 1));
    good &= bag.resolve(p.bags, at, place);
    Pack<T, V> row[N] = {};
    bool live[N];
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      live[i] = first + i < bag.len && place[i] != kNowhere<U>;
      if (live[i]) row[i] = share.read(p.columns, table + place[i], p.columns.srcStep);
    }
    if (p.mode == kBagMax) {
#pragma unroll
      for (int i = 0; i < N; i++) {
        if (!live[i]) continue;
#pragma unroll
        for (int v = 0; v < V; v++) {
          value[v] = count ? extreme(true, value[v], widen(row[i].at[v])) : widen(row[i].at[v]);
        }
        count++;
      }
    } else if (p.weights.values) {
#pragma unroll
      for (int i = 0; i < N; i++) {
        const W weight = live[i] ? weightAt<T>(p.weights, bag.member(p.bags, first + i).extra) : 0;
#pragma unroll
        for (int v = 0; v < V; v++) value[v] += weight * widen(row[i].at[v]);
        count += live[i];
      }
    } else {
      // A sum that starts from +0 is never -0, so an absent row of +0 changes nothing.
#pragma unroll
      for (int i = 0; i < N; i++) {
#pragma unroll
        for (int v = 0; v < V; v++) value[v] += widen(row[i].at[v]);
        count += live[i];
      }
    }
  }
  if (p.mode == kBagMean && count) {
#pragma unroll
    for (int v = 0; v < V; v++) value[v] /= W(count);
  }
  if (kIsHalf<T> && p.wideDst) {
    share.write(p.columns, static_cast<W*>(p.dst) + p.bags.rows.offset(b), value);
  } else {
    share.write(p.columns, static_cast<T*>(p.dst) + p.bags.rows.offset(b), value);
  }
  if (!good && s == 0) bag.inspect(p.bags);
}

#define BAGS(T)                                                               \
  KERNEL(bag_##T, BagParams, kThreads, 4, reduce<T, false, false>)            \
  KERNEL(bag_vector_##T, BagParams, kThreads, 4, reduce<T, true, false>)      \
  KERNEL(bag_plain_##T, BagParams, kThreads, 5, reduce<T, false, true>)       \
  KERNEL(bag_plain_vector_##T, BagParams, kThreads, 4, reduce<T, true, true>)
FOR_EACH_FLOAT(BAGS)

// Which entry of each bag has the largest element in each column, for the gradient of a maximum.
#include "arithmetic.cuh"
#include "bags.cuh"

struct WinnersParams {
  u64* winners;  // for each bag and column, the entry with the first largest element
  const void* table;
  u64 tableStep;
  Divisor width;
  Bags bags;
};

template <class T>
DEVICE void findWinners(const WinnersParams& p) {
  constexpr int N = 4;
  using B = Bits<sizeof(Wide<T>)>;
  u64 column;
  const u64 b = divide(threadInGrid(), p.width, column);
  if (b >= p.bags.count || hasFailed(p.bags.index.reporter.status)) return;
  const Bag<u64> bag(p.bags, b);
  const T* table = static_cast<const T*>(p.table) + column * p.tableStep;
  u64 winner = kNowhere<u64>;
  Wide<T> best = 0;
#pragma unroll 1
  for (u64 first = 0; first < bag.len; first += N) {
    Offsets at[N];
    u64 place[N];
    T candidate[N] = {};
#pragma unroll
    for (int i = 0; i < N; i++) at[i] = bag.member(p.bags, lesser(first + i, bag.len - 1));  // a repeat never wins
    bag.resolve(p.bags, at, place);
#pragma unroll
    for (int i = 0; i < N; i++) {
      if (place[i] != kNowhere<u64>) candidate[i] = load(table + place[i]);
    }
#pragma unroll
    for (int i = 0; i < N; i++) {
      const Wide<T> x = widen(candidate[i]);
      const bool beats = best == best && bitCast<B>(extreme(true, best, x)) != bitCast<B>(best);
      if (place[i] != kNowhere<u64> && (winner == kNowhere<u64> || beats)) {
        winner = bag.first + first + i;
        best = x;
      }
    }
  }
  p.winners[threadInGrid()] = winner;
}

#define WINNERS(T) KERNEL(winners_##T, WinnersParams, kThreads, 4, findWinners<T>)
FOR_EACH_FLOAT(WINNERS)

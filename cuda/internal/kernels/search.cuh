// Searches for the first position in [low, high) that passes a test, which all later ones pass too.
// They return high if there is none. With any other test they still end inside [low, high].
#pragma once

#include "common.cuh"

template <class U, class Test>
DEVICE U firstWhere(U low, U high, Test passes) {
#pragma unroll 1
  while (low < high) {
    const U middle = low + (high - low) / 2;
    if (passes(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

// firstWhereInWarp is for a whole warp, with the same arguments in each lane. It waits
// for memory once for every five bits of the distance.
template <class U, class Test>
DEVICE U firstWhereInWarp(U low, U high, Test passes) {
#pragma unroll 1
  while (low < high) {
    const U step = (high - low - 1) / kWarp + 1, probe = low + (laneId() + 1) * step - 1;
    const u32 votes = __ballot_sync(kAllLanes, probe >= high || passes(probe));
    if (!votes) return high;
    low += (__ffs(votes) - 1) * step;
    high = lesser<U>(low + step - 1, high);
  }
  return low;
}

// nextWhereInWarp is firstWhereInWarp for a position that is likely to be near low.
template <class U, class Test>
DEVICE U nextWhereInWarp(U low, U high, Test passes) {
  const U probe = low + laneId();
  const u32 votes = __ballot_sync(kAllLanes, probe >= high || passes(probe));
  return votes ? low + __ffs(votes) - 1 : firstWhereInWarp<U>(low + kWarp, high, passes);
}

// countAtMost is for a whole warp, whose lanes hold rising values. It returns how many
// of those, but for the last, are at most the caller's limit.
DEVICE u32 countAtMost(u32 value, u32 limit) {
  u32 count = 0;
#pragma unroll
  for (u32 step = kWarp / 2; step; step /= 2)
    count += __shfl_sync(kAllLanes, value, count + step - 1) <= limit ? step : 0;
  return count;
}

// The keys by which an index's entries are sorted: the places that they pick.
#pragma once

#include "index.cuh"

template <class U>
constexpr int kKeysAtOnce = sizeof(U) == 4 ? 8 : 4;

struct Keys {
  u64 first, count;  // the entries to sort
  u64 lowest, span;  // the places to sort; others, and skipped entries, get the key `nowhere`
  u64 nowhere;
  Index index;
  Walk entries;  // dst is the batch's part of the place

  // read makes the keys of a thread, `step` apart. Beyond the last, it repeats that.
  template <class U, int N>
  DEVICE void read(u32 from, u32 (&key)[N], u32 step = kThreads) const {
    U entry[N], place[N];
    At<U> at[N];
    spaced<U>(entry, first + from, step, first + count - 1);
    locate(entries, entry, at);
    resolveEntries(index, entry, at, place);
#pragma unroll
    for (int i = 0; i < N; i++) {
      const U offset = place[i] + at[i].dst - U(lowest);
      key[i] = place[i] != kNowhere<U> && offset < U(span) ? u32(offset) : u32(nowhere);
    }
  }
};

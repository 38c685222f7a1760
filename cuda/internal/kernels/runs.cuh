// What the sort hands to the row scatter.
#pragma once

#include "common.cuh"

// A Run is the sorted entries that share a key.
struct alignas(16) Run {
  u32 key, start, len;
};

// Runs are listed in tiers, longest first, so that the longest start first.
constexpr int kTiers = 4;

struct Runs {
  u32* counts;  // one for each tier, zero at the start
  Run* lists[kTiers];
  u8* touched;  // if not null, 1 for each key that has a run, zero at the start
};

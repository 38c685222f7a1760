// Cutting sorted keys up, into runs or into groups of places.
#include "index.cuh"
#include "runs.cuh"

struct FindRunsParams {
  const Status* status;  // after a bad entry, equal keys may lie apart and overfill the lists
  const u32* crowded;    // unless this is null, runs are wanted only if it is set
  RunsParams runs;
};

DEVICE void findRuns(const FindRunsParams& p) {
  if (!hasFailed(p.status) && (!p.crowded || load(p.crowded))) listRunsFrom(p.runs, blockIdx.x, gridDim.x);
}

// BoundsParams describe keys in groups of 2^shift. The groups are in order once
// their numbers are rotated right by `turn` bits, so group g + 2^turn follows g.
struct BoundsParams {
  const u32* keys;
  u32* bounds;  // where each group starts
  u32 count, groups;
  u32 shift, turn;
};

DEVICE void findBounds(const BoundsParams& p) {
  const auto order = [&](u32 group) { return __funnelshift_r(group, group, p.turn); };
  const u64 group = threadInGrid();
  if (group >= p.groups) return;
  p.bounds[group] = firstWhere(p.keys, 0, p.count, [&](u32 key) { return order(key >> p.shift) >= order(group); });
}

KERNEL(cut_runs, FindRunsParams, kThreads, 8, findRuns)
KERNEL(cut_bounds, BoundsParams, kThreads, 4, findBounds)

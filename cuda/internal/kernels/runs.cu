// Dividing sorted keys into runs, or into buckets of places.
#include "index.cuh"
#include "runs.cuh"

struct ListParams {
  const Status* status;  // after a bad entry, equal keys may lie apart and overfill the lists
  const u32* skewed;     // unless this is null, runs are wanted only if it is set
  RunsParams runs;
};

DEVICE void list(const ListParams& p) {
  if (!hasFailed(p.status) && (!p.skewed || load(p.skewed))) listRunsFrom(p.runs, blockIdx.x, gridDim.x);
}

// BoundsParams describe keys in buckets of 2^shift. The buckets are in order once their
// numbers are rotated right by `rotation` bits, so bucket b + 2^rotation follows b.
struct BoundsParams {
  const u32* keys;
  u32* bounds;  // where each bucket starts
  u32 count, buckets;
  u32 shift, rotation;
};

DEVICE void findBounds(const BoundsParams& p) {
  const auto order = [&](u32 bucket) { return __funnelshift_r(bucket, bucket, p.rotation); };
  const u64 bucket = threadInGrid();
  if (bucket >= p.buckets) return;
  p.bounds[bucket] = firstWhere(0u, p.count, [&](u32 i) { return order(p.keys[i] >> p.shift) >= order(bucket); });
}

// findFewBounds gives each bucket a warp, which waits for memory a fifth as often.
DEVICE void findFewBounds(const BoundsParams& p) {
  const auto order = [&](u32 bucket) { return __funnelshift_r(bucket, bucket, p.rotation); };
  const u32 bucket = threadInGrid() / kWarp;
  if (bucket >= p.buckets) return;
  const u32 start = firstWhereInWarp(0u, p.count, [&](u32 i) { return order(p.keys[i] >> p.shift) >= order(bucket); });
  if (laneId() == 0) p.bounds[bucket] = start;
}

KERNEL(runs_list, ListParams, kThreads, 6, list)
KERNEL(runs_bounds, BoundsParams, kThreads, 4, findBounds)
KERNEL(runs_few_bounds, BoundsParams, kThreads, 4, findFewBounds)

// The results of Group and Unique, from a sorted index.
#include "index.cuh"
#include "search.cuh"

// Sorted is an index in the order of its values. A skipped or bad one counts as the bound.
struct Sorted {
  const void* values;
  u64 wide;  // they have 64 bits, and not 32
  const u32* order;
  u64 count, bound;

  DEVICE u64 operator[](u64 i) const {
    return wide ? load(static_cast<const u64*>(values) + i) : load(static_cast<const u32*>(values) + i);
  }

  DEVICE bool startsRun(u64 i) const { return (*this)[i] < bound && (i == 0 || (*this)[i] != (*this)[i - 1]); }
};

// Values that are too large for one sort's keys are sorted several times, from their low bits up.
struct BitsParams {
  IntegerResult bits;
  const u32* order;  // of the entries so far, or null
  u64 shift, mask;
  Index index;
  Walk entries;
};

DEVICE void takeBits(const BitsParams& p) {
  const u64 i = threadInGrid();
  if (i >= p.entries.count) return;
  const u64 entry[1] = {p.order ? p.order[i] : i};
  u64 value[1];
  Offsets at[1];
  locate(p.entries, entry, at);
  resolveEntries(p.index, entry, at, value);
  p.bits.store(i, lesser(value[0], p.index.coords[0].bound) >> p.shift & p.mask);
}

struct GroupParams {
  IntegerResult order, place, offsets;
  Sorted sorted;
};

DEVICE void writeGroups(const GroupParams& p) {
  const Sorted& sorted = p.sorted;
#pragma unroll 1
  for (u64 i = threadInGrid(); i < sorted.count; i += threadsInGrid()) {
    const u32 entry = load(sorted.order + i);
    const bool skipped = sorted[i] >= sorted.bound;
    p.order.store(i, skipped ? -1 : i64(entry));
    p.place.store(entry, skipped ? -1 : i64(i));
  }
  // The last threads come first here, since those have had the least to do.
#pragma unroll 1
  for (u64 value = threadsInGrid() - 1 - threadInGrid(); value <= sorted.bound; value += threadsInGrid()) {
    p.offsets.store(value, firstWhere<u32>(0, sorted.count, [&](u32 i) { return sorted[i] >= value; }));
  }
}

// Each block takes a stretch of the sorted entries. One launch counts the runs that start
// in each stretch, and the next numbers them.
struct UniqueParams {
  IntegerResult values, inverse, count;
  u64 capacity;  // of values
  u32* runs;     // for each block
  u64 stretch;   // a multiple of kThreads
  Sorted sorted;
};

DEVICE void countRuns(const UniqueParams& p) {
  const u64 first = blockIdx.x * p.stretch, end = lesser(first + p.stretch, p.sorted.count);
  u32 runs = 0;
#pragma unroll 4
  for (u64 i = first + threadIdx.x; i < end; i += kThreads) runs += p.sorted.startsRun(i);
  runs += sumBefore(runs);
  if (threadIdx.x == kThreads - 1) p.runs[blockIdx.x] = runs;
}

DEVICE void writeUnique(const UniqueParams& p) {
  __shared__ u64 totals;  // the runs of all blocks, above those of earlier ones
  u64 sums = 0;
  for (u32 block = threadIdx.x; block < gridDim.x; block += kThreads) {
    sums += load(p.runs + block) * (1ull << 32 | (block < blockIdx.x));
  }
  sums += sumBefore(sums);
  if (threadIdx.x == kThreads - 1) totals = sums;
  __syncthreads();
  const u32 distinct = totals >> 32;
  if (threadInGrid() == 0) p.count.store(0, distinct);
  for (u64 i = distinct + threadInGrid(); i < p.capacity; i += threadsInGrid()) p.values.store(i, -1);

  const u64 end = lesser((blockIdx.x + 1) * p.stretch, p.sorted.count);
  u32 earlier = u32(totals);
#pragma unroll 1
  for (u64 first = blockIdx.x * p.stretch; first < end; first += kThreads) {
    const u64 i = first + threadIdx.x;
    const u32 starts = i < end && p.sorted.startsRun(i);
    const i64 run = i64(earlier + sumBefore(starts) + starts) - 1;
    if (starts) p.values.store(run, p.sorted[i]);
    if (i < end) p.inverse.store(load(p.sorted.order + i), p.sorted[i] < p.sorted.bound ? run : -1);
    earlier += __syncthreads_count(starts);
  }
}

KERNEL(group_bits, BitsParams, kThreads, 4, takeBits)
KERNEL(group_write, GroupParams, kThreads, 6, writeGroups)
KERNEL(group_count_runs, UniqueParams, kThreads, 6, countRuns)
KERNEL(group_write_unique, UniqueParams, kThreads, 6, writeUnique)

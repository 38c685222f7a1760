// What the gradient of bags must know before it scatters: which bag owns each entry,
// which row of the matrix the entry picks, and how many entries each bag counts.
#include "bags.cuh"
#include "search.cuh"

constexpr u32 kOwnersPerWarp = 4 * kWarp;

struct OwnersParams {
  IntegerResult owners;  // for each entry; may be null, as may the next two
  IntegerResult rows;    // for each entry: -1 if it is skipped or ignored
  void* counts;          // for each bag, as floats
  u32 doubleCounts;      // they are f64, and not f32
  u32 checksIndex;       // which rows need
  u64 entries;
  Divisor members;
  Bags bags;
};

// describeEntry writes and checks what there is to know of one entry.
DEVICE void describeEntry(const OwnersParams& p, u64 entry, u64 bag, u64 at, bool ignored) {
  if (p.owners.values) p.owners.store(entry, bag);
  if (!p.checksIndex) return;
  u64 row = kNowhere<u64>;
  if (!ignored) {
    const i64 value = p.bags.index.values[at];
    const Table<u64> table(p.bags, bag);
    row = table.rowOf(p.bags.index, value);
    table.inspect(p.bags.index, value, entry);
  }
  if (p.rows.values) p.rows.store(entry, row);
}

// describeEntries gives a warp some consecutive entries. It narrows down their bags
// together, so that each lane has only a few offsets to search.
DEVICE void describeEntries(const OwnersParams& p, u64 first) {
  const Boundaries& offsets = p.bags.offsets;
  const u64 end = lesser(first + kOwnersPerWarp, p.entries);
  const auto endsAfter = [&](u64 entry) { return [&, entry](u64 bag) { return offsets[bag + 1] > i64(entry); }; };
  u64 low = 0, high = 0;
  if (offsets.present()) {
    low = firstWhereInWarp<u64>(0, p.bags.count, endsAfter(first));
    high = nextWhereInWarp<u64>(low, p.bags.count, endsAfter(end - 1));
  }
#pragma unroll 1
  for (u64 entry = first + laneId(); entry < end; entry += kWarp) {
    u64 bag, member = entry;
    bool ignored = false;
    if (offsets.present()) {
      low = bag = firstWhere<u64>(low, high, endsAfter(entry));
      ignored = bag == p.bags.count || i64(entry) < offsets[0];
    } else {
      bag = divide(entry, p.members, member);
    }
    describeEntry(p, entry, ignored ? 0 : bag, bag * p.bags.perBag.index + member * p.bags.perMember.index, ignored);
  }
}

DEVICE void storeCount(const OwnersParams& p, u64 bag, u64 count) {
  if (p.doubleCounts) {
    static_cast<double*>(p.counts)[bag] = count;
  } else {
    static_cast<float*>(p.counts)[bag] = count;
  }
}

// countUnskipped gives a bag to a warp.
DEVICE void countUnskipped(const OwnersParams& p, u64 b) {
  const Bag<u64> bag(p.bags, b);
  u64 count = 0;
#pragma unroll 4
  for (u64 m = laneId(); m < bag.len; m += kWarp) {
    count += p.bags.index.values[bag.member(p.bags, m).index] != p.bags.index.skip;
  }
#pragma unroll
  for (u32 distance = 1; distance < kWarp; distance *= 2) count += __shfl_xor_sync(kAllLanes, count, distance);
  if (laneId() == 0) storeCount(p, b, count);
}

DEVICE void findOwners(const OwnersParams& p) {
  if (!p.bags.admit()) return;
  const u64 warp = threadInGrid() / kWarp, warps = threadsInGrid() / kWarp;
#pragma unroll 1
  for (u64 first = warp * kOwnersPerWarp; first < p.entries; first += warps * kOwnersPerWarp) describeEntries(p, first);
  if (!p.counts) return;
  if (p.bags.index.hasSkip) {
#pragma unroll 1
    for (u64 b = warp; b < p.bags.count; b += warps) countUnskipped(p, b);
  } else {
#pragma unroll 1
    for (u64 b = threadInGrid(); b < p.bags.count; b += threadsInGrid()) storeCount(p, b, Bag<u64>(p.bags, b).len);
  }
}

KERNEL(owners_find, OwnersParams, kThreads, 6, findOwners)

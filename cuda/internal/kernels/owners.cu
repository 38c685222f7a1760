// What the gradient of bags must know before it scatters: which bag owns each entry,
// which row of the matrix the entry picks, and how many entries each bag counts.
#include "bags.cuh"
#include "search.cuh"

constexpr u32 kOwnersPerLane = 4, kOwnersPerWarp = kOwnersPerLane * kWarp;

struct OwnersParams {
  IntegerResult owners;  // for each entry; may be null, as may the next two
  IntegerResult rows;    // for each entry: -1 if it is skipped or ignored
  void* counts;          // for each bag, as floats
  u32 doubleCounts;      // they are f64, and not f32
  u32 checksIndex;       // which rows need
  u64 entries;
  u64 stretch;  // the entries of each warp
  Divisor members;
  u64 byRow;  // owners and counts number the bags as the rows of a [B,T,D] matrix
  Bags bags;

  DEVICE u64 numberOf(u64 bag) const {
    if (!byRow) return bag;
    u64 b;
    const u64 table = divide(bag, bags.rows.perTable, b);
    return b * bags.firstRows.parts + table;
  }
};

// A Member is an entry and its bag.
struct Member {
  u64 entry, bag, at;  // at is its offset in the index
  bool real, ignored;
};

// describe writes and checks what there is to know of some entries.
DEVICE void describe(const OwnersParams& p, const Member (&member)[kOwnersPerLane]) {
  i64 value[kOwnersPerLane] = {};
#pragma unroll
  for (u32 i = 0; i < kOwnersPerLane; i++) {
    const Member& m = member[i];
    if (m.real && p.owners.values) p.owners.store(m.entry, m.ignored ? 0 : p.numberOf(m.bag));
    if (m.real && p.checksIndex && !m.ignored) value[i] = p.bags.index.values[m.at];
  }
  if (!p.checksIndex) return;
#pragma unroll
  for (u32 i = 0; i < kOwnersPerLane; i++) {
    const Member& m = member[i];
    u64 row = kNowhere<u64>;
    if (m.real && !m.ignored) {
      const Table<u64> table(p.bags, m.bag);
      row = table.rowOf(p.bags.index, value[i]);
      table.inspect(p.bags.index, value[i], m.entry);
    }
    if (m.real && p.rows.values) p.rows.store(m.entry, row);
  }
}

// describeEven is for a warp, and the entries [first, end) of bags that all have one length.
DEVICE void describeEven(const OwnersParams& p, u64 first, u64 end) {
#pragma unroll 1
  for (; first < end; first += kOwnersPerWarp) {
    Member member[kOwnersPerLane];
#pragma unroll
    for (u32 i = 0; i < kOwnersPerLane; i++) {
      u64 m;
      const u64 entry = first + i * kWarp + laneId(), bag = divide(entry, p.members, m);
      member[i] = {entry, bag, bag * p.bags.perBag.index + m * p.bags.perMember.index, entry < end, false};
    }
    describe(p, member);
  }
}

// describeRagged is the same for bags with offsets. The lanes hold the ends of the next
// bags, and each finds the bags of its entries among those.
DEVICE void describeRagged(const OwnersParams& p, u64 first, u64 end) {
  const Boundaries& offsets = p.bags.offsets;
  const auto endsLater = [&](u64 bag) { return offsets[bag + 1] > i64(first); };
  const i64 start = offsets[0];
  u64 low = firstWhereInWarp<u64>(0, p.bags.count, endsLater);
#pragma unroll 1
  while (first < end) {
    low = nextWhereInWarp<u64>(low, p.bags.count, endsLater);
    const u32 bagEnd = low + laneId() < p.bags.count ? lesser<u64>(offsets[low + laneId() + 1] - first, ~0u) : ~0u;
    // Bad offsets must not keep this from ending.
    const u32 covered =
        lesser<u64>(lesser(__shfl_sync(kAllLanes, bagEnd, kWarp - 1) - 1, kOwnersPerWarp - 1) + 1, end - first);
    Member member[kOwnersPerLane];
#pragma unroll
    for (u32 i = 0; i < kOwnersPerLane; i++) {
      const u32 n = i * kWarp + laneId();
      const u64 entry = first + n, bag = low + countAtMost(bagEnd, n);
      member[i] = {entry, bag, entry * p.bags.perMember.index, n < covered, bag >= p.bags.count || i64(entry) < start};
    }
    describe(p, member);
    low += __popc(__ballot_sync(kAllLanes, bagEnd <= covered));
    first += covered;
  }
}

DEVICE void storeCount(const OwnersParams& p, u64 bag, u64 count) {
  if (p.doubleCounts) {
    static_cast<double*>(p.counts)[p.numberOf(bag)] = count;
  } else {
    static_cast<float*>(p.counts)[p.numberOf(bag)] = count;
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
  if (const u64 first = warp * p.stretch, end = lesser(first + p.stretch, p.entries); first < end) {
    p.bags.offsets.present() ? describeRagged(p, first, end) : describeEven(p, first, end);
  }
  if (!p.counts) return;
  if (p.bags.index.hasSkip) {
#pragma unroll 1
    for (u64 b = warp; b < p.bags.count; b += warps) countUnskipped(p, b);
  } else {
#pragma unroll 1
    for (u64 b = threadInGrid(); b < p.bags.count; b += threadsInGrid()) storeCount(p, b, Bag<u64>(p.bags, b).len);
  }
}

KERNEL(owners_find, OwnersParams, kThreads, 4, findOwners)

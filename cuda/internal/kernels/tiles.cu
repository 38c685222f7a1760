// Scatters of single elements and narrow rows, which gather their results in shared
// memory. Each element of an entry's slice is an item. Items and their offsets are
// counted in 32 bits.
#include "target.cuh"

constexpr u32 kTileWarps = 4, kTileThreads = kTileWarps * kWarp;
constexpr u32 kTileBytes = 8 << 10;
constexpr int kSteps = 8;  // warps' worth of items in flight
constexpr u32 kNoSlot = ~0u;
constexpr u32 kLineWords = 32;  // in a cache line

// A warp owns a tile of consecutive elements of the table, and reads every item that
// may land there. Those come either from the sort, or straight from an index whose
// batches already divide them: then a group of lines is cut into one or more tiles.
struct TilesParams {
  Target dst;
  const void* src;
  const Status* status;
  u32 tiles;
  u32 slots;    // in a tile
  u32 dense;    // elements are neighbours in dst
  u32 aligned;  // and tiles start at whole vectors, of the terms' type
  u32 clear;
  Combiner combiner;
  Weights weights;
  Ragged ragged;

  // From the sort, or null.
  const u32 *keys, *payloads, *bounds;
  const u32* skewed;  // if set, the tiles leave every entry to the scatter of rows
  Divisor width;      // of a slice
  u32 nextTile;       // how much higher the number of the tile is whose entries come next
  u32 payloadsAreTerms;

  // Without the sort.
  u32 linePlaces, groupEntries, groupPlaces;
  Divisor groupTiles, lineEntries;
  Index index;

  Walk items;  // extra is the stride of the weights
  Walk elements;
};

template <class T>
struct Tile {
  Wide<T>* values;
  u32* touched;  // a bit for each slot; without clear, the others hold nothing
  u64 origin;    // the first slot's element
  u32 slots;
};

DEVICE u64 offsetOf(const TilesParams& p, u64 element) { return p.dense ? element : locate(p.elements, element).dst; }

// chain combines the terms of `lanes`, which differ from lane to lane, in order.
template <class W>
DEVICE W chain(const Combiner& combiner, W value, W term, u32 lanes) {
  if (combiner.op == kAdd && __any_sync(kAllLanes, __popc(lanes) > 8)) {
    // Visiting every lane is quicker here, since no shuffle waits for a vote.
#pragma unroll 1
    for (u32 first = 0; first < kWarp; first += 8, lanes >>= 8) {
#pragma unroll
      for (u32 i = 0; i < 8; i++) {
        const W next = __shfl_sync(kAllLanes, term, first + i);
        if (lanes & 1 << i) value += next;
      }
    }
    return value;
  }
#pragma unroll 1
  do {
    const W next = __shfl_sync(kAllLanes, term, __ffs(lanes) - 1);
    if (lanes) value = combined(combiner, value, next);
    lanes &= lanes - 1;
  } while (__any_sync(kAllLanes, lanes));
  return value;
}

// step applies one item from each lane.
//
// Each lane swaps a mark for its slot's value, so one that gets the mark back has
// met another; a value that looks like the mark only costs time. Lanes that meet
// learn of each other by flipping their bits in the mark, and the first acts for all.
template <class W>
DEVICE void step(const Combiner& combiner, W* values, u32 slot, W term) {
  using B = Bits<sizeof(W)>;
  constexpr B kMark = ~B(0) - 0x5eaf;
  B* cell = reinterpret_cast<B*>(values) + slot;
  bool writes = slot != kNoSlot;
  const B old = writes ? atomicExch(cell, kMark) : 0;
  const u32 met = __ballot_sync(kAllLanes, old == kMark);
  W value = combined(combiner, bitCast<W>(old), term);
  __syncwarp();
  if (met) {
    if (writes) atomicXor(reinterpret_cast<u32*>(cell), 1u << laneId());
    __syncwarp();
    const u32 peers = writes ? u32(*cell ^ kMark) : 0, holder = peers & ~met;
    const B start = __shfl_sync(kAllLanes, old, __ffs(holder ? holder : peers) - 1);
    writes &= !(peers & lanesBelow());
    value = chain(combiner, combined(combiner, bitCast<W>(start), term), term, writes ? peers & (peers - 1) : 0);
    __syncwarp();
  }
  if (writes) values[slot] = value;
  __syncwarp();
}

// admit gives their starting values to the slots that no earlier item has picked.
template <class T>
DEVICE void admit(const TilesParams& p, const Tile<T>& tile, const u32 (&slot)[kSteps]) {
  bool fresh[kSteps];
  Wide<T> start[kSteps];
#pragma unroll
  for (int i = 0; i < kSteps; i++) {
    const u32 bit = 1u << slot[i] % 32;
    fresh[i] = slot[i] != kNoSlot && !(atomicOr(&tile.touched[slot[i] / 32], bit) & bit);
    start[i] = startValue<T>(p.combiner);
  }
  if (p.combiner.fromTable) {
    u64 at[kSteps];
#pragma unroll
    for (int i = 0; i < kSteps; i++) at[i] = offsetOf(p, tile.origin + slot[i]);
    p.dst.visit<T>([&](auto* dst) {
#pragma unroll
      for (int i = 0; i < kSteps; i++) {
        if (fresh[i]) start[i] = widen(dst[at[i]]);
      }
    });
  }
#pragma unroll
  for (int i = 0; i < kSteps; i++) {
    if (fresh[i]) tile.values[slot[i]] = start[i];
  }
  __syncwarp();
}

template <class T>
DEVICE void steps(const TilesParams& p, const Tile<T>& tile, const u32 (&slot)[kSteps], const Wide<T> (&term)[kSteps]) {
  if (!p.clear) admit(p, tile, slot);
  if (p.combiner.op == kAdd) {
#pragma unroll
    for (int i = 0; i < kSteps; i++) step(Combiner{kAdd}, tile.values, slot[i], term[i]);
    return;
  }
#pragma unroll 1
  for (int i = 0; i < kSteps; i++) step(p.combiner, tile.values, element(slot, i), element(term, i));
}

template <class T>
DEVICE void readTerms(const TilesParams& p, const At<u32> (&at)[kSteps], Wide<T> (&term)[kSteps]) {
#pragma unroll
  for (int i = 0; i < kSteps; i++) term[i] = widen(load(static_cast<const T*>(p.src) + at[i].src));
}

template <class T>
DEVICE void weigh(const TilesParams& p, const u32 (&item)[kSteps], Wide<T> (&term)[kSteps]) {
  if (!kIsFloat<T> || !p.weights.values) return;
  At<u32> at[kSteps];
  locate(p.items, item, at);
#pragma unroll
  for (int i = 0; i < kSteps; i++) term[i] *= weightAt<T>(p.weights, at[i].extra);
}

// readSorted reads the items of the sorted entries from `first` on.
template <class T>
DEVICE void readSorted(const TilesParams& p, const Tile<T>& tile, u32 first, u32 end, u32 (&slot)[kSteps],
                       Wide<T> (&term)[kSteps]) {
  const u32 width = p.width.len;
  u32 position[kSteps], item[kSteps];
  spaced(position, first, kWarp, end - 1);
#pragma unroll
  for (int i = 0; i < kSteps; i++) {
    u32 column;
    const u32 sorted = divide(position[i], p.width, column), key = load(p.keys + sorted);
    slot[i] = first + i * kWarp < end ? key * width + column - u32(tile.origin) : kNoSlot;
    item[i] = load(p.payloads + sorted) * width + column;
  }
  if (p.payloadsAreTerms) {
#pragma unroll
    for (int i = 0; i < kSteps; i++) term[i] = widen(bitCast<T>(Bits<sizeof(T)>(item[i])));
    return;
  }
  At<u32> at[kSteps];
  locate(p.items, item, at);
  readTerms<T>(p, at, term);
  weigh<T>(p, item, term);
}

// readDirect reads a group's entries from `first` on. The tile starts `skipped`
// places into the group.
template <class T>
DEVICE void readDirect(const TilesParams& p, const Tile<T>& tile, u32 start, u32 first, u32 end, u32 skipped,
                       u32 (&slot)[kSteps], Wide<T> (&term)[kSteps]) {
  u32 entry[kSteps];
  At<u32> at[kSteps];
  spaced(entry, start + first, kWarp, start + end - 1);
  locate(p.items, entry, at);
  readTerms<T>(p, at, term);
  resolveEntries(p.index, entry, at, slot);
  weigh<T>(p, entry, term);
  if (p.groupPlaces != p.linePlaces) {
#pragma unroll
    for (int i = 0; i < kSteps; i++) {
      u32 unused;
      if (slot[i] != kNowhere<u32>) slot[i] += divide(first + i * kWarp, p.lineEntries, unused) * p.linePlaces;
    }
  }
#pragma unroll
  for (int i = 0; i < kSteps; i++) {
    slot[i] = first + i * kWarp < end && slot[i] - skipped < tile.slots ? slot[i] - skipped : kNoSlot;
  }
}

// fetchRowEnds prepares the ragged rows that start in a tile.
template <class T>
DEVICE void fetchRowEnds(const TilesParams& p, const Tile<T>& tile) {
  const u64 width = p.ragged.width;
  if (!width) return;
  u64 column;
  divide(tile.origin, p.ragged.positions, column);
#pragma unroll 1
  for (u64 slot = (column ? width - column : 0) + laneId() * width; slot < tile.slots; slot += kWarp * width) {
    const u64 at = offsetOf(p, tile.origin + slot);
    p.dst.visit<T>([&](auto* dst) { fetchEnds(dst + at, width); });
  }
}

template <class T>
DEVICE void writeTile(const TilesParams& p, const Tile<T>& tile) {
  constexpr int V = 16 / sizeof(Wide<T>);
  u32 done = 0;
  if (p.clear && p.aligned) {
    done = tile.slots / V * V;
    Pack<T, V>* dst = reinterpret_cast<Pack<T, V>*>(static_cast<T*>(p.dst.values) + tile.origin);
#pragma unroll 4
    for (u32 i = laneId(); i < tile.slots / V; i += kWarp) {
      const auto values = reinterpret_cast<const Pack<Wide<T>, V>*>(tile.values)[i];
      Pack<T, V> pack;
#pragma unroll
      for (int v = 0; v < V; v++) pack.at[v] = narrow<T>(values.at[v]);
      storeResult(dst + i, pack);
    }
  }
#pragma unroll 1
  for (u32 slot = done + laneId(); slot < tile.slots; slot += kWarp) {
    if (p.clear || tile.touched[slot / 32] >> slot % 32 & 1) {
      const u64 at = offsetOf(p, tile.origin + slot);
      p.dst.visit<T>([&](auto* dst) { storeNarrowed(dst + at, tile.values[slot]); });
    }
  }
}

template <class T, bool Sorted>
DEVICE void scatterTiles(const TilesParams& p) {
  constexpr u32 kMaxSlots = kTileBytes / sizeof(Wide<T>);
  __shared__ uint4 values[kTileWarps][kTileBytes / 16];
  __shared__ u32 touched[kTileWarps][kMaxSlots / 32];
  const u32 warp = warpId();
  const u32 t = blockIdx.x * kTileWarps + warp;
  // A direct scatter that clears is the first to read its index, and may fail while it runs.
  if (t >= p.tiles || ((Sorted || !p.clear) && hasFailed(p.status))) return;

  Tile<T> tile = {reinterpret_cast<Wide<T>*>(values[warp]), touched[warp], u64(t) * p.slots, p.slots};
  u32 start = 0, skipped = 0, first = 0, end;
  if constexpr (Sorted) {
    start = load(p.bounds + t);
    end = load(p.bounds + t + p.nextTile);
    if (load(p.skewed)) end = start;
    if (const u32 ahead = start + laneId() * kLineWords; ahead < end) {
      prefetch(p.keys + ahead);
      prefetch(p.payloads + ahead);
    }
    first = start * u32(p.width.len);
    end *= u32(p.width.len);
  } else {
    const u32 group = divide(t, p.groupTiles, skipped);
    skipped *= p.slots;
    start = group * p.groupEntries;
    end = lesser(p.groupEntries, u32(p.items.count) - start);
    tile.origin = u64(group) * p.groupPlaces + skipped;
    tile.slots = lesser(tile.slots, p.groupPlaces - skipped);
  }
  tile.slots = lesser<u64>(tile.slots, p.elements.count - tile.origin);

  if (p.clear) {
    fetchRowEnds(p, tile);
#pragma unroll 4
    for (u32 i = laneId(); i < (tile.slots * u32(sizeof(Wide<T>)) + 15) / 16; i += kWarp) values[warp][i] = {};
  } else {
    if (first == end) return;
    for (u32 i = laneId(); i < kMaxSlots / 32; i += kWarp) tile.touched[i] = 0;
  }
  __syncwarp();
#pragma unroll 1
  for (; first < end; first += kSteps * kWarp) {
    u32 slot[kSteps];
    Wide<T> term[kSteps];
    if constexpr (Sorted) {
      readSorted(p, tile, first + laneId(), end, slot, term);
    } else {
      readDirect(p, tile, start, first + laneId(), end, skipped, slot, term);
    }
    steps(p, tile, slot, term);
  }
  writeTile(p, tile);
}

#define TILES(T)                                                                 \
  KERNEL(tiles_direct_##T, TilesParams, kTileThreads, 6, scatterTiles<T, false>) \
  KERNEL(tiles_sorted_##T, TilesParams, kTileThreads, 6, scatterTiles<T, true>)
FOR_EACH_NUMBER(TILES)

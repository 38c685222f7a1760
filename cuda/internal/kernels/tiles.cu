// Scatters of single elements, which gather their results in shared memory.
#include "arithmetic.cuh"
#include "index.cuh"
#include "lines.cuh"

constexpr u32 kTileWarps = 4;
constexpr int kSlotBits = 11;
constexpr u32 kTileBytes = 8 << 10;
constexpr int kSteps = 8;  // warps' worth of entries in flight
constexpr u32 kNoSlot = ~0u;

// A warp owns a tile of consecutive places, and reads every entry that may land
// there. Those come either from the sort, or straight from an index whose batches
// already divide them: then a group of lines is cut into one or more tiles.
struct TilesParams {
  void* dst;
  const void* src;
  const Status* status;
  u64 tiles;
  u32 slots;  // in a tile
  u32 dense;  // places are neighbours in dst: 1, or 2 if tiles are also aligned
  u32 clear;
  u32 payloadsAreTerms;
  Combiner combiner;
  Weights weights;
  const u32 *keys, *payloads, *bounds;  // from the sort, or null
  Divisor groupTiles;
  u64 groupEntries, groupPlaces;
  Divisor lineEntries;
  u64 linePlaces;
  Index index;
  Walk entries;  // extra is the stride of the weights
  Walk places;
};

template <class T>
struct Tile {
  Wide<T>* values;
  u32* touched;  // a bit for each slot; without clear, the others hold nothing
  u64 origin;    // the first slot's place
  u32 slots;
};

template <class T>
DEVICE T* elementAt(const TilesParams& p, u64 place) {
  return static_cast<T*>(p.dst) + (p.dense ? place : locate(p.places, place).dst);
}

// chain combines the terms of `lanes`, which differ from lane to lane, in order.
template <class W>
DEVICE W chain(const Combiner& combiner, W value, W term, u32 lanes) {
  if (!__any_sync(kAllLanes, lanes)) return value;
  if (combiner.op == kAdd && __any_sync(kAllLanes, __popc(lanes) > 4)) {
    // Visiting every lane is quicker here, since no shuffle waits for a vote.
#pragma unroll 8
    for (u32 lane = 0; lane < kWarp; lane++) {
      const W next = __shfl_sync(kAllLanes, term, lane);
      if (lanes >> lane & 1) value += next;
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

// step applies one entry from each lane. The first lane on a slot does so for all.
template <class T>
DEVICE void step(const TilesParams& p, const Tile<T>& tile, u32 slot, Wide<T> term) {
  const u32 live = __ballot_sync(kAllLanes, slot != kNoSlot);
  if (!live) return;
  const u32 peers = equalLanes<kSlotBits>(slot) & live;
  const bool leads = slot != kNoSlot && !(peers & lanesBelow());
  Wide<T> value = {};
  if (leads) {
    const u32 bit = 1u << slot % 32;
    if (p.clear || atomicOr(&tile.touched[slot / 32], bit) & bit) {
      value = tile.values[slot];
    } else {
      value = p.combiner.fromTable ? widen(*elementAt<T>(p, tile.origin + slot)) : startValue<T>(p.combiner);
    }
  }
  value = chain(p.combiner, combined(p.combiner, value, term), term, leads ? peers & (peers - 1) : 0);
  if (leads) tile.values[slot] = value;
  __syncwarp();
}

template <class T>
DEVICE void readTerms(const TilesParams& p, const u64 (&entry)[kSteps], Wide<T> (&term)[kSteps]) {
  Offsets at[kSteps];
  locate(p.entries, entry, at);
#pragma unroll
  for (int i = 0; i < kSteps; i++) term[i] = widen(load(static_cast<const T*>(p.src) + at[i].src));
  if constexpr (kIsFloat<T>) {
    if (!p.weights.values) return;
    locate(p.entries, entry, at);
#pragma unroll
    for (int i = 0; i < kSteps; i++) term[i] *= weightAt<T>(p.weights, at[i].extra);
  }
}

template <class T>
DEVICE void readSorted(const TilesParams& p, const Tile<T>& tile, u32 first, u32 end, u32 (&slot)[kSteps],
                       Wide<T> (&term)[kSteps]) {
  u64 payload[kSteps];
#pragma unroll
  for (int i = 0; i < kSteps; i++) {
    const u32 at = lesser(first + i * kWarp, end - 1);
    slot[i] = load(p.keys + at);
    payload[i] = load(p.payloads + at);
  }
#pragma unroll
  for (int i = 0; i < kSteps; i++) slot[i] = first + i * kWarp < end ? slot[i] - u32(tile.origin) : kNoSlot;
  if constexpr (sizeof(T) == 4) {
    if (p.payloadsAreTerms) {
#pragma unroll
      for (int i = 0; i < kSteps; i++) term[i] = bitCast<T>(u32(payload[i]));
      return;
    }
  }
  readTerms<T>(p, payload, term);
}

// readDirect reads a group's entries from `first` on. The tile starts `skipped`
// places into the group.
template <class T>
DEVICE void readDirect(const TilesParams& p, const Tile<T>& tile, u64 start, u32 first, u32 end, u64 skipped,
                       u32 (&slot)[kSteps], Wide<T> (&term)[kSteps]) {
  u64 entry[kSteps], place[kSteps];
  Offsets at[kSteps];
  spaced(entry, start + first, kWarp, start + end - 1);
  readTerms<T>(p, entry, term);
  resolveEntries(p.index, p.entries, start + first, kWarp, start + end - 1, at, place);
#pragma unroll
  for (int i = 0; i < kSteps; i++) {
    u32 unused, offset = u32(place[i]) - u32(skipped);
    if (p.groupPlaces != p.linePlaces) offset += divide(first + i * kWarp, p.lineEntries, unused) * u32(p.linePlaces);
    slot[i] = place[i] != kNowhere && offset < tile.slots ? offset : kNoSlot;
  }
}

template <class T>
DEVICE void writeTile(const TilesParams& p, const Tile<T>& tile) {
  constexpr int V = 16 / sizeof(Wide<T>);
  u32 done = 0;
  if (p.clear && p.dense == 2) {
    done = tile.slots / V * V;
    Pack<T, V>* dst = reinterpret_cast<Pack<T, V>*>(static_cast<T*>(p.dst) + tile.origin);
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
      storeResult(elementAt<T>(p, tile.origin + slot), narrow<T>(tile.values[slot]));
    }
  }
}

template <class T, bool Sorted>
DEVICE void scatterTiles(const TilesParams& p) {
  constexpr u32 kMaxSlots = kTileBytes / sizeof(Wide<T>);
  __shared__ uint4 values[kTileWarps][kTileBytes / 16];
  __shared__ u32 touched[kTileWarps][kMaxSlots / 32];
  const u32 warp = threadIdx.x / kWarp;
  const u64 t = u64(blockIdx.x) * kTileWarps + warp;
  // A direct scatter that clears is the first to read its index, and may fail while it runs.
  if (t >= p.tiles || ((Sorted || !p.clear) && hasFailed(p.status))) return;

  Tile<T> tile = {reinterpret_cast<Wide<T>*>(values[warp]), touched[warp], t * p.slots, p.slots};
  u64 start = 0, skipped = 0;
  u32 first = 0, end;
  if constexpr (Sorted) {
    first = load(p.bounds + t);
    end = load(p.bounds + t + 1);
  } else {
    const u64 group = divide(t, p.groupTiles, skipped);
    skipped *= p.slots;
    start = group * p.groupEntries;
    end = lesser(p.groupEntries, p.entries.count - start);
    tile.origin = group * p.groupPlaces + skipped;
    tile.slots = lesser<u64>(tile.slots, p.groupPlaces - skipped);
  }
  tile.slots = lesser<u64>(tile.slots, p.places.count - tile.origin);

  if (p.clear) {
    for (u32 i = laneId(); i * 16 < tile.slots * sizeof(Wide<T>); i += kWarp) values[warp][i] = {};
  } else {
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
#pragma unroll
    for (int i = 0; i < kSteps; i++) step(p, tile, slot[i], term[i]);
  }
  writeTile(p, tile);
}

// LinesParams describe a scatter whose index, sorted once, serves every line.
struct LinesParams {
  Lines lines;
  const Status* status;
  const u32 *bounds, *order;
  u64 clear;
  Combiner combiner;
  Weights weights;
  u64 weightStride;
};

template <class T>
DEVICE void scatterLines(const LinesParams& p) {
  constexpr u32 N = kLinesPerThread;
  if (hasFailed(p.status)) return;
  const Staged<T> staged(p.lines);
#pragma unroll 1
  for (u32 item = threadIdx.x; item < staged.items; item += kThreads) {
    u32 column;
    const u32 line = N * divide(item, p.lines.dstLen, column), lines = staged.count - line;
    const u32 start = load(p.bounds + column), end = load(p.bounds + column + 1);
    if (start == end && !p.clear) continue;
    T* dst = staged.dst + line * p.lines.dstPitch + column;
    const T* src[N];
    Wide<T> value[N];
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      src[i] = staged.src + (line + (i < lines ? i : 0)) * u32(p.lines.srcLen);
      value[i] = p.combiner.fromTable && i < lines ? widen(dst[i * p.lines.dstPitch]) : startValue<T>(p.combiner);
    }
#pragma unroll 1
    for (u32 at = start; at < end; at++) {
      const u32 entry = load(p.order + at);
      Wide<T> term[N];
#pragma unroll
      for (u32 i = 0; i < N; i++) term[i] = widen(src[i][entry]);
      if (kIsFloat<T> && p.weights.values) {
        const Wide<T> weight = weightAt<T>(p.weights, entry * p.weightStride);
#pragma unroll
        for (u32 i = 0; i < N; i++) term[i] *= weight;
      }
      combine(p.combiner, value, term);
    }
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (i < lines) storeResult(dst + i * p.lines.dstPitch, narrow<T>(value[i]));
    }
  }
}

#define TILES(T)                                                                          \
  KERNEL(tiles_direct_##T, TilesParams, kTileWarps * kWarp, 6, scatterTiles<T, false>)    \
  KERNEL(tiles_sorted_##T, TilesParams, kTileWarps * kWarp, 6, scatterTiles<T, true>)     \
  KERNEL(tiles_lines_##T, LinesParams, kThreads, 5, scatterLines<T>)
FOR_EACH_NUMBER(TILES)

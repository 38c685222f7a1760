// Scatters of single elements, which gather their results in shared memory.
// Entries and their offsets are counted in 32 bits.
#include "arithmetic.cuh"
#include "index.cuh"
#include "lines.cuh"

constexpr u32 kTileWarps = 4, kTileThreads = kTileWarps * kWarp;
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
  u32 slots;  // in a tile
  u32 dense;  // places are neighbours in dst: 1, or 2 if tiles are also aligned
  u32 clear;
  u32 payloadsAreTerms;
  Combiner combiner;
  Weights weights;
  const u32 *keys, *payloads, *bounds;  // from the sort, or null
  Divisor groupTiles;
  Divisor lineEntries;
  u32 groupEntries, groupPlaces;
  u32 linePlaces, tiles;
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

// equalLanes returns the lanes of the warp whose slot has the caller's low bits.
DEVICE u32 equalLanes(u32 slot) {
  u32 lanes = kAllLanes;
#pragma unroll
  for (int bit = 0; bit < kSlotBits; bit++) {
    const bool set = slot & (1u << bit);
    const u32 vote = __ballot_sync(kAllLanes, set);
    lanes &= set ? vote : ~vote;
  }
  return lanes;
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
  const u32 peers = equalLanes(slot) & live;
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

// quickAdd is step for a sum into a cleared tile, where few lanes meet on a slot.
// If more do, it changes nothing and returns false.
//
// Each lane swaps a mark for its slot's value, so one that gets the mark back has
// met another. A value that looks like the mark only costs time.
template <class W>
DEVICE bool quickAdd(W* values, u32 slot, W term) {
  using B = Bits<sizeof(W)>;
  constexpr B kMark = ~B(0) - 0x5eaf;
  constexpr int kMaxMeetings = 4;
  bool writes = slot != kNoSlot;
  const B old = writes ? atomicExch(reinterpret_cast<B*>(values) + slot, kMark) : 0;
  u32 met = __ballot_sync(kAllLanes, old == kMark);
  const bool quick = __popc(met) <= kMaxMeetings;
  W value = quick ? bitCast<W>(old) + term : bitCast<W>(old);
  if (!quick) writes &= old != kMark;
#pragma unroll 1
  while (quick && met) {
    const bool here = slot == __shfl_sync(kAllLanes, slot, __ffs(met) - 1);
    const u32 lanes = __ballot_sync(kAllLanes, here), holder = lanes & ~met;
    W sum = bitCast<W>(__shfl_sync(kAllLanes, old, __ffs(holder ? holder : lanes) - 1));
#pragma unroll 1
    for (u32 rest = lanes; rest; rest &= rest - 1) sum += __shfl_sync(kAllLanes, term, __ffs(rest) - 1);
    if (here) {
      value = sum;
      writes = !(lanes & lanesBelow());
    }
    met &= ~lanes;
  }
  __syncwarp();
  if (writes) values[slot] = value;
  __syncwarp();
  return quick;
}

// addCrowd adds and removes the entries of one slot, which is quick if they are
// many. It returns whether they were.
template <class W>
DEVICE bool addCrowd(W* values, u32 crowded, u32 (&slot)[kSteps], const W (&term)[kSteps]) {
  W mine[kSteps], sum = values[crowded];
  int count = 0;
#pragma unroll
  for (int i = 0; i < kSteps; i++) {
    mine[i] = slot[i] == crowded ? term[i] : nothing<W>();
    count += slot[i] == crowded;
    if (slot[i] == crowded) slot[i] = kNoSlot;
  }
#pragma unroll 1
  for (int i = 0; i < kSteps; i++) {
    const W next = element(mine, i);
#pragma unroll
    for (u32 lane = 0; lane < kWarp; lane++) sum += __shfl_sync(kAllLanes, next, lane);
  }
  __syncwarp();
  if (laneId() == 0) values[crowded] = sum;
  __syncwarp();
  return __popc(__ballot_sync(kAllLanes, count > kSteps / 4)) > kWarp / 2;
}

// steps applies kSteps entries from each lane. `crowded` is a slot that many
// entries have picked of late, if there is one.
template <class T>
DEVICE void steps(const TilesParams& p, const Tile<T>& tile, u32 (&slot)[kSteps], const Wide<T> (&term)[kSteps],
                  u32& crowded) {
  int done = 0;
  if (p.clear && p.combiner.op == kAdd) {
    if (crowded != kNoSlot && !addCrowd(tile.values, crowded, slot, term)) crowded = kNoSlot;
#pragma unroll
    for (; done < kSteps; done++) {
      if (!quickAdd(tile.values, slot[done], term[done])) break;
    }
    if (done < kSteps && crowded == kNoSlot) {
      const u32 mine = element(slot, done), guess = __shfl_sync(kAllLanes, mine, 0);
      if (__popc(__ballot_sync(kAllLanes, mine == guess)) > kWarp / 3) crowded = guess;
    }
  }
#pragma unroll 1
  for (; done < kSteps; done++) step(p, tile, element(slot, done), element(term, done));
}

template <class T>
DEVICE void readTerms(const TilesParams& p, const At<u32> (&at)[kSteps], Wide<T> (&term)[kSteps]) {
#pragma unroll
  for (int i = 0; i < kSteps; i++) term[i] = widen(load(static_cast<const T*>(p.src) + at[i].src));
}

template <class T>
DEVICE void weigh(const TilesParams& p, const u32 (&entry)[kSteps], Wide<T> (&term)[kSteps]) {
  if (!kIsFloat<T> || !p.weights.values) return;
  At<u32> at[kSteps];
  locate(p.entries, entry, at);
#pragma unroll
  for (int i = 0; i < kSteps; i++) term[i] *= weightAt<T>(p.weights, at[i].extra);
}

template <class T>
DEVICE void readSorted(const TilesParams& p, const Tile<T>& tile, u32 first, u32 end, u32 (&slot)[kSteps],
                       Wide<T> (&term)[kSteps]) {
  u32 payload[kSteps];
#pragma unroll
  for (int i = 0; i < kSteps; i++) {
    const bool live = first + i * kWarp < end;
    slot[i] = live ? load(p.keys + first + i * kWarp) - u32(tile.origin) : kNoSlot;
    payload[i] = live ? load(p.payloads + first + i * kWarp) : 0;
  }
  if (p.payloadsAreTerms) {
#pragma unroll
    for (int i = 0; i < kSteps; i++) term[i] = widen(bitCast<T>(Bits<sizeof(T)>(payload[i])));
    return;
  }
  At<u32> at[kSteps];
  locate(p.entries, payload, at);
  readTerms<T>(p, at, term);
  weigh<T>(p, payload, term);
}

// readDirect reads a group's entries from `first` on. The tile starts `skipped`
// places into the group.
template <class T>
DEVICE void readDirect(const TilesParams& p, const Tile<T>& tile, u32 start, u32 first, u32 end, u32 skipped,
                       u32 (&slot)[kSteps], Wide<T> (&term)[kSteps]) {
  u32 entry[kSteps];
  At<u32> at[kSteps];
  spaced(entry, start + first, kWarp, start + end - 1);
  locate(p.entries, entry, at);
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
  const u32 t = blockIdx.x * kTileWarps + warp;
  // A direct scatter that clears is the first to read its index, and may fail while it runs.
  if (t >= p.tiles || ((Sorted || !p.clear) && hasFailed(p.status))) return;

  Tile<T> tile = {reinterpret_cast<Wide<T>*>(values[warp]), touched[warp], u64(t) * p.slots, p.slots};
  u32 start = 0, skipped = 0, first = 0, end, crowded = kNoSlot;
  if constexpr (Sorted) {
    first = load(p.bounds + t);
    end = load(p.bounds + t + 1);
  } else {
    const u32 group = divide(t, p.groupTiles, skipped);
    skipped *= p.slots;
    start = group * p.groupEntries;
    end = lesser(p.groupEntries, u32(p.entries.count) - start);
    tile.origin = u64(group) * p.groupPlaces + skipped;
    tile.slots = lesser(tile.slots, p.groupPlaces - skipped);
  }
  tile.slots = lesser<u64>(tile.slots, p.places.count - tile.origin);

  if (p.clear) {
#pragma unroll 4
    for (u32 i = laneId(); i < (tile.slots * u32(sizeof(Wide<T>)) + 15) / 16; i += kWarp) values[warp][i] = {};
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
    steps(p, tile, slot, term, crowded);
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

// combineLines gives each thread one column of a few lines. If Plain, the scatter
// is a sum into zeros, without weights.
template <class T, bool Plain>
DEVICE void combineLines(const LinesParams& p, const Staged<T>& staged) {
  constexpr u32 N = kLinesPerThread;
#pragma unroll 1
  for (u32 item = threadIdx.x; item < staged.items; item += kThreads) {
    u32 column;
    const u32 line = N * divide(item, p.lines.dstLen, column), lines = staged.count - line;
    const u32 start = load(p.bounds + column), end = load(p.bounds + column + 1);
    if (!Plain && start == end && !p.clear) continue;
    const u32 dst = line * p.lines.dstPitch + column;
    const T* src[N];
    Wide<T> value[N] = {};
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      src[i] = staged.src + lesser(line + i, staged.count - 1) * p.lines.srcLen;
      if (Plain) continue;
      value[i] =
          p.combiner.fromTable && i < lines ? widen(staged.dst[dst + i * p.lines.dstPitch]) : startValue<T>(p.combiner);
    }
#pragma unroll 1
    for (u32 at = start; at < end; at++) {
      const u32 entry = load(p.order + at);
      Wide<T> term[N];
#pragma unroll
      for (u32 i = 0; i < N; i++) term[i] = widen(src[i][entry]);
      if (!Plain && kIsFloat<T> && p.weights.values) {
        const Wide<T> weight = weightAt<T>(p.weights, entry * p.weightStride);
#pragma unroll
        for (u32 i = 0; i < N; i++) term[i] *= weight;
      }
      combine(Plain ? Combiner{kAdd} : p.combiner, value, term);
    }
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (i < lines) storeResult(staged.dst + (dst + i * p.lines.dstPitch), narrow<T>(value[i]));
    }
  }
}

template <class T>
DEVICE void scatterLines(const LinesParams& p) {
  if (hasFailed(p.status)) return;
  const Staged<T> staged(p.lines);
  if (p.clear && p.combiner.op == kAdd && !p.weights.values) {
    combineLines<T, true>(p, staged);
  } else {
    combineLines<T, false>(p, staged);
  }
}

#define TILES(T)                                                                 \
  KERNEL(tiles_direct_##T, TilesParams, kTileThreads, 6, scatterTiles<T, false>) \
  KERNEL(tiles_sorted_##T, TilesParams, kTileThreads, 6, scatterTiles<T, true>)  \
  KERNEL(tiles_lines_##T, LinesParams, kThreads, 5, scatterLines<T>)
FOR_EACH_NUMBER(TILES)

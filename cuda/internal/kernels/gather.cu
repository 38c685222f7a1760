// Gathers, and the check of an index alone.
#include "arithmetic.cuh"
#include "index.cuh"

struct GatherParams {
  void* dst;
  const void* src;
  u64 width;  // in units, of a row that is cut into parts
  Ragged ragged;
  Index index;
  Walk axes;  // of entries and slice together; extra numbers the entries
};

template <class Unit>
DEVICE void convert(Unit from, Unit& to) {
  to = from;
}

DEVICE void convert(bf16 from, f32& to) { to = widen(from); }

// A NaN keeps its sign and payload and becomes quiet, as it does on a CPU.
DEVICE void convert(f16 from, f32& to) {
  to = widen(from);
  if (to != to) to = bitCast<f32>(u32(from.bits & 0x8000) << 16 | 0x7fc00000 | u32(from.bits) << 13);
}

DEVICE void convert(f32 from, f16& to) { to = narrow<f16>(from); }
DEVICE void convert(f32 from, bf16& to) { to = narrow<bf16>(from); }

template <class From, class To>
DEVICE void convert(Pack<From, 4> from, Pack<To, 4>& to) {
#pragma unroll
  for (int i = 0; i < 4; i++) convert(from.at[i], to.at[i]);
}

// gather handles Items positions in each thread. With several Parts, the
// innermost axis covers only the first part of a dense row, and a position moves
// a unit of every part, so that narrow units share the work on the index.
// The first Coords values of an entry are read together, since scattered reads of
// the table would evict a tuple from the cache between one value and the next.
template <class From, class To, class U, int Items = 4, int Parts = 1, int Coords = 1>
DEVICE void gather(const GatherParams& p) {
  const U first = U(blockIdx.x) * (kThreads * Items) + threadIdx.x, count = p.axes.count;
  U position[Items], place[Items];
  At<U> at[Items];
  spaced(position, first, kThreads, count - 1);
  locate(p.axes, position, at);
  p.ragged.prepare(static_cast<To*>(p.dst), position, at);
  const bool good = resolve<Coords>(p.index, at, place);

  const U part = p.axes.axes[0].len.len;
  From unit[Items][Parts] = {};
  U left[Items];  // units from the position to the end of its row
#pragma unroll
  for (int i = 0; i < Items; i++) {
    U column = 0;
    if (Parts > 1) divide(position[i], p.axes.axes[0].len, column);
    left[i] = Parts > 1 ? U(p.width) - column : 1;
    const From* src = static_cast<const From*>(p.src) + (at[i].src + place[i]);
#pragma unroll
    for (u32 j = 0; j < Parts; j++) {
      if (place[i] != kNowhere<U> && j * part < left[i]) unit[i][j] = load(src + j * part);
    }
  }
#pragma unroll
  for (int i = 0; i < Items; i++) {
    To* dst = static_cast<To*>(p.dst) + at[i].dst;
#pragma unroll
    for (u32 j = 0; j < Parts; j++) {
      To out;
      convert(unit[i][j], out);
      if (first + i * kThreads < count && j * part < left[i]) storeResult(dst + j * part, out);
    }
  }
  if (good) return;
#pragma unroll 1
  for (int i = 0; i < Items; i++) {
    const At<U> bad = locate(p.axes, lesser<U>(first + i * kThreads, count - 1));
    inspect(p.index, bad.index, bad.extra);
  }
}

struct CheckParams {
  Index index;
  Walk entries;  // extra numbers them
};

constexpr int kCheckItems = 4;

DEVICE void check(const CheckParams& p) {
  const u64 step = threadsInGrid() * kCheckItems;
  for (u64 first = u64(blockIdx.x) * (kThreads * kCheckItems) + threadIdx.x; first < p.entries.count; first += step) {
    u64 position[kCheckItems], entry[kCheckItems], place[kCheckItems];
    Offsets at[kCheckItems];
    spaced(position, first, kThreads, p.entries.count - 1);
    locate(p.entries, position, at);
#pragma unroll
    for (int i = 0; i < kCheckItems; i++) entry[i] = at[i].extra;
    resolveEntries(p.index, entry, at, place);
  }
}

#define GATHERS(name, From, To, Items)                                                            \
  KERNEL(gather_##name, GatherParams, kThreads, Items == 2 ? 8 : 6, gather<From, To, u32, Items>) \
  KERNEL(gather_wide_##name, GatherParams, kThreads, 4, gather<From, To, u64>)
GATHERS(1, u8, u8, 4)
GATHERS(2, u16, u16, 4)
GATHERS(4, u32, u32, 4)
GATHERS(8, u64, u64, 4)
GATHERS(16, uint4, uint4, 2)

#define CONVERSIONS(name, From, To) \
  GATHERS(name, From, To, 4)        \
  KERNEL(gather_vector_##name, GatherParams, kThreads, 6, gather<Pack<From, 4>, Pack<To, 4>, u32>)
CONVERSIONS(f16, f16, f32)
CONVERSIONS(bf16, bf16, f32)
CONVERSIONS(to_f16, f32, f16)
CONVERSIONS(to_bf16, f32, bf16)

KERNEL(gather_parts_1, GatherParams, kThreads, 6, gather<u8, u8, u32, 2, 8>)
KERNEL(gather_parts_2, GatherParams, kThreads, 6, gather<u16, u16, u32, 2, 8>)
KERNEL(gather_parts_4, GatherParams, kThreads, 8, gather<u32, u32, u32, 2, 4>)
KERNEL(gather_tuples_1, GatherParams, kThreads, 8, gather<u8, u8, u32, 2, 1, 2>)
KERNEL(gather_tuples_2, GatherParams, kThreads, 8, gather<u16, u16, u32, 2, 1, 2>)
KERNEL(gather_tuples_4, GatherParams, kThreads, 8, gather<u32, u32, u32, 2, 1, 2>)
KERNEL(gather_tuples_8, GatherParams, kThreads, 8, gather<u64, u64, u32, 2, 1, 2>)
KERNEL(gather_check, CheckParams, kThreads, 4, check)

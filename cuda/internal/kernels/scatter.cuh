// Where a scatter of slices puts the result of each run.
#pragma once

#include "rows.cuh"

struct ScatterRowsParams {
  RowsParams rows;
  Target dst;
  Combiner combiner;
  u64 lowest, span;   // the places that keys count from, and how many
  u64 pitch;          // in bytes, between places, unless the form is kGeneral
  u64 raggedBytes;    // of a slice, if it is a dense row whose ends must be fetched
  SortedKeys sorted;  // for the zeros, if the runs have no marks
  Walk places;
};

template <class T, bool Vector, Form F, bool Mixed = F != kPlain>
struct ScatterSink {
  using Params = ScatterRowsParams;
  using W = Wide<T>;
  using MyShare = Share<T, Vector, F != kGeneral>;
  static constexpr int V = kShare<T, Vector>;
  static constexpr bool kPadded = false, kReadsOnce = F != kWeighted;

  const Params& p;
  typename MyShare::Mine dst;
  bool fetchesEnds;

  DEVICE ScatterSink(const Params& p, const MyShare& share)
      : p(p),
        dst(share.in(p.dst.values, share.dst, p.rows.columns.dstStep, p.dst.size)),
        fetchesEnds(p.raggedBytes && share.dst == 0) {}

  DEVICE static Combiner combiner(const Params& p) {
    return F == kPlain || F == kWeighted ? Combiner{kAdd} : p.combiner;
  }

  DEVICE u64 sliceOf(u32 key) const {
    return F == kGeneral ? locate(p.places, p.lowest + key).dst * p.dst.size : u64(key) * u32(p.pitch);
  }

  // start returns a bit for each element that must not be written. The gradient of a
  // maximum adds -0 where no entry wins, which would change only a NaN's bits. Where one
  // does win, a NaN stays a NaN.
  template <bool Short>
  DEVICE u32 start(const Run& run, W (&value)[V]) const {
#pragma unroll
    for (int v = 0; v < V; v++) value[v] = startValue<T>(p.combiner);
    if (!p.combiner.fromTable || !run.len) return 0;
    p.dst.read<T, Mixed>(dst, sliceOf(run.key), value);
    u32 spared = 0;
#pragma unroll
    for (int v = 0; v < V; v++)
      spared |= (F == kGeneral && !Vector && p.rows.terms.winners && value[v] != value[v]) << v;
    return spared;
  }

  template <bool Short>
  DEVICE void finish(const Run& run, Slot slot, W (&value)[V], u32 spared) const {
    if (run.len) finishHot<Short>(run, slot, value, spared);
  }

  template <bool Short>
  DEVICE void finishHot(const Run& run, Slot, W (&value)[V], u32 spared) const {
    if (kIsFloat<T> && combiner(p).averages) {
#pragma unroll
      for (int v = 0; v < V; v++) value[v] /= W(run.len + p.combiner.fromTable);
    }
    write(run.key, value, spared);
  }

  DEVICE void write(u32 key, const W (&value)[V], u32 spared = 0) const {
    const u64 slice = sliceOf(key);
    if (fetchesEnds) fetchEnds(dst.template at<u8>(slice), p.raggedBytes);
    p.dst.write<T, Mixed>(dst, slice, value, spared);
  }
};

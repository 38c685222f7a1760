// How the threads of bags and row scatters share the elements of a slice.
#pragma once

#include "arithmetic.cuh"

// A thread has up to kShare elements. With Vector they are neighbours that move
// at once. Otherwise they lie `lanes` columns apart, so that neighbouring threads
// still touch neighbouring elements, at any width and alignment.
template <class T, bool Vector>
constexpr int kShare = (sizeof(T) == 8 ? 2 : 4) * (Vector && sizeof(T) < 4 ? 2 : 1);

// Nearly all work is Plain, and its kernels count in 32 bits. Slower ones take the rest.
template <bool Plain>
using Position = Bits<Plain ? 4 : 8>;

struct Columns {
  Divisor shares;  // in a slice
  Divisor lanes;   // shares along the innermost axis
  u64 width;       // of that axis
  u64 dstStep, srcStep;
  Walk outer;  // the other axes
};

// A Plain slice has one axis, along which neighbours are neighbours in memory.
template <class T, bool Vector, bool Plain>
struct Share {
  static constexpr int N = kShare<T, Vector>;
  using Raw = Pack<T, N>;
  using U = Position<Plain>;

  U dst, src;  // offsets of the first element
  U column;    // its place on the innermost axis
  u32 count;

  DEVICE Share(const Columns& c, U share) {
    U lane = share;
    At<U> at = {};
    if (!Plain && c.outer.count > 1) at = locate(c.outer, divide(share, c.lanes, lane));
    column = Vector ? lane * N : lane;
    dst = at.dst + column * step(c.dstStep);
    src = at.src + column * step(c.srcStep);
    count = 0;
#pragma unroll
    for (int i = 0; i < N; i++) count += Vector || lane + i * U(c.lanes.len) < U(c.width);
  }

  DEVICE static U step(u64 stride) { return Vector || Plain ? 1 : stride; }

  // gap returns the distance to element i, where columns are `stride` apart.
  DEVICE static U gap(const Columns& c, u32 i, u64 stride) { return Vector ? i : i * U(c.lanes.len) * step(stride); }

  // read loads the elements from `at` on, where columns are `stride` apart.
  template <bool Once = false>
  DEVICE Raw read(const Columns& c, const T* at, u64 stride) const {
    if constexpr (Vector) {
      const Raw* pack = reinterpret_cast<const Raw*>(at);
      return Once ? loadOnce(pack) : load(pack);
    } else {
      Raw raw = {};
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        if (i < count) raw.at[i] = load(at + gap(c, i, stride));
      }
      return raw;
    }
  }

  // write stores values, rounded to Out, in the slice that starts at `slice`.
  // Without Vector, it leaves out the elements that have a bit in `spared`.
  template <class Out>
  DEVICE void write(const Columns& c, Out* slice, const Wide<T> (&value)[N], u32 spared = 0) const {
    Pack<Out, N> pack;
#pragma unroll
    for (u32 i = 0; i < N; i++) pack.at[i] = narrow<Out>(value[i]);
    if constexpr (Vector) {
      storeResult(reinterpret_cast<Pack<Out, N>*>(slice + dst), pack);
    } else {
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        if (i < count && !(spared >> i & 1)) storeResult(slice + dst + gap(c, i, c.dstStep), pack.at[i]);
      }
    }
  }
};

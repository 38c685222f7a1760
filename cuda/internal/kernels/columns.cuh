// How the threads of row scatters and training steps share the elements of a slice.
#pragma once

#include "arithmetic.cuh"

// A thread has up to kShare elements. With Vector they are neighbours that move
// at once. Otherwise they lie `lanes` columns apart, so that neighbouring threads
// still touch neighbouring elements, at any width and alignment.
template <class T, bool Vector>
constexpr int kShare = (sizeof(T) == 8 ? 2 : 4) * (Vector && sizeof(T) < 4 ? 2 : 1);

struct Columns {
  Divisor shares;  // in a slice
  Divisor lanes;   // shares along the innermost axis
  u64 width;       // of that axis
  u64 dstStep, srcStep;
  Walk outer;  // the other axes
};

// opaque hides how a value was made. The compiler would else merge that arithmetic into every
// use of it, which takes three times the instructions for each address in a loop.
template <class U>
DEVICE U opaque(U value) {
  if constexpr (sizeof(U) == 8) {
    asm volatile("" : "+l"(value));
  } else {
    asm volatile("" : "+r"(value));
  }
  return value;
}

// Elements are a thread's V elements in every slice of one operand. A slice is named by its
// offset in bytes, so that its address takes one instruction, whatever the type.
template <int V, bool Vector, class U>
struct Elements {
  u64 first;  // an address
  U gap;      // in bytes
  u32 count;

  template <class E>
  DEVICE E* at(u64 slice, u32 v = 0) const {
    return reinterpret_cast<E*>(first + slice + u64(v) * gap);
  }

  // fetch is for memory that the launch does not write.
  template <class E, bool Once>
  DEVICE Pack<E, V> fetch(u64 slice) const {
    if constexpr (Vector) {
      return Once ? loadOnce(at<Pack<E, V>>(slice)) : load(at<Pack<E, V>>(slice));
    } else {
      Pack<E, V> pack = {};
#pragma unroll
      for (u32 v = 0; v < V; v++) {
        if (v == 0 || v < count) pack.at[v] = load(at<E>(slice, v));
      }
      return pack;
    }
  }

  template <class E>
  DEVICE void read(u64 slice, Wide<E> (&value)[V]) const {
    Pack<E, V> pack = {};
    if (Vector) pack = *at<Pack<E, V>>(slice);
#pragma unroll
    for (u32 v = 0; v < V; v++) {
      if (!Vector && v < count) pack.at[v] = *at<E>(slice, v);
      value[v] = widen(pack.at[v]);
    }
  }

  // write rounds values to E. Without Vector, it leaves out those that have a bit in `spared`.
  template <class E>
  DEVICE void write(u64 slice, const Wide<E> (&value)[V], u32 spared = 0) const {
    Pack<E, V> pack;
#pragma unroll
    for (u32 v = 0; v < V; v++) {
      pack.at[v] = narrow<E>(value[v]);
      if (!Vector && v < count && !(spared >> v & 1)) storeResult(at<E>(slice, v), pack.at[v]);
    }
    if (Vector) storeResult(at<Pack<E, V>>(slice), pack);
  }
};

// A Share is a thread's columns. A Dense slice has one axis, along which neighbours
// are neighbours in memory, and its kernels count in 32 bits.
template <class T, bool Vector, bool Dense>
struct Share {
  static constexpr int V = kShare<T, Vector>;
  using U = Bits<Dense ? 4 : 8>;
  using Mine = Elements<V, Vector, U>;

  U dst, src;  // offsets of the first element
  U column;    // its place on the innermost axis
  U lanes;
  u32 count;

  DEVICE Share(const Columns& c, U share) : lanes(c.lanes.len), count(0) {
    U lane = share;
    At<U> at = {};
    if (!Dense && c.outer.count > 1) at = locate(c.outer, divide(share, c.lanes, lane));
    column = Vector ? lane * V : lane;
    dst = at.dst + column * step(c.dstStep);
    src = at.src + column * step(c.srcStep);
#pragma unroll
    for (int v = 0; v < V; v++) count += Vector || lane + v * lanes < U(c.width);
  }

  DEVICE static U step(u64 stride) { return Vector || Dense ? 1 : stride; }

  // in finds the share in an operand whose elements have `size` bytes, and whose columns are `stride` apart.
  DEVICE Mine in(const void* operand, U offset, u64 stride, u32 size) const {
    return {opaque(reinterpret_cast<u64>(operand) + u64(offset) * size), opaque(U(lanes * step(stride) * size)), count};
  }
};

// Reading an index, and recording the first bad value on a stream.
#pragma once

#include "common.cuh"

constexpr int kFacts = 4;
constexpr int kPiecesPerFact = 4;

// A Status is all zeros until a kernel on its stream fails.
//
// Threads race to report, and the lowest position must win together with its
// facts. So each word holds the inverted position above 16 bits of a fact, and is
// raised by an atomic maximum: every word then ends with the same winner.
struct Status {
  u64 launch;  // the first that failed
  u64 pieces[kFacts * kPiecesPerFact];
};

struct Reporter {
  Status* status;
  u64 launch;  // never 0
  u64 tag;     // the host's name for the op and the kind of error
};

DEVICE bool hasFailed(const Status* status) { return status->launch != 0; }

DEVICE void report(const Reporter& r, u64 position, i64 value, u64 bound, u64 bags) {
  // Plain reads spare most threads the atomics when a whole index is bad.
  const volatile Status* seen = r.status;
  const u64 rank = ~position << 16;
  u64 first = seen->launch;
  if (first == 0) first = atomicCAS(&r.status->launch, 0ull, r.launch);
  if ((first != 0 && first != r.launch) || seen->pieces[0] > (rank | 0xffff)) return;
#pragma unroll 1
  for (int i = 0; i < kFacts * kPiecesPerFact; i++) {
    const int f = i / kPiecesPerFact;
    const u64 fact = f == 0 ? r.tag : f == 1 ? u64(value) : f == 2 ? bound : bags;
    atomicMax(&r.status->pieces[i], rank | (fact >> (i % kPiecesPerFact * 16) & 0xffff));
  }
}

// Integers are an array of int32 or int64.
struct Integers {
  const void* values;
  u64 wide;

  DEVICE i64 operator[](u64 at) const {
    if (wide) return load(static_cast<const i64*>(values) + at);
    return load(static_cast<const int*>(values) + at);
  }
};

struct Coord {
  u64 bound, stride;
};

struct Index {
  Integers values;
  Reporter reporter;
  i64 skip;
  u32 hasSkip, fromEnd;
  u64 rank, coordStride;
  Coord coords[kMaxRank];
};

// kNowhere is the place of an entry that is skipped or bad.
constexpr u64 kNowhere = ~0ull;

DEVICE bool isSkipped(const Index& index, i64 value) { return index.hasSkip && value == index.skip; }

DEVICE u64 coordinate(const Index& index, i64 value, u64 bound) {
  return u64(value) + (index.fromEnd && value < 0 ? bound : 0);
}

// resolve reads the entries at at[i].index and gives their places in the table.
// It returns false if one is bad; the caller then passes each to inspect.
template <int N>
DEVICE bool resolve(const Index& index, const Offsets (&at)[N], u64 (&place)[N]) {
  bool good = true, nowhere[N] = {};
#pragma unroll
  for (int i = 0; i < N; i++) place[i] = 0;
  int c = 0;
#pragma unroll 1
  do {
    const Coord coord = index.coords[c];
    i64 value[N];
    if (index.values.wide) {
      const i64* values = static_cast<const i64*>(index.values.values) + c * index.coordStride;
#pragma unroll
      for (int i = 0; i < N; i++) value[i] = load(values + at[i].index);
    } else {
      const int* values = static_cast<const int*>(index.values.values) + c * index.coordStride;
#pragma unroll
      for (int i = 0; i < N; i++) value[i] = load(values + at[i].index);
    }
    bool plain = !index.hasSkip;
#pragma unroll
    for (int i = 0; i < N; i++) plain &= u64(value[i]) < coord.bound;
    if (!plain) {
#pragma unroll
      for (int i = 0; i < N; i++) {
        const bool skipped = isSkipped(index, value[i]);
        value[i] = coordinate(index, value[i], coord.bound);
        const bool inside = u64(value[i]) < coord.bound;
        nowhere[i] |= skipped || !inside;
        good &= skipped || inside;
      }
    }
#pragma unroll
    for (int i = 0; i < N; i++) place[i] += value[i] * coord.stride;
  } while (++c < int(index.rank));
#pragma unroll
  for (int i = 0; i < N; i++) {
    if (nowhere[i]) place[i] = kNowhere;
  }
  return good;
}

// inspect reports the entry whose values start at `at`, if it is bad.
DEVICE void inspect(const Index& index, u64 at, u64 entry) {
#pragma unroll 1
  for (int c = 0; c < int(index.rank); c++) {
    const i64 value = index.values[at + c * index.coordStride];
    const u64 bound = index.coords[c].bound;
    if (!isSkipped(index, value) && coordinate(index, value, bound) >= bound) {
      report(index.reporter, entry * index.rank + c, value, bound, 0);
      return;
    }
  }
}

// resolveEntries is locate, resolve and inspect for N entries, `step` apart, of
// which those beyond `last` are nowhere.
template <int N>
DEVICE void resolveEntries(const Index& index, const Walk& entries, u64 first, u32 step, u64 last,
                           Offsets (&at)[N], u64 (&place)[N]) {
  u64 entry[N];
  spaced(entry, first, step, last);
  locate(entries, entry, at);
  if (!resolve(index, at, place)) {
#pragma unroll 1
    for (u64 e = lesser(first, last); e <= last && e < first + N * step; e += step) {
      inspect(index, locate(entries, e).index, e);
    }
  }
#pragma unroll
  for (int i = 0; i < N; i++) {
    if (first + i * step > last) place[i] = kNowhere;
  }
}

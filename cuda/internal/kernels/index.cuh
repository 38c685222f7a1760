// Reading an index, and recording the first bad value on a stream.
#pragma once

#include "common.cuh"

constexpr int kFacts = 4;
constexpr int kPiecesPerFact = 4;

// A Status is all zeros between launches, until a kernel on its stream fails.
//
// Threads race to report, and the lowest rank must win together with its
// facts. So each word holds the inverted rank above 16 bits of a fact, and is
// raised by an atomic maximum: every word then ends with the same winner.
struct Status {
  u64 launch;  // the first that failed
  u64 pieces[kFacts * kPiecesPerFact];
  u64 arrivals;  // lent to a kernel that counts its blocks, and leaves it at zero
};

struct Reporter {
  Status* status;
  u64 launch;  // never 0
  u64 tag;     // the host's name for the op and the kind of error
  u64 rank;    // of position 0: within a launch, bad boundaries come before a bad index
};

// hasFailed is for a kernel that reports nothing itself.
DEVICE bool hasFailed(const Status* status) { return status->launch != 0; }

// failedBefore ignores the caller's own launch, whose first bad entry may be yet to find.
DEVICE bool failedBefore(const Reporter& r) {
  const u64 launch = r.status->launch;
  return launch != 0 && launch != r.launch;
}

DEVICE void report(const Reporter& r, u64 position, i64 value, u64 bound, u64 bags) {
  // Plain reads spare most threads the atomics when a whole index is bad.
  const volatile Status* seen = r.status;
  const u64 rank = ~(r.rank + position) << 16;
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

// repeat reports the bad value that another Status holds.
DEVICE void repeat(const Reporter& r, const Status& other) {
  const auto fact = [&](int f) {
    u64 fact = 0;
#pragma unroll
    for (int i = 0; i < kPiecesPerFact; i++) fact |= (other.pieces[f * kPiecesPerFact + i] & 0xffff) << 16 * i;
    return fact;
  };
  report(r, (~other.pieces[0] >> 16) - r.rank, fact(1), fact(2), 0);
}

// Integers are an array of int32 or int64. A uint64 is read as an int64, and is bad if that is negative.
struct Integers {
  const void* values;
  u64 wide;

  DEVICE i64 operator[](u64 at) const {
    if (wide) return load(static_cast<const i64*>(values) + at);
    return load(static_cast<const int*>(values) + at);
  }
};

// An IntegerResult is an array of int32 or int64 that a kernel writes.
struct IntegerResult {
  void* values;
  u64 wide;

  DEVICE void store(u64 at, i64 value) const {
    if (wide) {
      static_cast<i64*>(values)[at] = value;
    } else {
      static_cast<int*>(values)[at] = value;
    }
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
template <class U>
constexpr U kNowhere = ~U(0);

DEVICE bool isSkipped(const Index& index, i64 value) { return index.hasSkip && value == index.skip; }

DEVICE u64 coordinate(const Index& index, i64 value, u64 bound) {
  return u64(value) + (index.fromEnd && value < 0 ? bound : 0);
}

// resolvePlain is resolve, if every value is inside its bound as it stands.
template <class Value, int Coords, class U, int N>
DEVICE bool resolvePlain(const Index& index, const At<U> (&at)[N], U (&place)[N]) {
  const Value* values = static_cast<const Value*>(index.values.values);
  bool plain = true;
  const auto add = [&](const Coord& coord) {
#pragma unroll
    for (int i = 0; i < N; i++) {
      const i64 value = load(values + at[i].index);
      plain &= u64(value) < coord.bound;
      place[i] += U(value) * U(coord.stride);
    }
  };
#pragma unroll
  for (int i = 0; i < N; i++) place[i] = 0;
#pragma unroll
  for (int c = 0; c < Coords; c++) {
    if (c > 0) values += index.coordStride;
    add(index.coords[c]);
  }
#pragma unroll 1
  for (int c = Coords; c < int(index.rank); c++) {
    values += index.coordStride;
    add(index.coords[c]);
  }
  return plain;
}

// resolve reads the entries at at[i].index and gives their places in the table.
// It returns false if one is bad; the caller then passes each to inspect.
// The first Coords values of an entry are read together.
template <int Coords = 1, class U, int N>
DEVICE bool resolve(const Index& index, const At<U> (&at)[N], U (&place)[N]) {
  if (!index.hasSkip) {
    const bool wide = index.values.wide;
    if (wide ? resolvePlain<i64, Coords>(index, at, place) : resolvePlain<int, Coords>(index, at, place)) return true;
  }
  u32 bad = 0, skipped = 0;  // a bit for each entry
#pragma unroll
  for (int i = 0; i < N; i++) place[i] = 0;
#pragma unroll 1
  for (int c = 0; c < int(index.rank); c++) {
    const Coord coord = index.coords[c];
    i64 value[N];
#pragma unroll
    for (int i = 0; i < N; i++) value[i] = index.values[at[i].index + U(c) * U(index.coordStride)];
#pragma unroll
    for (int i = 0; i < N; i++) {
      const u64 steps = coordinate(index, value[i], coord.bound);
      skipped |= isSkipped(index, value[i]) << i;
      bad |= (steps >= coord.bound) << i;
      place[i] += U(steps) * U(coord.stride);
    }
  }
#pragma unroll
  for (int i = 0; i < N; i++) {
    if ((bad | skipped) >> i & 1) place[i] = kNowhere<U>;
  }
  return !(bad & ~skipped);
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

// resolveEntries is resolve and inspect for located entries, which never fall.
template <class U, int N>
DEVICE void resolveEntries(const Index& index, const U (&entry)[N], const At<U> (&at)[N], U (&place)[N]) {
  if (resolve(index, at, place)) return;
  U first = entry[N - 1], offset = at[N - 1].index;
#pragma unroll
  for (int i = N - 2; i >= 0; i--) {
    if (place[i] == kNowhere<U> && !isSkipped(index, index.values[at[i].index])) {
      first = entry[i];
      offset = at[i].index;
    }
  }
  inspect(index, offset, first);
}

// How an index is divided into bags, and a matrix into tables.
//
// A kernel may read boundaries that it is still checking. What it makes of bad ones
// does not matter, since it fails, but it must stay inside its operands.
#pragma once

#include "index.cuh"

// A Range is a stretch of entries or rows.
template <class U>
struct Range {
  U first, len;
};

// Boundaries cut `total` entries or rows into parts.
struct Boundaries {
  Integers values;  // null if absent
  u64 stride, parts, total;
  u64 window;  // the first may be above 0, and the last below the total
  Reporter reporter;

  DEVICE bool present() const { return values.values; }
  DEVICE i64 operator[](u64 i) const { return values[i * stride]; }

  // part lies inside the total, whatever the values are.
  template <class U>
  DEVICE Range<U> part(U i) const {
    const u64 end = lesser<u64>((*this)[i + 1], total), first = lesser<u64>((*this)[i], end);
    return {U(first), U(end - first)};
  }

  // check is for every thread of a grid.
  DEVICE void check() const {
    if (!present()) return;
#pragma unroll 1
    for (u64 i = u64(blockIdx.x) * blockDim.x + threadIdx.x; i <= parts; i += u64(gridDim.x) * blockDim.x) {
      const i64 value = (*this)[i], before = i ? (*this)[i - 1] : 0;
      const bool missesEnd = !window && ((i == 0 && value != 0) || (i == parts && u64(value) != total));
      if (value < before || u64(value) > total || missesEnd) report(reporter, i, value, total, parts);
    }
  }
};

// BagRows locate the rows of the bags' matrix, which is [B,D], or [B,T,D] for T tables.
struct BagRows {
  Divisor perTable;  // B
  u64 pitch, tablePitch;

  template <class U>
  DEVICE u64 offset(U bag) const {
    U b;
    const U table = divide(bag, perTable, b);
    return b * pitch + table * tablePitch;
  }
};

struct Bags {
  u64 count;
  Boundaries offsets;  // absent if every bag has `members` entries
  Boundaries firstRows;
  u64 checked;  // an earlier launch has checked the boundaries
  u64 members;
  Offsets perBag, perMember;  // strides; extra is that of the weights
  BagRows rows;
  Index index;

  // admit is the first call of every thread of a kernel. It returns false if the kernel must stop.
  DEVICE bool admit() const {
    if (checked) return !failedBefore(index.reporter);
    firstRows.check();
    offsets.check();
    return true;
  }
};

// A Table is the rows that the entries of a bag count in: those of the whole matrix,
// unless there are firstRows.
template <class U>
struct Table {
  Range<U> rows;

  DEVICE Table(const Bags& bags, U bag) : rows{0, U(bags.index.coords[0].bound)} {
    U unused;
    if (bags.firstRows.present()) rows = bags.firstRows.part(divide(bag, bags.rows.perTable, unused));
  }

  // rowOf returns the row of the matrix that a value picks, or kNowhere if it is skipped or bad.
  DEVICE U rowOf(const Index& index, i64 value) const {
    const u64 row = coordinate(index, value, rows.len);
    return row < rows.len && !isSkipped(index, value) ? rows.first + U(row) : kNowhere<U>;
  }

  // inspect reports a value if it is bad.
  DEVICE void inspect(const Index& index, i64 value, u64 entry) const {
    if (rowOf(index, value) == kNowhere<U> && !isSkipped(index, value))
      report(index.reporter, entry, value, rows.len, 0);
  }
};

// A Bag is a run of entries.
template <class U>
struct Bag {
  U first, len;
  At<U> start;
  Table<U> table;

  DEVICE Bag(const Bags& bags, U bag) : table(bags, bag) {
    first = bag * U(bags.members);
    len = bags.members;
    start = {0, 0, bag * U(bags.perBag.index), bag * U(bags.perBag.extra)};
    if (bags.offsets.present()) {
      const Range<U> entries = bags.offsets.part(bag);
      first = entries.first;
      len = entries.len;
      start = {0, 0, first * U(bags.perMember.index), first * U(bags.perMember.extra)};
    }
  }

  DEVICE At<U> member(const Bags& bags, U m) const {
    return {0, 0, start.index + m * U(bags.perMember.index), start.extra + m * U(bags.perMember.extra)};
  }

  // resolve gives the offsets in the matrix of the rows that some members pick, or kNowhere.
  // It returns false if one is bad; some thread must then call inspect.
  template <int N>
  DEVICE bool resolve(const Bags& bags, const At<U> (&at)[N], U (&place)[N]) const {
    if (!bags.firstRows.present()) return ::resolve(bags.index, at, place);
    i64 value[N];
    bool good = true;
#pragma unroll
    for (int i = 0; i < N; i++) value[i] = bags.index.values[at[i].index];
#pragma unroll
    for (int i = 0; i < N; i++) {
      const U row = table.rowOf(bags.index, value[i]);
      place[i] = row == kNowhere<U> ? row : row * U(bags.index.coords[0].stride);
      good &= row != kNowhere<U> || isSkipped(bags.index, value[i]);
    }
    return good;
  }

  // inspect reports the bag's bad members.
  DEVICE void inspect(const Bags& bags) const {
#pragma unroll 1
    for (U m = 0; m < len; m++) table.inspect(bags.index, bags.index.values[member(bags, m).index], first + m);
  }
};

// The table that a scatter writes.
#pragma once

#include <type_traits>

#include "index.cuh"
#include "pairwise.cuh"

// A Target has elements of the type of the terms, or else is f32 beside halves or a half beside f32.
// Its methods take the type T of the terms. Without Mixed, it is known to have that type.
struct Target {
  void* values;
  u32 type;  // as for a Result
  u32 size;  // of an element

  // visit calls `use` with a pointer of the right type.
  template <class T, bool Mixed = true, class Use>
  DEVICE void visit(Use use) const {
    if constexpr (!Mixed || !kIsFloat<T> || sizeof(T) == 8) {
      use(static_cast<T*>(values));
    } else if (type == kAsSrc) {
      use(static_cast<T*>(values));
    } else if constexpr (kIsHalf<T>) {
      use(static_cast<f32*>(values));
    } else if (type == kAsF16) {
      use(static_cast<f16*>(values));
    } else {
      use(static_cast<bf16*>(values));
    }
  }

  // read and write are those of some Elements in it.
  template <class T, bool Mixed, class Mine, int V>
  DEVICE void read(const Mine& mine, u64 slice, Wide<T> (&value)[V]) const {
    visit<T, Mixed>([&](auto* typed) { mine.template read<std::decay_t<decltype(*typed)>>(slice, value); });
  }

  template <class T, bool Mixed, class Mine, int V>
  DEVICE void write(const Mine& mine, u64 slice, const Wide<T> (&value)[V], u32 spared = 0) const {
    visit<T, Mixed>([&](auto* typed) { mine.template write<std::decay_t<decltype(*typed)>>(slice, value, spared); });
  }
};

template <class T>
DEVICE void storeNarrowed(T* at, Wide<T> value) {
  storeResult(at, narrow<T>(value));
}

// A Guard keeps a kernel from writing in place after a failure.
struct Guard {
  Reporter reporter;
  const Status* prepared;  // what Prepare found in the index, or null

  // admits is for every thread of a grid. If Prepare failed, the kernel fails in the same way.
  DEVICE bool admits() const {
    const u64 failed = load(&reporter.status->launch);
    if (!prepared || !load(&prepared->launch)) return !failed;
    if (blockIdx.x == 0 && threadIdx.x == 0) repeat(reporter, *prepared);
    return false;
  }
};

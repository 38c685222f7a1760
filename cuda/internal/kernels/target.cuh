// The table that a scatter writes.
#pragma once

#include "index.cuh"
#include "pairwise.cuh"

// A Target has elements of the type of the terms, or else is f32 beside halves or a half beside f32.
struct Target {
  void* values;
  u64 type;  // as for a Result

  // visit calls `use` with a pointer of the right type, for terms of type T.
  // Without Mixed, that is known to be T.
  template <class T, bool Mixed = true, class Use>
  DEVICE void visit(Use use) const {
    if constexpr (Mixed && kIsHalf<T>) {
      if (type == kAsWide) return use(static_cast<f32*>(values));
    } else if constexpr (Mixed && kIsFloat<T> && sizeof(T) == 4) {
      if (type == kAsF16) return use(static_cast<f16*>(values));
      if (type == kAsBF16) return use(static_cast<bf16*>(values));
    }
    use(static_cast<T*>(values));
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

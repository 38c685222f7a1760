// What the kernels for pairwise sums share.
//
// Any aligned block of 2^k terms is a subtree of the sum, and padding with -0
// changes nothing. So a launch sums chunks of 2^k terms in whatever way suits the
// layout, and the host launches again on the partial sums until one is left.
#pragma once

#include "arithmetic.cuh"

enum : u32 { kAsSrc, kAsWide, kAsF16, kAsBF16 };

struct Result {
  void* dst;
  u64 type;  // of dst

  template <class T>
  DEVICE void store(u64 at, Wide<T> sum) const {
    if constexpr (kIsFloat<T> && sizeof(T) == 4) {
      if (type == kAsF16) return storeResult(static_cast<f16*>(dst) + at, narrow<f16>(sum));
      if (type == kAsBF16) return storeResult(static_cast<bf16*>(dst) + at, narrow<bf16>(sum));
    }
    if (kIsHalf<T> && type == kAsWide) {
      static_cast<Wide<T>*>(dst)[at] = sum;
    } else {
      static_cast<T*>(dst)[at] = narrow<T>(sum);
    }
  }
};

// tree sums term(first) to term(first + N - 1).
template <int N, class Term>
DEVICE auto tree(Term term, int first = 0) {
  if constexpr (N == 1) {
    return term(first);
  } else {
    return tree<N / 2>(term, first) + tree<N / 2>(term, first + N / 2);
  }
}

// Scatters that add integers. Every order gives the same sum, so atomics will do.
#include "target.cuh"

// AtomicParams describe a dense table, where 32-bit arithmetic will do.
struct AtomicParams {
  void* dst;
  const void* src;
  const Status* prepared;  // see Guard
  Divisor width;           // of a slice, each element of which is an item
  Index index;
  Walk items;  // dst is the batch's part of the place
};

DEVICE void addShared(u32* sum, u32 term) { atomicAdd(sum, term); }

// Shared memory has no 64-bit addition but a loop that retries, so the carry is passed by hand.
DEVICE void addShared(u64* sum, u64 term) {
  u32* halves = reinterpret_cast<u32*>(sum);
  const u32 high = (atomicAdd(halves, u32(term)) + term) >> 32;
  if (high) atomicAdd(halves + 1, high);
}

// Atomics on one element of the table take turns. So a block keeps sums of its own
// for the elements that it meets first, which are likely to include any hot ones.
template <class T>
DEVICE void addAtomically(const AtomicParams& p) {
  constexpr u32 N = 4, kSums = 2048, kFree = ~0u;
  __shared__ u32 owners[kSums];
  __shared__ T sums[kSums];
  if (p.prepared ? !Guard{p.index.reporter, p.prepared}.admits() : failedBefore(p.index.reporter)) return;
  for (u32 i = threadIdx.x; i < kSums; i += kThreads) {
    owners[i] = kFree;
    sums[i] = 0;
  }
  __syncthreads();
  T* dst = static_cast<T*>(p.dst);
  const u32 count = p.items.count;
#pragma unroll 1
  for (u32 first = blockIdx.x * (N * kThreads) + threadIdx.x; first < count; first += gridDim.x * (N * kThreads)) {
    u32 item[N], entry[N], column[N], place[N];
    At<u32> at[N];
    T term[N];
    spaced(item, first, kThreads, count - 1);
    locate(p.items, item, at);
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      entry[i] = divide(item[i], p.width, column[i]);
      term[i] = loadOnce(static_cast<const T*>(p.src) + at[i].src);
    }
    resolveEntries(p.index, entry, at, place);
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (first + i * kThreads >= count || place[i] == kNowhere<u32>) continue;
      const u32 element = (place[i] + at[i].dst) * u32(p.width.len) + column[i];
      const u32 owner = atomicCAS(&owners[element % kSums], kFree, element);
      if (owner == kFree || owner == element) {
        addShared(&sums[element % kSums], term[i]);
      } else {
        atomicAdd(dst + element, term[i]);
      }
    }
  }
  __syncthreads();
  for (u32 i = threadIdx.x; i < kSums; i += kThreads) {
    if (sums[i]) atomicAdd(dst + owners[i], sums[i]);
  }
}

KERNEL(atomic_u32, AtomicParams, kThreads, 6, addAtomically<u32>)
KERNEL(atomic_u64, AtomicParams, kThreads, 6, addAtomically<u64>)

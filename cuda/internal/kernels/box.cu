// Pairwise sums that would leave lanes idle or loads narrow, if read straight from memory.
//
// The source is slabs of terms, and a term is a dense row of columns. A block copies
// a box of that to shared memory in aligned vectors, whatever the layout, and sums there.
#include "pairwise.cuh"

constexpr u32 kBoxLoads = 8;  // by each thread
constexpr u32 kBoxBytes = kThreads * kBoxLoads * 16;
constexpr u32 kLeafBits = 5;

// An Extent is one of the three axes, of which a box takes a part.
struct Extent {
  u64 len, srcStride;
  u64 dstStride;    // not for the terms
  u64 dstStep;      // between boxes
  u32 stageStride;  // as far from a multiple of 16 bytes as srcStride is
  Divisor part, boxes;

  // take returns the length of a box's part, and adds where it starts to src and dst.
  DEVICE u32 take(u32 box, u64& src, u64& dst) const {
    const u64 first = u64(box) * u32(part.len);
    src += first * srcStride;
    dst += box * dstStep;
    return lesser(len - first, part.len);
  }
};

// Flips give the bits to flip for the leaves or the slabs that start in one bank.
struct Flips {
  u32 shift, factor;

  DEVICE u32 of(u32 number) const { return (number >> shift) * factor; }
};

struct BoxParams {
  Result result;
  const void* src;
  u32 termByTerm;  // each term of a box is a stretch of memory; otherwise the whole box is
  u32 chunkBits;   // 2^chunkBits terms give one result, and a box has whole chunks or all terms
  Flips leafFlips, slabFlips;
  u64 chunkStride;  // in the result
  Divisor loads;    // for a term that is a stretch
  Divisor sums;     // slabs times columns in a whole box
  Extent slabs, terms, columns;
};

// The bits of a term's number that lanes may flip: enough to spread them over many banks.
constexpr u32 kFlips = 14;

// A Vector holds a value for each of N sums.
template <class W, int N>
struct Vector {
  W at[N];

  DEVICE Vector operator+(Vector other) const {
#pragma unroll
    for (int i = 0; i < N; i++) other.at[i] = at[i] + other.at[i];
    return other;
  }
};

// leafSums makes N sums of under 2 * Most terms, which start `first` bytes into `terms`.
//
// Each bit of their count is a whole subtree, and the smallest come last. Since a + b
// is b + a, a subtree's terms may be taken with any bits of their numbers flipped.
template <u32 Most, class T, int N>
DEVICE Vector<Wide<T>, N> leafSums(const T* terms, const u32 (&first)[N], u32 stride, u32 count, u32 flips) {
  Vector<Wide<T>, N> sums;
  if constexpr (Most > 1) sums = leafSums<Most / 2>(terms, first, stride, count, flips);
#pragma unroll
  for (int n = 0; Most == 1 && n < N; n++) sums.at[n] = nothing<Wide<T>>();
  if (!(count & Most)) return sums;
  const u32 before = count & ~(2 * Most - 1);
  return sums + tree<Most>([&](u32 i) {
           const u32 flipped = (before + ((i & kFlips) ^ flips % Most)) * stride;
           Vector<Wide<T>, N> term;
#pragma unroll
           for (int n = 0; n < N; n++) {
             const u8* at = reinterpret_cast<const u8*>(terms) + (first[n] + flipped) + (i & ~kFlips) * stride;
             term.at[n] = widen(*reinterpret_cast<const T*>(at));
           }
           return term;
         });
}

template <class T>
struct Box {
  using W = Wide<T>;

  const BoxParams& p;
  u32 slabs, terms, columns;
  u64 dst;
  const T* staged;

  DEVICE explicit Box(const BoxParams& p) : p(p) {
    u32 strip, chunk;
    const u32 group = divide(divide(blockIdx.x, p.columns.boxes, strip), p.terms.boxes, chunk);
    u64 src = 0;
    dst = 0;
    slabs = p.slabs.take(group, src, dst);
    terms = p.terms.take(chunk, src, dst);
    columns = p.columns.take(strip, src, dst);
    stage(static_cast<const T*>(p.src) + src);
  }

  // stage copies the box, with the ends of the vectors that hold it.
  DEVICE void stage(const T* src) {
    constexpr u32 V = 16 / sizeof(T);
    __shared__ uint4 stage[kBoxBytes / 16];
    const u32 skew = reinterpret_cast<u64>(src) / sizeof(T) % V, srcStride = p.terms.srcStride;
    const u32 last = (skew + offset(slabs - 1, columns - 1) + (terms - 1) * srcStride) / V;
    const uint4* vectors = reinterpret_cast<const uint4*>(src - skew);
    staged = reinterpret_cast<const T*>(stage) + skew;
    uint4 unit[kBoxLoads];
    if (!p.termByTerm) {
#pragma unroll
      for (u32 i = 0; i < kBoxLoads; i++) unit[i] = load(vectors + lesser(i * kThreads + threadIdx.x, last));
#pragma unroll
      for (u32 i = 0; i < kBoxLoads; i++) stage[i * kThreads + threadIdx.x] = unit[i];
      return;
    }
    u32 vector;
#pragma unroll
    for (u32 i = 0; i < kBoxLoads; i++) {
      const u32 term = lesser(divide(i * kThreads + threadIdx.x, p.loads, vector), terms - 1);
      unit[i] = load(vectors + lesser((skew + term * srcStride) / V + vector, last));
    }
#pragma unroll
    for (u32 i = 0; i < kBoxLoads; i++) {
      const u32 term = divide(i * kThreads + threadIdx.x, p.loads, vector);
      if (term < terms) stage[(skew + term * p.terms.stageStride) / V + vector] = unit[i];
    }
  }

  DEVICE u32 offset(u32 slab, u32 column) const { return slab * p.slabs.stageStride + column; }

  DEVICE void store(u64 chunk, u32 slab, u32 column, W sum) const {
    p.result.store<T>(dst + chunk * p.chunkStride + (slab * u32(p.slabs.dstStride) + column * u32(p.columns.dstStride)),
                      sum);
  }

  // sumShort makes whole sums of a few terms, several at a time.
  DEVICE void sumShort() const {
    constexpr int N = 4;
    const u32 count = slabs * u32(p.columns.part.len);
#pragma unroll 1
    for (u32 item = threadIdx.x; item < count; item += N * kThreads) {
      u32 slab[N], column[N], first[N];
#pragma unroll
      for (int n = 0; n < N; n++) {
        slab[n] = divide(lesser(item + n * kThreads, count - 1), p.columns.part, column[n]);
        first[n] = offset(slab[n], column[n]) * sizeof(T);
      }
      const auto sums = leafSums<8>(staged, first, p.terms.stageStride * sizeof(T), terms, 0);
#pragma unroll
      for (int n = 0; n < N; n++) {
        if (item + n * kThreads < count && column[n] < columns) store(0, slab[n], column[n], sums.at[n]);
      }
    }
  }

  // level cuts `count` terms of each sum into leaves of 2^bits. It calls `leaf` with the
  // numbers of a leaf and of its sum, the sum's slab and column, and the leaf's terms.
  template <class Leaf>
  DEVICE void level(u32 count, u32 bits, Leaf leaf) const {
    const u32 items = (((count - 1) >> bits) + 1) * u32(p.sums.len);
#pragma unroll 1
    for (u32 item = threadIdx.x; item < items; item += kThreads) {
      u32 sum, column;
      const u32 l = divide(item, p.sums, sum), slab = divide(sum, p.columns.part, column);
      if (slab < slabs && column < columns) leaf(l, sum, slab, column, lesser(count - (l << bits), 1u << bits));
    }
  }

  // sumLong sums level by level, until each leaf is a chunk.
  DEVICE void sumLong() const {
    // Only the last leaf of each sum is partial, so leaves are half full on the whole.
    __shared__ W partial[kBoxBytes / sizeof(T) >> (kLeafBits - 1)];
    const u32 stride = p.terms.stageStride * sizeof(T);
    u32 gap = p.sums.len, bitsLeft = p.chunkBits - kLeafBits;  // after this level
    const auto finish = [&](u32 leaf, u32 sum, u32 slab, u32 column, W value) {
      if (bitsLeft) {
        partial[leaf * gap + sum] = value;
      } else {
        store(leaf, slab, column, value);
      }
    };
    level(terms, kLeafBits, [&](u32 leaf, u32 sum, u32 slab, u32 column, u32 count) {
      const u32 first = offset(slab, column) * sizeof(T) + (leaf << kLeafBits) * stride;
      const u32 flips = (p.leafFlips.of(leaf) + p.slabFlips.of(slab)) & kFlips;
      finish(leaf, sum, slab, column, leafSums<1 << kLeafBits>(staged, {first}, stride, count, flips).at[0]);
    });
#pragma unroll 1
    for (u32 left = ((terms - 1) >> kLeafBits) + 1, bits; bitsLeft; left = ((left - 1) >> bits) + 1) {
      const u32 stride = gap * sizeof(W);
      bits = lesser(bitsLeft, kLeafBits);
      bitsLeft -= bits;
      gap <<= bits;
      __syncthreads();
      level(left, bits, [&](u32 leaf, u32 sum, u32 slab, u32 column, u32 count) {
        const u32 first = (leaf * gap + sum) * sizeof(W);
        finish(leaf, sum, slab, column,
               leafSums<1 << kLeafBits>(partial, {first}, stride, count, 2 * leaf & kFlips).at[0]);
      });
    }
  }
};

template <class T>
DEVICE void sumBox(const BoxParams& p) {
  const Box<T> box(p);
  __syncthreads();
  if (box.terms < 16) {
    box.sumShort();
  } else {
    box.sumLong();
  }
}

#define BOX(T) KERNEL(box_##T, BoxParams, kThreads, 5, sumBox<T>)
FOR_EACH_NUMBER(BOX)

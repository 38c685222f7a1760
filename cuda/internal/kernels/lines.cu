// Gathers and scatters whose index picks within the lines of a matrix, and is the
// same for every line. Scattered reads are cheap only in shared memory, so a block
// stages its lines of src there if they fit.
#include "runs.cuh"
#include "target.cuh"

constexpr u32 kStageBytes = 32 << 10;
constexpr u32 kLinesPerThread = 4;  // which share one reading of the index

struct Lines {
  void* dst;
  const void* src;
  u64 count;
  u32 dstPitch, srcPitch;  // elements between lines
  u32 srcLen;              // elements in a line of src
  u32 perBlock;
  u32 ragged;     // dense stretches of dst end inside sectors that nothing else fills
  u32 aligned;    // src is read 16 bytes at a time
  Divisor loads;  // for a line of src, or for a whole block if its lines touch
  Divisor dstLen;
};

template <class Unit>
DEVICE void stageAs(const Lines& lines, Unit* stage, const Unit* src, u32 pitch, u32 loads) {
  constexpr int N = 8;
#pragma unroll 1
  for (u32 first = threadIdx.x; first < loads; first += N * kThreads) {
    Unit unit[N];
#pragma unroll
    for (int i = 0; i < N; i++) {
      u32 column;
      const u32 line = divide(lesser(first + i * kThreads, loads - 1), lines.loads, column);
      unit[i] = loadOnce(src + (line * pitch + column));
    }
#pragma unroll
    for (int i = 0; i < N; i++) {
      if (first + i * kThreads < loads) stage[first + i * kThreads] = unit[i];
    }
  }
}

// Staged is a block's lines: those of src in shared memory, and those of dst.
//
// An item is one column of dst in up to kLinesPerThread lines. Those lie `gap`
// apart, so that neighbouring threads write neighbouring elements of short lines.
template <class T>
struct Staged {
  const T* src;
  T* dst;
  u32 count, gap, items;

  DEVICE explicit Staged(const Lines& lines) {
    constexpr u32 V = 16 / sizeof(T);
    __shared__ uint4 stage[kStageBytes / sizeof(uint4)];
    const u64 first = u64(blockIdx.x) * lines.perBlock;
    const T* from = static_cast<const T*>(lines.src) + first * lines.srcPitch;
    src = reinterpret_cast<const T*>(stage);
    dst = static_cast<T*>(lines.dst) + first * lines.dstPitch;
    count = lesser<u64>(lines.perBlock, lines.count - first);
    gap = (count + kLinesPerThread - 1) / kLinesPerThread;
    items = gap * u32(lines.dstLen.len);
#pragma unroll 1
    for (u32 line = threadIdx.x; lines.ragged && line < count; line += kThreads) {
      fetchEnds(dst + line * lines.dstPitch, u32(lines.dstLen.len));
    }
    const u32 elements = count * lines.srcLen;
    if (lines.aligned) {
      stageAs(lines, stage, reinterpret_cast<const uint4*>(from), lines.srcPitch / V, elements / V);
      const u32 last = elements / V * V + threadIdx.x;  // the last block may end inside a unit
      if (last < elements) reinterpret_cast<T*>(stage)[last] = load(from + last);
    } else {
      stageAs(lines, reinterpret_cast<T*>(stage), from, lines.srcPitch, elements);
    }
    __syncthreads();
  }
};

struct GatherLinesParams {
  Lines lines;
  u64 indexStride;
  Index index;
};

template <class Unit>
DEVICE void gatherLines(const GatherLinesParams& p) {
  constexpr int N = 4;
  const Staged<Unit> staged(p.lines);
#pragma unroll 1
  for (u32 first = threadIdx.x; first < staged.items; first += N * kThreads) {
    u32 line[N], entry[N];
    At<u32> at[N];
    u32 place[N];
#pragma unroll
    for (int i = 0; i < N; i++) {
      line[i] = divide(first + i * kThreads, p.lines.dstLen, entry[i]);
      at[i].index = entry[i] * u32(p.indexStride);
    }
    const bool good = resolve(p.index, at, place);
#pragma unroll
    for (int i = 0; i < N; i++) {
#pragma unroll
      for (u32 j = 0; j < kLinesPerThread; j++) {
        const u32 l = line[i] + j * staged.gap;
        if (line[i] >= staged.gap || l >= staged.count) break;
        Unit unit = {};
        if (place[i] != kNowhere<u32>) unit = staged.src[l * p.lines.srcLen + place[i]];
        storeResult(staged.dst + (l * p.lines.dstPitch + entry[i]), unit);
      }
    }
    if (good) continue;
#pragma unroll 1
    for (int i = 0; i < N; i++) {
      u32 bad;
      divide(first + i * kThreads, p.lines.dstLen, bad);
      inspect(p.index, bad * p.indexStride, bad);
    }
  }
}

// ScatterLinesParams describe a scatter whose index, sorted once, serves every line.
// Its places and entries are dense rows of a line, or single elements.
struct ScatterLinesParams {
  Lines lines;
  u64 dstType;  // as for a Target
  Guard guard;
  SortedKeys sorted;
  const u32* order;
  Divisor width;  // of those rows
  u32 placePitch, entryPitch;
  u64 clear;
  Combiner combiner;
  Weights weights;
  u64 weightStride;
};

// Some is the lines that a thread takes: those from `first` on, `gap` apart, below `end`.
template <class T>
struct Some {
  u64 dst;  // an offset
  const T* src;
  u32 srcPitch;
  u32 first, gap, end;
};

// combineColumn makes one column of some lines of dst. If Plain, the scatter is a
// sum into zeros, in one dtype, without weights, and has the bounds of its keys.
template <bool Plain, bool InShared, class T>
DEVICE void combineColumn(const ScatterLinesParams& p, const Some<T>& some, u32 column) {
  constexpr u32 N = kLinesPerThread;
  u32 inRow = 0;
  const u32 place = InShared ? column : divide(column, p.width, inRow);
  u32 start = Plain ? load(p.sorted.bounds + place) : p.sorted.startOf(place);
  const u32 end = Plain ? load(p.sorted.bounds + place + 1) : p.sorted.startOf(place + 1);
  if (!Plain && start == end && !p.clear) return;
  if (!Plain && start < end && p.combiner.op == kAssign) start = end - 1;
  const auto withColumn = [&](auto use) {
    const u64 at = some.dst + (InShared ? column : place * p.placePitch + inRow);
    Target{p.lines.dst, u32(p.dstType)}.visit<T, !Plain>([&](auto* dst) { use(dst + at); });
  };
  u32 line[N];
  const T* src[N];
  Wide<T> value[N] = {};
#pragma unroll
  for (u32 i = 0; i < N; i++) {
    line[i] = some.first + i * some.gap;
    src[i] = some.src + (lesser(line[i], some.end - 1) * some.srcPitch + inRow);
  }
  withColumn([&](auto* dst) {
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (!InShared && p.lines.ragged && inRow == 0 && line[i] < some.end) {
        fetchEnds(dst + line[i] * p.lines.dstPitch, u32(p.width.len));
      }
      if (Plain) continue;
      const bool reads = p.combiner.fromTable && line[i] < some.end;
      value[i] = reads ? widen(dst[line[i] * p.lines.dstPitch]) : startValue<T>(p.combiner);
    }
  });
#pragma unroll 1
  for (u32 at = start; at < end; at++) {
    const u32 entry = load(p.order + at);
    Wide<T> term[N];
#pragma unroll
    for (u32 i = 0; i < N; i++) term[i] = widen(InShared ? src[i][entry] : load(src[i] + entry * p.entryPitch));
    if (!Plain && kIsFloat<T> && p.weights.values) {
      const Wide<T> weight = weightAt<T>(p.weights, entry * p.weightStride);
#pragma unroll
      for (u32 i = 0; i < N; i++) term[i] *= weight;
    }
    combine(Plain ? Combiner{kAdd} : p.combiner, value, term);
  }
  if (!Plain && kIsFloat<T> && p.combiner.averages) {
#pragma unroll
    for (u32 i = 0; i < N; i++) value[i] /= Wide<T>(end - start + p.combiner.fromTable);
  }
  withColumn([&](auto* dst) {
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      if (line[i] < some.end) storeNarrowed(dst + line[i] * p.lines.dstPitch, value[i]);
    }
  });
}

DEVICE bool isPlain(const ScatterLinesParams& p) {
  return p.clear && p.combiner.op == kAdd && p.dstType == kAsSrc && !p.weights.values && p.sorted.bounds;
}

template <bool Plain, class T>
DEVICE void combineStaged(const ScatterLinesParams& p, const Staged<T>& staged) {
  const u64 dst = u64(blockIdx.x) * p.lines.perBlock * p.lines.dstPitch;
#pragma unroll 1
  for (u32 item = threadIdx.x; item < staged.items; item += kThreads) {
    u32 column;
    const u32 first = divide(item, p.lines.dstLen, column);
    combineColumn<Plain, true>(p, Some<T>{dst, staged.src, p.lines.srcLen, first, staged.gap, staged.count}, column);
  }
}

// scatterLines takes single elements, of lines that can be staged.
template <class T>
DEVICE void scatterLines(const ScatterLinesParams& p) {
  if (!p.guard.admits()) return;
  const Staged<T> staged(p.lines);
  isPlain(p) ? combineStaged<true>(p, staged) : combineStaged<false>(p, staged);
}

// pullLines takes other lines. Few are in work at a time, so the cache stands in for the stage.
template <class T>
DEVICE void pullLines(const ScatterLinesParams& p) {
  const Lines& lines = p.lines;
  u32 column;
  const u64 first = u64(divide(u32(threadInGrid()), lines.dstLen, column)) * kLinesPerThread;
  if (!p.guard.admits() || first >= lines.count) return;
  const u64 dst = first * lines.dstPitch;
  const T* src = static_cast<const T*>(lines.src) + first * lines.srcPitch;
  const Some<T> some = {dst, src, lines.srcPitch, 0, 1, u32(lesser<u64>(lines.count - first, kLinesPerThread))};
  isPlain(p) ? combineColumn<true, false>(p, some, column) : combineColumn<false, false>(p, some, column);
}

#define GATHER_LINES(n) KERNEL(lines_gather_##n, GatherLinesParams, kThreads, 4, gatherLines<Bits<n>>)
GATHER_LINES(1)
GATHER_LINES(2)
GATHER_LINES(4)
GATHER_LINES(8)

#define SCATTER_LINES(T)                                                      \
  KERNEL(lines_scatter_##T, ScatterLinesParams, kThreads, 4, scatterLines<T>) \
  KERNEL(lines_pull_##T, ScatterLinesParams, kThreads, 6, pullLines<T>)
FOR_EACH_NUMBER(SCATTER_LINES)

// Staging for kernels whose index picks within the lines of a matrix, and is the
// same for every line. Scattered reads are cheap only in shared memory.
#pragma once

#include "common.cuh"

constexpr u32 kStageBytes = 32 << 10;
constexpr u32 kLinesPerThread = 4;  // which share one reading of the index

struct Lines {
  void* dst;
  const void* src;
  u64 count;
  u32 dstPitch, srcPitch;  // elements between lines
  u32 srcLen;              // elements in a line of src
  u32 perBlock;
  u64 aligned;    // src is read 16 bytes at a time
  Divisor loads;  // for a line of src
  Divisor dstLen;
};

template <class Unit>
DEVICE void stageAs(const Lines& lines, Unit* stage, const Unit* src, u32 pitch, u32 count) {
  constexpr int N = 8;
  const u32 loads = count * u32(lines.loads.len);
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
template <class T>
struct Staged {
  const T* src;
  T* dst;
  u32 count;
  u32 items;  // each is one column of dst in up to kLinesPerThread lines

  DEVICE explicit Staged(const Lines& lines) {
    __shared__ uint4 stage[kStageBytes / sizeof(uint4)];
    const u64 first = u64(blockIdx.x) * lines.perBlock;
    const T* from = static_cast<const T*>(lines.src) + first * lines.srcPitch;
    src = reinterpret_cast<const T*>(stage);
    dst = static_cast<T*>(lines.dst) + first * lines.dstPitch;
    count = lesser<u64>(lines.perBlock, lines.count - first);
    items = (count + kLinesPerThread - 1) / kLinesPerThread * u32(lines.dstLen.len);
    if (lines.aligned) {
      stageAs(lines, stage, reinterpret_cast<const uint4*>(from), lines.srcPitch / (16 / sizeof(T)), count);
    } else {
      stageAs(lines, reinterpret_cast<T*>(stage), from, lines.srcPitch, count);
    }
    __syncthreads();
  }
};

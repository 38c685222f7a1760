// What a running kernel asks of the stand-in.
#pragma once

#include <cstddef>
#include <cstdint>

struct Dim3 {
  unsigned x;
};

extern Dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace standin {

// A Kernel enters itself under its name as the library loads.
struct Kernel {
  Kernel(const char* name, void (*entry)(const void* params), size_t paramBytes);

  const char* name;
  void (*entry)(const void* params);
  size_t paramBytes;
};

// An Exchange holds the values that the lanes of a warp brought to one warp operation.
struct Exchange {
  uint64_t values[32];
  unsigned lanes;  // those that took part
};

// exchange waits for the lanes in mask that have not returned from the kernel.
const Exchange& exchange(unsigned mask, uint64_t value);

// barrier waits for the block's threads that have not returned, and counts those that pass true.
unsigned barrier(bool vote);

// checkGlobal traps unless the bytes are aligned to their size, and lie in one allocation.
void checkGlobal(const void* at, size_t bytes);

}  // namespace standin

// Modules and launches. The PTX of a module is not run. It gives a kernel's name and limits, and
// the code is what g++ made of the same source.
#include <algorithm>
#include <cstring>
#include <map>
#include <sstream>
#include <string>

#include "standin.h"

namespace standin {

static std::map<std::string, const Kernel*>& kernels() {
  static std::map<std::string, const Kernel*> all;
  return all;
}

Kernel::Kernel(const char* name, void (*entry)(const void*), size_t paramBytes)
    : name(name), entry(entry), paramBytes(paramBytes) {
  kernels()[name] = this;
}

// A Function is also its module, which holds no other.
struct Function : Object {
  std::string name;
  const Kernel* kernel = nullptr;
  size_t paramBytes = 0;
  unsigned maxThreads = 0, resident = 0, sharedBytes = 0;

  explicit Function(const std::string& ptx) {
    std::istringstream lines(ptx);
    for (std::string line; getline(lines, line);) {
      char word[256];
      unsigned bits, count = 1;
      if (sscanf(line.c_str(), ".visible .entry %255[^(]", word) == 1) name = word;
      sscanf(line.c_str(), ".param .align %*u .b8 %*[^[][%zu]", &paramBytes);
      sscanf(line.c_str(), ".maxntid %u", &maxThreads);
      sscanf(line.c_str(), ".minnctapersm %u", &resident);
      if (sscanf(line.c_str(), ".shared .align %*u .%*c%u %255[^[;][%u]", &bits, word, &count) >= 2 &&
          ptx.find(word) != ptx.rfind(word)) {  // a family's declarations may serve only its other kernels
        sharedBytes += bits / 8 * count;
      }
    }
  }
};

API cuModuleLoadData(Function** module, const char* ptx) {
  return locked([&] {
    refuseDuringCapture();
    Function f(ptx);
    f.kernel = kernels()[f.name];
    if (!f.kernel || f.kernel->paramBytes != f.paramBytes) {
      throw complain(kInvalidPTX, "the PTX and the source of %s differ; run go generate and make cuda-standin",
                     f.name.c_str());
    }
    *module = new Function(f);
  });
}

API cuModuleGetFunction(Function** function, Function* module, const char* name) {
  return locked([&] {
    require(own(module).name == name, kNotFound);
    *function = module;
  });
}

API cuFuncSetAttribute(Function* function, int which, int percent) {
  constexpr int kPreferredCarveout = 9;
  return locked(
      [&] { require(own(function).kernel && which == kPreferredCarveout && unsigned(percent) <= 100, kInvalidValue); });
}

API cuFuncGetAttribute(int* value, int which, Function* function) {
  constexpr int kMaxThreadsPerBlock = 0;
  return locked([&] {
    require(which == kMaxThreadsPerBlock, kInvalidValue);
    *value = own(function).maxThreads;
  });
}

// Registers are taken to allow just the blocks that the kernel's launch bounds ask for.
API cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Function* function, int threads, size_t) {
  return locked([&] {
    const Function& f = own(function);
    require(threads > 0, kInvalidValue);
    const int shared = f.sharedBytes + (model->major >= 8 ? 1024 : 0);  // the system's share of a block
    *blocks = std::min({model->blocks, model->threads / threads, int(f.resident * f.maxThreads / threads),
                        model->sharedBytes / std::max(shared, 1)});
  });
}

API cuLaunchKernel(Function* function, unsigned blocks, unsigned blocksY, unsigned blocksZ, unsigned threads,
                   unsigned threadsY, unsigned threadsZ, unsigned sharedBytes, Stream* on, void** args, void** extra) {
  return locked([&] {
    const Function& f = own(function);
    require(blocks > 0 && blocks < 1u << 31 && threads > 0 && threads <= f.maxThreads, kInvalidValue);
    if (blocksY * blocksZ * threadsY * threadsZ != 1 || sharedBytes || extra) {
      throw complain(kInvalidValue, "only launches of one dimension, with static shared memory, are implemented");
    }
    std::vector<max_align_t> params(f.paramBytes / sizeof(max_align_t) + 1);
    memcpy(params.data(), args[0], f.paramBytes);
    stream(on).add([=, kernel = f.kernel] { run(*kernel, blocks, threads, params.data()); });
  });
}

}  // namespace standin

// The cards and their contexts. Two variables of the environment describe them:
//
//	SHEAF_STANDIN_CARD    T4, A10, A100 or H100, the default
//	SHEAF_STANDIN_MEMORY  each card's memory in MiB, by default 2048
#include <cstdarg>
#include <cstdlib>
#include <cstring>

#include "standin.h"

namespace standin {

constexpr int kCards = 2, kVersion = 12000;

constexpr Model kModels[] = {
    {"T4", 7, 5, 40, 4 << 20, 1024, 16, 64 << 10},
    {"A10", 8, 6, 72, 6 << 20, 1536, 16, 100 << 10},
    {"A100", 8, 0, 108, 40 << 20, 2048, 32, 164 << 10},
    {"H100", 9, 0, 132, 50 << 20, 2048, 32, 228 << 10},
};

std::mutex lock;
const Model* model;

static size_t memoryBytes;
static Context contexts[kCards];
static thread_local std::vector<Context*> stack;

Context& current() {
  require(!stack.empty(), kInvalidContext);
  require(!stack.back()->lost, stack.back()->lost);
  return *stack.back();
}

Code complain(Code code, const char* format, ...) {
  char text[512];
  va_list args;
  va_start(args, format);
  vsnprintf(text, sizeof text, format, args);
  va_end(args);
  fprintf(stderr, "CUDA stand-in: %s\n", text);
  return code;
}

void trap(const char* mistake) { throw current().lost = complain(kLaunchFailed, "%s", mistake); }

static const char* setting(const char* name, const char* otherwise) {
  const char* value = getenv(name);
  return value && *value ? value : otherwise;
}

static Context& card(int ordinal) {
  require(ordinal >= 0 && ordinal < kCards, kInvalidDevice);
  return contexts[ordinal];
}

static int attribute(int which) {
  switch (which) {
    case 16:
      return model->processors;
    case 38:
      return model->cacheBytes;
    case 39:
      return model->threads;
    case 75:
      return model->major;
    case 76:
      return model->minor;
    case 81:
      return model->sharedBytes;
  }
  throw complain(kInvalidValue, "attribute %d of a device is not implemented", which);
}

API cuInit(unsigned) {
  const std::lock_guard guard(lock);
  if (model) return kSuccess;
  memoryBytes = strtoull(setting("SHEAF_STANDIN_MEMORY", "2048"), nullptr, 10) << 20;
  if (!memoryBytes) return complain(kNoDevice, "SHEAF_STANDIN_MEMORY is not a number of MiB");
  for (int i = 0; i < kCards; i++) contexts[i] = {i, memoryBytes, kSuccess};
  for (const Model& m : kModels) {
    if (strcmp(m.name, setting("SHEAF_STANDIN_CARD", "H100")) == 0) model = &m;
  }
  return model ? kSuccess : complain(kNoDevice, "SHEAF_STANDIN_CARD is not T4, A10, A100 or H100");
}

API cuDriverGetVersion(int* version) {
  *version = kVersion;
  return kSuccess;
}

API cuDeviceGetCount(int* count) {
  return locked([&] { *count = kCards; });
}

API cuDeviceGet(int* device, int ordinal) {
  return locked([&] { *device = card(ordinal).ordinal; });
}

// The name is how a program knows that it has no GPU.
API cuDeviceGetName(char* name, int room, int) {
  return locked([&] { snprintf(name, room, "stand-in for %s", model->name); });
}

API cuDeviceTotalMem_v2(size_t* bytes, int) {
  return locked([&] { *bytes = memoryBytes; });
}

API cuDeviceGetAttribute(int* value, int which, int) {
  return locked([&] { *value = attribute(which); });
}

API cuDevicePrimaryCtxRetain(Context** context, int device) {
  return locked([&] { *context = &card(device); });
}

API cuCtxGetCurrent(Context** context) {
  *context = stack.empty() ? nullptr : stack.back();
  return kSuccess;
}

API cuCtxSetCurrent(Context* context) {
  if (!stack.empty()) stack.pop_back();
  if (context) stack.push_back(context);
  return kSuccess;
}

API cuCtxPushCurrent_v2(Context* context) {
  if (!context) return kInvalidContext;
  stack.push_back(context);
  return kSuccess;
}

API cuCtxPopCurrent_v2(Context** popped) {
  if (stack.empty()) return kInvalidContext;
  if (popped) *popped = stack.back();
  stack.pop_back();
  return kSuccess;
}

API cuMemGetInfo_v2(size_t* free, size_t* total) {
  return locked([&] { *free = current().freeBytes, *total = memoryBytes; });
}

}  // namespace standin

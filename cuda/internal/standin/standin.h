// A strict stand-in for libcuda, for tests. It runs the kernels' C++ on one core, and takes
// the least forgiving reading of whatever the driver API leaves open.
//
// A mistake that the real driver answers with a code gets that code. One that it may let
// through is a trap: the stand-in says what happened on standard error, and the card is lost.
//
// This header is the state that the files share, under one lock.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "threads.h"

// API marks a function of the driver. Its types are those of cuda.h, by size.
#define API extern "C" __attribute__((visibility("default"))) standin::Code

namespace standin {

// A Code is a CUresult. Inside the library a failure is thrown.
enum Code {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNotInitialized = 3,
  kNoDevice = 100,
  kInvalidDevice = 101,
  kInvalidContext = 201,
  kInvalidPTX = 218,
  kInvalidHandle = 400,
  kIllegalState = 401,
  kNotFound = 500,
  kNotReady = 600,
  kIllegalAddress = 700,
  kMisalignedAddress = 716,
  kLaunchFailed = 719,
  kCaptureUnsupported = 900,
  kCaptureInvalidated = 901,
  kCaptureIsolation = 905,
  kCaptureImplicit = 906,
  kCapturedEvent = 907,
  kCaptureWrongThread = 908,
};

inline void require(bool condition, Code otherwise) {
  if (!condition) throw otherwise;
}

// A Model is a kind of card that the stand-in can pose as.
struct Model {
  const char* name;
  int major, minor, processors, cacheBytes;
  int threads, blocks, sharedBytes;  // that one multiprocessor holds
};

extern const Model* model;

// A Context is the primary context of a card.
struct Context {
  int ordinal;
  size_t freeBytes;
  Code lost;
};

// current returns the calling thread's context, which must exist and not be lost.
Context& current();

// complain writes a line to standard error, and returns the code.
[[gnu::format(printf, 2, 3)]] Code complain(Code code, const char* format, ...);

// trap loses the current context, and fails the call.
[[noreturn]] void trap(const char* mistake);

extern std::mutex lock;

// locked runs the body of a function of the driver.
template <class Body>
Code locked(Body body) {
  const std::lock_guard guard(lock);
  try {
    require(model, kNotInitialized);
    body();
    return kSuccess;
  } catch (Code failure) {
    return failure;
  }
}

// An Object is what a handle points to. It stays in memory when it is destroyed, so that a later use is seen.
struct Object {
  Context* context = &current();
  bool destroyed = false;
};

// live checks a handle that may belong to any context, and own one that must belong to the current one.
template <class T>
T& live(T* handle) {
  require(handle, kInvalidHandle);
  if (handle->destroyed) trap("a handle is used after it was destroyed");
  return *handle;
}

template <class T>
T& own(T* handle) {
  require(live(handle).context == &current(), kInvalidHandle);
  return *handle;
}

// A Task is a piece of queued work. It throws a failure that loses the card.
using Task = std::function<void()>;

// A Recording is the work of a capture, which its graph and that graph's instances share.
struct Recording {
  std::vector<Task> tasks;
  std::vector<std::shared_ptr<void>> userObjects;
};

struct Graph : Object {
  std::shared_ptr<Recording> recording = std::make_shared<Recording>();
};

enum CaptureMode { kGlobal, kThreadLocal, kRelaxed };

struct Capture {
  Graph* graph;
  uint64_t id;
  CaptureMode mode;
  std::thread::id thread;
  bool invalidated;

  [[noreturn]] void invalidate(Code why) {
    invalidated = true;
    throw why;
  }
};

// A Stream does its work as late as it may: when something waits for it, or its queue is full.
struct Stream : Object {
  bool blocking;  // it waits for the legacy stream, and that for it
  std::deque<Task> queue;
  uint64_t queued = 0, done = 0;
  std::shared_ptr<Capture> capture;

  explicit Stream(bool blocking);
  void add(Task task);
  void runTo(uint64_t count);
  void wait();
};

extern std::set<Stream*> streams;

// stream resolves a handle of the current context, those of the default streams included.
Stream& stream(Stream* handle);

// refuseDuringCapture is for the calls that a capture's mode may forbid, such as an allocation.
void refuseDuringCapture();

// isAllocated reports whether the bytes lie in one allocation on a card.
bool isAllocated(uintptr_t address, size_t bytes);

// run runs a kernel, and throws its fault.
void run(const Kernel& kernel, unsigned blocks, unsigned threads, const void* params);

}  // namespace standin

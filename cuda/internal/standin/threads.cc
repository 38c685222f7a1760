// Runs a kernel on the calling thread.
//
// Blocks run one at a time, the last first. A block's threads are fibers, which switch only at
// barriers and warp operations. A warp runs until it must wait for the block, and warps and lanes
// take turns upwards in odd blocks and downwards in even ones, so that a missing barrier shows.
// A thread that spins until another writes to memory therefore hangs, unless that one has run.
#include <signal.h>
#include <ucontext.h>

#include <algorithm>
#include <atomic>

#include "standin.h"

Dim3 threadIdx, blockIdx, blockDim, gridDim;

// switchStacks saves the caller's registers and stack pointer, and resumes from another stack.
extern "C" void switchStacks(void** save, void* resume);
asm(R"(.text
switchStacks:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret)");

namespace standin {
namespace {

constexpr unsigned kLanes = 32, kMaxThreads = 1024, kSavedRegisters = 6;
constexpr size_t kStackBytes = (64 << 10) + 320;  // no multiple of a page, or the stacks would share cache sets

// A Warp has a bit for each lane in each of its sets.
struct Warp {
  unsigned alive, ready, exchanging;  // a lane that is only alive waits at the barrier
  unsigned masks[kLanes];
  uint64_t offers[kLanes];
  Exchange last;
};

alignas(64) char stacks[kMaxThreads][kStackBytes];
void *fibers[kMaxThreads], *host;  // saved stack pointers; a fiber serves one launch after another
Warp warps[kMaxThreads / kLanes];
unsigned warpCount, turn, votes, lastVotes;

const Kernel* kernel;
const void* params;
Code fault;
std::atomic<std::thread::id> runner;

// fail abandons the launch.
[[noreturn]] void fail(Code code, const char* what, const void* at) {
  fault = complain(code, "%s, block %u, thread %u: %s %p", kernel->name, blockIdx.x, threadIdx.x, what, at);
  void* abandoned;
  switchStacks(&abandoned, host);
  __builtin_unreachable();
}

// release readies the lanes whose warp operation has all that it waits for.
bool release(Warp& w) {
  for (unsigned rest = w.exchanging; rest; rest &= rest - 1) {
    const unsigned lane = __builtin_ctz(rest);
    if (!(w.masks[lane] & w.alive & ~w.exchanging)) w.ready |= 1u << lane;
  }
  if (w.exchanging && !w.ready)
    fail(kLaunchFailed, "a warp operation waits for a lane that never comes, of those in", (void*)uintptr_t(w.alive));
  w.last.lanes = w.ready;
  w.exchanging &= ~w.ready;
  if (w.ready) std::copy_n(w.offers, kLanes, w.last.values);
  return w.ready;
}

// next sets threadIdx to the next thread to run, and returns false at the end of the block.
bool next() {
  const bool upwards = blockIdx.x % 2;
  for (;; turn = 0) {
    for (; turn < warpCount; turn++) {
      const unsigned number = upwards ? turn : warpCount - 1 - turn;
      Warp& w = warps[number];
      if (!w.ready && !release(w)) continue;
      const unsigned lane = upwards ? __builtin_ctz(w.ready) : kLanes - 1 - __builtin_clz(w.ready);
      w.ready &= ~(1u << lane);
      threadIdx.x = number * kLanes + lane;
      return true;
    }
    unsigned any = 0;
    for (unsigned i = 0; i < warpCount; i++) any |= warps[i].ready = warps[i].alive;
    if (!any) return false;
    lastVotes = votes, votes = 0;
  }
}

void yield() {
  const unsigned self = threadIdx.x;
  if (!next()) {
    switchStacks(&fibers[self], host);
  } else if (threadIdx.x != self) {
    switchStacks(&fibers[self], fibers[threadIdx.x]);
  }
}

[[noreturn]] void serve() {
  for (;;) {
    kernel->entry(params);
    warps[threadIdx.x / kLanes].alive &= ~(1u << threadIdx.x % kLanes);
    yield();
  }
}

void resetFibers() {
  for (unsigned i = 0; i < kMaxThreads; i++) {
    void** top = reinterpret_cast<void**>(stacks[i] + kStackBytes) - 2;  // aligned as after a call
    *top = reinterpret_cast<void*>(serve);
    fibers[i] = top - kSavedRegisters;
  }
}

struct sigaction earlier;

[[noreturn]] void strayed(const void* at) { fail(kIllegalAddress, "no allocation holds the access at", at); }

// onFault makes a kernel's thread call strayed once the handler has returned.
void onFault(int signal, siginfo_t* info, void* context) {
  if (runner != std::this_thread::get_id()) {
    if (earlier.sa_flags & SA_SIGINFO) return earlier.sa_sigaction(signal, info, context);
    sigaction(signal, &earlier, nullptr);  // which takes the fault when it comes again
    return;
  }
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  registers[REG_RIP] = greg_t(strayed);
  registers[REG_RDI] = greg_t(info->si_addr);
  registers[REG_RSP] = (registers[REG_RSP] & -16) - 8;
}

void start() {
  resetFibers();
  struct sigaction action = {};
  action.sa_sigaction = onFault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigfillset(&action.sa_mask);
  sigaction(SIGSEGV, &action, &earlier);
}

}  // namespace

const Exchange& exchange(unsigned mask, uint64_t value) {
  Warp& w = warps[threadIdx.x / kLanes];
  const unsigned lane = threadIdx.x % kLanes;
  if (!(mask >> lane & 1))
    fail(kLaunchFailed, "a warp operation leaves its caller out of the mask", (void*)uintptr_t(mask));
  w.masks[lane] = mask, w.offers[lane] = value, w.exchanging |= 1u << lane;
  yield();
  return w.last;
}

unsigned barrier(bool vote) {
  votes += vote;
  yield();
  return lastVotes;
}

// The compiler calls this for a misaligned access.
extern "C" void __ubsan_handle_type_mismatch_v1_abort(void*, void* at) {
  fail(kMisalignedAddress, "misaligned access at", at);
}

void checkGlobal(const void* at, size_t bytes) {
  if (uintptr_t(at) & (bytes - 1)) fail(kMisalignedAddress, "misaligned access at", at);
  if (!isAllocated(uintptr_t(at), bytes)) strayed(at);
}

void run(const Kernel& k, unsigned blocks, unsigned threads, const void* p) {
  if (!kernel) start();
  kernel = &k, params = p, fault = kSuccess, runner = std::this_thread::get_id();
  gridDim.x = blocks, blockDim.x = threads, warpCount = (threads + kLanes - 1) / kLanes;
  for (blockIdx.x = blocks; !fault && blockIdx.x-- > 0;) {
    for (unsigned i = 0; i < warpCount; i++) {
      warps[i].alive = warps[i].ready = ~0u >> (kLanes - std::min(kLanes, threads - i * kLanes));
      warps[i].exchanging = 0;
    }
    turn = votes = 0;
    next();
    switchStacks(&host, fibers[threadIdx.x]);
  }
  runner = std::thread::id();
  if (fault) {
    resetFibers();
    throw fault;
  }
}

}  // namespace standin

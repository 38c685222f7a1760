// Memory and copies.
//
// The cards' memory comes from one reserved range of addresses. Each allocation is poisoned,
// and ends as near to an inaccessible page as its alignment lets it. Addresses are not reused
// until the range is spent, so a use after free faults as well.
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>

#include "standin.h"

namespace standin {

constexpr size_t kPage = 4096, kAlignment = 256, kRange = size_t(1) << 38;
constexpr char kPoison = char(0xa5);

static size_t roundUp(size_t n, size_t multiple) { return (n + multiple - 1) / multiple * multiple; }

static char* map(void* at, size_t bytes, int protection) {
  void* memory = mmap(at, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0), -1, 0);
  return memory == MAP_FAILED ? nullptr : static_cast<char*>(memory);
}

struct Allocation {
  size_t bytes;
  Context* context;
};

// A Page gives the bytes of a page that are allocated.
struct Page {
  uint16_t begin, end;
};

static char* const range = map(nullptr, kRange, PROT_NONE);
static Page* const pages = reinterpret_cast<Page*>(map(nullptr, kRange / kPage * sizeof(Page), PROT_READ | PROT_WRITE));
static std::map<char*, Allocation> allocations, pinned;

bool isAllocated(uintptr_t address, size_t bytes) {
  const size_t at = address - uintptr_t(range);
  return at < kRange && at % kPage >= pages[at / kPage].begin && at % kPage + bytes <= pages[at / kPage].end;
}

// holding returns the entry that holds the bytes, or null.
static const std::pair<char* const, Allocation>* holding(const std::map<char*, Allocation>& all, const char* at,
                                                         size_t bytes) {
  auto entry = all.upper_bound(const_cast<char*>(at));
  if (entry == all.begin()) return nullptr;
  --entry;
  return at + bytes <= entry->first + entry->second.bytes ? &*entry : nullptr;
}

static char* pageOf(char* at) { return at - uintptr_t(at) % kPage; }

// reserve finds unused pages, with another on each side.
static char* reserve(size_t bytes) {
  static char* next = range + kPage;
  for (int laps = 0; laps < 2;) {
    const auto after = allocations.lower_bound(next);
    const bool last = after == allocations.end();
    if (next + bytes + kPage <= (last ? range + kRange : pageOf(after->first))) {
      next += bytes + kPage;
      return next - bytes - kPage;
    }
    next = (last ? range : after->first + roundUp(after->second.bytes, kAlignment)) + kPage;
    laps += last;
  }
  throw kOutOfMemory;
}

API cuMemAlloc_v2(char** address, size_t bytes) {
  return locked([&] {
    refuseDuringCapture();
    require(bytes > 0, kInvalidValue);
    require(range && pages && bytes <= current().freeBytes, kOutOfMemory);
    const size_t mapped = roundUp(bytes, kPage);
    char* const first = map(reserve(mapped), mapped, PROT_READ | PROT_WRITE);
    require(first, kOutOfMemory);
    memset(first, kPoison, mapped);
    *address = first + mapped - roundUp(bytes, kAlignment);
    for (char* at = first; at < first + mapped; at += kPage) {
      pages[(at - range) / kPage] = {uint16_t(std::max(*address, at) - at),
                                     uint16_t(std::min(*address + bytes, at + kPage) - at)};
    }
    allocations[*address] = {bytes, &current()};
    current().freeBytes -= bytes;
  });
}

// The real driver often waits for queued work here, but does not promise to.
API cuMemFree_v2(char* address) {
  return locked([&] {
    refuseDuringCapture();
    require(allocations.count(address), kInvalidValue);
    const auto [bytes, context] = allocations.extract(address).mapped();
    char *const first = pageOf(address), *const end = first + roundUp(bytes, kPage);
    const auto intact = [](char c) { return c == kPoison; };
    if (!std::all_of(first, address, intact) || !std::all_of(address + bytes, end, intact)) {
      trap("the bytes beside an allocation were written");
    }
    std::fill(pages + (first - range) / kPage, pages + (end - range) / kPage, Page{});
    map(first, end - first, PROT_NONE);
    context->freeBytes += bytes;
  });
}

API cuMemHostAlloc(char** address, size_t bytes, unsigned) {
  return locked([&] {
    refuseDuringCapture();
    *address = map(nullptr, bytes, PROT_READ | PROT_WRITE);
    require(*address, kOutOfMemory);
    memset(*address, kPoison, bytes);
    pinned[*address] = {bytes, &current()};
  });
}

API cuMemAllocHost_v2(char** address, size_t bytes) { return cuMemHostAlloc(address, bytes, 0); }

API cuMemFreeHost(char* address) {
  return locked([&] {
    refuseDuringCapture();
    require(pinned.count(address), kInvalidValue);
    munmap(address, pinned.extract(address).mapped().bytes);
  });
}

// For an address that it does not know, the driver gives zeros and an ordinal of -2.
API cuPointerGetAttributes(unsigned count, const int* which, void** values, char* address) {
  return locked([&] {
    const auto* onCard = holding(allocations, address, 1);
    const auto* entry = onCard ? onCard : holding(pinned, address, 1);
    for (unsigned i = 0; i < count; i++) {
      switch (which[i]) {
        case 1:
          *static_cast<Context**>(values[i]) = entry ? entry->second.context : nullptr;
          break;
        case 2:
          *static_cast<unsigned*>(values[i]) = onCard ? 2 : entry ? 1 : 0;
          break;
        case 8:
          *static_cast<unsigned*>(values[i]) = 0;
          break;
        case 9:
          *static_cast<int*>(values[i]) = entry ? entry->second.context->ordinal : -2;
          break;
        case 11:
          *static_cast<char**>(values[i]) = entry ? entry->first : nullptr;
          break;
        case 12:
          *static_cast<size_t*>(values[i]) = entry ? entry->second.bytes : 0;
          break;
        default:
          throw complain(kInvalidValue, "attribute %d of a pointer is not implemented", which[i]);
      }
    }
  });
}

// A Side is one end of a copy. It is checked when the copy is queued, and again when it runs.
struct Side {
  const std::map<char*, Allocation>* in;  // or null for any memory of the host
  char* at;

  bool holds(size_t bytes) const { return !in || holding(*in, at, bytes); }
};

static void copy(Stream* on, Side dst, Side src, size_t bytes) {
  require(dst.holds(bytes) && src.holds(bytes), kInvalidValue);
  stream(on).add([=] {
    if (!dst.holds(bytes) || !src.holds(bytes)) throw complain(kIllegalAddress, "a queued copy uses freed memory");
    memmove(dst.at, src.at, bytes);
  });
}

API cuMemcpyHtoDAsync_v2(char* dst, char* src, size_t bytes, Stream* on) {
  return locked([&] { copy(on, {&allocations, dst}, {&pinned, src}, bytes); });
}

API cuMemcpyDtoHAsync_v2(char* dst, char* src, size_t bytes, Stream* on) {
  return locked([&] { copy(on, {&pinned, dst}, {&allocations, src}, bytes); });
}

API cuMemcpyDtoDAsync_v2(char* dst, char* src, size_t bytes, Stream* on) {
  return locked([&] { copy(on, {&allocations, dst}, {&allocations, src}, bytes); });
}

API cuMemcpyHtoD_v2(char* dst, char* src, size_t bytes) {
  return locked([&] { copy(nullptr, {&allocations, dst}, {nullptr, src}, bytes), stream(nullptr).wait(); });
}

API cuMemcpyDtoH_v2(char* dst, char* src, size_t bytes) {
  return locked([&] { copy(nullptr, {nullptr, dst}, {&allocations, src}, bytes), stream(nullptr).wait(); });
}

API cuMemsetD8Async(char* dst, unsigned char value, size_t bytes, Stream* on) {
  return locked([&] {
    require(holding(allocations, dst, bytes), kInvalidValue);
    stream(on).add([=] {
      if (!holding(allocations, dst, bytes)) throw complain(kIllegalAddress, "a queued fill uses freed memory");
      memset(dst, value, bytes);
    });
  });
}

}  // namespace standin

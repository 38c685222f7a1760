// Device addresses are never used twice, so any access to freed memory is caught.

#include "standin.h"

// No process on amd64 or arm64 has memory mapped from here on.
#define DEVICE_BASE ((uintptr_t)0xf0 << 48)

static block *blocks;  // by rising address
static int count;
static uintptr_t next_address = DEVICE_BASE;

bool heap_is_device_address(const void *address) {
  return (uintptr_t)address >= DEVICE_BASE && (uintptr_t)address < next_address;
}

// after returns the position of the first block that starts above address.
static int after(uintptr_t address) {
  int low = 0, high = count;
  while (low < high) {
    int middle = (low + high) / 2;
    if (blocks[middle].address > address)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

block *heap_allocate(size_t size, bool on_host) {
  block b = {.size = size, .owner = standin_context(), .on_host = on_host};
  size_t *used = &standin.device[b.owner->device].used;
  if (size > standin.memory - (on_host ? 0 : *used) || posix_memalign((void **)&b.data, ALIGNMENT, padded(size)))
    return NULL;
  memset(b.data, POISON, padded(size));
  if (on_host) {
    b.address = (uintptr_t)b.data;
  } else {
    b.address = next_address + ALIGNMENT;  // an odd multiple
    next_address += (padded(size) / ALIGNMENT + 4) / 2 * 2 * ALIGNMENT;
    *used += size;
  }
  int i = after(b.address);
  blocks = realloc(blocks, (count + 1) * sizeof *blocks);
  memmove(&blocks[i + 1], &blocks[i], (count++ - i) * sizeof *blocks);
  blocks[i] = b;
  return &blocks[i];
}

void heap_release(block *b) {
  if (b->on_host)
    explicit_bzero(b->data, b->size);
  else
    standin.device[b->owner->device].used -= b->size;
  free(b->data);
  memmove(b, b + 1, (&blocks[--count] - b) * sizeof *b);
}

block *heap_find(const void *address) {
  int i = after((uintptr_t)address) - 1;
  return i >= 0 && (uintptr_t)address - blocks[i].address < padded(blocks[i].size) ? &blocks[i] : NULL;
}

char *heap_data(const void *address) {
  block *b = heap_find(address);
  return b ? b->data + ((uintptr_t)address - b->address) : (char *)address;
}

int heap_count(const context *owner) {
  int owned = 0;
  for (int i = 0; i < count; i++) owned += !owner || blocks[i].owner == owner;
  return owned;
}

void heap_reset(void) {
  while (count) free(blocks[--count].data);
}

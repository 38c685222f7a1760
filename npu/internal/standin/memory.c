// Allocating, copying and filling memory.

#include "standin.h"

aclError aclrtGetMemInfo(aclrtMemAttr attribute, size_t *available, size_t *total) {
  API(NEEDS_CONTEXT);
  if (attribute != ACL_HBM_MEM) return standin_trap("only ACL_HBM_MEM is answered on every chip");
  *total = standin.memory;
  *available = standin.memory - standin.device[standin_context()->device].used;
  return ACL_SUCCESS;
}

static aclError allocate(void **address, size_t size, bool on_host) {
  if (!address || !size) return standin_fail(ACL_ERROR_INVALID_PARAM, "the size is 0 or the pointer NULL");
  block *b = heap_allocate(size, on_host);
  if (!b) return standin_fail(ACL_ERROR_RT_MEMORY_ALLOCATION, "there is no room for %zu bytes", size);
  *address = (void *)b->address;
  return ACL_SUCCESS;
}

static aclError release(void *address, bool on_host) {
  if (!address) return standin_fail(ACL_ERROR_INVALID_PARAM, "the pointer is NULL");
  block *b = heap_find(address);
  if (!b || b->address != (uintptr_t)address || b->on_host != on_host)
    return standin_trap("%p is not a live allocation of this allocator", address);
  TRY(queue_check_idle((range){b->address, padded(b->size), true}));
  heap_release(b);
  return ACL_SUCCESS;
}

aclError aclrtMalloc(void **address, size_t size, aclrtMemMallocPolicy policy) {
  API(NEEDS_CONTEXT);
  if (policy != ACL_MEM_MALLOC_HUGE_FIRST) return standin_trap("unknown policy %d", policy);
  return allocate(address, size, false);
}

aclError aclrtMallocHost(void **address, size_t size) {
  API(NEEDS_CONTEXT);
  return allocate(address, size, true);
}

aclError aclrtFree(void *address) {
  API(NEEDS_CONTEXT);
  return release(address, false);
}

aclError aclrtFreeHost(void *address) {
  API(NEEDS_CONTEXT);
  return release(address, true);
}

aclError aclrtPointerGetAttributes(const void *address, aclrtPtrAttributes *attributes) {
  API(NEEDS_CONTEXT);
  const block *b = heap_find(address);
  if (!b || (uintptr_t)address - b->address >= b->size)
    return standin_fail(ACL_ERROR_RT_PARAM_INVALID, "%p is not in an allocation", address);
  *attributes = (aclrtPtrAttributes){{b->owner->device, b->on_host ? 0 : ACL_MEM_LOCATION_TYPE_DEVICE}};
  return ACL_SUCCESS;
}

// A transfer copies src to dst or, if src is NULL, fills dst with value.
typedef struct {
  task task;
  void *dst;
  const void *src;
  size_t count;
  int value;
} transfer;

static aclError run_transfer(task *self) {
  transfer *t = (transfer *)self;
  if (t->src)
    memcpy(heap_data(t->dst), heap_data(t->src), t->count);
  else
    memset(heap_data(t->dst), t->value, t->count);
  return ACL_SUCCESS;
}

// add_range checks one end of a transfer. Ordinary memory will do only if pageable is set.
static aclError add_range(transfer *t, const void *address, bool written, bool pageable) {
  block *b = heap_find(address);
  if (!b && heap_is_device_address(address)) return standin_trap("%p is not in a live allocation", address);
  if (!b) return pageable && address ? ACL_SUCCESS : standin_trap("%p is not memory from ACL", address);
  if (t->count > b->size || (uintptr_t)address - b->address > b->size - t->count)
    return standin_trap("a range leaves its allocation");
  if (!b->on_host && b->owner->device != standin_context()->device)
    return standin_trap("the memory is another device's");
  t->task.range[t->task.ranges++] = (range){(uintptr_t)address, t->count, written};
  return ACL_SUCCESS;
}

static aclError check_count(size_t count, size_t limit) {
  if (count > limit) return standin_fail(ACL_ERROR_RT_PARAM_INVALID, "%zu bytes do not fit in %zu", count, limit);
  return count ? ACL_SUCCESS : standin_trap("the count is 0");
}

static aclError check_copy(transfer *t, size_t limit, aclrtMemcpyKind kind, bool queued) {
  static const char *const names[] = {"host-to-host", "host-to-device", "device-to-host", "device-to-device"};
  uintptr_t dst = (uintptr_t)t->dst, src = (uintptr_t)t->src;
  TRY(check_count(t->count, limit));
  int actual = heap_is_device_address(t->dst) + 2 * heap_is_device_address(t->src);
  if (kind != actual) return standin_trap("the kind is %d, but the copy is %s", kind, names[actual]);
  if (queued && kind == ACL_MEMCPY_HOST_TO_HOST)
    return standin_fail(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "the copy is host-to-host");
  if (queued && kind == ACL_MEMCPY_DEVICE_TO_DEVICE && (dst | src) % ALIGNMENT)
    return standin_trap("an address is not aligned");
  if (dst < src + t->count && src < dst + t->count) return standin_trap("the ranges overlap");
  standin_log("copy %s %zu\n", names[kind], t->count);
  TRY(add_range(t, t->dst, true, !queued));
  return add_range(t, t->src, false, !queued);
}

static aclError check_fill(transfer *t, size_t limit) {
  TRY(check_count(t->count, limit));
  if (t->value != (uint8_t)t->value) return standin_trap("the value is not a byte");
  return add_range(t, t->dst, true, false);
}

static aclError run_now(transfer *t) {
  for (int i = 0; i < t->task.ranges; i++) TRY(queue_check_idle(t->task.range[i]));
  return run_transfer(&t->task);
}

static aclError run_later(transfer *t, aclrtStream handle) {
  stream *s;
  TRY(queue_find(handle, &s));
  t->task.run = run_transfer;
  return queue_add(s, memcpy(malloc(sizeof *t), t, sizeof *t));
}

aclError aclrtMemcpy(void *dst, size_t limit, const void *src, size_t count, aclrtMemcpyKind kind) {
  API(NEEDS_CONTEXT);
  transfer t = {.dst = dst, .src = src, .count = count};
  TRY(check_copy(&t, limit, kind, false));
  return run_now(&t);
}

aclError aclrtMemcpyAsync(void *dst, size_t limit, const void *src, size_t count, aclrtMemcpyKind kind, aclrtStream s) {
  API(NEEDS_CONTEXT);
  transfer t = {.dst = dst, .src = src, .count = count};
  TRY(check_copy(&t, limit, kind, true));
  return run_later(&t, s);
}

aclError aclrtMemset(void *dst, size_t limit, int32_t value, size_t count) {
  API(NEEDS_CONTEXT);
  transfer t = {.dst = dst, .count = count, .value = value};
  TRY(check_fill(&t, limit));
  return run_now(&t);
}

aclError aclrtMemsetAsync(void *dst, size_t limit, int32_t value, size_t count, aclrtStream s) {
  API(NEEDS_CONTEXT);
  transfer t = {.dst = dst, .count = count, .value = value};
  TRY(check_fill(&t, limit));
  return run_later(&t, s);
}

aclDataBuffer *aclCreateDataBuffer(void *data, size_t size) {
  ENTER(NEEDS_INIT);
  return refusal ? NULL : handle_new(DATA_BUFFER, NULL, &(data_buffer){data, size}, sizeof(data_buffer));
}

aclError aclDestroyDataBuffer(const aclDataBuffer *handle) {
  API(NEEDS_INIT);
  USE(data_buffer, b, handle, DATA_BUFFER);
  handle_delete(handle);
  return ACL_SUCCESS;
}

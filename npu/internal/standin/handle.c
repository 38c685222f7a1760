// A handle is a slot's number and a serial number, so a stale one is always caught.

#include "standin.h"

static struct {
  uintptr_t handle;
  kind kind;
  const context *owner;
  void *object;
} slots[HANDLE_SLOTS];

static size_t used, vacancies, vacant[HANDLE_SLOTS];
static uintptr_t serial;

void *handle_new(kind kind, const context *owner, const void *object, size_t size) {
  if (!vacancies && used == HANDLE_SLOTS) {
    standin_trap("%d objects are live", HANDLE_SLOTS);
    return NULL;
  }
  size_t slot = vacancies ? vacant[--vacancies] : used++;
  slots[slot].handle = ++serial * HANDLE_SLOTS + slot;
  slots[slot].kind = kind;
  slots[slot].owner = owner;
  slots[slot].object = memcpy(malloc(size), object, size);
  return (void *)slots[slot].handle;
}

void *handle_find(const void *handle, kind kind) {
  size_t slot = handle_slot(handle);
  return slots[slot].handle == (uintptr_t)handle && slots[slot].kind == kind ? slots[slot].object : NULL;
}

void *handle_use(const void *handle, kind kind) {
  void *object = handle_find(handle, kind);
  if (!object) standin_trap("the handle %p is destroyed or unknown", handle);
  return object;
}

void handle_delete(const void *handle) {
  size_t slot = handle_slot(handle);
  free(slots[slot].object);
  memset(&slots[slot], 0, sizeof slots[slot]);
  vacant[vacancies++] = slot;
}

int handle_count(kind kind, const context *owner) {
  int count = 0;
  for (size_t i = 0; i < used; i++)
    count += slots[i].object && (!kind || slots[i].kind == kind) && (!owner || slots[i].owner == owner);
  return count;
}

void handle_reset(void) {
  for (size_t i = 0; i < used; i++)
    if (slots[i].object) handle_delete((void *)slots[i].handle);
}

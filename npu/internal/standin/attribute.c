// The attributes of an operator.

#include <stdio.h>

#include "standin.h"

aclopAttr *aclopCreateAttr(void) {
  ENTER(NEEDS_INIT);
  return refusal ? NULL : handle_new(ATTRIBUTES, NULL, &(attributes){0}, sizeof(attributes));
}

void aclopDestroyAttr(const aclopAttr *handle) {
  ENTER(NEEDS_INIT | CANNOT_FAIL);
  if (!refusal && handle_use(handle, ATTRIBUTES)) handle_delete(handle);
}

static aclError set(aclopAttr *handle, const char *name, bool is_bool, int64_t value) {
  USE(attributes, a, handle, ATTRIBUTES);
  if (a->count == MAX_ATTRIBUTES) return standin_trap("no operator has so many attributes");
  snprintf(a->item[a->count].name, NAME_SIZE, "%s", name);
  a->item[a->count].is_bool = is_bool;
  a->item[a->count++].value = value;
  return ACL_SUCCESS;
}

aclError aclopSetAttrInt(aclopAttr *handle, const char *name, int64_t value) {
  API(NEEDS_INIT);
  return set(handle, name, false, value);
}

aclError aclopSetAttrBool(aclopAttr *handle, const char *name, uint8_t value) {
  API(NEEDS_INIT);
  return set(handle, name, true, value);
}

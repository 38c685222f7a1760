// Tensor descriptors.

#include <stdio.h>

#include "standin.h"

aclTensorDesc *aclCreateTensorDesc(aclDataType dtype, int rank, const int64_t *dims, aclFormat format) {
  ENTER(NEEDS_INIT);
  if (refusal) return NULL;
  if (rank < 0 || rank > MAX_RANK) {
    standin_trap("the rank is %d", rank);
    return NULL;
  }
  descriptor d = {.dtype = dtype, .format = format, .placement = ACL_MEMTYPE_DEVICE, .rank = rank};
  for (int i = 0; i < rank; i++) d.dims[i] = dims[i];
  return handle_new(DESCRIPTOR, NULL, &d, sizeof d);
}

void aclDestroyTensorDesc(const aclTensorDesc *handle) {
  ENTER(NEEDS_INIT | CANNOT_FAIL);
  if (!refusal && handle_use(handle, DESCRIPTOR)) handle_delete(handle);
}

void aclSetTensorDescName(aclTensorDesc *handle, const char *name) {
  ENTER(NEEDS_INIT | CANNOT_FAIL);
  descriptor *d = refusal ? NULL : handle_use(handle, DESCRIPTOR);
  if (d) snprintf(d->name, sizeof d->name, "%s", name);
}

aclError aclSetTensorPlaceMent(aclTensorDesc *handle, aclMemType placement) {
  API(NEEDS_INIT);
  USE(descriptor, d, handle, DESCRIPTOR);
  if (placement != ACL_MEMTYPE_DEVICE && placement != ACL_MEMTYPE_HOST)
    return standin_trap("the placement %d is not safe", placement);
  d->placement = placement;
  return ACL_SUCCESS;
}

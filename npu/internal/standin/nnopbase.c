// The objects that aclnn's operators take.

#include "aclnn.h"

enum { DATA_ALIGNMENT = 32 };

static aclError describe(view *v, const int64_t *dims, uint64_t rank, const int64_t *strides, int64_t offset,
                         int64_t storage, uintptr_t data) {
  tensor *t = &v->tensor;
  size_t size = dtype_size(t->dtype);
  if (!size) return standin_trap("unknown dtype %d", t->dtype);
  if (rank > MAX_RANK) return standin_trap("the rank is %d", (int)rank);
  int64_t reach = 1;
  t->shape.rank = rank;
  t->count = 1;
  for (int i = rank - 1; i >= 0; i--) {
    int64_t n = t->shape.dims[i] = dims[i], stride = t->strides[i] = strides[i];
    if (n <= 0 || stride < 0) return standin_trap("a dimension is not positive, or a stride is negative");
    t->staged |= n > 1 && stride != t->count;
    reach += (n - 1) * stride;
    if (__builtin_mul_overflow(t->count, n, &t->count) || t->count > INT32_MAX || reach > INT32_MAX)
      return standin_trap("a tensor has or spans 2^31 elements or more");
  }
  if (data % DATA_ALIGNMENT) return standin_trap("the data is not aligned");
  if (offset < 0 || offset + reach > storage) return standin_trap("the view leaves its storage");
  const block *b = heap_find((void *)data);
  if (!b || b->on_host || data - b->address + storage * size > b->size)
    return standin_trap("the storage is not in one allocation on the device");
  t->address = data + offset * size;
  t->reach = reach * size;
  v->ends_storage = offset + reach == storage;
  return ACL_SUCCESS;
}

aclTensor *aclCreateTensor(const int64_t *dims, uint64_t rank, aclDataType dtype, const int64_t *strides,
                           int64_t offset, aclFormat format, const int64_t *storage_dims, uint64_t storage_rank,
                           void *data) {
  ENTER(NEEDS_INIT);
  if (!refusal && format != ACL_FORMAT_ND) refusal = standin_trap("the format is not ND");
  int64_t storage = 1;
  for (uint64_t i = 0; i < storage_rank; i++) storage *= storage_dims[i];
  view v = {{dtype}};
  if (refusal || describe(&v, dims, rank, strides, offset, storage, (uintptr_t)data)) return NULL;
  return handle_new(TENSOR, NULL, &v, sizeof v);
}

aclScalar *aclCreateScalar(void *value, aclDataType dtype) {
  ENTER(NEEDS_INIT);
  if (refusal || !value || !dtype_size(dtype)) return NULL;
  tensor t = {dtype, .count = 1};
  memcpy(t.host, value, dtype_size(dtype));
  return handle_new(SCALAR, NULL, &t, sizeof t);
}

aclIntArray *aclCreateIntArray(const int64_t *values, uint64_t count) {
  ENTER(NEEDS_INIT);
  if (refusal || count > MAX_RANK) return NULL;
  int_array a = {count};
  memcpy(a.values, values, count * sizeof *values);
  return handle_new(INT_ARRAY, NULL, &a, sizeof a);
}

aclTensorList *aclCreateTensorList(const aclTensor *const *tensors, uint64_t count) {
  ENTER(NEEDS_INIT);
  if (refusal || count > MAX_INPUTS) return NULL;
  tensor_list list = {count};
  memcpy(list.tensors, tensors, count * sizeof *tensors);
  return handle_new(TENSOR_LIST, NULL, &list, sizeof list);
}

static aclError destroy(const void *handle, kind kind) {
  USE(void, object, handle, kind);
  handle_delete(handle);
  return ACL_SUCCESS;
}

aclnnStatus aclDestroyTensor(const aclTensor *handle) {
  API(NEEDS_INIT);
  return destroy(handle, TENSOR);
}

aclnnStatus aclDestroyScalar(const aclScalar *handle) {
  API(NEEDS_INIT);
  return destroy(handle, SCALAR);
}

aclnnStatus aclDestroyIntArray(const aclIntArray *handle) {
  API(NEEDS_INIT);
  return destroy(handle, INT_ARRAY);
}

aclnnStatus aclDestroyTensorList(const aclTensorList *handle) {
  API(NEEDS_INIT);
  USE(tensor_list, list, handle, TENSOR_LIST);
  for (int i = 0; i < list->count; i++) TRY(destroy(list->tensors[i], TENSOR));
  return destroy(handle, TENSOR_LIST);
}

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor *handle) {
  API(NEEDS_INIT);
  USE(executor, e, handle, EXECUTOR);
  e->repeatable = true;
  return ACL_SUCCESS;
}

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor *handle) {
  API(NEEDS_INIT);
  USE(executor, e, handle, EXECUTOR);
  if (!e->repeatable) return standin_trap("only a repeatable executor is the caller's to destroy");
  free(e->launch);
  return destroy(handle, EXECUTOR);
}

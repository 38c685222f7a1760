//go:build cgo && linux && (amd64 || arm64)

// Operators through aclnn, which has two functions for each: one plans, and one queues.

#include <string.h>

#include "calls.h"

static int describe(const sheaf_api *api, sheaf_status *status, sheaf_aclnn *op) {
  for (int i = 0; i < op->tensors; i++) {
    sheaf_tensor *t = &op->tensor[i];
    // The data must be aligned, so the rest of the address goes in the offset.
    uintptr_t lead = t->address % SHEAF_ALIGNMENT;
    int64_t offset = lead / t->size, storage = offset + t->reach;
    if (!(t->address ? CREATE(api, status, op->object[i], aclCreateTensor, t->dims, t->rank, t->dtype, t->strides,
                              offset, ACL_FORMAT_ND, &storage, 1, (void *)(t->address - lead))
                     : CREATE(api, status, op->object[i], aclCreateScalar, t->values, t->dtype)))
      return 0;
  }
  if (op->name == sheaf_aclnnReduceSum) return CREATE(api, status, op->axes, aclCreateIntArray, (int64_t[]){1}, 1);
  if (op->name != sheaf_aclnnStack) return 1;

  const aclTensor *inputs[SHEAF_MAX_TENSORS];
  int n = op->tensors - 1;
  for (int i = 0; i < n; i++) inputs[i] = (aclTensor *)op->object[i];
  if (!CREATE(api, status, op->list, aclCreateTensorList, inputs, n)) return 0;
  memset(op->object, 0, n * sizeof *op->object);  // the list destroys them
  return 1;
}

static void destroy(const sheaf_api *api, sheaf_status *status, const sheaf_aclnn *op) {
  for (int i = 0; i < op->tensors; i++) {
    if (op->tensor[i].address)
      RELEASE(api, status, aclDestroyTensor, op->object[i]);
    else
      RELEASE(api, status, aclDestroyScalar, op->object[i]);
  }
  RELEASE(api, status, aclDestroyTensorList, op->list);
  RELEASE(api, status, aclDestroyIntArray, op->axes);
}

static int missing(sheaf_status *status, const char *name) {
  *status = (sheaf_status){ACL_ERROR_OP_NOT_FOUND, name, strdup("this release of CANN lacks the operator")};
  return 0;
}

// plan hands each operator its arguments in its own order.
static int plan(const sheaf_api *api, sheaf_status *status, sheaf_aclnn *op, aclOpExecutor **executor) {
#define T(i) (aclTensor *)op->object[i]
#define S(i) (aclScalar *)op->object[i]
#define PLAN(name, ...) \
  case sheaf_##name: \
    return api->name && api->name##GetWorkspaceSize \
               ? CALL(api, status, name##GetWorkspaceSize, __VA_ARGS__, &op->workspace_size, executor) \
               : missing(status, #name)
  aclTensor *out = T(op->tensors - 1);
  aclDataType dtype = op->tensor[op->tensors - 1].dtype;
  switch (op->name) {
    PLAN(aclnnAdd, T(0), T(1), S(2), out);
    PLAN(aclnnArange, S(0), S(1), S(2), out);
    PLAN(aclnnCast, T(0), dtype, out);
    PLAN(aclnnCumsum, T(0), /*dim=*/0, dtype, out);
    PLAN(aclnnDiv, T(0), T(1), out);
    PLAN(aclnnEqTensor, T(0), T(1), out);
    PLAN(aclnnGatherNd, T(0), T(1), /*negativeIndexSupport=*/false, out);
    PLAN(aclnnIndexAdd, out, /*dim=*/0, T(0), T(1), S(2), out);
    PLAN(aclnnInplaceCopy, out, T(0));
    PLAN(aclnnInplaceFillScalar, out, S(0));
    PLAN(aclnnLtTensor, T(0), T(1), out);
    PLAN(aclnnMax, T(0), out);
    PLAN(aclnnMin, T(0), out);
    PLAN(aclnnMul, T(0), T(1), out);
    PLAN(aclnnReduceSum, T(0), (aclIntArray *)op->axes, /*keepDims=*/false, dtype, out);
    PLAN(aclnnScatterNdUpdate, out, T(0), T(1));
    PLAN(aclnnSort, T(0), /*stable=*/true, /*dim=*/0, /*descending=*/false, T(1), T(2));
    PLAN(aclnnSqrt, T(0), out);
    PLAN(aclnnStack, (aclTensorList *)op->list, /*dim=*/1, out);
    PLAN(aclnnSWhere, T(0), T(1), T(2), out);
    PLAN(aclnnTfScatterAdd, out, T(0), T(1));
  }
  return missing(status, "aclnn");
}

sheaf_status sheaf_aclnn_plan(sheaf_context c, sheaf_aclnn *op) {
  sheaf_status status = {0};
  aclOpExecutor *executor = NULL;
  BIND(c, &status);
  if (!(bound.ok && describe(c.api, &status, op) && plan(c.api, &status, op, &executor))) destroy(c.api, &status, op);
  op->executor = (uintptr_t)executor;
  return status;
}

sheaf_status sheaf_aclnn_finish(sheaf_context c, uintptr_t stream, sheaf_aclnn *op, uintptr_t workspace, bool run) {
  sheaf_status status = {0};
  aclOpExecutor *executor = (aclOpExecutor *)op->executor;
  BIND(c, &status);
  if (bound.ok && run) {
    switch (op->name) {
#define X(name, ...) \
  case sheaf_##name: \
    CALL(c.api, &status, name, (void *)workspace, op->workspace_size, executor, (aclrtStream)stream); \
    break;
      ACLNN_OPERATORS(X)
#undef X
    }
  } else if (CALL(c.api, &status, aclSetAclOpExecutorRepeatable, executor)) {
    // The second phase frees a plain executor. Only a repeatable one is the caller's to destroy.
    RELEASE(c.api, &status, aclDestroyAclOpExecutor, executor);
  }
  destroy(c.api, &status, op);
  return status;
}

// The aclnn interface. The first phase of an operator checks its arguments and plans a
// launch of a kernel, with dense copies of whatever that cannot take where it lies.

#ifndef STANDIN_ACLNN_H
#define STANDIN_ACLNN_H

#include <pthread.h>

#include "operator.h"

// The objects behind handles. A TENSOR is a view, and a SCALAR a tensor on the host.

typedef struct {
  tensor tensor;
  bool ends_storage;
} view;

typedef struct {
  int count;
  int64_t values[MAX_RANK];
} int_array;

typedef struct {
  int count;
  const aclTensor *tensors[MAX_INPUTS];
} tensor_list;

typedef struct {
  const char *phase_one;  // the name of the function that made it
  launch *launch;
  aclError failure;  // the first, while it is being planned
  pthread_t thread;
  const context *context;
  bool repeatable;
  int arguments;
  struct {
    const void *handle;
    kind kind;
  } argument[MAX_INPUTS + 3];
} executor;

// The dtypes that most operators take. The older chips never take bfloat16.
enum { WIDE = F16 | BF16 | F32 | F64 | I8 | I16 | I32 | I64 | BOOL };

// These add to a plan, in the order of the kernel's contract. After a failure they do nothing.

executor plan_start(const char *phase_one, const char *kernel);
void *plan_argument(executor *e, const void *handle, kind kind);  // returns its object, or NULL
void plan_input(executor *e, const aclTensor *t);
void plan_scalar(executor *e, const aclScalar *s);
void plan_integers(executor *e, int rank, int count, const int64_t *values);
void plan_attribute(executor *e, const char *name, bool is_bool, int64_t value);
void plan_output(executor *e, const aclTensor *t);
void plan_require(executor *e, bool condition, const char *otherwise);
void plan_require_one(executor *e, const aclScalar *alpha);

// plan_finish takes the dtypes that the operator allows for its data.
aclnnStatus plan_finish(executor *e, unsigned dtypes, uint64_t *workspace_size, aclOpExecutor **handle);

aclnnStatus phase_two(const char *name, void *workspace, uint64_t size, aclOpExecutor *handle, aclrtStream on);

// OPERATOR defines an operator's second phase, and heads its first.
#define OPERATOR(name, ...) \
  aclnnStatus name(void *workspace, uint64_t size, aclOpExecutor *handle, aclrtStream on) { \
    return phase_two(#name, workspace, size, handle, on); \
  } \
  aclnnStatus name##GetWorkspaceSize(__VA_ARGS__, uint64_t *workspace_size, aclOpExecutor **handle)

#define START(kernel) \
  API(NEEDS_CONTEXT); \
  executor plan = plan_start(__func__, kernel), *e = &plan

#define FINISH(dtypes) plan_finish(e, dtypes, workspace_size, handle)

#endif

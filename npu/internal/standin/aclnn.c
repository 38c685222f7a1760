// What the two phases of aclnn do whatever the operator.

#include "aclnn.h"

#include <stdio.h>

// Kernels that follow indices or reduce take this much workspace for themselves.
enum { KERNEL_SCRATCH = 96 };

executor plan_start(const char *phase_one, const char *kernel) {
  launch *l = calloc(1, sizeof *l + MAX_INPUTS * sizeof(tensor));
  l->contract = contract_find(kernel);
  l->refusal = ACLNN_ERR_PARAM_INVALID;
  l->keeps_float32 = true;
  l->spoils = standin.chip != CHIP_910B;
  l->repeatable = standin.process_deterministic && standin_context()->deterministic;
  return (executor){phase_one, l, .thread = pthread_self(), .context = standin_context()};
}

void plan_require(executor *e, bool condition, const char *otherwise) {
  if (!e->failure && !condition) e->failure = standin_fail(ACLNN_ERR_PARAM_INVALID, "%s", otherwise);
}

void *plan_argument(executor *e, const void *handle, kind kind) {
  if (!e->failure && !handle) e->failure = standin_fail(ACLNN_ERR_PARAM_NULLPTR, "an argument is NULL");
  if (e->failure) return NULL;
  void *object = handle_use(handle, kind);
  if (!object) e->failure = ACL_ERROR_RT_INVALID_HANDLE;
  e->argument[e->arguments].handle = handle;
  e->argument[e->arguments++].kind = kind;
  return object;
}

static const view *find_view(executor *e, const aclTensor *handle) {
  const view *v = plan_argument(e, handle, TENSOR);
  const block *b = v ? heap_find((void *)v->tensor.address) : NULL;
  if (v && (!b || b->owner->device != e->context->device)) e->failure = standin_trap("the memory is not this device's");
  return e->failure ? NULL : v;
}

void plan_input(executor *e, const aclTensor *t) {
  const view *v = find_view(e, t);
  if (v) e->launch->in[e->launch->inputs++] = v->tensor;
}

void plan_scalar(executor *e, const aclScalar *s) {
  const tensor *t = plan_argument(e, s, SCALAR);
  if (t) e->launch->in[e->launch->inputs++] = *t;
}

void plan_integers(executor *e, int rank, int count, const int64_t *values) {
  if (e->failure) return;
  tensor *t = &e->launch->in[e->launch->inputs++];
  *t = (tensor){ACL_INT64, {rank, {count}}, count};
  memcpy(t->host, values, count * sizeof *values);
}

void plan_attribute(executor *e, const char *name, bool is_bool, int64_t value) {
  attributes *a = &e->launch->attributes;
  snprintf(a->item[a->count].name, NAME_SIZE, "%s", name);
  a->item[a->count].is_bool = is_bool;
  a->item[a->count++].value = value;
}

// The older chips write behind an output, so there one with neighbours in its storage is staged.
void plan_output(executor *e, const aclTensor *t) {
  const view *v = find_view(e, t);
  if (!v) return;
  launch *l = e->launch;
  tensor *out = l->out.address ? &l->order : &l->out;
  *out = v->tensor;
  out->staged |= l->spoils && !v->ends_storage;
  for (int i = 0; i < out->shape.rank; i++)
    if (out->shape.dims[i] > 1 && !out->strides[i]) e->failure = standin_trap("an output has an element twice");
  const block *b = heap_find((void *)out->address);
  if (l->spoils && !out->staged && out->address - b->address + padded(out->reach) > padded(b->size))
    e->failure = standin_trap("an output and its padding are not in one allocation");
}

void plan_require_one(executor *e, const aclScalar *alpha) {
  const tensor *t = plan_argument(e, alpha, SCALAR);
  plan_require(e, t && t->dtype == ACL_INT64 && number_load(t->dtype, t->host, 0).integer == 1,
               "the stand-in takes only an alpha of 1");
}

static void reserve(launch *l, tensor *t) {
  if (!t->staged) return;
  t->staging = l->workspace.size;
  l->workspace.size += padded(bytes(t));
}

static void lay_out_workspace(launch *l) {
  reserve(l, &l->out);
  reserve(l, &l->order);
  for (tensor *t = l->in; t < l->in + l->inputs; t++) {
    if (!t->address) t->data = t->host;
    if (t == l->in && l->contract->traits & IN_PLACE)
      t->staged = l->out.staged, t->staging = l->out.staging;
    else
      reserve(l, t);
  }
  if (strpbrk(l->contract->signature, "Ii")) l->workspace.size += KERNEL_SCRATCH;
}

aclnnStatus plan_finish(executor *e, unsigned dtypes, uint64_t *workspace_size, aclOpExecutor **handle) {
  launch *l = e->launch = realloc(e->launch, sizeof *l + e->launch->inputs * sizeof(tensor));
  if (standin.chip != CHIP_910B) dtypes &= ~BF16;
  if (!e->failure) {
    const tensor *data = &l->in[l->contract->signature[0] == 'B'];
    plan_require(e, dtypes & 1u << data->dtype, "the operator does not take the dtype on this chip");
    lay_out_workspace(l);
  }
  if (e->failure || (e->failure = launch_check(l))) {
    free(l);
    return e->failure;
  }
  *workspace_size = l->workspace.size;
  *handle = handle_new(EXECUTOR, NULL, e, sizeof *e);
  return ACL_SUCCESS;
}

static aclError check_phase_two(const executor *e, const char *name, void *workspace, uint64_t size) {
  size_t length = strlen(name), need = e->launch->workspace.size;
  if (strncmp(e->phase_one, name, length) || strcmp(e->phase_one + length, "GetWorkspaceSize"))
    return standin_trap("the executor is from %s", e->phase_one);
  if (e->repeatable) return standin_trap("the stand-in does not run a repeatable executor");
  if (!pthread_equal(e->thread, pthread_self())) return standin_trap("the first phase ran on another thread");
  if (e->context != standin_context()) return standin_trap("the first phase ran in another context");
  for (int i = 0; i < e->arguments; i++)
    if (!handle_find(e->argument[i].handle, e->argument[i].kind))
      return standin_trap("an argument was destroyed between the phases");
  if (!need) return ACL_SUCCESS;
  const block *b = heap_find(workspace);
  if (size < need || !b || b->on_host || (uintptr_t)workspace - b->address + need > b->size)
    return standin_trap("the workspace is short, or not on the device");
  if ((uintptr_t)workspace % ALIGNMENT) return standin_trap("the workspace is not aligned");
  for (const range *r = e->launch->task.range; r < e->launch->task.range + e->launch->task.ranges; r++)
    if (r->address < (uintptr_t)workspace + need && (uintptr_t)workspace < r->address + r->size)
      return standin_trap("the workspace overlaps a tensor");
  return ACL_SUCCESS;
}

// The executor is freed whether or not its work is queued.
aclnnStatus phase_two(const char *name, void *workspace, uint64_t size, aclOpExecutor *handle, aclrtStream on) {
  aclError code __attribute__((cleanup(standin_leave))) = standin_enter(name, NEEDS_CONTEXT);
  USE(executor, e, handle, EXECUTOR);
  launch *l = e->launch;
  stream *s;
  if (!code) code = check_phase_two(e, name, workspace, size);
  if (!code) code = queue_find(on, &s);
  handle_delete(handle);
  if (code) {
    free(l);
    return code;
  }
  if (l->workspace.size)
    l->workspace = l->task.range[l->task.ranges++] = (range){(uintptr_t)workspace, l->workspace.size, true};
  return queue_add(s, &l->task);
}

// The aclop interface: its compiler's options, and what a launch checks whatever its operator.

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

#include "operator.h"

static aclError choose(bool *option, const char *value, const char *on, const char *off) {
  if (strcmp(value, on) && strcmp(value, off)) return standin_trap("unknown value \"%s\"", value);
  *option = !strcmp(value, on);
  return ACL_SUCCESS;
}

// The real compiler starts Python when it is first spoken to.
static void start_compiler(void) {
  if (!standin.compiler_started) standin_log("python\n");
  standin.compiler_started = true;
}

// The real compiler leaves its files in this folder, or by default in the working folder.
static aclError leave_files(const char *folder) {
  char path[4096];
  snprintf(path, sizeof path, "%s/kernel_meta", folder);
  return mkdir(path, 0777) && errno != EEXIST ? standin_trap("%s cannot be made", path) : ACL_SUCCESS;
}

aclError aclSetCompileopt(aclCompileOpt option, const char *value) {
  API(NEEDS_CONTEXT);
  start_compiler();
  bool too_late;
  switch (option) {
    case ACL_PRECISION_MODE:
      return choose(standin.launched ? &too_late : &standin.keeps_float32, value, "must_keep_origin_dtype",
                    "allow_fp32_to_fp16");
    case ACL_DEBUG_DIR: return leave_files(value);
    case ACL_OP_JIT_COMPILE: return choose(&standin.jit, value, "enable", "disable");
    case ACL_OP_DETERMINISTIC: return choose(&standin.deterministic, value, "1", "0");
  }
  return standin_trap("unknown option %d", option);
}

static aclError read_descriptor(tensor *t, const descriptor *d) {
  if (d->format != ACL_FORMAT_ND) return standin_trap("the format is not ND");
  if (!dtype_size(t->dtype = d->dtype)) return standin_fail(ACL_ERROR_GE_FAILURE, "unknown dtype %d", d->dtype);
  t->count = 1;
  for (t->shape.rank = 0; t->shape.rank < d->rank; t->shape.rank++) {
    int64_t n = t->shape.dims[t->shape.rank] = d->dims[t->shape.rank];
    if (n < 0) return standin_trap("a dimension is negative");
    if (__builtin_mul_overflow(t->count, n, &t->count) || t->count > INT32_MAX)
      return standin_trap("a tensor has 2^31 elements or more");
  }
  return ACL_SUCCESS;
}

static aclError read_data(tensor *t, const data_buffer *data, bool on_host) {
  if (data->size < bytes(t))
    return standin_fail(ACL_ERROR_GE_PARAM_INVALID, "a buffer of %zu bytes is short of %zu", data->size, bytes(t));
  if (t->count == 0) return ACL_SUCCESS;
  if (on_host == heap_is_device_address(data->data))
    return standin_trap("a tensor's placement contradicts its pointer");
  if (on_host) {
    if (bytes(t) > HOST_BYTES) return standin_trap("a host input is larger than a shape");
    t->data = memcpy(t->host, data->data, bytes(t));
    return ACL_SUCCESS;
  }
  t->address = (uintptr_t)data->data;
  t->reach = bytes(t);
  block *b = heap_find(data->data);
  if (t->address % ALIGNMENT) return standin_trap("a tensor is not aligned");
  if (!b || t->address - b->address + padded(bytes(t)) > padded(b->size))
    return standin_trap("a tensor and its padding are not in one allocation");
  if (b->owner->device != standin_context()->device) return standin_trap("the memory is another device's");
  return ACL_SUCCESS;
}

// read_tensor copies what it is given. If name is not NULL, the tensor must have it.
static aclError read_tensor(tensor *t, const aclTensorDesc *desc, const aclDataBuffer *buffer, const char *name) {
  if (!desc || !buffer) return standin_fail(ACL_ERROR_INVALID_PARAM, "an array has a NULL entry");
  USE(descriptor, d, desc, DESCRIPTOR);
  USE(data_buffer, data, buffer, DATA_BUFFER);
  if (!data->data && data->size) return standin_fail(ACL_ERROR_INVALID_PARAM, "a buffer has a size but no data");
  if (name && strcmp(name, d->name)) return standin_trap("a repeated input is not named %s", name);
  TRY(read_descriptor(t, d));
  return read_data(t, data, d->placement == ACL_MEMTYPE_HOST);
}

static uint64_t mix(uint64_t hash, int64_t value) { return (hash ^ (hash >> 29) ^ value) * 0x9e3779b97f4a7c15; }

// compile notes in the log each kernel that would have to be compiled or loaded.
static void compile(const launch *l) {
  uint64_t key = mix(mix(0, (uintptr_t)l->contract), l->out.dtype);
  for (const tensor *t = l->in; t < l->in + l->inputs; t++) {
    key = mix(key, t->dtype);
    for (int i = 0; standin.jit && i < t->shape.rank; i++) key = mix(key, t->shape.dims[i]);
    for (int i = 0; standin.jit && !t->address && i < t->count; i++) key = mix(key, get(t, i).integer);
  }
  uint64_t *cached = &standin.compiled[(key >> 32) % (sizeof standin.compiled / sizeof key)];
  if (*cached != key) standin_log("compile %s\n", l->contract->name);
  *cached = key;
}

static aclError prepare(launch *l, const aclTensorDesc *const desc[], const aclDataBuffer *const data[]) {
  bool variadic = strchr(l->contract->signature, '+');
  for (int i = 0; i < l->inputs; i++) {
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "x%d", i);
    TRY(read_tensor(&l->in[i], desc[i], data[i], variadic ? name : NULL));
    if (l->in[i].count == 0) return standin_trap("an input is empty, but the output is not");
  }
  if (l->order.address && l->order.dtype != ACL_INT32) return standin_fail(l->refusal, "Sort gives int32 positions");
  TRY(launch_check(l));
  compile(l);
  standin.launched = true;
  l->keeps_float32 = standin.keeps_float32;
  l->repeatable = standin.deterministic && standin_context()->deterministic;
  return ACL_SUCCESS;
}

// The launches in progress on each stream, counted outside the lock that would hide them.
static atomic_int launching[HANDLE_SLOTS];

static void end_launch(atomic_int **count) { --**count; }

aclError aclopCompileAndExecute(const char *name, int inputs, const aclTensorDesc *const input_desc[],
                                const aclDataBuffer *const input_data[], int outputs,
                                const aclTensorDesc *const output_desc[], aclDataBuffer *const output_data[],
                                const aclopAttr *attr, aclopEngineType engine, aclopCompileType flag, const char *path,
                                aclrtStream on) {
  atomic_int *count __attribute__((cleanup(end_launch))) = &launching[handle_slot(on)];
  bool concurrent = ++*count > 1;
  API(NEEDS_CONTEXT);
  start_compiler();
  stream *s;
  TRY(queue_find(on, &s));
  if (concurrent) return standin_trap("two threads launch on one stream");
  if (engine != ACL_ENGINE_SYS || flag != ACL_COMPILE_SYS || path)
    return standin_trap("the engine, flag or path is not the default");
  USE(attributes, a, attr, ATTRIBUTES);
  const contract *c = contract_find(name);
  if (!c) return standin_fail(ACL_ERROR_GE_FAILURE, "there is no operator %s", name);
  if (outputs < 1 || outputs > 2 || inputs < 1 || inputs > MAX_INPUTS)
    return standin_fail(ACL_ERROR_GE_FAILURE, "%s: wrong number of tensors", name);

  tensor out = {0}, order = {0};
  TRY(read_tensor(&out, output_desc[0], output_data[0], NULL));
  if (outputs == 2) TRY(read_tensor(&order, output_desc[1], output_data[1], NULL));
  if (out.count == 0) return ACL_SUCCESS;
  launch *l = calloc(1, sizeof *l + inputs * sizeof(tensor));
  *l = (launch){.contract = c,
                .attributes = *a,
                .spoils = true,
                .refusal = ACL_ERROR_GE_FAILURE,
                .inputs = inputs,
                .out = out,
                .order = order};
  aclError code = prepare(l, input_desc, input_data);
  if (!code) return queue_add(s, &l->task);
  free(l);
  return code;
}

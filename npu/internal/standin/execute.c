// What a launch goes through in either interface, from its contract to its kernel.

#include "operator.h"

static range range_written(const launch *l, const tensor *t) {
  return (range){t->address, l->spoils && !t->staged ? padded(t->reach) : t->reach, true};
}

// check_memory notes the ranges that l uses.
static aclError check_memory(launch *l) {
  if (!l->out.address) return standin_trap("the output is on the host");
  range out = l->task.range[l->task.ranges++] = range_written(l, &l->out);
  if (l->order.address) l->task.range[l->task.ranges++] = range_written(l, &l->order);
  bool in_place = l->contract->traits & IN_PLACE;
  if (in_place && l->in[0].address != out.address)
    return standin_trap("the output of %s is not its first input", l->contract->name);
  for (const tensor *t = l->in + in_place; t < l->in + l->inputs; t++) {
    if (!t->address) continue;
    if (!t->staged && !l->out.staged && t->address < out.address + out.size && out.address < t->address + t->reach)
      return standin_trap("the output overlaps an input");
    l->task.range[l->task.ranges++] = (range){t->address, t->reach, false};
  }
  return ACL_SUCCESS;
}

static void log_launch(const launch *l) {
  standin_log("operator %s", l->contract->name);
  for (const tensor *t = l->in; t < l->in + l->inputs; t++) {
    standin_log(" %s[", dtype_name(t->dtype));
    for (int i = 0; i < t->shape.rank; i++) standin_log(i ? ",%ld" : "%ld", (long)t->shape.dims[i]);
    standin_log("]");
  }
  standin_log("\n");
}

static void round_through_half(tensor *t) {
  for (int64_t i = 0; i < t->count; i++)
    put(t, i, (number){.real = half_widen(ACL_FLOAT16, half_narrow(ACL_FLOAT16, get(t, i).real))});
}

// transfer copies the axes of t from axis on to dense memory, or back, and returns where that ends.
static char *transfer(const tensor *t, int axis, char *strided, char *dense, bool back) {
  size_t size = dtype_size(t->dtype);
  if (axis == t->shape.rank || (axis == t->shape.rank - 1 && t->strides[axis] == 1)) {
    size *= shape_count(&t->shape, axis, t->shape.rank);
    memcpy(back ? strided : dense, back ? dense : strided, size);
    return dense + size;
  }
  for (int64_t i = 0; i < t->shape.dims[axis]; i++)
    dense = transfer(t, axis + 1, strided + i * t->strides[axis] * size, dense, back);
  return dense;
}

static void find_data(const launch *l, tensor *t) {
  if (t->address) t->data = heap_data((void *)(t->staged ? l->workspace.address + t->staging : t->address));
}

static void finish_output(const launch *l, tensor *t) {
  if (!l->keeps_float32 && t->dtype == ACL_FLOAT) round_through_half(t);
  if (t->staged)
    transfer(t, 0, heap_data((void *)t->address), t->data, true);
  else if (l->spoils)
    memset(t->data + bytes(t), ~POISON & 0xff, padded(bytes(t)) - bytes(t));
}

static aclError run_operator(task *self) {
  launch *l = (launch *)self;
  if (l->workspace.size) memset(heap_data((void *)l->workspace.address), POISON, l->workspace.size);
  for (tensor *t = l->in; t < l->in + l->inputs; t++) {
    find_data(l, t);
    if (t->staged) transfer(t, 0, heap_data((void *)t->address), t->data, false);
  }
  find_data(l, &l->out);
  find_data(l, &l->order);
  aclError code = l->contract->run(l);
  finish_output(l, &l->out);
  if (l->order.address) finish_output(l, &l->order);
  return code;
}

aclError launch_check(launch *l) {
  TRY(contract_check(l));
  TRY(check_memory(l));
  log_launch(l);
  l->task.run = run_operator;
  return ACL_SUCCESS;
}

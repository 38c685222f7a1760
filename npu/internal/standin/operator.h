// The operators: their contracts, their shapes and their kernels.

#ifndef STANDIN_OPERATOR_H
#define STANDIN_OPERATOR_H

#include "number.h"
#include "standin.h"

enum { HOST_BYTES = 64 };  // enough for a shape

typedef struct {
  int rank;
  int64_t dims[2 * MAX_RANK];  // with room for a wrong result
} shape;

typedef struct {
  aclDataType dtype;
  shape shape;
  int64_t count;
  uintptr_t address;  // 0 for a host input
  char *data;         // of a host input always, and of the others while the kernel runs
  _Alignas(8) char host[HOST_BYTES];

  // A kernel sees a dense copy of a staged tensor, at an offset in the workspace.
  bool staged;
  size_t staging;
  int64_t strides[MAX_RANK];
  size_t reach;  // the bytes from address to the end of the last element
} tensor;

static inline size_t bytes(const tensor *t) { return t->count * dtype_size(t->dtype); }

static inline number get(const tensor *t, int64_t i) { return number_load(t->dtype, t->data, i); }
static inline void put(tensor *t, int64_t i, number n) { number_store(t->dtype, t->data, i, n); }

// Sets of dtypes.
enum {
  BOOL = 1 << ACL_BOOL,
  I8 = 1 << ACL_INT8,
  I16 = 1 << ACL_INT16,
  I32 = 1 << ACL_INT32,
  I64 = 1 << ACL_INT64,
  F16 = 1 << ACL_FLOAT16,
  BF16 = 1 << ACL_BF16,
  F32 = 1 << ACL_FLOAT,
  F64 = 1 << ACL_DOUBLE,
};

// saturate treats a result of arithmetic as the chip's overflow mode says.
static inline void saturate(aclDataType dtype, char *data, int64_t i) {
  if (standin.saturates) number_saturate(dtype, data, i);
}

typedef struct launch launch;

typedef struct {
  const char *name;

  // A letter for each input and then, after '>', the outputs: T has the operator's
  // dtype, I is an index and B is bool. In lower case it must come from the host.
  // '+' repeats the one before it, and '?' is any dtype.
  const char *signature;

  const char *integers, *booleans;  // the names of the attributes, each between spaces
  unsigned core[3], aicpu;          // the dtypes of the kernels, for each chip and for AI CPU
  unsigned traits;

  const char *(*infer)(const launch *, shape *);  // gives the output's shape, or what is wrong
  aclError (*run)(launch *);
} contract;

enum {
  IN_PLACE = 1,         // the output is the first input
  INT32_AS_FLOAT32 = 2  // on some chips the AI Core kernel converts, and so here it does on all
};

struct launch {
  task task;
  const contract *contract;
  attributes attributes;
  bool repeatable, keeps_float32;
  bool spoils;       // whether it writes behind an output that is not staged
  aclError refusal;  // the code for arguments that break the contract
  range workspace;
  aclDataType dtype;
  int inputs;
  tensor out, order, in[];  // only Sort has the second output
};

// execute.c

aclError launch_check(launch *l);  // and readies its task

// contract.c

const contract *contract_find(const char *name);
aclError contract_check(launch *l);  // and sets l->dtype
int64_t attribute(const launch *l, const char *name, int64_t otherwise);

// shape.c

int64_t shape_count(const shape *s, int from, int to);
bool shape_equal(const shape *a, const shape *b);
int axis_of(const tensor *x, int64_t axis);  // counted from the start; -1 if there is none

const char *infer_cast(const launch *, shape *), *infer_cumsum(const launch *, shape *),
    *infer_elementwise(const launch *, shape *), *infer_broadcast_to(const launch *, shape *),
    *infer_range(const launch *, shape *), *infer_reduce(const launch *, shape *), *infer_pack(const launch *, shape *),
    *infer_gather_nd(const launch *, shape *), *infer_scatter_nd(const launch *, shape *),
    *infer_scatter_in_place(const launch *, shape *), *infer_segments(const launch *, shape *),
    *infer_sort(const launch *, shape *);

// indexing.c

aclError run_gather_nd(launch *), run_scatter_nd(launch *), run_scatter_nd_add(launch *),
    run_scatter_nd_update(launch *), run_segment_max(launch *), run_pack(launch *), run_copy(launch *),
    run_sort(launch *);

// arithmetic.c

aclError run_range(launch *), run_cast(launch *), run_broadcast_to(launch *), run_add(launch *), run_mul(launch *),
    run_less(launch *), run_equal(launch *), run_select(launch *), run_reduce_sum(launch *), run_reduce_min(launch *),
    run_reduce_max(launch *), run_cumsum(launch *), run_div(launch *), run_sqrt(launch *);

#endif

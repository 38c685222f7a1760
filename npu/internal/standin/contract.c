// What each operator takes, after the definitions and kernel lists of CANN 8.1.RC1.
// Attributes that the stand-in does not act on are left out, and so refused.

#include <ctype.h>
#include <stdio.h>

#include "operator.h"

enum {
  NARROW = F16 | F32 | I32,
  USUAL = NARROW | I64,
  BASIC = USUAL | F64 | I8 | I16,
};

// The AI Core kernels of the 910, the 910B and the 310P.
#define SAME_BUT_BF16(dtypes) {dtypes, (dtypes) | BF16, dtypes}
#define SCATTERS {F32 | I32, NARROW, NARROW}
#define EXTREMES {NARROW, USUAL | I8 | BF16, USUAL | I8}

static const contract contracts[] = {
    {"GatherNd", "TI>T", "", "", SAME_BUT_BF16(USUAL | I8 | BOOL), BASIC | BOOL, 0, infer_gather_nd, run_gather_nd},
    {"ScatterNd", "ITi>T", "", "", SCATTERS, BASIC, 0, infer_scatter_nd, run_scatter_nd},
    {"ScatterNdAdd", "TIT>T", "", " use_locking ", SCATTERS, BASIC, IN_PLACE, infer_scatter_in_place,
     run_scatter_nd_add},
    {"ScatterNdUpdate",
     "TIT>T",
     "",
     " use_locking ",
     {F16 | F32 | BOOL, F16 | F32 | BOOL | BF16 | I64 | I8, F16 | F32 | BOOL},
     BASIC,
     IN_PLACE,
     infer_scatter_in_place,
     run_scatter_nd_update},
    {"UnsortedSegmentMax", "TIi>T", "", "", {NARROW, NARROW, NARROW}, BASIC, 0, infer_segments, run_segment_max},
    {"BroadcastTo", "Ti>T", "", "", SAME_BUT_BF16(USUAL | I8 | BOOL), BASIC | BOOL, 0, infer_broadcast_to,
     run_broadcast_to},
    {"Pack", "T+>T", " axis N ", "", SAME_BUT_BF16(USUAL), BASIC | BF16 | BOOL, 0, infer_pack, run_pack},
    {"Range", "ttt>T", "", "", {I32 | I64, I32 | I64, I32 | I64}, 0, 0, infer_range, run_range},  // floats are left out
    {"Cast", "T>?", " dst_type ", "", SAME_BUT_BF16(USUAL | I8 | BOOL), BASIC | BF16 | BOOL, 0, infer_cast, run_cast},
    {"Add", "TT>T", "", "", SAME_BUT_BF16(USUAL), BASIC, 0, infer_elementwise, run_add},
    {"Mul", "TT>T", "", "", {NARROW, USUAL | BF16, NARROW}, BASIC | BF16, 0, infer_elementwise, run_mul},
    {"RealDiv", "TT>T", "", "", SAME_BUT_BF16(F16 | F32), F16 | F32 | F64, 0, infer_elementwise, run_div},
    {"Sqrt", "T>T", "", "", SAME_BUT_BF16(F16 | F32), F16 | F32 | F64, 0, infer_elementwise, run_sqrt},
    {"Sort", "T>TI", "", " stable ", {F16, F16 | F32 | BF16, F16}, USUAL | I8 | I16, 0, infer_sort, run_sort},
    {"Less", "TT>B", "", "", SAME_BUT_BF16(USUAL | I8), BASIC, INT32_AS_FLOAT32, infer_elementwise, run_less},
    {"Equal", "TT>B", "", "", SAME_BUT_BF16(USUAL | I8), BASIC, INT32_AS_FLOAT32, infer_elementwise, run_equal},
    {"SelectV2", "BTT>T", "", "", SAME_BUT_BF16(USUAL | I8), BASIC, INT32_AS_FLOAT32, infer_elementwise, run_select},
    {"ReduceSum",
     "Ti>T",
     "",
     "",
     {NARROW, USUAL | BF16, F16 | F32 | I64},
     BASIC,
     INT32_AS_FLOAT32,
     infer_reduce,
     run_reduce_sum},
    {"ReduceMin", "Ti>T", "", "", EXTREMES, BASIC, INT32_AS_FLOAT32, infer_reduce, run_reduce_min},
    {"ReduceMax", "Ti>T", "", "", EXTREMES, BASIC, INT32_AS_FLOAT32, infer_reduce, run_reduce_max},
    {"Cumsum", "Ti>T", "", "", SAME_BUT_BF16(NARROW), BASIC, 0, infer_cumsum, run_cumsum},

    // Only aclnn reaches these, and with other arguments than their definitions have.
    {"ViewCopy", "T>T", "", "", SAME_BUT_BF16(USUAL | I8 | I16 | BOOL), F64, 0, infer_elementwise, run_copy},
    {"InplaceIndexAdd",
     "TIT>T",
     "",
     "",
     {F16 | F32, NARROW | I16 | BF16},
     BASIC,
     IN_PLACE,
     infer_scatter_in_place,
     run_scatter_nd_add},
};

const contract *contract_find(const char *name) {
  for (size_t i = 0; i < sizeof contracts / sizeof *contracts; i++)
    if (!strcmp(contracts[i].name, name)) return &contracts[i];
  return NULL;
}

int64_t attribute(const launch *l, const char *name, int64_t otherwise) {
  for (int i = 0; i < l->attributes.count; i++)
    if (!strcmp(l->attributes.item[i].name, name)) return l->attributes.item[i].value;
  return otherwise;
}

static aclError refuse(const launch *l, const char *why) {
  return standin_fail(l->refusal, "%s: %s", l->contract->name, why);
}

static aclError check_attributes(const launch *l) {
  for (int i = 0; i < l->attributes.count; i++) {
    char word[NAME_SIZE + 2];
    snprintf(word, sizeof word, " %s ", l->attributes.item[i].name);
    if (!strstr(l->attributes.item[i].is_bool ? l->contract->booleans : l->contract->integers, word))
      return refuse(l, "an attribute has an unknown name or the wrong type");
  }
  return ACL_SUCCESS;
}

static aclError check_tensor(launch *l, const tensor *t, char letter) {
  if (islower(letter) && t->address)
    return standin_trap("%s: a shape, axis or count is not on the host", l->contract->name);
  bool fits = true;
  switch (toupper(letter)) {
    case 'T':
      if (l->dtype < 0) l->dtype = t->dtype;
      fits = t->dtype == l->dtype;
      break;
    case 'I': fits = t->dtype == ACL_INT32 || t->dtype == ACL_INT64; break;
    case 'B': fits = t->dtype == ACL_BOOL; break;
  }
  return fits ? ACL_SUCCESS : refuse(l, "a tensor has the wrong dtype");
}

static aclError check_signature(launch *l) {
  const char *letters = l->contract->signature, *arrow = strchr(letters, '>');
  bool variadic = letters[1] == '+';
  if (variadic && attribute(l, "N", 1) != l->inputs) return standin_trap("N is not the number of inputs");
  if (!variadic && l->inputs != arrow - letters) return refuse(l, "wrong number of tensors");
  l->dtype = -1;
  for (int i = 0; i < l->inputs; i++) TRY(check_tensor(l, &l->in[i], letters[variadic ? 0 : i]));
  if (!arrow[2] != !l->order.address) return refuse(l, "wrong number of tensors");
  if (arrow[2]) TRY(check_tensor(l, &l->order, arrow[2]));
  return check_tensor(l, &l->out, arrow[1]);
}

aclError contract_check(launch *l) {
  const contract *c = l->contract;
  TRY(check_attributes(l));
  TRY(check_signature(l));
  if (c->run == run_scatter_nd && l->out.shape.rank == MAX_RANK)
    return standin_trap("the output of ScatterNd has rank 8");
  shape inferred = {0};
  const char *fault = c->infer(l, &inferred);
  if (fault) return refuse(l, fault);
  if (!shape_equal(&inferred, &l->out.shape)) return refuse(l, "the output has the wrong shape");
  if (c->core[standin.chip] & 1u << l->dtype) return ACL_SUCCESS;
  if (!(c->aicpu & 1u << l->dtype)) return refuse(l, "no kernel takes the dtype");
  standin_log("aicpu %s %s\n", c->name, dtype_name(l->dtype));
  return ACL_SUCCESS;
}

// The operators of the vendor's ops-nn that CANN 8.1 has, with the dtype lists of that release.

#include "aclnn.h"

OPERATOR(aclnnGatherNd, const aclTensor *self, const aclTensor *indices, bool negative, aclTensor *out) {
  START("GatherNd");
  plan_input(e, self), plan_input(e, indices), plan_output(e, out);
  plan_require(e, !negative, "the stand-in takes no negative indices");
  return FINISH(WIDE & ~(F64 | I16));
}

OPERATOR(aclnnScatterNdUpdate, aclTensor *var, const aclTensor *indices, const aclTensor *updates) {
  START("ScatterNdUpdate");
  plan_input(e, var), plan_input(e, indices), plan_input(e, updates), plan_output(e, var);
  const shape *s = &e->launch->in[1].shape;
  plan_require(e, s->rank >= 2 && s->dims[s->rank - 1] < MAX_RANK, "the indices need two axes, the last below 8");
  return FINISH(F16 | F32 | BOOL | (standin.chip == CHIP_910B ? BF16 | I8 | I64 : 0));
}

// The real one changes self even if out is another tensor, which the kernel's contract traps.
OPERATOR(aclnnIndexAdd, const aclTensor *self, int64_t dim, const aclTensor *index, const aclTensor *source,
         const aclScalar *alpha, aclTensor *out) {
  START("InplaceIndexAdd");
  plan_input(e, self), plan_input(e, index), plan_input(e, source), plan_require_one(e, alpha), plan_output(e, out);
  shape *s = &e->launch->in[1].shape;
  plan_require(e, dim == 0 && s->rank == 1, "the stand-in adds along axis 0, by a vector");
  *s = (shape){2, {s->dims[0], 1}};
  return FINISH(standin.chip == CHIP_310P ? 0 : WIDE);
}

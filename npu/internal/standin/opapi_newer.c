// The operators of the vendor's ops-nn that came after CANN 8.1.

#include "aclnn.h"

// The real one also takes a vector of rows, if the shapes fit no ScatterNd.
OPERATOR(aclnnTfScatterAdd, aclTensor *var, const aclTensor *indices, const aclTensor *updates) {
  START("ScatterNdAdd");
  plan_input(e, var), plan_input(e, indices), plan_input(e, updates), plan_output(e, var);
  return FINISH(standin.chip == CHIP_310P ? 0 : F16 | BF16 | F32 | I8 | I32);
}

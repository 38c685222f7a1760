// The operators of the vendor's ops-math, with the dtype lists of its op_api sources.
// The real ones promote mixed dtypes, which the stand-in refuses.

#include "aclnn.h"

#define BINARY(name, kernel) \
  OPERATOR(name, const aclTensor *self, const aclTensor *other, aclTensor *out) { \
    START(kernel); \
    plan_input(e, self), plan_input(e, other), plan_output(e, out); \
    return FINISH(WIDE); \
  }

BINARY(aclnnMul, "Mul")
BINARY(aclnnDiv, "RealDiv")
BINARY(aclnnLtTensor, "Less")
BINARY(aclnnEqTensor, "Equal")

OPERATOR(aclnnAdd, const aclTensor *self, const aclTensor *other, const aclScalar *alpha, aclTensor *out) {
  START("Add");
  plan_input(e, self), plan_input(e, other), plan_require_one(e, alpha), plan_output(e, out);
  return FINISH(WIDE);
}

OPERATOR(aclnnSqrt, const aclTensor *self, aclTensor *out) {
  START("Sqrt");
  plan_input(e, self), plan_output(e, out);
  return FINISH(WIDE);
}

OPERATOR(aclnnSWhere, const aclTensor *condition, const aclTensor *self, const aclTensor *other, aclTensor *out) {
  START("SelectV2");
  plan_input(e, condition), plan_input(e, self), plan_input(e, other), plan_output(e, out);
  return FINISH(WIDE);
}

OPERATOR(aclnnCast, const aclTensor *self, aclDataType dtype, aclTensor *out) {
  START("Cast");
  plan_input(e, self), plan_attribute(e, "dst_type", false, dtype), plan_output(e, out);
  plan_require(e, dtype != ACL_BF16 || standin.chip == CHIP_910B, "the chip has no bfloat16");
  return FINISH(WIDE);
}

OPERATOR(aclnnArange, const aclScalar *start, const aclScalar *end, const aclScalar *step, aclTensor *out) {
  START("Range");
  plan_scalar(e, start), plan_scalar(e, end), plan_scalar(e, step), plan_output(e, out);
  return FINISH(F16 | BF16 | F32 | F64 | I32 | I64);
}

OPERATOR(aclnnCumsum, const aclTensor *self, int64_t dim, aclDataType dtype, aclTensor *out) {
  START("Cumsum");
  plan_input(e, self), plan_integers(e, 0, 1, &dim), plan_output(e, out);
  plan_require(e, dtype == e->launch->out.dtype, "dtype is not the output's");
  return FINISH(WIDE & ~BOOL);
}

OPERATOR(aclnnReduceSum, const aclTensor *self, const aclIntArray *dims, bool keep, aclDataType dtype, aclTensor *out) {
  START("ReduceSum");
  const int_array *axes = plan_argument(e, dims, INT_ARRAY);
  plan_input(e, self), plan_output(e, out);
  if (axes) plan_integers(e, 1, axes->count, axes->values);
  plan_require(e, !keep && dtype == e->launch->out.dtype, "the stand-in keeps no axis and converts nothing");
  return FINISH(WIDE);
}

// These reduce every axis, and the stand-in's kernel one.
#define EXTREME(name, kernel) \
  OPERATOR(name, const aclTensor *self, aclTensor *out) { \
    START(kernel); \
    plan_input(e, self), plan_integers(e, 1, 1, (int64_t[]){0}), plan_output(e, out); \
    return FINISH(WIDE); \
  }

EXTREME(aclnnMin, "ReduceMin")
EXTREME(aclnnMax, "ReduceMax")

OPERATOR(aclnnSort, const aclTensor *self, bool stable, int64_t dim, bool descending, aclTensor *values,
         aclTensor *indices) {
  START("Sort");
  plan_input(e, self), plan_attribute(e, "stable", true, stable), plan_output(e, values), plan_output(e, indices);
  plan_require(e, e->launch->order.dtype == ACL_INT64, "the indices are not int64");
  plan_require(e, (dim == 0 || dim == -1) && !descending, "the stand-in sorts a vector upwards");
  return FINISH(WIDE & ~F64);
}

OPERATOR(aclnnStack, const aclTensorList *tensors, int64_t dim, aclTensor *out) {
  START("Pack");
  const tensor_list *list = plan_argument(e, tensors, TENSOR_LIST);
  for (int i = 0; list && i < list->count; i++) plan_input(e, list->tensors[i]);
  plan_attribute(e, "axis", false, dim), plan_attribute(e, "N", false, e->launch->inputs), plan_output(e, out);
  plan_require(e, e->launch->inputs > 0, "the list is empty");
  return FINISH(WIDE);
}

OPERATOR(aclnnInplaceFillScalar, aclTensor *self, const aclScalar *value) {
  START("BroadcastTo");
  const shape *s = &e->launch->out.shape;
  plan_scalar(e, value), plan_output(e, self);
  plan_integers(e, 1, s->rank, s->dims);
  return FINISH(WIDE);
}

OPERATOR(aclnnInplaceCopy, aclTensor *self, const aclTensor *src) {
  START("ViewCopy");
  plan_input(e, src), plan_output(e, self);
  // The source is broadcast as it is staged. The kernel's contract refuses whatever does not fit then.
  tensor *x = &e->launch->in[0], *out = &e->launch->out;
  for (int i = 0; x->shape.rank == out->shape.rank && i < x->shape.rank; i++) {
    if (x->shape.dims[i] != 1 || out->shape.dims[i] == 1) continue;
    x->count *= x->shape.dims[i] = out->shape.dims[i];
    x->strides[i] = 0;
    x->staged = true;
  }
  return FINISH(WIDE);
}

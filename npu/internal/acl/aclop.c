//go:build cgo && linux && (amd64 || arm64)

// Operators through aclop, which takes them by name.

#include "calls.h"

sheaf_status sheaf_aclop_start(sheaf_context c, const char *folder) {
  sheaf_status status = {0};
  BIND(c, &status);
  // By default kernel_meta goes in the working folder, float32 may be computed in float16,
  // sums vary from run to run, and the older chips compile every operator again for every shape.
  if (bound.ok && CALL(c.api, &status, aclSetCompileopt, ACL_DEBUG_DIR, folder) &&
      CALL(c.api, &status, aclSetCompileopt, ACL_PRECISION_MODE, "must_keep_origin_dtype") &&
      CALL(c.api, &status, aclSetCompileopt, ACL_OP_DETERMINISTIC, "1"))
    CALL(c.api, &status, aclSetCompileopt, ACL_OP_JIT_COMPILE, "disable");
  return status;
}

// The objects of ACL that describe one launch. Those not yet made are NULL.
typedef struct {
  aclTensorDesc *desc[SHEAF_MAX_TENSORS];
  aclDataBuffer *data[SHEAF_MAX_TENSORS];
  aclopAttr *attr;
} objects;

static int describe(const sheaf_api *api, sheaf_status *status, sheaf_aclop *op, objects *o) {
  for (int i = 0; i < op->inputs + op->outputs; i++) {
    sheaf_tensor *t = &op->tensor[i];
    void *data = t->address ? (void *)t->address : t->values;
    if (!CREATE(api, status, o->desc[i], aclCreateTensorDesc, t->dtype, t->rank, t->dims, ACL_FORMAT_ND)) return 0;
    if (!CREATE(api, status, o->data[i], aclCreateDataBuffer, data, t->reach * t->size)) return 0;
    if (!t->address && !CALL(api, status, aclSetTensorPlaceMent, o->desc[i], ACL_MEMTYPE_HOST)) return 0;
    if (op->variadic && i < op->inputs) api->aclSetTensorDescName(o->desc[i], (char[]){'x', '0' + i, 0});
  }
  if (!CREATE(api, status, o->attr, aclopCreateAttr)) return 0;
  for (const sheaf_attribute *a = op->attribute; a < op->attribute + op->attributes; a++)
    if (!(a->is_bool ? CALL(api, status, aclopSetAttrBool, o->attr, a->name, a->value)
                     : CALL(api, status, aclopSetAttrInt, o->attr, a->name, a->value)))
      return 0;
  return 1;
}

static void destroy(const sheaf_api *api, sheaf_status *status, objects *o) {
  for (int i = 0; i < SHEAF_MAX_TENSORS; i++) {
    if (o->desc[i]) api->aclDestroyTensorDesc(o->desc[i]);
    RELEASE(api, status, aclDestroyDataBuffer, o->data[i]);
  }
  if (o->attr) api->aclopDestroyAttr(o->attr);
}

sheaf_status sheaf_aclop_launch(sheaf_context c, uintptr_t stream, sheaf_aclop *op) {
  sheaf_status status = {0};
  objects o = {0};
  BIND(c, &status);
  if (bound.ok && describe(c.api, &status, op, &o)) {
    const aclTensorDesc *const *desc = (const aclTensorDesc *const *)o.desc;
    CALL(c.api, &status, aclopCompileAndExecute, op->name, op->inputs, desc, (const aclDataBuffer *const *)o.data,
         op->outputs, &desc[op->inputs], &o.data[op->inputs], o.attr, ACL_ENGINE_SYS, ACL_COMPILE_SYS, NULL,
         (aclrtStream)stream);
  }
  destroy(c.api, &status, &o);
  return status;
}

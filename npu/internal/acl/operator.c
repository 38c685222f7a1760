//go:build cgo && linux && (amd64 || arm64)

// The only use of the aclop family, which the vendor means to replace with aclnn.

#include "calls.h"

// The objects of ACL that describe one launch. Those not yet made are NULL.
typedef struct {
  aclTensorDesc *desc[SHEAF_MAX_INPUTS + 1];
  aclDataBuffer *data[SHEAF_MAX_INPUTS + 1];
  aclopAttr *attr;
} objects;

// A constructor has no code to give: it returns NULL when it cannot allocate.
#define CREATE(api, status, object, function, ...) \
  sheaf_check(api, status, #function, ((object) = (api)->function(__VA_ARGS__)) ? ACL_SUCCESS : ACL_ERROR_BAD_ALLOC)

static int describe(const sheaf_api *api, sheaf_status *status, sheaf_operator *op, objects *o) {
  for (int i = 0; i <= op->inputs; i++) {
    sheaf_tensor *t = &op->tensor[i];
    void *data = t->address ? (void *)t->address : t->values;
    if (!CREATE(api, status, o->desc[i], aclCreateTensorDesc, t->dtype, t->rank, t->dims, ACL_FORMAT_ND)) return 0;
    if (!CREATE(api, status, o->data[i], aclCreateDataBuffer, data, t->bytes)) return 0;
    if (!t->address && !CALL(api, status, aclSetTensorPlaceMent, o->desc[i], ACL_MEMTYPE_HOST)) return 0;
    if (op->variadic && i < op->inputs) api->aclSetTensorDescName(o->desc[i], (char[]){'x', '0' + i, 0});
  }
  if (!CREATE(api, status, o->attr, aclopCreateAttr)) return 0;
  for (int i = 0; i < op->attributes; i++)
    if (!CALL(api, status, aclopSetAttrInt, o->attr, op->attribute[i].name, op->attribute[i].value)) return 0;
  return 1;
}

static void destroy(const sheaf_api *api, sheaf_status *status, objects *o) {
  for (int i = 0; i <= SHEAF_MAX_INPUTS; i++) {
    if (o->desc[i]) api->aclDestroyTensorDesc(o->desc[i]);
    // A release gets a second try, for the reason given at retry in context.go.
    if (o->data[i] && !CALL(api, status, aclDestroyDataBuffer, o->data[i]))
      CALL(api, status, aclDestroyDataBuffer, o->data[i]);
  }
  if (o->attr) api->aclopDestroyAttr(o->attr);
}

sheaf_status sheaf_queue_operator(sheaf_context c, uintptr_t stream, sheaf_operator *op) {
  sheaf_status status = {0};
  objects o = {0};
  if (BIND(c, &status) && describe(c.api, &status, op, &o)) {
    const aclTensorDesc *const *desc = (const aclTensorDesc *const *)o.desc;
    CALL(c.api, &status, aclopCompileAndExecute, op->name, op->inputs, desc, (const aclDataBuffer *const *)o.data, 1,
         &desc[op->inputs], &o.data[op->inputs], o.attr, ACL_ENGINE_SYS, ACL_COMPILE_SYS, NULL, (aclrtStream)stream);
  }
  destroy(c.api, &status, &o);
  return status;
}

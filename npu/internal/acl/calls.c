//go:build cgo && linux && (amd64 || arm64)

#include "calls.h"

#include <dlfcn.h>
#include <string.h>

void *sheaf_open(const char *path, char **message) {
  // These flags give the libraries what they get in the programs that link them.
  void *library = dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
  if (!library) *message = strdup(dlerror());
  return library;
}

const char *sheaf_resolve(sheaf_api *api, void *library) {
  const char *missing = NULL;
#define X(result, name, parameters) \
  if (!api->name) api->name = (result(*) parameters)dlsym(library, #name); \
  if (!api->name && !missing) missing = #name;
  ACL_FUNCTIONS(X)
#undef X
  return missing;
}

int sheaf_is_stand_in(void *library) { return dlsym(library, "sheaf_standin_reset") != NULL; }

const char *sheaf_error_name(int code) {
  switch (code) {
#define X(name, value) \
  case value: return #name;
    ACL_ERRORS(X)
#undef X
  }
  return "unknown ACL error";
}

int sheaf_check(const sheaf_api *api, sheaf_status *status, const char *function, aclError code) {
  if (code == ACL_SUCCESS) return 1;
  const char *message = api->aclGetRecentErrMsg();  // always, since unread messages pile up
  if (status->code == ACL_SUCCESS) *status = (sheaf_status){code, function, message ? strdup(message) : NULL};
  return 0;
}

sheaf_status sheaf_init(const sheaf_api *api, int32_t version[3], uint32_t *devices) {
  sheaf_status status = {0};
  aclError code = api->aclInit(NULL);
  if (code == ACL_ERROR_REPEAT_INITIALIZE) {
    api->aclGetRecentErrMsg();
    code = ACL_SUCCESS;
  }
  if (sheaf_check(api, &status, "aclInit", code) &&
      CALL(api, &status, aclrtGetVersion, &version[0], &version[1], &version[2]))
    CALL(api, &status, aclrtGetDeviceCount, devices);
  return status;
}

sheaf_status sheaf_set_device(const sheaf_api *api, int32_t device) {
  sheaf_status status = {0};
  CALL(api, &status, aclrtSetDevice, device);
  return status;
}

sheaf_status sheaf_reset_device(const sheaf_api *api, int32_t device) {
  sheaf_status status = {0};
  CALL(api, &status, aclrtResetDevice, device);
  return status;
}

sheaf_status sheaf_create_context(const sheaf_api *api, int32_t device, uintptr_t *handle) {
  sheaf_status status = {0};
  aclrtContext context;
  if (CALL(api, &status, aclrtCreateContext, &context, device)) *handle = (uintptr_t)context;
  return status;
}

sheaf_status sheaf_configure(sheaf_context c, const char **chip, size_t *memory) {
  sheaf_status status = {0};
  size_t available;
  // By default float32 may be computed in float16, sums vary from run to run, and
  // the older chips compile every operator again for every shape.
  if (BIND(c, &status) && CALL(c.api, &status, aclSetCompileopt, ACL_PRECISION_MODE, "must_keep_origin_dtype") &&
      CALL(c.api, &status, aclSetCompileopt, ACL_OP_JIT_COMPILE, "disable") &&
      CALL(c.api, &status, aclSetCompileopt, ACL_OP_DETERMINISTIC, "1") &&
      CALL(c.api, &status, aclrtCtxSetSysParamOpt, ACL_OPT_DETERMINISTIC, 1) &&
      CALL(c.api, &status, aclrtGetMemInfo, ACL_HBM_MEM, &available, memory)) {
    *chip = c.api->aclrtGetSocName();
    if (!*chip) c.api->aclGetRecentErrMsg();
  }
  return status;
}

// BOUND is the status of one call in the context c.
#define BOUND(c, function, ...) \
  ({ \
    sheaf_status outcome = {0}; \
    if (BIND(c, &outcome)) CALL((c).api, &outcome, function, __VA_ARGS__); \
    outcome; \
  })

sheaf_status sheaf_destroy_context(sheaf_context c) { return BOUND(c, aclrtDestroyContext, (aclrtContext)c.handle); }

sheaf_status sheaf_malloc(sheaf_context c, size_t bytes, uintptr_t *address) {
  void *block = NULL;
  sheaf_status status = BOUND(c, aclrtMalloc, &block, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
  *address = (uintptr_t)block;
  return status;
}

sheaf_status sheaf_free(sheaf_context c, uintptr_t address) { return BOUND(c, aclrtFree, (void *)address); }

sheaf_status sheaf_upload(sheaf_context c, uintptr_t dst, const void *src, size_t bytes) {
  return BOUND(c, aclrtMemcpy, (void *)dst, bytes, src, bytes, ACL_MEMCPY_HOST_TO_DEVICE);
}

sheaf_status sheaf_download(sheaf_context c, void *dst, uintptr_t src, size_t bytes) {
  return BOUND(c, aclrtMemcpy, dst, bytes, (void *)src, bytes, ACL_MEMCPY_DEVICE_TO_HOST);
}

sheaf_status sheaf_copy(sheaf_context c, uintptr_t dst, uintptr_t src, size_t bytes) {
  return BOUND(c, aclrtMemcpy, (void *)dst, bytes, (void *)src, bytes, ACL_MEMCPY_DEVICE_TO_DEVICE);
}

sheaf_status sheaf_create_stream(sheaf_context c, uintptr_t *stream) {
  aclrtStream created = NULL;
  sheaf_status status = BOUND(c, aclrtCreateStream, &created);
  *stream = (uintptr_t)created;
  return status;
}

sheaf_status sheaf_destroy_stream(sheaf_context c, uintptr_t stream) {
  return BOUND(c, aclrtDestroyStream, (aclrtStream)stream);
}

sheaf_status sheaf_synchronize(sheaf_context c, uintptr_t stream) {
  return BOUND(c, aclrtSynchronizeStream, (aclrtStream)stream);
}

sheaf_status sheaf_queue_copy(sheaf_context c, uintptr_t stream, uintptr_t dst, uintptr_t src, size_t bytes) {
  return BOUND(c, aclrtMemcpyAsync, (void *)dst, bytes, (void *)src, bytes, ACL_MEMCPY_DEVICE_TO_DEVICE,
               (aclrtStream)stream);
}

sheaf_status sheaf_queue_zero(sheaf_context c, uintptr_t stream, uintptr_t dst, size_t bytes) {
  return BOUND(c, aclrtMemsetAsync, (void *)dst, bytes, 0, bytes, (aclrtStream)stream);
}

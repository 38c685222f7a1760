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

const char *sheaf_resolve(sheaf_api *api, sheaf_part part, void *library) {
  const char *missing = NULL;
#define FIND(name) \
  if (!api->name) api->name = (__typeof__(api->name))dlsym(library, #name);
#define OPTIONAL(result, name, parameters) FIND(name)
#define NEEDED(result, name, parameters) \
  FIND(name) \
  if (!api->name && !missing) missing = #name;
#define OPERATOR(name, ...) FIND(name) FIND(name##GetWorkspaceSize)
  switch (part) {
    case SHEAF_RUNTIME: ACL_RUNTIME(NEEDED) ACL_OPTIONAL(OPTIONAL) break;
    case SHEAF_ACLOP: ACLOP_FUNCTIONS(NEEDED) break;
    case SHEAF_ACLNN:
      // Nothing works without GatherNd. Any other operator fails only the work that needs it.
      ACLNN_FUNCTIONS(NEEDED) NEEDED(, aclnnGatherNd, ) ACLNN_OPERATORS(OPERATOR) break;
  }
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

// excuse turns a failure that is expected into a success, and drops its message.
static aclError excuse(const sheaf_api *api, aclError code, aclError expected) {
  if (code != expected) return code;
  api->aclGetRecentErrMsg();
  return ACL_SUCCESS;
}

static sheaf_binding current(const sheaf_api *api, sheaf_status *status) {
  aclrtContext context = NULL;
  aclError code = excuse(api, api->aclrtGetCurrentContext(&context), ACL_ERROR_RT_CONTEXT_NULL);
  return (sheaf_binding){{api, (uintptr_t)context}, sheaf_check(api, status, "aclrtGetCurrentContext", code)};
}

sheaf_binding sheaf_bind(sheaf_context c, sheaf_status *status) {
  sheaf_binding b = current(c.api, status);
  if (b.previous.handle == c.handle)
    b.previous.handle = 0;
  else if (b.ok)
    b.ok = CALL(c.api, status, aclrtSetCurrentContext, (aclrtContext)c.handle);
  return b;
}

// ACL cannot take a context away, so a thread that had none keeps Sheaf's. The work is
// done by now, and does not fail because its owner has destroyed the other context.
void sheaf_unbind(sheaf_binding *b) {
  const sheaf_api *api = b->previous.api;
  if (b->previous.handle && api->aclrtSetCurrentContext((aclrtContext)b->previous.handle)) api->aclGetRecentErrMsg();
}

sheaf_status sheaf_init(const sheaf_api *api, bool *first, int32_t version[3], uint32_t *devices) {
  sheaf_status status = {0};
  aclError code = api->aclInit(NULL);
  *first = code == ACL_SUCCESS;
  if (sheaf_check(api, &status, "aclInit", excuse(api, code, ACL_ERROR_REPEAT_INITIALIZE)) &&
      (!api->aclrtGetVersion || CALL(api, &status, aclrtGetVersion, &version[0], &version[1], &version[2])))
    CALL(api, &status, aclrtGetDeviceCount, devices);
  return status;
}

sheaf_status sheaf_finalize(const sheaf_api *api) {
  sheaf_status status = {0};
  CALL(api, &status, aclFinalize);
  return status;
}

sheaf_status sheaf_default_context(const sheaf_api *api, int32_t device, uintptr_t *handle) {
  sheaf_status status = {0};
  sheaf_binding before = current(api, &status);
  aclrtContext context = NULL;
  if (before.ok && CALL(api, &status, aclrtSetDevice, device)) CALL(api, &status, aclrtGetCurrentContext, &context);
  sheaf_unbind(&before);
  *handle = (uintptr_t)context;
  return status;
}

sheaf_status sheaf_configure(sheaf_context c, const char **chip, size_t *memory) {
  sheaf_status status = {0};
  size_t available;
  BIND(c, &status);
  // By default sums vary from run to run. Some releases read the context's switch, and some the process's.
  if (bound.ok && CALL(c.api, &status, aclrtCtxSetSysParamOpt, ACL_OPT_DETERMINISTIC, 1) &&
      (!c.api->aclrtSetSysParamOpt || CALL(c.api, &status, aclrtSetSysParamOpt, ACL_OPT_DETERMINISTIC, 1)) &&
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
    BIND(c, &outcome); \
    if (bound.ok) CALL((c).api, &outcome, function, __VA_ARGS__); \
    outcome; \
  })

// OFFERED is BOUND for a function that the release may lack.
#define OFFERED(c, function, ...) \
  ((c).api->function ? BOUND(c, function, __VA_ARGS__) : (sheaf_status){ACL_ERROR_API_NOT_SUPPORT, #function, NULL})

sheaf_status sheaf_overflow_mode(sheaf_context c, aclrtFloatOverflowMode *mode) {
  return OFFERED(c, aclrtGetDeviceSatMode, mode);
}

sheaf_status sheaf_locate(sheaf_context c, uintptr_t address, int32_t *device) {
  aclrtPtrAttributes found = {0};
  sheaf_status status = OFFERED(c, aclrtPointerGetAttributes, (void *)address, &found);
  *device = found.location.type == ACL_MEM_LOCATION_TYPE_DEVICE ? (int32_t)found.location.id : -1;
  return status;
}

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

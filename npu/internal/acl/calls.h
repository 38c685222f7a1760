// What Go calls. ACL keeps the current context and the error text per thread, and
// a goroutine may change thread between calls, so each function here binds its
// context, does its work and reads the text before it returns.

#ifndef SHEAF_ACL_CALLS_H
#define SHEAF_ACL_CALLS_H

#include "api.h"

typedef struct {
#define X(result, name, parameters) result(*name) parameters;
  ACL_FUNCTIONS(X)
#undef X
} sheaf_api;

// The handles and addresses of ACL are integers to Go, which must not follow them.
typedef struct {
  const sheaf_api *api;
  uintptr_t handle;
} sheaf_context;

// A status holds the first failure. The caller frees message, which may be NULL.
typedef struct {
  int code;
  const char *function;
  char *message;
} sheaf_status;

enum { SHEAF_MAX_RANK = 8, SHEAF_MAX_INPUTS = 8, SHEAF_MAX_ATTRIBUTES = 2, SHEAF_NAME_SIZE = 32 };

typedef struct {
  int dtype, rank;
  int64_t dims[SHEAF_MAX_RANK];
  size_t bytes;
  uintptr_t address;               // 0 for a host input
  int64_t values[SHEAF_MAX_RANK];  // of a host input
} sheaf_tensor;

typedef struct {
  char name[SHEAF_NAME_SIZE];
  int64_t value;
} sheaf_attribute;

typedef struct {
  char name[SHEAF_NAME_SIZE];
  int inputs, attributes, variadic;
  sheaf_tensor tensor[SHEAF_MAX_INPUTS + 1];  // the inputs, then the output
  sheaf_attribute attribute[SHEAF_MAX_ATTRIBUTES];
} sheaf_operator;

// sheaf_open loads a library, or returns NULL and a message that the caller frees.
void *sheaf_open(const char *path, char **message);

// sheaf_resolve fills the gaps in api from library, and names one that is left, if any.
const char *sheaf_resolve(sheaf_api *api, void *library);

int sheaf_is_stand_in(void *library);
const char *sheaf_error_name(int code);

sheaf_status sheaf_init(const sheaf_api *api, int32_t version[3], uint32_t *devices);
sheaf_status sheaf_set_device(const sheaf_api *api, int32_t device);
sheaf_status sheaf_reset_device(const sheaf_api *api, int32_t device);
sheaf_status sheaf_create_context(const sheaf_api *api, int32_t device, uintptr_t *handle);
sheaf_status sheaf_destroy_context(sheaf_context c);
sheaf_status sheaf_configure(sheaf_context c, const char **chip, size_t *memory);
sheaf_status sheaf_malloc(sheaf_context c, size_t bytes, uintptr_t *address);
sheaf_status sheaf_free(sheaf_context c, uintptr_t address);
sheaf_status sheaf_upload(sheaf_context c, uintptr_t dst, const void *src, size_t bytes);
sheaf_status sheaf_download(sheaf_context c, void *dst, uintptr_t src, size_t bytes);
sheaf_status sheaf_copy(sheaf_context c, uintptr_t dst, uintptr_t src, size_t bytes);
sheaf_status sheaf_create_stream(sheaf_context c, uintptr_t *stream);
sheaf_status sheaf_destroy_stream(sheaf_context c, uintptr_t stream);
sheaf_status sheaf_synchronize(sheaf_context c, uintptr_t stream);
sheaf_status sheaf_queue_copy(sheaf_context c, uintptr_t stream, uintptr_t dst, uintptr_t src, size_t bytes);
sheaf_status sheaf_queue_zero(sheaf_context c, uintptr_t stream, uintptr_t dst, size_t bytes);
sheaf_status sheaf_queue_operator(sheaf_context c, uintptr_t stream, sheaf_operator *op);

// The rest is shared by the C files.

// sheaf_check notes a failure in status, and reports whether code is a success.
int sheaf_check(const sheaf_api *api, sheaf_status *status, const char *function, aclError code);

#define CALL(api, status, function, ...) sheaf_check(api, status, #function, (api)->function(__VA_ARGS__))
#define BIND(c, status) CALL((c).api, status, aclrtSetCurrentContext, (aclrtContext)(c).handle)

#endif

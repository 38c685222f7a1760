// What Go calls. ACL keeps the current context and the error text per thread, and
// a goroutine may change thread between calls, so each function here binds its
// context, does its work, reads the text and puts the thread's own context back.

#ifndef SHEAF_ACL_CALLS_H
#define SHEAF_ACL_CALLS_H

#include "api.h"

// The functions that have been found. The others are NULL.
typedef struct {
#define X(result, name, parameters) result(*name) parameters;
  ACL_RUNTIME(X)
  ACL_OPTIONAL(X)
  ACLOP_FUNCTIONS(X)
  ACLNN_FUNCTIONS(X)
#undef X
#define X(name, ...) \
  aclnnStatus(*name##GetWorkspaceSize) ACLNN_PLAN(__VA_ARGS__); \
  aclnnStatus(*name) ACLNN_EXECUTE;
  ACLNN_OPERATORS(X)
#undef X
} sheaf_api;

// The parts of CANN that are loaded separately.
typedef enum { SHEAF_RUNTIME, SHEAF_ACLOP, SHEAF_ACLNN } sheaf_part;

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

enum {
  SHEAF_MAX_RANK = 8,
  SHEAF_MAX_TENSORS = 9,
  SHEAF_MAX_ATTRIBUTES = 2,
  SHEAF_NAME_SIZE = 32,
  SHEAF_ALIGNMENT = 64
};

typedef struct {
  int dtype, rank;
  size_t size;  // of an element
  int64_t dims[SHEAF_MAX_RANK], strides[SHEAF_MAX_RANK];
  int64_t reach;                   // the elements from the first to the last
  uintptr_t address;               // 0 for values from the host
  int64_t values[SHEAF_MAX_RANK];  // int64s, or the bits of one element of any dtype
} sheaf_tensor;

// calls.c: loading, and the runtime.

// sheaf_open loads a library, or returns NULL and a message that the caller frees.
void *sheaf_open(const char *path, char **message);

// sheaf_resolve fills the gaps in a part of api from library. It names a function
// that is still missing, if the part cannot do without it.
const char *sheaf_resolve(sheaf_api *api, sheaf_part part, void *library);

int sheaf_is_stand_in(void *library);
const char *sheaf_error_name(int code);

sheaf_status sheaf_init(const sheaf_api *api, bool *first, int32_t version[3], uint32_t *devices);
sheaf_status sheaf_finalize(const sheaf_api *api);
sheaf_status sheaf_default_context(const sheaf_api *api, int32_t device, uintptr_t *handle);
sheaf_status sheaf_configure(sheaf_context c, const char **chip, size_t *memory);
sheaf_status sheaf_overflow_mode(sheaf_context c, aclrtFloatOverflowMode *mode);
sheaf_status sheaf_locate(sheaf_context c, uintptr_t address, int32_t *device);  // -1 for the host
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

// aclop.c

typedef struct {
  char name[SHEAF_NAME_SIZE];
  bool is_bool;
  int64_t value;
} sheaf_attribute;

typedef struct {
  char name[SHEAF_NAME_SIZE];
  int inputs, outputs, attributes;
  bool variadic;                           // whether the inputs are one repeated input
  sheaf_tensor tensor[SHEAF_MAX_TENSORS];  // the inputs, then the outputs
  sheaf_attribute attribute[SHEAF_MAX_ATTRIBUTES];
} sheaf_aclop;

sheaf_status sheaf_aclop_start(sheaf_context c, const char *folder);
sheaf_status sheaf_aclop_launch(sheaf_context c, uintptr_t stream, sheaf_aclop *op);

// aclnn.c

typedef enum {
#define X(name, ...) sheaf_##name,
  ACLNN_OPERATORS(X)
#undef X
} sheaf_aclnn_name;

typedef struct {
  sheaf_aclnn_name name;
  int tensors;
  sheaf_tensor tensor[SHEAF_MAX_TENSORS];  // the inputs, then the outputs; a value from the host is a scalar

  // What sheaf_aclnn_plan leaves for sheaf_aclnn_finish. Objects not yet made are 0.
  uintptr_t object[SHEAF_MAX_TENSORS], list, axes, executor;
  uint64_t workspace_size;
} sheaf_aclnn;

// sheaf_aclnn_plan runs the first phase. If that works, the same thread must go on to
// sheaf_aclnn_finish, which queues the work if told to run it, and otherwise drops it.
sheaf_status sheaf_aclnn_plan(sheaf_context c, sheaf_aclnn *op);
sheaf_status sheaf_aclnn_finish(sheaf_context c, uintptr_t stream, sheaf_aclnn *op, uintptr_t workspace, bool run);

// The rest is shared by the C files.

// sheaf_check notes a failure in status, and reports whether code is a success.
int sheaf_check(const sheaf_api *api, sheaf_status *status, const char *function, aclError code);

// A binding is the context that a thread had before it was given another.
typedef struct {
  sheaf_context previous;  // with a handle of 0 if there is nothing to put back
  bool ok;
} sheaf_binding;

sheaf_binding sheaf_bind(sheaf_context c, sheaf_status *status);
void sheaf_unbind(sheaf_binding *b);

// BIND makes c current to the end of the block. The variable bound says if that worked.
#define BIND(c, status) sheaf_binding bound __attribute__((cleanup(sheaf_unbind))) = sheaf_bind(c, status)

#define CALL(api, status, function, ...) sheaf_check(api, status, #function, (api)->function(__VA_ARGS__))

// A constructor has no code to give: it returns NULL when it cannot allocate.
#define CREATE(api, status, object, function, ...) \
  sheaf_check(api, status, #function, \
              ((object) = (__typeof__(object))(api)->function(__VA_ARGS__)) ? ACL_SUCCESS : ACL_ERROR_BAD_ALLOC)

// A release gets a second try, for the reason given at retry in context.go.
#define RELEASE(api, status, function, object) \
  (void)(!(object) || CALL(api, status, function, (void *)(object)) || CALL(api, status, function, (void *)(object)))

#endif

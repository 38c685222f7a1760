/* Sheaf's ops on DLPack tensors, on the CPU and on a caller's CUDA stream.
 *
 *   sheaf_arg args[] = {sheaf_tensor_arg("x", &table), sheaf_tensor_arg("index", &ids), sheaf_int_arg("axis", 0)};
 *   sheaf_result *rows;
 *   if (sheaf_call("gather", args, 3, NULL, &rows, 1) != SHEAF_OK) puts(sheaf_error());
 *
 * Any thread may call any function. The caller's floating-point mode changes no bit, and is left as it was.
 * In the child of a fork, calls fail with SHEAF_UNAVAILABLE.
 */
#ifndef SHEAF_H
#define SHEAF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* After dlpack.h these are its own types, and otherwise types with the same layout and fields. */
#if defined(DLPACK_MAJOR_VERSION) && DLPACK_MAJOR_VERSION == 1
typedef DLTensor sheaf_tensor;
typedef struct DLManagedTensorVersioned sheaf_result;
#else
typedef struct sheaf_tensor {
  void *data;
  struct {
    int32_t device_type; /* 1 for the CPU, 2 for CUDA; also 3 for pinned and 13 for managed memory */
    int32_t device_id;
  } device;
  int32_t ndim; /* at most 12 */
  struct {
    uint8_t code; /* 0 int, 1 uint, 2 float, 4 bfloat, 5 complex, 6 bool */
    uint8_t bits;
    uint16_t lanes; /* 1 */
  } dtype;
  int64_t *shape;
  int64_t *strides; /* in elements and not negative, or NULL if the tensor is dense */
  uint64_t byte_offset;
} sheaf_tensor;

typedef struct sheaf_result {
  struct {
    uint32_t major, minor;
  } version;
  void *manager_ctx;
  void (*deleter)(struct sheaf_result *self);
  uint64_t flags; /* 1 if it is read-only */
  sheaf_tensor dl_tensor;
} sheaf_result;
#endif

typedef enum sheaf_status {
  SHEAF_OK,
  SHEAF_INVALID,       /* the arguments make no sense together */
  SHEAF_BAD_INDEX,     /* an index or an offset is out of range; what was to be updated in place is intact */
  SHEAF_UNSUPPORTED,   /* the device cannot do this work exactly */
  SHEAF_OUT_OF_MEMORY, /* the device stays usable */
  SHEAF_UNAVAILABLE,   /* there is no usable GPU, or the process is the child of a fork */
  SHEAF_FAILED         /* the device is lost, or Sheaf has a bug */
} sheaf_status;

typedef enum sheaf_kind {
  SHEAF_TENSOR = 1,
  SHEAF_READ_ONLY, /* a tensor that is refused where an op would write */
  SHEAF_PREPARED,  /* the result of "prepare", in place of a tensor */
  SHEAF_INT,       /* also a switch, which is off at 0 */
  SHEAF_INTS,
  SHEAF_REAL,
  SHEAF_CHOICE /* by name, such as "add", "float16" or "q4_k" */
} sheaf_kind;

/* An argument or an option. The functions below make one. */
typedef struct sheaf_arg {
  const char *name;
  sheaf_kind kind;
  const void *pointer;
  int64_t integer;
  double real;
} sheaf_arg;

static inline sheaf_arg sheaf_tensor_arg(const char *name, const sheaf_tensor *tensor) {
  sheaf_arg arg = {name, SHEAF_TENSOR, tensor, 0, 0};
  return arg;
}
static inline sheaf_arg sheaf_read_only_arg(const char *name, const sheaf_tensor *tensor) {
  sheaf_arg arg = {name, SHEAF_READ_ONLY, tensor, 0, 0};
  return arg;
}
static inline sheaf_arg sheaf_prepared_arg(const char *name, const sheaf_result *index) {
  sheaf_arg arg = {name, SHEAF_PREPARED, index, 0, 0};
  return arg;
}
static inline sheaf_arg sheaf_int_arg(const char *name, int64_t value) {
  sheaf_arg arg = {name, SHEAF_INT, NULL, value, 0};
  return arg;
}
static inline sheaf_arg sheaf_ints_arg(const char *name, const int64_t *values, int64_t count) {
  sheaf_arg arg = {name, SHEAF_INTS, values, count, 0};
  return arg;
}
static inline sheaf_arg sheaf_real_arg(const char *name, double value) {
  sheaf_arg arg = {name, SHEAF_REAL, NULL, 0, value};
  return arg;
}
static inline sheaf_arg sheaf_choice_arg(const char *name, const char *choice) {
  sheaf_arg arg = {name, SHEAF_CHOICE, choice, 0, 0};
  return arg;
}

/* sheaf_call runs an op. Ops and their arguments have the names of the Python package's. Arguments come in any
 * order, and a list, such as the "x" of "concat" or the "out" of "group", is the same name once for each item.
 * Only "out" and "state" are written.
 *
 * With "out", the results go there, and `results` may be NULL. Otherwise Sheaf allocates them, dense, and fills
 * the first of the `room` places in `results`. Every other place gets NULL, and so do all after a failure. Call
 * each result's deleter once, on any thread, or hand it to a DLPack consumer. The result of "prepare" is
 * read-only and has no data: it serves only sheaf_prepared_arg.
 *
 * The tensors are all on one device. On the CPU the work is done when the call returns, and `stream` is ignored.
 * On a GPU the work is queued on `stream`, a CUstream or cudaStream_t of the primary context, which may be under
 * capture; the operands' memory must last until it has run. A result may be deleted while work on that stream
 * still uses it.
 *
 * A GPU finds a bad index only when the work runs. The first one is then returned, once, by sheaf_synchronize
 * or by the next sheaf_call on that GPU, which does nothing else. Calls queued meanwhile are not affected. */
sheaf_status sheaf_call(const char *op, const sheaf_arg *args, size_t count, void *stream, sheaf_result **results, size_t room);

/* sheaf_synchronize waits for all work on the GPUs that Sheaf has used, and reports a bad index. */
sheaf_status sheaf_synchronize(void);

/* sheaf_release_stream waits for a stream, reports its bad index, and forgets it. Call it before you destroy a
 * stream that sheaf_call was given, and after the last launch of any graph that was captured on it. */
sheaf_status sheaf_release_stream(int32_t device_id, void *stream);

/* sheaf_error describes the calling thread's last failure. The text lasts until its next one. */
const char *sheaf_error(void);

#ifdef __cplusplus
}
#endif

#endif

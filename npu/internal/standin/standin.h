// A strict stand-in for the ACL libraries, for tests. It computes the operators that
// Sheaf uses, and takes the least forgiving reading of whatever ACL leaves open.
//
// A mistake that the real libraries answer with a code gets that code. One that they
// let through is a trap: it ends the process with a message, unless a test has called
// sheaf_standin_reset, and then it is recorded.
//
// This header is the state that all the libraries share, under one lock.

#ifndef STANDIN_H
#define STANDIN_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "api.h"

// The stand-in's definitions are held to the declarations that the adapter uses.
#define X(result, name, parameters) result name parameters;
ACL_RUNTIME(X)
ACL_OPTIONAL(X)
ACLOP_FUNCTIONS(X)
ACLNN_FUNCTIONS(X)
#undef X

#define X(name, ...) aclnnStatus name##GetWorkspaceSize ACLNN_PLAN(__VA_ARGS__), name ACLNN_EXECUTE;
ACLNN_OPERATORS(X)
#undef X

enum { DEVICES = 2, MAX_RANK = 8, MAX_INPUTS = 16, MAX_ATTRIBUTES = 4, NAME_SIZE = 32, ALIGNMENT = 64, POISON = 0xa5 };

// padded returns the bytes that a tensor or an allocation of this size really spans.
static inline size_t padded(size_t size) { return (size + 31) / 32 * 32 + 32; }

typedef enum { CHIP_910, CHIP_910B, CHIP_310P } chip;
typedef enum { FRESH, INITIALIZED, INITIALIZED_BY_ANOTHER, FINALIZED } phase;

typedef struct {
  chip chip;
  size_t memory;  // of each device
  phase phase;
  struct {
    int sets;       // aclrtSetDevice less aclrtResetDevice
    void *context;  // the default one
    size_t used;
  } device[DEVICES];
  bool saturates;
  bool process_deterministic;

  // The state of aclop.
  bool compiler_started, jit, keeps_float32, deterministic, launched;
  uint64_t compiled[1 << 15];  // hashes of compiled operators
} state;

extern state standin;

// control.c: what tests see and set.

void standin_lock(void);
void standin_unlock(void);
void standin_log(const char *format, ...) __attribute__((format(printf, 1, 2)));
void standin_record_trap(const char *function, const char *text);

// standin_live counts what has been acquired and not released, but for the default contexts.
int standin_live(void);

// standin_injected counts a call or a task, and returns the failure planned for it, if any.
aclError standin_injected(const char *function);

// call.c: entering and failing a function.

typedef struct {
  int device;
  bool deterministic;
} context;

enum { NEEDS_INIT = 1, NEEDS_CONTEXT = 2, CANNOT_FAIL = 4 };

aclError standin_enter(const char *function, int needs);
void standin_leave(aclError *unused);

// ENTER holds the lock to the end of the function, and sets refusal if the call must fail.
#define ENTER(needs) aclError refusal __attribute__((cleanup(standin_leave))) = standin_enter(__func__, needs)
#define API(needs) \
  ENTER(needs); \
  if (refusal) return refusal

#define TRY(call) \
  do { \
    aclError failure = (call); \
    if (failure) return failure; \
  } while (0)

aclError standin_fail(aclError code, const char *format, ...) __attribute__((format(printf, 2, 3)));
aclError standin_trap(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *standin_take_message(void);

void standin_bind(void *context_handle);
void *standin_bound(void);
context *standin_context(void);  // the calling thread's, or NULL

// handle.c: objects behind handles that are never valid twice.

typedef enum {
  CONTEXT = 1,
  STREAM,
  EVENT,
  DESCRIPTOR,
  DATA_BUFFER,
  ATTRIBUTES,
  TENSOR,
  SCALAR,
  INT_ARRAY,
  TENSOR_LIST,
  EXECUTOR
} kind;
enum { HANDLE_SLOTS = 1 << 16 };

static inline size_t handle_slot(const void *handle) { return (uintptr_t)handle % HANDLE_SLOTS; }

void *handle_new(kind kind, const context *owner, const void *object, size_t size);
void *handle_find(const void *handle, kind kind);  // NULL if it is not live
void *handle_use(const void *handle, kind kind);   // likewise, with a trap
void handle_delete(const void *handle);
int handle_count(kind kind, const context *owner);  // 0 and NULL match all
void handle_reset(void);

#define USE(type, name, handle, kind) \
  type *name = handle_use(handle, kind); \
  if (!name) return ACL_ERROR_RT_INVALID_HANDLE

typedef struct {
  aclDataType dtype;
  aclFormat format;
  aclMemType placement;
  int rank;
  int64_t dims[MAX_RANK];
  char name[NAME_SIZE];
} descriptor;

typedef struct {
  void *data;
  size_t size;
} data_buffer;

typedef struct {
  int count;
  struct {
    char name[NAME_SIZE];
    bool is_bool;
    int64_t value;
  } item[MAX_ATTRIBUTES];
} attributes;

// heap.c: device memory, at addresses that the host cannot follow, and page-locked memory.

typedef struct {
  uintptr_t address;
  size_t size;  // as asked for
  char *data;   // padded(size) bytes
  const context *owner;
  bool on_host;
} block;

block *heap_allocate(size_t size, bool on_host);  // NULL if memory is short
void heap_release(block *b);
block *heap_find(const void *address);  // the block that holds it, or NULL
bool heap_is_device_address(const void *address);
char *heap_data(const void *address);  // where the host finds those bytes
int heap_count(const context *owner);  // NULL matches all
void heap_reset(void);

// queue.c: work that runs only when somebody waits for it.

typedef struct {
  uintptr_t address;
  size_t size;
  bool written;
} range;

// A moment is the end of a stream's first so many tasks.
typedef struct {
  void *stream;
  uint64_t tasks;
} moment;

// A task is allocated with calloc, maybe as the start of something larger.
typedef struct task {
  struct task *next;
  uint64_t number;
  aclError (*run)(struct task *);  // may be NULL
  moment awaits;
  int ranges;
  range range[MAX_INPUTS + 3];  // with two outputs and a workspace
} task;

typedef struct stream {
  struct stream *next;  // among those with tasks
  void *handle;
  const context *owner;
  task *first, *last;
  uint64_t queued, finished;
  aclError fault;
} stream;

aclError queue_find(void *handle, stream **found);  // checks the context too
aclError queue_add(stream *s, task *t);             // takes t, also when it fails
aclError queue_check_idle(range r);
bool queue_reached(moment m);
void queue_run(moment m);
aclError queue_report(stream *s);  // the fault, once
bool queue_after_fault(void);      // whether the running task follows a failed one
void queue_reset(void);

#endif

//go:build linux

// The ways into Go, whose runtime assumes the default floating-point mode and does not survive a fork.
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "_cgo_export.h"

#ifdef __x86_64__
#include <xmmintrin.h>

// Go does not use the x87 unit, whose state makes fenv.h many times slower.
typedef unsigned float_mode;

static float_mode reset_mode(void) {
  const float_mode before = _mm_getcsr();
  _mm_setcsr(_MM_MASK_MASK | (before & _MM_EXCEPT_MASK));
  return before;
}

static void restore_mode(float_mode mode) { _mm_setcsr(mode); }
#else
#include <fenv.h>

typedef fenv_t float_mode;

static float_mode reset_mode(void) {
  float_mode before;
  fegetenv(&before);
  fesetenv(FE_DFL_ENV);
  return before;
}

static void restore_mode(float_mode mode) { fesetenv(&mode); }
#endif

static bool forked;
static _Thread_local char message[1024];

static void note_fork(void) { forked = true; }

// Go's threads inherit the mode of the thread that loads the library. Its runtime starts between these two
// constructors, since it has no priority and is linked first.
static float_mode loaders_mode;

__attribute__((constructor(101))) static void before_go(void) {
  loaders_mode = reset_mode();
  pthread_atfork(NULL, NULL, note_fork);
}

__attribute__((constructor)) static void after_go(void) { restore_mode(loaders_mode); }

static sheaf_status refuse_child(void) {
  snprintf(message, sizeof message, "Sheaf cannot run in the child of a fork; start the process afresh, as \"spawn\" does");
  return SHEAF_UNAVAILABLE;
}

const char *sheaf_error(void) { return message; }

sheaf_status sheaf_call(const char *op, const sheaf_arg *args, size_t count, void *stream, sheaf_result **results, size_t room) {
  for (size_t i = 0; results && i < room; i++) results[i] = NULL;
  if (forked) return refuse_child();
  const float_mode mode = reset_mode();
  const sheaf_status status =
      sheafGoCall((char *)op, (sheaf_arg *)args, count, (uintptr_t)stream, results, results ? room : 0, message, sizeof message);
  restore_mode(mode);
  return status;
}

sheaf_status sheaf_synchronize(void) {
  if (forked) return refuse_child();
  const float_mode mode = reset_mode();
  const sheaf_status status = sheafGoSynchronize(message, sizeof message);
  restore_mode(mode);
  return status;
}

sheaf_status sheaf_release_stream(int32_t device_id, void *stream) {
  if (forked) return refuse_child();
  const float_mode mode = reset_mode();
  const sheaf_status status = sheafGoReleaseStream(device_id, (uintptr_t)stream, message, sizeof message);
  restore_mode(mode);
  return status;
}

static void delete_result(sheaf_result *result) {
  if (!forked) {
    const float_mode mode = reset_mode();
    sheafGoFree((uintptr_t)result->manager_ctx);
    restore_mode(mode);
  }
  free(result);
}

__attribute__((visibility("hidden"))) void adopt_result(sheaf_result *result, uintptr_t handle, uintptr_t data) {
  result->manager_ctx = (void *)handle;
  result->deleter = delete_result;
  result->dl_tensor.data = (void *)data;
}

__attribute__((visibility("hidden"))) uintptr_t handle_of(const sheaf_result *result) {
  return result->deleter == delete_result ? (uintptr_t)result->manager_ctx : 0;
}

// What every function does on entry and on failure, and the state of each thread.

#include <stdarg.h>
#include <stdio.h>

#include "standin.h"

enum { MESSAGE_SIZE = 512 };

static const char *running;  // the function that holds the lock
static __thread void *bound;
static __thread char unread[MESSAGE_SIZE], returned[MESSAGE_SIZE];

void standin_bind(void *context_handle) { bound = context_handle; }
void *standin_bound(void) { return bound; }
context *standin_context(void) { return handle_find(bound, CONTEXT); }

aclError standin_enter(const char *function, int needs) {
  standin_lock();
  running = function;
  memset(returned, '#', strlen(returned));
  standin_log("%s\n", function);
  if (needs & (NEEDS_INIT | NEEDS_CONTEXT) && (standin.phase == FRESH || standin.phase == FINALIZED))
    return standin_trap("ACL is not initialized");
  if (needs & NEEDS_CONTEXT && !standin_context())
    return standin_fail(ACL_ERROR_RT_CONTEXT_NULL, "this thread has no context");
  aclError code = needs & CANNOT_FAIL ? ACL_SUCCESS : standin_injected(function);
  return code ? standin_fail(code, "a test asked for this failure") : ACL_SUCCESS;
}

void standin_leave(aclError *unused) {
  (void)unused;
  standin_unlock();
}

#define FORMAT(text, format) \
  char text[MESSAGE_SIZE / 2]; \
  va_list arguments; \
  va_start(arguments, format); \
  vsnprintf(text, sizeof text, format, arguments); \
  va_end(arguments)

aclError standin_fail(aclError code, const char *format, ...) {
  FORMAT(text, format);
  size_t piled = strlen(unread);
  snprintf(unread + piled, sizeof unread - piled, "stand-in: %s\n", text);
  return code;
}

aclError standin_trap(const char *format, ...) {
  FORMAT(text, format);
  standin_record_trap(running, text);
  return standin_fail(ACL_ERROR_INTERNAL_ERROR, "%s", text);
}

const char *standin_take_message(void) {
  if (!unread[0]) return NULL;
  strcpy(returned, unread);
  unread[0] = 0;
  return returned;
}

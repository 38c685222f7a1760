// The stand-in's settings and records, and the functions through which tests reach them.

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "standin.h"

enum { TRAP_STATUS = 70 };

// Enough for an operand of more than 2^32 bytes.
#define DEFAULT_MEMORY ((size_t)10 << 30)

typedef struct {
  FILE *file;  // NULL until a test asks for it
  char *text, *taken;
  size_t size;
} record;

state standin;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static record calls, traps;
static struct {
  char function[NAME_SIZE];
  long countdown;
  aclError code;
} plan;

void standin_lock(void) { pthread_mutex_lock(&lock); }
void standin_unlock(void) { pthread_mutex_unlock(&lock); }

void standin_log(const char *format, ...) {
  if (!calls.file) return;
  va_list arguments;
  va_start(arguments, format);
  vfprintf(calls.file, format, arguments);
  va_end(arguments);
}

void standin_record_trap(const char *function, const char *text) {
  fprintf(traps.file ? traps.file : stderr, "ACL stand-in: rule broken in %s: %s\n", function, text);
  if (!traps.file) _exit(TRAP_STATUS);
}

aclError standin_injected(const char *function) {
  if (plan.countdown <= 0 || (plan.function[0] && strcmp(plan.function, function))) return ACL_SUCCESS;
  return --plan.countdown ? ACL_SUCCESS : plan.code;
}

// take returns the text so far, which lasts until the next take, and starts anew.
static const char *take(record *r) {
  if (r->file) fclose(r->file);
  free(r->taken);
  r->taken = r->text;
  r->file = open_memstream(&r->text, &r->size);
  return r->taken ? r->taken : "";
}

static void start(const char *chip_name, size_t memory) {
  memset(&standin, 0, sizeof standin);
  standin.memory = memory ? memory : DEFAULT_MEMORY;
  if (!chip_name || !*chip_name || !strcmp(chip_name, "910B"))
    standin.chip = CHIP_910B;
  else if (!strcmp(chip_name, "910"))
    standin.chip = CHIP_910;
  else if (!strcmp(chip_name, "310P"))
    standin.chip = CHIP_310P;
  else
    standin_record_trap("SHEAF_STANDIN_CHIP", "the chips are 910, 910B and 310P");
  standin.saturates = standin.jit = standin.chip != CHIP_910B;
}

__attribute__((constructor)) static void load(void) { start(getenv("SHEAF_STANDIN_CHIP"), 0); }

// sheaf_standin_reset makes the stand-in as it is in a new process, and starts recording traps.
// An empty chip and a memory of 0 choose the defaults.
void sheaf_standin_reset(const char *chip_name, size_t memory, bool initialized_by_another) {
  standin_lock();
  queue_reset();
  heap_reset();
  handle_reset();
  take(&calls);
  fclose(calls.file);  // few tests read the log, and it grows fast
  calls.file = NULL;
  take(&traps);
  plan.countdown = 0;
  start(chip_name, memory);
  if (initialized_by_another) standin.phase = INITIALIZED_BY_ANOTHER;
  standin_unlock();
}

// sheaf_standin_fail makes call n, from 1, of a function fail with code and do nothing.
// The function "task" is any queued task, and "" is any function or task.
// It returns whether the last plan is still waiting for its call.
bool sheaf_standin_fail(const char *function, long n, aclError code) {
  standin_lock();
  bool waiting = plan.countdown > 0;
  snprintf(plan.function, sizeof plan.function, "%s", function);
  plan.countdown = n;
  plan.code = code;
  standin_unlock();
  return waiting;
}

static const char *take_locked(record *r) {
  standin_lock();
  const char *text = take(r);
  standin_unlock();
  return text;
}

// These return a line for each call or trap since they were last asked.
const char *sheaf_standin_calls(void) { return take_locked(&calls); }
const char *sheaf_standin_traps(void) { return take_locked(&traps); }

int standin_live(void) {
  int live = handle_count(0, NULL) + heap_count(NULL);
  for (int i = 0; i < DEVICES; i++) live -= standin.device[i].sets > 0;
  return live;
}

int sheaf_standin_live(void) {
  standin_lock();
  int live = standin_live();
  standin_unlock();
  return live;
}

// sheaf_standin_used returns the bytes that are allocated on a device.
size_t sheaf_standin_used(int device) {
  standin_lock();
  size_t used = standin.device[device].used;
  standin_unlock();
  return used;
}

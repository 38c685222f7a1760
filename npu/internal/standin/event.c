// Events.

#include "standin.h"

enum { EVENT_NOT_READY, EVENT_COMPLETE };  // the reverse of streams
enum { FLAG_SYNC = 0x1, FLAG_TIME_LINE = 0x8 };

typedef struct {
  uint32_t flags;
  bool reusable;
  moment moment;  // with no stream until it is recorded
} event;

static aclError create(void **handle, uint32_t flags, bool reusable) {
  *handle = handle_new(EVENT, standin_context(), &(event){flags, reusable}, sizeof(event));
  return ACL_SUCCESS;
}

aclError aclrtCreateEvent(void **handle) {
  API(NEEDS_CONTEXT);
  return create(handle, FLAG_SYNC | FLAG_TIME_LINE, false);
}

aclError aclrtCreateEventWithFlag(void **handle, uint32_t flags) {
  API(NEEDS_CONTEXT);
  return create(handle, flags, false);
}

aclError aclrtCreateEventExWithFlag(void **handle, uint32_t flags) {
  API(NEEDS_CONTEXT);
  return create(handle, flags, true);
}

aclError aclrtDestroyEvent(void *handle) {
  API(NEEDS_CONTEXT);
  USE(event, e, handle, EVENT);
  handle_delete(handle);
  return ACL_SUCCESS;
}

aclError aclrtRecordEvent(void *handle, aclrtStream on) {
  API(NEEDS_CONTEXT);
  USE(event, e, handle, EVENT);
  stream *s;
  TRY(queue_find(on, &s));
  if (e->moment.stream && !e->reusable) return standin_trap("only an Ex event may be recorded again");
  TRY(queue_add(s, calloc(1, sizeof(task))));
  e->moment = (moment){on, s->queued};
  return ACL_SUCCESS;
}

aclError aclrtStreamWaitEvent(aclrtStream on, void *handle) {
  API(NEEDS_CONTEXT);
  USE(event, e, handle, EVENT);
  stream *s;
  TRY(queue_find(on, &s));
  if (!(e->flags & FLAG_SYNC)) return standin_trap("the event lacks ACL_EVENT_SYNC");
  task *t = calloc(1, sizeof *t);
  t->awaits = e->moment;
  return queue_add(s, t);
}

aclError aclrtSynchronizeEvent(void *handle) {
  API(NEEDS_CONTEXT);
  USE(event, e, handle, EVENT);
  queue_run(e->moment);
  stream *s = handle_find(e->moment.stream, STREAM);
  return s ? queue_report(s) : ACL_SUCCESS;
}

// A query answers first and runs the work afterwards, so that polling ends.
aclError aclrtQueryEventStatus(void *handle, int *status) {
  API(NEEDS_CONTEXT);
  USE(event, e, handle, EVENT);
  *status = queue_reached(e->moment) ? EVENT_COMPLETE : EVENT_NOT_READY;
  queue_run(e->moment);
  return ACL_SUCCESS;
}

aclError aclrtEventElapsedTime(float *milliseconds, void *start_handle, void *end_handle) {
  API(NEEDS_CONTEXT);
  USE(event, start, start_handle, EVENT);
  USE(event, end, end_handle, EVENT);
  if (!(start->flags & end->flags & FLAG_TIME_LINE)) return standin_trap("an event lacks ACL_EVENT_TIME_LINE");
  if (!queue_reached(start->moment) || !queue_reached(end->moment)) return standin_trap("an event is still queued");
  *milliseconds = 0;  // the stand-in has no speed to report
  return ACL_SUCCESS;
}

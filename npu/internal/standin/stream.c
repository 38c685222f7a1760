// Streams.

#include "standin.h"

enum { STREAM_COMPLETE, STREAM_NOT_READY };

aclError aclrtCreateStream(aclrtStream *handle) {
  static const int limits[] = {[CHIP_910] = 2048, [CHIP_910B] = 1984, [CHIP_310P] = 1024};
  API(NEEDS_CONTEXT);
  if (handle_count(STREAM, NULL) >= limits[standin.chip])
    return standin_fail(ACL_ERROR_RT_NO_STREAM_RESOURCE, "no stream is left");
  *handle = handle_new(STREAM, standin_context(), &(stream){.owner = standin_context()}, sizeof(stream));
  USE(stream, s, *handle, STREAM);
  s->handle = *handle;
  return ACL_SUCCESS;
}

aclError aclrtDestroyStream(aclrtStream handle) {
  API(NEEDS_CONTEXT);
  stream *s;
  TRY(queue_find(handle, &s));
  if (s->first) return standin_trap("the stream has queued work");
  handle_delete(handle);
  return ACL_SUCCESS;
}

aclError aclrtSynchronizeStream(aclrtStream handle) {
  API(NEEDS_CONTEXT);
  stream *s;
  TRY(queue_find(handle, &s));
  queue_run((moment){handle, s->queued});
  return queue_report(s);
}

// A query runs one task, so that polling ends but one look proves nothing.
aclError aclrtStreamQuery(aclrtStream handle, int *status) {
  API(NEEDS_CONTEXT);
  stream *s;
  TRY(queue_find(handle, &s));
  *status = s->first ? STREAM_NOT_READY : STREAM_COMPLETE;
  if (s->first) queue_run((moment){handle, s->finished + 1});
  return ACL_SUCCESS;
}

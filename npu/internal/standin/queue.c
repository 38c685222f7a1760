// Streams run their tasks as late as they can, so that a missing wait shows.

#include "standin.h"

enum { DEPTH = 2048 };  // a stream that is this far behind runs a task before it takes another

static stream *busy;  // the streams that have tasks
static bool after_fault;

aclError queue_find(void *handle, stream **found) {
  if (!handle) return standin_trap("the default stream is used");
  USE(stream, s, handle, STREAM);
  if (s->owner != standin_context())
    return standin_fail(ACL_ERROR_RT_STREAM_CONTEXT, "the stream is another context's");
  *found = s;
  return ACL_SUCCESS;
}

static bool conflicts(const task *t, range r) {
  for (const range *own = t->range; own < t->range + t->ranges; own++)
    if ((own->written || r.written) && own->address < r.address + r.size && r.address < own->address + own->size)
      return true;
  return false;
}

// awaits reports whether s has been told to wait for the task t of other.
static bool awaits(const stream *s, const stream *other, const task *t) {
  for (const task *own = s ? s->first : NULL; own; own = own->next)
    if (own->awaits.stream == other->handle && own->awaits.tasks >= t->number) return true;
  return false;
}

// races reports whether an access by s, or by the host if s is NULL, races with a task.
static bool races(const stream *s, range r) {
  for (const stream *other = busy; other; other = other->next)
    for (const task *t = other == s ? NULL : other->first; t; t = t->next)
      if (conflicts(t, r) && !awaits(s, other, t)) return true;
  return false;
}

aclError queue_check_idle(range r) {
  return races(NULL, r) ? standin_trap("queued work uses the memory") : ACL_SUCCESS;
}

aclError queue_add(stream *s, task *t) {
  for (int i = 0; i < t->ranges; i++) {
    if (races(s, t->range[i])) {
      free(t);
      return standin_trap("another stream uses the memory, with no event between");
    }
  }
  if (s->queued - s->finished >= DEPTH) queue_run((moment){s->handle, s->finished + 1});
  t->number = ++s->queued;
  if (s->first) {
    s->last->next = t;
  } else {
    s->first = t;
    s->next = busy;
    busy = s;
  }
  s->last = t;
  return ACL_SUCCESS;
}

static task *pop(stream *s) {
  task *t = s->first;
  if (!(s->first = t->next)) {
    stream **link = &busy;
    while (*link != s) link = &(*link)->next;
    *link = s->next;
  }
  s->finished = t->number;
  return t;
}

// A task whose memory was freed has been trapped already, and must not run.
static bool has_its_memory(const task *t) {
  for (int i = 0; i < t->ranges; i++)
    if (!heap_find((void *)t->range[i].address)) return false;
  return true;
}

bool queue_reached(moment m) {
  stream *s = handle_find(m.stream, STREAM);
  return !s || s->finished >= m.tasks;
}

void queue_run(moment m) {
  while (!queue_reached(m)) {
    stream *s = handle_find(m.stream, STREAM);
    task *t = pop(s);
    queue_run(t->awaits);
    after_fault = s->fault != ACL_SUCCESS;
    aclError code = standin_injected("task");
    if (!code && t->run && has_its_memory(t)) code = t->run(t);
    if (code) s->fault = code;  // it replaces an earlier one, and later tasks still run
    free(t);
  }
}

bool queue_after_fault(void) { return after_fault; }

aclError queue_report(stream *s) {
  aclError code = s->fault;
  s->fault = ACL_SUCCESS;
  return code ? standin_fail(code, "a queued task failed") : ACL_SUCCESS;
}

void queue_reset(void) {
  while (busy) free(pop(busy));
}

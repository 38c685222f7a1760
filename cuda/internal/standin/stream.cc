// Streams and events.
#include <map>

#include "standin.h"

namespace standin {

constexpr size_t kQueueDepth = 1024;

std::set<Stream*> streams;

// A Mark is a point in a stream's work.
struct Mark {
  Stream* stream;
  uint64_t count;

  bool reached() const { return !stream || stream->done >= count; }
  void operator()() const {
    if (stream) stream->runTo(count);
  }

  // query says that work is not ready once, and then lets it finish.
  void query() const {
    const bool ready = reached();
    (*this)();
    require(ready, kNotReady);
  }
};

struct Event : Object {
  Mark mark = {};
  std::shared_ptr<Capture> capture;  // in which it was last recorded

  const Mark& uncaptured() const {
    if (capture) capture->invalidate(kCapturedEvent);
    return mark;
  }
};

Stream::Stream(bool blocking) : blocking(blocking) { streams.insert(this); }

using DefaultStreams = std::map<Context*, Stream*>;

static Stream& among(DefaultStreams& defaults) {
  Stream*& s = defaults[&current()];
  return s ? *s : *(s = new Stream(true));
}

static Stream& legacy() {
  static DefaultStreams all;
  return among(all);
}

Stream& stream(Stream* handle) {
  static thread_local DefaultStreams perThread;
  switch (uintptr_t(handle)) {
    case 0:
    case 1:
      return legacy();
    case 2:
      return among(perThread);
  }
  return own(handle);
}

static void push(Stream& s, Task task) {
  s.queue.push_back(std::move(task));
  if (++s.queued - s.done > kQueueDepth) s.runTo(s.queued - kQueueDepth);
}

// followImplicitly orders a blocking stream after the legacy one, and that after all of them.
static void followImplicitly(Stream& s) {
  if (!s.blocking) return;
  for (Stream* other : streams) {
    if (other == &s || !other->blocking || other->context != s.context) continue;
    if (&s != &legacy() && other != &legacy()) continue;
    if (other->capture) other->capture->invalidate(kCaptureImplicit);
    if (const Mark end = {other, other->queued}; !end.reached()) push(s, end);
  }
}

void Stream::add(Task task) {
  if (capture) {
    require(!capture->invalidated, kCaptureInvalidated);
    capture->graph->recording->tasks.push_back(std::move(task));
    return;
  }
  followImplicitly(*this);
  push(*this, std::move(task));
}

void Stream::runTo(uint64_t count) {
  while (done < count) {
    require(!context->lost, context->lost);
    const Task task = std::move(queue.front());
    queue.pop_front();
    done++;
    try {
      task();
    } catch (Code fault) {
      throw context->lost = fault;
    }
  }
}

// end returns the mark for a wait or a query, which a capture forbids.
static Mark end(Stream& s) {
  if (s.capture) s.capture->invalidate(kCaptureUnsupported);
  followImplicitly(s);
  return {&s, s.queued};
}

void Stream::wait() { end (*this)(); }

API cuStreamCreate(Stream** handle, unsigned nonBlocking) {
  return locked([&] { *handle = new Stream(!nonBlocking); });
}

API cuStreamDestroy_v2(Stream* handle) {
  return locked([&] {
    require(uintptr_t(handle) > 2, kInvalidHandle);
    own(handle).wait();
    handle->destroyed = true;
    streams.erase(handle);
  });
}

API cuStreamGetCtx(Stream* handle, Context** context) {
  return locked([&] { *context = uintptr_t(handle) > 2 ? live(handle).context : &current(); });
}

API cuStreamSynchronize(Stream* handle) {
  return locked([&] { stream(handle).wait(); });
}

API cuStreamQuery(Stream* handle) {
  return locked([&] { end(stream(handle)).query(); });
}

API cuCtxSynchronize() {
  return locked([&] {
    for (Stream* s : streams) {
      if (s->context == &current()) s->wait();
    }
  });
}

API cuEventCreate(Event** event, unsigned) {
  return locked([&] { *event = new Event; });
}

API cuEventDestroy_v2(Event* event) {
  return locked([&] { own(event).destroyed = true; });
}

API cuEventRecord(Event* event, Stream* on) {
  return locked([&] {
    Stream& s = stream(on);
    own(event).capture = s.capture;
    if (!s.capture) event->mark = end(s);
  });
}

// The real driver lets a stream join another's capture here. Sheaf must never do that, so it is refused.
API cuStreamWaitEvent(Stream* on, Event* event, unsigned) {
  return locked([&] {
    Stream& s = stream(on);
    if (s.capture) {
      if (live(event).capture != s.capture) s.capture->invalidate(kCaptureIsolation);
    } else {
      s.add(live(event).uncaptured());
    }
  });
}

API cuEventSynchronize(Event* event) {
  return locked([&] { refuseDuringCapture(), own(event).uncaptured()(); });
}

API cuEventQuery(Event* event) {
  return locked([&] { refuseDuringCapture(), own(event).uncaptured().query(); });
}

}  // namespace standin

// Stream capture, and the graphs that it makes. A graph is a list of tasks.
#include <utility>

#include "standin.h"

namespace standin {

static thread_local CaptureMode threadMode = kGlobal;

void refuseDuringCapture() {
  current();
  if (threadMode == kRelaxed) return;
  for (Stream* s : streams) {
    Capture* c = s->capture.get();
    if (!c || c->mode == kRelaxed) continue;
    if (c->thread == std::this_thread::get_id() || (c->mode == kGlobal && threadMode == kGlobal)) {
      c->invalidate(kCaptureUnsupported);
    }
  }
}

API cuThreadExchangeStreamCaptureMode(CaptureMode* mode) {
  std::swap(*mode, threadMode);
  return kSuccess;
}

API cuStreamBeginCapture_v2(Stream* on, CaptureMode mode) {
  return locked([&] {
    static uint64_t captures;
    require(uintptr_t(on) > 1, kCaptureUnsupported);
    require(!stream(on).capture, kIllegalState);
    stream(on).capture.reset(new Capture{new Graph, ++captures, mode, std::this_thread::get_id(), false});
  });
}

static void destroy(Graph& graph) {
  graph.destroyed = true;
  graph.recording = nullptr;
}

API cuStreamEndCapture(Stream* on, Graph** graph) {
  return locked([&] {
    const auto capture = std::exchange(stream(on).capture, nullptr);
    require(capture != nullptr, kIllegalState);
    *graph = nullptr;
    const bool strayed = capture->mode != kRelaxed && capture->thread != std::this_thread::get_id();
    if (strayed || capture->invalidated) {
      destroy(*capture->graph);
      throw strayed ? kCaptureWrongThread : kCaptureInvalidated;
    }
    *graph = capture->graph;
  });
}

API cuStreamGetCaptureInfo_v2(Stream* on, int* status, uint64_t* id, Graph** graph, void*, void*) {
  return locked([&] {
    const Capture* c = stream(on).capture.get();
    *status = !c ? 0 : c->invalidated ? 2 : 1;
    if (*status == 1 && id) *id = c->id;
    if (*status == 1 && graph) *graph = c->graph;
  });
}

API cuGraphInstantiateWithFlags(Graph** instance, Graph* graph, uint64_t) {
  return locked([&] { *instance = new Graph(own(graph)); });
}

API cuGraphLaunch(Graph* instance, Stream* on) {
  return locked([&] {
    if (stream(on).capture) stream(on).capture->invalidate(kCaptureUnsupported);
    stream(on).add([recording = own(instance).recording] {
      for (const Task& task : recording->tasks) task();
    });
  });
}

API cuGraphDestroy(Graph* graph) {
  return locked([&] { destroy(own(graph)); });
}

API cuGraphExecDestroy(Graph* instance) { return cuGraphDestroy(instance); }

// A UserObject has one reference, which it can only hand to a graph.
struct UserObject {
  void* data;
  void (*destructor)(void*);

  ~UserObject() { std::thread(destructor, data).detach(); }
};

API cuUserObjectCreate(UserObject** object, void* data, void (*destructor)(void*), unsigned references, unsigned) {
  return locked([&] {
    require(references == 1, kInvalidValue);
    *object = new UserObject{data, destructor};
  });
}

API cuGraphRetainUserObject(Graph* graph, UserObject* object, unsigned references, unsigned move) {
  return locked([&] {
    require(references == 1 && move, kInvalidValue);
    own(graph).recording->userObjects.emplace_back(object);
  });
}

}  // namespace standin

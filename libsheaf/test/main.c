// Tests what only a caller in C can do. The Python package's tests cover the ops.
// It needs a GPU, or the stand-in for the driver.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sheaf.h"

#define EXPECT(condition) \
  if (!(condition)) fprintf(stderr, "line %d: %s; the last error is: %s\n", __LINE__, #condition, sheaf_error()), exit(1)
#define FAILS(status, text, call) EXPECT((call) == (status) && strstr(sheaf_error(), text))
#define ARGS(...) (sheaf_arg[]){__VA_ARGS__}, sizeof((sheaf_arg[]){__VA_ARGS__}) / sizeof(sheaf_arg)

int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxPushCurrent_v2(void *);
int cuMemAlloc_v2(void **, size_t), cuMemcpyHtoD_v2(void *, const void *, size_t), cuMemcpyDtoH_v2(void *, void *, size_t);
int cuStreamCreate(void **, unsigned), cuStreamSynchronize(void *), cuStreamDestroy_v2(void *);
int cuStreamBeginCapture_v2(void *, int), cuStreamEndCapture(void *, void **);
int cuGraphInstantiateWithFlags(void **, void *, unsigned long long), cuGraphLaunch(void *, void *);

// What compiled programs depend on. The calls below pin the functions' arguments.
_Static_assert(SHEAF_OK == 0 && SHEAF_INVALID == 1 && SHEAF_BAD_INDEX == 2 && SHEAF_UNSUPPORTED == 3 && SHEAF_OUT_OF_MEMORY == 4 &&
                   SHEAF_UNAVAILABLE == 5 && SHEAF_FAILED == 6,
               "a status has changed");
_Static_assert(SHEAF_TENSOR == 1 && SHEAF_READ_ONLY == 2 && SHEAF_PREPARED == 3 && SHEAF_INT == 4 && SHEAF_INTS == 5 &&
                   SHEAF_REAL == 6 && SHEAF_CHOICE == 7,
               "a kind has changed");
_Static_assert(sizeof(sheaf_arg) == 40 && offsetof(sheaf_arg, kind) == 8 && offsetof(sheaf_arg, pointer) == 16 &&
                   offsetof(sheaf_arg, integer) == 24 && offsetof(sheaf_arg, real) == 32,
               "sheaf_arg has changed");

static int64_t three = 3;

// vector describes three int32 values.
static sheaf_tensor vector(void *data) {
  return (sheaf_tensor){.data = data, .device = {1, 0}, .ndim = 1, .dtype = {0, 32, 1}, .shape = &three};
}

static sheaf_tensor upload(int32_t a, int32_t b, int32_t c) {
  sheaf_tensor t = vector(NULL);
  t.device.device_type = 2;
  EXPECT(!cuMemAlloc_v2(&t.data, 12) && !cuMemcpyHtoD_v2(t.data, (int32_t[]){a, b, c}, 12));
  return t;
}

static int holds(const sheaf_tensor *t, int32_t a, int32_t b, int32_t c) {
  int32_t copy[3];
  if (t->device.device_type == 2) EXPECT(!cuMemcpyDtoH_v2(copy, t->data, 12));
  return !memcmp(t->device.device_type == 2 ? copy : t->data, (int32_t[]){a, b, c}, 12);
}

static sheaf_status add(const sheaf_tensor *x, const sheaf_tensor *index, void *stream) {
  return sheaf_call("scatter",
                    ARGS(sheaf_tensor_arg("x", x), sheaf_tensor_arg("index", index), sheaf_tensor_arg("updates", index),
                         sheaf_choice_arg("combine", "add"), sheaf_tensor_arg("out", x)),
                    stream, NULL, 0);
}

static void test_arguments(void) {
  int32_t values[] = {9, 2, 0, 2};
  sheaf_tensor x = vector(values);
  x.byte_offset = 4;
  const sheaf_arg good = sheaf_tensor_arg("x", &x), index = sheaf_tensor_arg("index", &x);
  sheaf_result *made[4], foreign = {.dl_tensor = x};

  EXPECT(!sheaf_call("group", ARGS(index, sheaf_int_arg("bound", 3), sheaf_choice_arg("dtype", "int32")), NULL, made, 4));
  EXPECT(holds(&made[0]->dl_tensor, 1, 0, 2) && made[2]->dl_tensor.shape[0] == 4 && made[2]->version.major == 1 && !made[3]);
  for (int i = 0; i < 3; i++) made[i]->deleter(made[i]);

  FAILS(SHEAF_INVALID, "room for 3", sheaf_call("group", ARGS(index, sheaf_int_arg("bound", 3)), NULL, made, 2));
  EXPECT(!made[0] && !made[1]);
  FAILS(SHEAF_BAD_INDEX, "index 2 at position 0", sheaf_call("group", ARGS(index, sheaf_int_arg("bound", 2)), NULL, made, 3));
  FAILS(SHEAF_INVALID, "no op", sheaf_call(NULL, NULL, 0, NULL, NULL, 0));
  FAILS(SHEAF_INVALID, "arguments are null", sheaf_call("gather", NULL, 1, NULL, NULL, 0));
  FAILS(SHEAF_FAILED, "internal", sheaf_call("gather", &good, SIZE_MAX, NULL, NULL, 0));  // Go panics

  const struct {
    sheaf_arg arg;
    const char *text;
  } bad[] = {
      {sheaf_int_arg("axis", 0), "gather needs index"},
      {sheaf_int_arg(NULL, 0), "takes no \"\""},
      {sheaf_int_arg("bound", 0), "takes no bound"},
      {sheaf_int_arg("index", 0), "not a tensor"},
      {sheaf_real_arg("axis", 0.5), "not an integer"},
      {sheaf_tensor_arg("index", NULL), "null"},
      {sheaf_read_only_arg("index", NULL), "null"},
      {sheaf_ints_arg("shape", NULL, 1), "null"},
      {sheaf_choice_arg("dtype", NULL), "dtype"},
      {sheaf_prepared_arg("index", &foreign), "not a result of Sheaf's"},
  };
  for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
    FAILS(SHEAF_INVALID, bad[i].text, sheaf_call("gather", ARGS(good, bad[i].arg), NULL, made, 1));
  }

  sheaf_tensor odd;
#define REFUSES(change, status, text) \
  odd = x, odd.change;                \
  FAILS(status, text, sheaf_call("gather", ARGS(good, sheaf_tensor_arg("index", &odd)), NULL, made, 1))
  REFUSES(data = NULL, SHEAF_INVALID, "address is null");
  REFUSES(shape = NULL, SHEAF_INVALID, "shape is null");
  REFUSES(shape = (int64_t[]){-1}, SHEAF_INVALID, "negative length");
  REFUSES(strides = (int64_t[]){-1}, SHEAF_INVALID, "negative stride");
  REFUSES(ndim = 13, SHEAF_INVALID, "rank 13");
  REFUSES(dtype.lanes = 4, SHEAF_INVALID, "4 lanes");
  REFUSES(device.device_type = 2, SHEAF_INVALID, "on cuda:0, but an earlier one is on cpu");
  REFUSES(device.device_type = 10, SHEAF_UNSUPPORTED, "device type 10");
  odd.device.device_type = 2, odd.device.device_id = 99;
  FAILS(SHEAF_UNAVAILABLE, "cuda:99", add(&odd, &odd, NULL));
}

static void test_bad_index(void *stream, void *other) {
  const sheaf_tensor x = upload(0, 0, 0), good = upload(1, 2, 2), bad = upload(1, 3, 1);
  EXPECT(!add(&x, &good, other) && !cuStreamSynchronize(other));
  EXPECT(!add(&x, &bad, stream) && !cuStreamSynchronize(stream));
  FAILS(SHEAF_BAD_INDEX, "index 3 at position 1", add(&x, &good, other));
  EXPECT(!sheaf_synchronize() && holds(&x, 0, 1, 4));

  EXPECT(!add(&x, &bad, stream));
  const sheaf_status next = add(&x, &good, stream), last = sheaf_synchronize();
  EXPECT(next == SHEAF_OK ? last == SHEAF_BAD_INDEX && holds(&x, 0, 2, 8) : last == SHEAF_OK && holds(&x, 0, 1, 4));

  EXPECT(!add(&x, &bad, other));
  FAILS(SHEAF_BAD_INDEX, "index 3", sheaf_release_stream(0, other));
  EXPECT(!sheaf_release_stream(0, other) && !cuStreamDestroy_v2(other) && !sheaf_synchronize());
}

static void test_capture(void *stream) {
  const sheaf_tensor x = upload(0, 0, 0), index = upload(1, 2, 2);
  void *graph, *executable;
  sheaf_result *rolled;
  EXPECT(!cuStreamBeginCapture_v2(stream, 0) && !add(&x, &index, stream));
  EXPECT(!sheaf_call("roll", ARGS(sheaf_tensor_arg("x", &x), sheaf_ints_arg("shifts", (int64_t[]){1}, 1)), stream, &rolled, 1));
  FAILS(SHEAF_INVALID, "captured", sheaf_synchronize());
  FAILS(SHEAF_INVALID, "captured", sheaf_release_stream(0, stream));
  EXPECT(!cuStreamEndCapture(stream, &graph) && !cuGraphInstantiateWithFlags(&executable, graph, 0));

  EXPECT(!cuGraphLaunch(executable, NULL) && !cuGraphLaunch(executable, NULL) && !sheaf_synchronize());
  EXPECT(holds(&rolled->dl_tensor, 8, 0, 2));
  EXPECT(!cuMemcpyHtoD_v2(index.data, (int32_t[]){0, 1, -1}, 12) && !cuGraphLaunch(executable, NULL));
  FAILS(SHEAF_BAD_INDEX, "index -1", sheaf_synchronize());
  EXPECT(holds(&x, 0, 2, 8));
  rolled->deleter(rolled);
}

static void *add_often(void *operands) {
  const sheaf_tensor *t = operands;
  for (int i = 0; i < 100; i++) EXPECT(!add(&t[0], &t[1], NULL));
  return NULL;
}

static void test_threads_share_a_stream(void) {
  sheaf_tensor operands[] = {upload(0, 0, 0), upload(1, 2, 2)};
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) EXPECT(!pthread_create(&threads[i], NULL, add_often, operands));
  for (int i = 0; i < 4; i++) EXPECT(!pthread_join(threads[i], NULL));
  EXPECT(!sheaf_synchronize() && holds(&operands[0], 0, 400, 1600));
}

int main(void) {
  test_arguments();
  void *context, *streams[3];
  EXPECT(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxPushCurrent_v2(context));
  for (int i = 0; i < 3; i++) EXPECT(!cuStreamCreate(&streams[i], 1));
  test_bad_index(streams[0], streams[1]);
  test_capture(streams[2]);
  test_threads_share_a_stream();
  puts("ok");
}

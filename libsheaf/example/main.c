// Counts each node's edges twice, with a prepared index, and then looks the counts up.
//
//   make libsheaf
//   cc -Ibuild libsheaf/example/main.c -Lbuild -lsheaf -o build/example && LD_LIBRARY_PATH=build build/example
#include <stdio.h>
#include <stdlib.h>

#include "sheaf.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

static void check(sheaf_status status) {
  if (status == SHEAF_OK) return;
  fprintf(stderr, "%s\n", sheaf_error());
  exit(1);
}

int main(void) {
  int64_t targets[] = {2, 0, 2, 2}, edges = 4, nodes = 3;
  float degrees[3] = {0}, one = 1;
  const sheaf_tensor index = {.data = targets, .device = {1, 0}, .ndim = 1, .dtype = {0, 64, 1}, .shape = &edges};
  const sheaf_tensor x = {.data = degrees, .device = {1, 0}, .ndim = 1, .dtype = {2, 32, 1}, .shape = &nodes};
  const sheaf_tensor updates = {.data = &one, .device = {1, 0}, .dtype = {2, 32, 1}};

  sheaf_result *prepared;
  const sheaf_arg prepare[] = {sheaf_tensor_arg("index", &index), sheaf_int_arg("bound", nodes)};
  check(sheaf_call("prepare", prepare, COUNT(prepare), NULL, &prepared, 1));

  const sheaf_arg scatter[] = {
      sheaf_tensor_arg("x", &x),          sheaf_prepared_arg("index", prepared), sheaf_tensor_arg("updates", &updates),
      sheaf_choice_arg("combine", "add"), sheaf_tensor_arg("out", &x),
  };
  for (int step = 0; step < 2; step++) check(sheaf_call("scatter", scatter, COUNT(scatter), NULL, NULL, 0));
  prepared->deleter(prepared);

  sheaf_result *found;
  const sheaf_arg gather[] = {sheaf_tensor_arg("x", &x), sheaf_tensor_arg("index", &index)};
  check(sheaf_call("gather", gather, COUNT(gather), NULL, &found, 1));
  const float *values = found->dl_tensor.data;
  printf("%g %g %g %g\n", values[0], values[1], values[2], values[3]);  // 6 2 6 6
  found->deleter(found);
}

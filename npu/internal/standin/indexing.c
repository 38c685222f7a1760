// The kernels that follow indices, and those that only rearrange.

#include <math.h>

#include "operator.h"

// A lookup finds the slices of a table that rows of indices name.
typedef struct {
  const tensor *table, *indices;
  int coordinates;
  int64_t rows, width;  // of the slices, in elements
  size_t bytes;         // of one slice
  bool trapped;
} lookup;

static lookup start_lookup(const tensor *table, const tensor *indices, int coordinates) {
  int64_t width = shape_count(&table->shape, coordinates, table->shape.rank);
  // What follows a failed task runs on poison, which is not the caller's mistake.
  return (lookup){table,
                  indices,
                  coordinates,
                  indices->count / coordinates,
                  width,
                  width * dtype_size(table->dtype),
                  queue_after_fault()};
}

static lookup start_nd(const tensor *table, const tensor *indices) {
  return start_lookup(table, indices, indices->shape.dims[indices->shape.rank - 1]);
}

// find returns the slice that a row names. As on the chip, a bad index is followed to
// wherever it leads in the allocation. Beyond that the result is NULL, for a fault.
static char *find(lookup *k, int64_t row) {
  uint64_t flat = 0;
  bool bad = false;
  for (int c = 0; c < k->coordinates; c++) {
    uint64_t value = get(k->indices, row * k->coordinates + c).integer, bound = k->table->shape.dims[c];
    bad |= value >= bound;
    flat = flat * bound + value;
  }
  if (!bad) return k->table->data + flat * k->bytes;
  if (!k->trapped) standin_record_trap("a kernel", "an index is out of range");
  k->trapped = true;
  const block *b = heap_find((void *)k->table->address);
  if (!b) return NULL;
  uint64_t offset = k->table->address - b->address + flat * k->bytes;
  return offset <= b->size - k->bytes ? b->data + offset : NULL;
}

aclError run_gather_nd(launch *l) {
  lookup k = start_nd(&l->in[0], &l->in[1]);
  for (int64_t row = 0; row < k.rows; row++) {
    const char *slice = find(&k, row);
    if (!slice) return ACL_ERROR_RT_VECTOR_CORE_EXCEPTION;
    memmove(l->out.data + row * k.bytes, slice, k.bytes);
  }
  return ACL_SUCCESS;
}

// shuffled returns the numbers below n in an order that, if repeatable, depends on n alone.
static int32_t *shuffled(int64_t n, bool repeatable) {
  static uint64_t launches;
  uint64_t random = repeatable ? 0 : ++launches;
  int32_t *order = malloc(n * sizeof *order);
  for (int64_t i = 0; i < n; i++) {
    random = (random ^ (random >> 31)) * 0x9e3779b97f4a7c15 + 0xbf58476d1ce4e5b9;
    int64_t other = (random >> 32) % (i + 1);
    order[i] = i;
    order[i] = order[other];
    order[other] = i;
  }
  return order;
}

typedef void combiner(const lookup *k, char *slice, const char *update);

static void overwrite(const lookup *k, char *slice, const char *update) { memmove(slice, update, k->bytes); }

// Like an atomic addition, this rounds at every step.
static void add(const lookup *k, char *slice, const char *update) {
  aclDataType dtype = k->table->dtype;
  for (int64_t i = 0; i < k->width; i++) {
    number_store(dtype, slice, i, number_add(dtype, number_load(dtype, slice, i), number_load(dtype, update, i)));
    saturate(dtype, slice, i);
  }
}

static void keep_greater(const lookup *k, char *slice, const char *update) {
  aclDataType dtype = k->table->dtype;
  for (int64_t i = 0; i < k->width; i++) {
    number n = number_load(dtype, update, i);
    if (number_less(dtype, number_load(dtype, slice, i), n)) number_store(dtype, slice, i, n);
  }
}

static aclError scatter(lookup k, const tensor *updates, combiner *combine, bool repeatable) {
  int32_t *order = shuffled(k.rows, repeatable);
  int64_t done = 0;
  for (char *slice; done < k.rows && (slice = find(&k, order[done])); done++)
    combine(&k, slice, updates->data + order[done] * k.bytes);
  free(order);
  return done == k.rows ? ACL_SUCCESS : ACL_ERROR_RT_VECTOR_CORE_EXCEPTION;
}

aclError run_scatter_nd(launch *l) {
  memset(l->out.data, 0, l->out.count * dtype_size(l->dtype));
  return scatter(start_nd(&l->out, &l->in[0]), &l->in[1], add, l->repeatable);
}

aclError run_scatter_nd_add(launch *l) { return scatter(start_nd(&l->out, &l->in[1]), &l->in[2], add, l->repeatable); }

aclError run_scatter_nd_update(launch *l) { return scatter(start_nd(&l->out, &l->in[1]), &l->in[2], overwrite, false); }

aclError run_segment_max(launch *l) {
  number least =
      dtype_is_real(l->dtype) ? (number){.real = -INFINITY} : (number){(uint64_t)1 << (8 * dtype_size(l->dtype) - 1)};
  for (int64_t i = 0; i < l->out.count; i++) put(&l->out, i, least);
  return scatter(start_lookup(&l->out, &l->in[1], 1), &l->in[0], keep_greater, false);
}

aclError run_pack(launch *l) {
  int64_t runs = shape_count(&l->out.shape, 0, axis_of(&l->out, attribute(l, "axis", 0)));
  size_t bytes = l->in[0].count / runs * dtype_size(l->dtype);
  for (int64_t run = 0; run < runs; run++)
    for (int i = 0; i < l->inputs; i++)
      memcpy(l->out.data + (run * l->inputs + i) * bytes, l->in[i].data + run * bytes, bytes);
  return ACL_SUCCESS;
}

aclError run_copy(launch *l) {
  memcpy(l->out.data, l->in[0].data, bytes(&l->out));
  return ACL_SUCCESS;
}

// A key carries its position, with the sign that makes equal keys keep or reverse their order.
typedef struct {
  number value;
  int64_t tie;
} key;

static int compare_reals(const void *p, const void *q) {
  const key *a = p, *b = q;
  return (a->value.real == b->value.real ? a->tie < b->tie : a->value.real < b->value.real) ? -1 : 1;
}

static int compare_integers(const void *p, const void *q) {
  const key *a = p, *b = q;
  return (a->value.integer == b->value.integer ? a->tie < b->tie : a->value.integer < b->value.integer) ? -1 : 1;
}

aclError run_sort(launch *l) {
  int64_t n = l->out.count, sign = attribute(l, "stable", 0) ? 1 : -1;
  if (!dtype_is_real(l->dtype) && n > (l->dtype == ACL_INT64 ? 150000000 : 725000000))
    return ACL_ERROR_RT_AICPU_TIMEOUT;
  key *keys = malloc(n * sizeof *keys);
  for (int64_t i = 0; i < n; i++) keys[i] = (key){get(&l->in[0], i), sign * i};
  qsort(keys, n, sizeof *keys, dtype_is_real(l->dtype) ? compare_reals : compare_integers);
  for (int64_t i = 0; i < n; i++) {
    put(&l->out, i, keys[i].value);
    put(&l->order, i, (number){sign * keys[i].tie});
  }
  free(keys);
  return ACL_SUCCESS;
}

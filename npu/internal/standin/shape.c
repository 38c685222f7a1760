// The shape of each operator's output.

#include "operator.h"

int64_t shape_count(const shape *s, int from, int to) {
  int64_t count = 1;
  for (int i = from; i < to; i++) count *= s->dims[i];
  return count;
}

bool shape_equal(const shape *a, const shape *b) {
  return a->rank == b->rank && !memcmp(a->dims, b->dims, a->rank * sizeof *a->dims);
}

int axis_of(const tensor *x, int64_t axis) {
  if (axis < 0) axis += x->shape.rank;
  return axis >= 0 && axis < x->shape.rank ? axis : -1;
}

static void append(shape *s, const shape *more, int from, int to) {
  for (int i = from; i < to; i++) s->dims[s->rank++] = more->dims[i];
}

static const char *read_shape(const tensor *t, shape *s) {
  if (t->shape.rank != 1 || t->count > MAX_RANK) return "the shape is not a short vector";
  for (s->rank = 0; s->rank < t->count; s->rank++) s->dims[s->rank] = get(t, s->rank).integer;
  return NULL;
}

// broadcast widens s to hold other too, and reports whether they agree.
static bool broadcast(shape *s, const shape *other) {
  shape wide = s->rank > other->rank ? *s : *other;
  const shape *narrow = s->rank > other->rank ? other : s;
  for (int i = 0; i < narrow->rank; i++) {
    int64_t *n = &wide.dims[wide.rank - narrow->rank + i];
    if (*n == 1)
      *n = narrow->dims[i];
    else if (narrow->dims[i] != 1 && narrow->dims[i] != *n)
      return false;
  }
  *s = wide;
  return true;
}

const char *infer_elementwise(const launch *l, shape *out) {
  for (int i = 0; i < l->inputs; i++)
    if (!broadcast(out, &l->in[i].shape)) return "the inputs do not broadcast";
  return NULL;
}

const char *infer_broadcast_to(const launch *l, shape *out) {
  const char *fault = read_shape(&l->in[1], out);
  shape both = *out;
  return fault                                                          ? fault
         : broadcast(&both, &l->in[0].shape) && shape_equal(&both, out) ? NULL
                                                                        : "x does not broadcast to the shape";
}

const char *infer_cast(const launch *l, shape *out) {
  *out = l->in[0].shape;
  return attribute(l, "dst_type", -1) == l->out.dtype ? NULL : "dst_type is not the output's dtype";
}

const char *infer_range(const launch *l, shape *out) {
  if (l->in[0].shape.rank || l->in[1].shape.rank || l->in[2].shape.rank) return "an input is not a scalar";
  int64_t start = get(&l->in[0], 0).integer, limit = get(&l->in[1], 0).integer, step = get(&l->in[2], 0).integer;
  if (step <= 0 || limit <= start) return "the range does not rise";
  *out = (shape){1, {(limit - start - 1) / step + 1}};
  return NULL;
}

const char *infer_cumsum(const launch *l, shape *out) {
  *out = l->in[0].shape;
  return l->in[1].shape.rank == 0 && axis_of(&l->in[0], get(&l->in[1], 0).integer) >= 0 ? NULL
                                                                                        : "the axis is not one of x";
}

const char *infer_reduce(const launch *l, shape *out) {
  const tensor *x = &l->in[0];
  int axis = axis_of(x, get(&l->in[1], 0).integer);
  if (l->in[1].shape.rank != 1 || l->in[1].count != 1 || axis < 0)
    return "the stand-in reduces a list of one axis of x";
  append(out, &x->shape, 0, axis);
  append(out, &x->shape, axis + 1, x->shape.rank);
  return NULL;
}

const char *infer_pack(const launch *l, shape *out) {
  const shape *each = &l->in[0].shape;
  for (int i = 1; i < l->inputs; i++)
    if (!shape_equal(each, &l->in[i].shape)) return "the inputs differ in shape";
  int axis = axis_of(&l->out, attribute(l, "axis", 0));
  if (axis < 0 || axis > each->rank) return "the axis is out of range";
  append(out, each, 0, axis);
  out->dims[out->rank++] = l->inputs;
  append(out, each, axis, each->rank);
  return NULL;
}

// infer_slices gives the shape of the slices that indices picks from a table.
static const char *infer_slices(const shape *table, const shape *indices, shape *out) {
  if (indices->rank < 1 || indices->dims[indices->rank - 1] > table->rank)
    return "the indices have more coordinates than the table has axes";
  append(out, indices, 0, indices->rank - 1);
  append(out, table, indices->dims[indices->rank - 1], table->rank);
  return NULL;
}

static const char *check_updates(const shape *table, const tensor *indices, const tensor *updates) {
  shape slices = {0};
  const char *fault = infer_slices(table, &indices->shape, &slices);
  return fault ? fault : shape_equal(&slices, &updates->shape) ? NULL : "the updates have the wrong shape";
}

const char *infer_gather_nd(const launch *l, shape *out) { return infer_slices(&l->in[0].shape, &l->in[1].shape, out); }

const char *infer_scatter_nd(const launch *l, shape *out) {
  if (l->in[0].dtype != l->in[2].dtype) return "the indices and the shape differ in dtype";
  const char *fault = read_shape(&l->in[2], out);
  return fault ? fault : check_updates(out, &l->in[0], &l->in[1]);
}

const char *infer_scatter_in_place(const launch *l, shape *out) {
  *out = l->in[0].shape;
  return check_updates(out, &l->in[1], &l->in[2]);
}

const char *infer_segments(const launch *l, shape *out) {
  const tensor *x = &l->in[0], *ids = &l->in[1];
  if (ids->shape.rank != 1 || x->shape.rank < 1 || ids->count != x->shape.dims[0])
    return "there is not one id for each row";
  if (l->in[2].count != 1) return "the number of segments is not one number";
  *out = x->shape;
  out->dims[0] = get(&l->in[2], 0).integer;
  return NULL;
}

const char *infer_sort(const launch *l, shape *out) {
  *out = l->in[0].shape;
  return out->rank == 1 && shape_equal(out, &l->order.shape) ? NULL
                                                             : "the stand-in sorts a vector into two of its length";
}

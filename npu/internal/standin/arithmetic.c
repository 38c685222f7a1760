// The elementwise kernels and the reductions.

#include <math.h>

#include "operator.h"

// operand returns an element as the kernel sees it.
static number operand(const launch *l, const tensor *t, int64_t i) {
  number n = get(t, i);
  if (t->dtype == ACL_INT32 && l->contract->traits & INT32_AS_FLOAT32) n.integer = (float)n.integer;
  return n;
}

enum { MAX_OPERANDS = 3 };

typedef number formula(aclDataType dtype, const number x[]);

// map applies f to the first so many inputs, broadcast to the output.
static aclError map(launch *l, int operands, formula *f) {
  const shape *out = &l->out.shape;
  int64_t stride[MAX_OPERANDS][MAX_RANK] = {0}, at[MAX_OPERANDS] = {0}, position[MAX_RANK] = {0};
  for (int k = 0; k < operands; k++) {
    const shape *in = &l->in[k].shape;
    for (int a = 0; a < in->rank; a++)
      stride[k][out->rank - in->rank + a] = in->dims[a] == 1 ? 0 : shape_count(in, a + 1, in->rank);
  }
  for (int64_t i = 0; i < l->out.count; i++) {
    number x[MAX_OPERANDS];
    for (int k = 0; k < operands; k++) x[k] = operand(l, &l->in[k], at[k]);
    put(&l->out, i, f(l->dtype, x));
    saturate(l->out.dtype, l->out.data, i);
    for (int a = out->rank - 1; a >= 0; a--) {
      int64_t step = position[a] + 1 < out->dims[a] ? 1 : -position[a];
      position[a] += step;
      for (int k = 0; k < operands; k++) at[k] += step * stride[k][a];
      if (step == 1) break;
    }
  }
  return ACL_SUCCESS;
}

#define FORMULA(name) static number name(aclDataType dtype __attribute__((unused)), const number x[])

FORMULA(first) { return x[0]; }
FORMULA(sum) { return number_add(dtype, x[0], x[1]); }
FORMULA(less) { return (number){number_less(dtype, x[0], x[1])}; }
FORMULA(choice) { return x[0].integer ? x[1] : x[2]; }
FORMULA(lesser) { return x[number_less(dtype, x[1], x[0])]; }
FORMULA(greater) { return x[number_less(dtype, x[0], x[1])]; }
FORMULA(product) {
  return dtype_is_real(dtype) ? (number){.real = x[0].real * x[1].real}
                              : (number){(uint64_t)x[0].integer * (uint64_t)x[1].integer};
}

// The AI CPU compares floats within a relative tolerance. So an infinity equals every finite number, and not itself.
FORMULA(equal) {
  if (!dtype_is_real(dtype)) return (number){x[0].integer == x[1].integer};
  double tolerance = dtype == ACL_DOUBLE ? 1e-9 : 1e-5;
  return (number){fabs(x[0].real - x[1].real) <= tolerance * fmax(fabs(x[0].real), fabs(x[1].real))};
}

// Only the AI CPU, which has float64, is known to round these correctly.
FORMULA(quotient) {
  return (number){.real = dtype == ACL_DOUBLE ? x[0].real / x[1].real : x[0].real * (float)(1 / x[1].real)};
}
FORMULA(root) { return (number){.real = dtype == ACL_DOUBLE ? sqrt(x[0].real) : 1.0 / (float)(1 / sqrt(x[0].real))}; }

aclError run_div(launch *l) { return map(l, 2, quotient); }
aclError run_sqrt(launch *l) { return map(l, 1, root); }
aclError run_broadcast_to(launch *l) { return map(l, 1, first); }
aclError run_add(launch *l) { return map(l, 2, sum); }
aclError run_mul(launch *l) { return map(l, 2, product); }
aclError run_less(launch *l) { return map(l, 2, less); }
aclError run_equal(launch *l) { return map(l, 2, equal); }
aclError run_select(launch *l) { return map(l, 3, choice); }

aclError run_range(launch *l) {
  int64_t start = get(&l->in[0], 0).integer, step = get(&l->in[2], 0).integer;
  for (int64_t i = 0; i < l->out.count; i++) put(&l->out, i, (number){start + i * step});
  return ACL_SUCCESS;
}

// Nothing promises that a value is rounded only once, or that one which does not fit wraps
// or saturates. So an integer saturates, and a float gives nonsense.
static number convert(number n, aclDataType from, aclDataType to) {
  if (dtype_is_real(to)) {
    double real = dtype_is_real(from) ? n.real : n.integer;
    return (number){.real = to == ACL_DOUBLE ? real : (float)real};
  }
  if (to == ACL_BOOL) return (number){dtype_is_real(from) ? n.real != 0 : n.integer != 0};
  int64_t most = INT64_MAX >> (64 - 8 * dtype_size(to));
  if (dtype_is_real(from)) return (number){n.real >= ~most && n.real < most + 1.0 ? (int64_t)n.real : POISON};
  int64_t value = n.integer;
  return (number){value > most ? most : value < ~most ? ~most : value};
}

aclError run_cast(launch *l) {
  for (int64_t i = 0; i < l->out.count; i++) {
    put(&l->out, i, convert(get(&l->in[0], i), l->dtype, l->out.dtype));
    saturate(l->out.dtype, l->out.data, i);
  }
  return ACL_SUCCESS;
}

// A fold is the first input seen as [outer, terms, inner], about the axis in the second.
typedef struct {
  int64_t outer, terms, inner;
} fold;

static fold fold_of(const launch *l) {
  const shape *x = &l->in[0].shape;
  int axis = axis_of(&l->in[0], get(&l->in[1], 0).integer);
  return (fold){shape_count(x, 0, axis), x->dims[axis], shape_count(x, axis + 1, x->rank)};
}

// reduce takes the terms from last to first, and rounds to the dtype at every step.
static aclError reduce(launch *l, formula *f) {
  fold d = fold_of(l);
  for (int64_t o = 0; o < d.outer; o++) {
    for (int64_t t = d.terms - 1; t >= 0; t--) {
      for (int64_t i = 0; i < d.inner; i++) {
        number x[] = {operand(l, &l->in[0], (o * d.terms + t) * d.inner + i), get(&l->out, o * d.inner + i)};
        put(&l->out, o * d.inner + i, t == d.terms - 1 ? x[0] : f(l->dtype, x));
        saturate(l->dtype, l->out.data, o * d.inner + i);
      }
    }
  }
  return ACL_SUCCESS;
}

aclError run_reduce_sum(launch *l) { return reduce(l, sum); }
aclError run_reduce_min(launch *l) { return reduce(l, lesser); }
aclError run_reduce_max(launch *l) { return reduce(l, greater); }

aclError run_cumsum(launch *l) {
  fold d = fold_of(l);
  for (int64_t i = 0; i < l->out.count; i++) {
    number n = get(&l->in[0], i);
    put(&l->out, i, i / d.inner % d.terms ? number_add(l->dtype, get(&l->out, i - d.inner), n) : n);
  }
  return ACL_SUCCESS;
}

// Elements of each dtype.

#include <math.h>

#include "operator.h"

static const struct {
  const char *name;
  size_t size;
  bool is_real;
} dtypes[] = {
    [ACL_BOOL] = {"bool", 1},           [ACL_INT8] = {"int8", 1},           [ACL_INT16] = {"int16", 2},
    [ACL_INT32] = {"int32", 4},         [ACL_INT64] = {"int64", 8},         [ACL_FLOAT16] = {"float16", 2, true},
    [ACL_BF16] = {"bfloat16", 2, true}, [ACL_FLOAT] = {"float32", 4, true}, [ACL_DOUBLE] = {"float64", 8, true},
};

size_t dtype_size(aclDataType dtype) { return (size_t)dtype < sizeof dtypes / sizeof *dtypes ? dtypes[dtype].size : 0; }
const char *dtype_name(aclDataType dtype) { return dtypes[dtype].name; }
bool dtype_is_real(aclDataType dtype) { return dtypes[dtype].is_real; }

// A format is a 16-bit float: a sign, an exponent with this bias, and this many bits of fraction.
typedef struct {
  int bias, fraction;
} format;

static const format float16 = {15, 10}, bfloat16 = {127, 7};

static double widen(format f, uint16_t bits) {
  int exponent = (bits & 0x7fff) >> f.fraction, one = 1 << f.fraction, fraction = bits & (one - 1);
  double value;
  if (exponent == 2 * f.bias + 1)
    value = fraction ? NAN : INFINITY;
  else if (exponent == 0)
    value = ldexp(fraction, 1 - f.bias - f.fraction);
  else
    value = ldexp(one + fraction, exponent - f.bias - f.fraction);
  return bits >> 15 ? -value : value;
}

static uint16_t narrow(format f, double value) {
  int sign = signbit(value) ? 0x8000 : 0, infinity = (2 * f.bias + 1) << f.fraction;
  if (isnan(value)) return 0x7fff;
  int exponent = value == 0 ? -f.bias : ilogb(value);
  if (exponent > f.bias) return sign | infinity;
  if (exponent < 1 - f.bias) exponent = 1 - f.bias;
  // The leading one of the significand, and any carry out of it, add to the exponent.
  return sign | (((exponent + f.bias - 1) << f.fraction) + (int)rint(ldexp(fabs(value), f.fraction - exponent)));
}

number number_load(aclDataType dtype, const char *data, int64_t i) {
  switch (dtype) {
    case ACL_INT64: return (number){((const int64_t *)data)[i]};
    case ACL_INT32: return (number){((const int32_t *)data)[i]};
    case ACL_INT16: return (number){((const int16_t *)data)[i]};
    case ACL_FLOAT16: return (number){.real = widen(float16, ((const uint16_t *)data)[i])};
    case ACL_BF16: return (number){.real = widen(bfloat16, ((const uint16_t *)data)[i])};
    case ACL_FLOAT: return (number){.real = ((const float *)data)[i]};
    case ACL_DOUBLE: return (number){.real = ((const double *)data)[i]};
    default: return (number){((const int8_t *)data)[i]};
  }
}

void number_store(aclDataType dtype, char *data, int64_t i, number n) {
  switch (dtype) {
    case ACL_INT64: ((int64_t *)data)[i] = n.integer; break;
    case ACL_INT32: ((int32_t *)data)[i] = n.integer; break;
    case ACL_INT16: ((int16_t *)data)[i] = n.integer; break;
    case ACL_FLOAT16: ((uint16_t *)data)[i] = narrow(float16, n.real); break;
    case ACL_BF16: ((uint16_t *)data)[i] = narrow(bfloat16, n.real); break;
    case ACL_FLOAT: ((float *)data)[i] = n.real; break;
    case ACL_DOUBLE: ((double *)data)[i] = n.real; break;
    default: ((int8_t *)data)[i] = n.integer;
  }
}

number number_add(aclDataType dtype, number a, number b) {
  return dtype_is_real(dtype) ? (number){.real = a.real + b.real} : (number){(uint64_t)a.integer + (uint64_t)b.integer};
}

bool number_less(aclDataType dtype, number a, number b) {
  return dtype_is_real(dtype) ? a.real < b.real : a.integer < b.integer;
}

void round_through_half(tensor *t) {
  for (int64_t i = 0; i < t->count; i++) put(t, i, (number){.real = widen(float16, narrow(float16, get(t, i).real))});
}

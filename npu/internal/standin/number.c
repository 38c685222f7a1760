// The dtypes, and the two 16-bit floats that C lacks.

#include "number.h"

#include <math.h>

static const struct {
  const char *name;
  size_t size;
} dtypes[] = {
    [ACL_BOOL] = {"bool", 1},     [ACL_INT8] = {"int8", 1},     [ACL_INT16] = {"int16", 2},
    [ACL_INT32] = {"int32", 4},   [ACL_INT64] = {"int64", 8},   [ACL_FLOAT16] = {"float16", 2},
    [ACL_BF16] = {"bfloat16", 2}, [ACL_FLOAT] = {"float32", 4}, [ACL_DOUBLE] = {"float64", 8},
};

size_t dtype_size(aclDataType dtype) { return (size_t)dtype < sizeof dtypes / sizeof *dtypes ? dtypes[dtype].size : 0; }
const char *dtype_name(aclDataType dtype) { return dtypes[dtype].name; }

// A format is a 16-bit float: a sign, an exponent with this bias, and this many bits of fraction.
typedef struct {
  int bias, fraction;
} format;

static format format_of(aclDataType dtype) { return dtype == ACL_FLOAT16 ? (format){15, 10} : (format){127, 7}; }

double half_widen(aclDataType dtype, uint16_t bits) {
  format f = format_of(dtype);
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

uint16_t half_narrow(aclDataType dtype, double value) {
  format f = format_of(dtype);
  int sign = signbit(value) ? 0x8000 : 0, infinity = (2 * f.bias + 1) << f.fraction;
  if (isnan(value)) return 0x7fff;
  int exponent = value == 0 ? -f.bias : ilogb(value);
  if (exponent > f.bias) return sign | infinity;
  if (exponent < 1 - f.bias) exponent = 1 - f.bias;
  // The leading one of the significand, and any carry out of it, add to the exponent.
  return sign | (((exponent + f.bias - 1) << f.fraction) + (int)rint(ldexp(fabs(value), f.fraction - exponent)));
}

void number_saturate(aclDataType dtype, char *data, int64_t i) {
  if (!dtype_is_real(dtype) || dtype == ACL_DOUBLE) return;
  double value = number_load(dtype, data, i).real;
  double largest = dtype == ACL_FLOAT ? 0x1.fffffep127 : dtype == ACL_BF16 ? 0x1.fep127 : 0x1.ffcp15;
  if (!isfinite(value)) number_store(dtype, data, i, (number){.real = isnan(value) ? 0 : copysign(largest, value)});
}

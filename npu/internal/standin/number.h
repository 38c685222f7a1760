// Elements of any dtype. Storing one rounds to nearest even, or wraps.

#ifndef STANDIN_NUMBER_H
#define STANDIN_NUMBER_H

#include <stdbool.h>

#include "api.h"

typedef union {
  int64_t integer;
  double real;
} number;

size_t dtype_size(aclDataType dtype);  // 0 if it is unknown
const char *dtype_name(aclDataType dtype);
double half_widen(aclDataType dtype, uint16_t bits);
uint16_t half_narrow(aclDataType dtype, double value);

// number_saturate makes an infinity the largest number, and NaN 0. Only the AI CPU has float64, and it does not
// saturate.
void number_saturate(aclDataType dtype, char *data, int64_t i);

static inline bool dtype_is_real(aclDataType dtype) {
  return dtype == ACL_FLOAT16 || dtype == ACL_BF16 || dtype == ACL_FLOAT || dtype == ACL_DOUBLE;
}

static inline number number_load(aclDataType dtype, const char *data, int64_t i) {
  switch (dtype) {
    case ACL_INT64: return (number){((const int64_t *)data)[i]};
    case ACL_INT32: return (number){((const int32_t *)data)[i]};
    case ACL_INT16: return (number){((const int16_t *)data)[i]};
    case ACL_FLOAT16:
    case ACL_BF16: return (number){.real = half_widen(dtype, ((const uint16_t *)data)[i])};
    case ACL_FLOAT: return (number){.real = ((const float *)data)[i]};
    case ACL_DOUBLE: return (number){.real = ((const double *)data)[i]};
    default: return (number){((const int8_t *)data)[i]};
  }
}

static inline void number_store(aclDataType dtype, char *data, int64_t i, number n) {
  switch (dtype) {
    case ACL_INT64: ((int64_t *)data)[i] = n.integer; break;
    case ACL_INT32: ((int32_t *)data)[i] = n.integer; break;
    case ACL_INT16: ((int16_t *)data)[i] = n.integer; break;
    case ACL_FLOAT16:
    case ACL_BF16: ((uint16_t *)data)[i] = half_narrow(dtype, n.real); break;
    case ACL_FLOAT: ((float *)data)[i] = n.real; break;
    case ACL_DOUBLE: ((double *)data)[i] = n.real; break;
    default: ((int8_t *)data)[i] = n.integer;
  }
}

static inline number number_add(aclDataType dtype, number a, number b) {
  return dtype_is_real(dtype) ? (number){.real = a.real + b.real} : (number){(uint64_t)a.integer + (uint64_t)b.integer};
}

static inline bool number_less(aclDataType dtype, number a, number b) {
  return dtype_is_real(dtype) ? a.real < b.real : a.integer < b.integer;
}

#endif

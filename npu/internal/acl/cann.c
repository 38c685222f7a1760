//go:build cann && cgo && linux && (amd64 || arm64)

// This file compiles only if api.h agrees with the vendor's headers.

#define SHEAF_CANN
#include "api.h"

// CANN 9 deprecates aclrtGetVersion in favour of a function that CANN 8 lacks.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define X(result, name, parameters) \
  _Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), #name " has another signature");
ACL_FUNCTIONS(X)
#undef X

#define X(name) _Static_assert(sizeof(name) == sizeof(int), #name " is not as wide as int");
ACL_INT_TYPES(X)
#undef X

_Static_assert(__builtin_types_compatible_p(aclrtContext, void *), "aclrtContext is not a pointer");
_Static_assert(__builtin_types_compatible_p(aclrtStream, void *), "aclrtStream is not a pointer");

// Many error codes are const variables, which an initializer may read but a
// static assertion may not. A wrong value divides by zero, and so is refused.
#define X(name, value) static const char check_##name __attribute__((unused)) = 1 / (name == value);
ACL_CONSTANTS(X)
ACL_ERRORS(X)
#undef X

//go:build cann && cgo && linux && (amd64 || arm64)

// This file compiles only if api.h agrees with the vendor's headers. Those of aclnn are C++.

#include <acl/acl.h>
#include <acl/acl_op_compiler.h>
#include <acl/error_codes/ge_error_codes.h>
#include <acl/error_codes/rt_error_codes.h>
#include <aclnn/acl_meta.h>
#include <aclnn/opdev/op_errno.h>
#include <aclnnop/aclnn_add.h>
#include <aclnnop/aclnn_arange.h>
#include <aclnnop/aclnn_cast.h>
#include <aclnnop/aclnn_copy.h>
#include <aclnnop/aclnn_cumsum.h>
#include <aclnnop/aclnn_div.h>
#include <aclnnop/aclnn_eq_tensor.h>
#include <aclnnop/aclnn_fill_scalar.h>
#include <aclnnop/aclnn_gather_nd.h>
#include <aclnnop/aclnn_index_add.h>
#include <aclnnop/aclnn_lt_tensor.h>
#include <aclnnop/aclnn_max.h>
#include <aclnnop/aclnn_min.h>
#include <aclnnop/aclnn_mul.h>
#include <aclnnop/aclnn_reduce_sum.h>
#include <aclnnop/aclnn_s_where.h>
#include <aclnnop/aclnn_scatter_nd_update.h>
#include <aclnnop/aclnn_sort.h>
#include <aclnnop/aclnn_sqrt.h>
#include <aclnnop/aclnn_stack.h>

#include <type_traits>

#define SHEAF_CANN
#include "api.h"

// What is newer than CANN 8.1 is checked only where the headers have it.
#if __has_include(<aclnnop/aclnn_tf_scatter_add.h>)
#include <aclnnop/aclnn_tf_scatter_add.h>
#else
aclnnStatus aclnnTfScatterAddGetWorkspaceSize ACLNN_PLAN(aclTensor *, const aclTensor *, const aclTensor *);
aclnnStatus aclnnTfScatterAdd ACLNN_EXECUTE;
#endif
#ifndef ACL_ERROR_RT_LINK_ERROR
enum { ACL_ERROR_RT_SUSPECT_DEVICE_MEM_ERROR = 507055, ACL_ERROR_RT_LINK_ERROR = 507056 };
#endif

// CANN 9 deprecates aclrtGetVersion.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define SIGNATURE(result, name, parameters) \
  static_assert(std::is_same<decltype(name), result parameters>::value, #name " has another signature");
ACL_RUNTIME(SIGNATURE)
ACL_OPTIONAL(SIGNATURE)
ACLOP_FUNCTIONS(SIGNATURE)
ACLNN_FUNCTIONS(SIGNATURE)

#define PHASES(name, ...) \
  SIGNATURE(aclnnStatus, name##GetWorkspaceSize, ACLNN_PLAN(__VA_ARGS__)) SIGNATURE(aclnnStatus, name, ACLNN_EXECUTE)
ACLNN_OPERATORS(PHASES)

#define WIDTH(name) static_assert(sizeof(name) == sizeof(int), #name " is not as wide as int");
ACL_INT_TYPES(WIDTH)

#define VALUE(name, value) static_assert(name == value, #name " has another value");
ACL_CONSTANTS(VALUE)
ACL_ERRORS(VALUE)

static_assert(std::is_same<aclrtContext, void *>::value, "aclrtContext is not a pointer");
static_assert(std::is_same<aclrtStream, void *>::value, "aclrtStream is not a pointer");
static_assert(sizeof(aclrtPtrAttributes) == 28 && offsetof(aclrtPtrAttributes, location.id) == 0 &&
                  offsetof(aclrtPtrAttributes, location.type) == 4,
              "aclrtPtrAttributes has another layout");

// The part of AscendCL that Sheaf calls. With SHEAF_CANN the types and constants
// come from the vendor's headers, and cann.c checks the lists below against them.

#ifndef SHEAF_ACL_API_H
#define SHEAF_ACL_API_H

#include <stddef.h>
#include <stdint.h>

// X(name, value)
#define ACL_CONSTANTS(X) \
  X(ACL_SUCCESS, 0) \
  X(ACL_FLOAT, 0) \
  X(ACL_FLOAT16, 1) \
  X(ACL_INT8, 2) \
  X(ACL_INT32, 3) \
  X(ACL_INT16, 6) \
  X(ACL_INT64, 9) \
  X(ACL_DOUBLE, 11) \
  X(ACL_BOOL, 12) \
  X(ACL_BF16, 27) \
  X(ACL_FORMAT_ND, 2) \
  X(ACL_MEMTYPE_DEVICE, 0) \
  X(ACL_MEMTYPE_HOST, 1) \
  X(ACL_HBM_MEM, 1) \
  X(ACL_MEM_MALLOC_HUGE_FIRST, 0) \
  X(ACL_MEMCPY_HOST_TO_HOST, 0) \
  X(ACL_MEMCPY_HOST_TO_DEVICE, 1) \
  X(ACL_MEMCPY_DEVICE_TO_HOST, 2) \
  X(ACL_MEMCPY_DEVICE_TO_DEVICE, 3) \
  X(ACL_ENGINE_SYS, 0) \
  X(ACL_COMPILE_SYS, 0) \
  X(ACL_PRECISION_MODE, 0) \
  X(ACL_OP_JIT_COMPILE, 10) \
  X(ACL_OP_DETERMINISTIC, 11) \
  X(ACL_OPT_DETERMINISTIC, 0)

// X(name, value)
#define ACL_ERRORS(X) \
  X(ACL_ERROR_INVALID_PARAM, 100000) \
  X(ACL_ERROR_UNINITIALIZE, 100001) \
  X(ACL_ERROR_REPEAT_INITIALIZE, 100002) \
  X(ACL_ERROR_OP_NOT_FOUND, 100024) \
  X(ACL_ERROR_UNSUPPORTED_DATA_TYPE, 100026) \
  X(ACL_ERROR_REPEAT_FINALIZE, 100037) \
  X(ACL_ERROR_COMPILING_STUB_MODE, 100039) \
  X(ACL_ERROR_RT_PARAM_INVALID, 107000) \
  X(ACL_ERROR_RT_INVALID_DEVICEID, 107001) \
  X(ACL_ERROR_RT_CONTEXT_NULL, 107002) \
  X(ACL_ERROR_RT_STREAM_CONTEXT, 107003) \
  X(ACL_ERROR_RT_ADDR_UNALIGNED, 107008) \
  X(ACL_ERROR_RT_INVALID_HANDLE, 107017) \
  X(ACL_ERROR_GE_PARAM_INVALID, 145000) \
  X(ACL_ERROR_GE_SHAPE_INVALID, 145021) \
  X(ACL_ERROR_INVALID_OPP_PATH, 148049) \
  X(ACL_ERROR_BAD_ALLOC, 200000) \
  X(ACL_ERROR_API_NOT_SUPPORT, 200001) \
  X(ACL_ERROR_FEATURE_UNSUPPORTED, 200006) \
  X(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, 207000) \
  X(ACL_ERROR_RT_MEMORY_ALLOCATION, 207001) \
  X(ACL_ERROR_RT_NO_DEVICE, 207004) \
  X(ACL_ERROR_RT_NO_EVENT_RESOURCE, 207007) \
  X(ACL_ERROR_RT_NO_STREAM_RESOURCE, 207008) \
  X(ACL_ERROR_RT_DEVICE_OOM, 207018) \
  X(ACL_ERROR_GE_MEMORY_ALLOCATION, 245000) \
  X(ACL_ERROR_INTERNAL_ERROR, 500000) \
  X(ACL_ERROR_FAILURE, 500001) \
  X(ACL_ERROR_GE_FAILURE, 500002) \
  X(ACL_ERROR_RT_LOST_HEARTBEAT, 507010) \
  X(ACL_ERROR_RT_MODEL_EXECUTE, 507011) \
  X(ACL_ERROR_RT_AICORE_TIMEOUT, 507014) \
  X(ACL_ERROR_RT_AICORE_EXCEPTION, 507015) \
  X(ACL_ERROR_RT_AICPU_TIMEOUT, 507017) \
  X(ACL_ERROR_RT_AICPU_EXCEPTION, 507018) \
  X(ACL_ERROR_RT_DEV_SETUP_ERROR, 507033) \
  X(ACL_ERROR_RT_VECTOR_CORE_TIMEOUT, 507034) \
  X(ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, 507035) \
  X(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, 507046) \
  X(ACL_ERROR_RT_EVENT_SYNC_TIMEOUT, 507047) \
  X(ACL_ERROR_RT_DEVICE_MEM_ERROR, 507053) \
  X(ACL_ERROR_RT_HBM_MULTI_BIT_ECC_ERROR, 507054) \
  X(ACL_ERROR_RT_DRV_INTERNAL_ERROR, 507899)

// X(name) for each type that crosses the boundary as an int.
#define ACL_INT_TYPES(X) \
  X(aclError) \
  X(aclDataType) \
  X(aclFormat) \
  X(aclMemType) \
  X(aclrtMemAttr) \
  X(aclrtMemMallocPolicy) \
  X(aclrtMemcpyKind) \
  X(aclopEngineType) \
  X(aclopCompileType) \
  X(aclCompileOpt) \
  X(aclSysParamOpt)

// X(result, name, parameters)
#define ACL_FUNCTIONS(X) \
  X(aclError, aclInit, (const char *)) \
  X(const char *, aclGetRecentErrMsg, (void)) \
  X(aclError, aclrtGetVersion, (int32_t *, int32_t *, int32_t *)) \
  X(aclError, aclrtGetDeviceCount, (uint32_t *)) \
  X(const char *, aclrtGetSocName, (void)) \
  X(aclError, aclrtSetDevice, (int32_t)) \
  X(aclError, aclrtResetDevice, (int32_t)) \
  X(aclError, aclrtCreateContext, (aclrtContext *, int32_t)) \
  X(aclError, aclrtDestroyContext, (aclrtContext)) \
  X(aclError, aclrtSetCurrentContext, (aclrtContext)) \
  X(aclError, aclrtCtxSetSysParamOpt, (aclSysParamOpt, int64_t)) \
  X(aclError, aclrtGetMemInfo, (aclrtMemAttr, size_t *, size_t *)) \
  X(aclError, aclrtMalloc, (void **, size_t, aclrtMemMallocPolicy)) \
  X(aclError, aclrtFree, (void *)) \
  X(aclError, aclrtMemcpy, (void *, size_t, const void *, size_t, aclrtMemcpyKind)) \
  X(aclError, aclrtMemcpyAsync, (void *, size_t, const void *, size_t, aclrtMemcpyKind, aclrtStream)) \
  X(aclError, aclrtMemsetAsync, (void *, size_t, int32_t, size_t, aclrtStream)) \
  X(aclError, aclrtCreateStream, (aclrtStream *)) \
  X(aclError, aclrtDestroyStream, (aclrtStream)) \
  X(aclError, aclrtSynchronizeStream, (aclrtStream)) \
  X(aclTensorDesc *, aclCreateTensorDesc, (aclDataType, int, const int64_t *, aclFormat)) \
  X(void, aclDestroyTensorDesc, (const aclTensorDesc *)) \
  X(void, aclSetTensorDescName, (aclTensorDesc *, const char *)) \
  X(aclError, aclSetTensorPlaceMent, (aclTensorDesc *, aclMemType)) \
  X(aclDataBuffer *, aclCreateDataBuffer, (void *, size_t)) \
  X(aclError, aclDestroyDataBuffer, (const aclDataBuffer *)) \
  X(aclopAttr *, aclopCreateAttr, (void)) \
  X(void, aclopDestroyAttr, (const aclopAttr *)) \
  X(aclError, aclopSetAttrInt, (aclopAttr *, const char *, int64_t)) \
  X(aclError, aclSetCompileopt, (aclCompileOpt, const char *)) \
  X(aclError, aclopCompileAndExecute, \
    (const char *, int, const aclTensorDesc *const[], const aclDataBuffer *const[], int, const aclTensorDesc *const[], \
     aclDataBuffer *const[], const aclopAttr *, aclopEngineType, aclopCompileType, const char *, aclrtStream))

#ifdef SHEAF_CANN

#include <acl/acl.h>
#include <acl/acl_op_compiler.h>
#include <acl/error_codes/ge_error_codes.h>
#include <acl/error_codes/rt_error_codes.h>

#else

#define X(name, value) name = value,
enum { ACL_CONSTANTS(X) ACL_ERRORS(X) };
#undef X

#define X(name) typedef int name;
ACL_INT_TYPES(X)
#undef X

typedef void *aclrtContext;
typedef void *aclrtStream;
typedef struct aclTensorDesc aclTensorDesc;
typedef struct aclDataBuffer aclDataBuffer;
typedef struct aclopAttr aclopAttr;

#endif
#endif

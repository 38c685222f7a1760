// The part of CANN that Sheaf calls. With SHEAF_CANN the types and constants come
// from the vendor's headers, and cann.cc checks the lists below against them.

#ifndef SHEAF_ACL_API_H
#define SHEAF_ACL_API_H

#include <stdbool.h>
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
  X(ACL_DEBUG_DIR, 6) \
  X(ACL_OP_JIT_COMPILE, 10) \
  X(ACL_OP_DETERMINISTIC, 11) \
  X(ACL_OPT_DETERMINISTIC, 0) \
  X(ACL_RT_OVERFLOW_MODE_SATURATION, 0) \
  X(ACL_RT_OVERFLOW_MODE_INFNAN, 1) \
  X(ACL_MEM_LOCATION_TYPE_DEVICE, 1)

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
  X(ACL_ERROR_RT_DEVICE_TASK_ABORT, 107022) \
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
  X(ACL_ERROR_RT_SUSPECT_DEVICE_MEM_ERROR, 507055) \
  X(ACL_ERROR_RT_LINK_ERROR, 507056) \
  X(ACL_ERROR_RT_DRV_INTERNAL_ERROR, 507899) \
  X(ACLNN_ERR_PARAM_NULLPTR, 161001) \
  X(ACLNN_ERR_PARAM_INVALID, 161002) \
  X(ACLNN_ERR_RUNTIME_ERROR, 361001) \
  X(ACLNN_ERR_INNER, 561000) \
  X(ACLNN_ERR_INNER_FIND_KERNEL_ERROR, 561003) \
  X(ACLNN_ERR_INNER_NULLPTR, 561103) \
  X(ACLNN_ERR_INNER_OPP_KERNEL_PKG_NOT_FOUND, 561112)

// X(name) for each type that crosses the boundary as an int.
#define ACL_INT_TYPES(X) \
  X(aclError) \
  X(aclnnStatus) \
  X(aclDataType) \
  X(aclFormat) \
  X(aclMemType) \
  X(aclrtMemAttr) \
  X(aclrtMemMallocPolicy) \
  X(aclrtMemcpyKind) \
  X(aclopEngineType) \
  X(aclopCompileType) \
  X(aclCompileOpt) \
  X(aclrtFloatOverflowMode) \
  X(aclSysParamOpt)

// The lists of functions are X(result, name, parameters). Every release has these.
#define ACL_RUNTIME(X) \
  X(aclError, aclInit, (const char *)) \
  X(aclError, aclFinalize, (void)) \
  X(const char *, aclGetRecentErrMsg, (void)) \
  X(aclError, aclrtGetDeviceCount, (uint32_t *)) \
  X(const char *, aclrtGetSocName, (void)) \
  X(aclError, aclrtSetDevice, (int32_t)) \
  X(aclError, aclrtGetCurrentContext, (aclrtContext *)) \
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
  X(aclError, aclrtSynchronizeStream, (aclrtStream))

// Some releases lack these, and Sheaf does without them.
#define ACL_OPTIONAL(X) \
  X(aclError, aclrtGetVersion, (int32_t *, int32_t *, int32_t *)) \
  X(aclError, aclrtSetSysParamOpt, (aclSysParamOpt, int64_t)) \
  X(aclError, aclrtGetDeviceSatMode, (aclrtFloatOverflowMode *)) \
  X(aclError, aclrtPointerGetAttributes, (const void *, aclrtPtrAttributes *))

#define ACLOP_FUNCTIONS(X) \
  X(aclTensorDesc *, aclCreateTensorDesc, (aclDataType, int, const int64_t *, aclFormat)) \
  X(void, aclDestroyTensorDesc, (const aclTensorDesc *)) \
  X(void, aclSetTensorDescName, (aclTensorDesc *, const char *)) \
  X(aclError, aclSetTensorPlaceMent, (aclTensorDesc *, aclMemType)) \
  X(aclDataBuffer *, aclCreateDataBuffer, (void *, size_t)) \
  X(aclError, aclDestroyDataBuffer, (const aclDataBuffer *)) \
  X(aclopAttr *, aclopCreateAttr, (void)) \
  X(void, aclopDestroyAttr, (const aclopAttr *)) \
  X(aclError, aclopSetAttrInt, (aclopAttr *, const char *, int64_t)) \
  X(aclError, aclopSetAttrBool, (aclopAttr *, const char *, uint8_t)) \
  X(aclError, aclSetCompileopt, (aclCompileOpt, const char *)) \
  X(aclError, aclopCompileAndExecute, \
    (const char *, int, const aclTensorDesc *const[], const aclDataBuffer *const[], int, const aclTensorDesc *const[], \
     aclDataBuffer *const[], const aclopAttr *, aclopEngineType, aclopCompileType, const char *, aclrtStream))

#define ACLNN_FUNCTIONS(X) \
  X(aclTensor *, aclCreateTensor, \
    (const int64_t *, uint64_t, aclDataType, const int64_t *, int64_t, aclFormat, const int64_t *, uint64_t, void *)) \
  X(aclScalar *, aclCreateScalar, (void *, aclDataType)) \
  X(aclIntArray *, aclCreateIntArray, (const int64_t *, uint64_t)) \
  X(aclTensorList *, aclCreateTensorList, (const aclTensor *const *, uint64_t)) \
  X(aclnnStatus, aclDestroyTensor, (const aclTensor *)) \
  X(aclnnStatus, aclDestroyScalar, (const aclScalar *)) \
  X(aclnnStatus, aclDestroyIntArray, (const aclIntArray *)) \
  X(aclnnStatus, aclDestroyTensorList, (const aclTensorList *)) \
  X(aclnnStatus, aclSetAclOpExecutorRepeatable, (aclOpExecutor *)) \
  X(aclnnStatus, aclDestroyAclOpExecutor, (aclOpExecutor *))

// X(name, the parameters of its first phase but for the last two)
#define ACLNN_OPERATORS(X) \
  X(aclnnAdd, const aclTensor *, const aclTensor *, const aclScalar *, aclTensor *) \
  X(aclnnArange, const aclScalar *, const aclScalar *, const aclScalar *, aclTensor *) \
  X(aclnnCast, const aclTensor *, aclDataType, aclTensor *) \
  X(aclnnCumsum, const aclTensor *, int64_t, aclDataType, aclTensor *) \
  X(aclnnDiv, const aclTensor *, const aclTensor *, aclTensor *) \
  X(aclnnEqTensor, const aclTensor *, const aclTensor *, aclTensor *) \
  X(aclnnGatherNd, const aclTensor *, const aclTensor *, bool, aclTensor *) \
  X(aclnnIndexAdd, const aclTensor *, int64_t, const aclTensor *, const aclTensor *, const aclScalar *, aclTensor *) \
  X(aclnnInplaceCopy, aclTensor *, const aclTensor *) \
  X(aclnnInplaceFillScalar, aclTensor *, const aclScalar *) \
  X(aclnnLtTensor, const aclTensor *, const aclTensor *, aclTensor *) \
  X(aclnnMax, const aclTensor *, aclTensor *) \
  X(aclnnMin, const aclTensor *, aclTensor *) \
  X(aclnnMul, const aclTensor *, const aclTensor *, aclTensor *) \
  X(aclnnReduceSum, const aclTensor *, const aclIntArray *, bool, aclDataType, aclTensor *) \
  X(aclnnScatterNdUpdate, aclTensor *, const aclTensor *, const aclTensor *) \
  X(aclnnSort, const aclTensor *, bool, int64_t, bool, aclTensor *, aclTensor *) \
  X(aclnnSqrt, const aclTensor *, aclTensor *) \
  X(aclnnStack, const aclTensorList *, int64_t, aclTensor *) \
  X(aclnnSWhere, const aclTensor *, const aclTensor *, const aclTensor *, aclTensor *) \
  X(aclnnTfScatterAdd, aclTensor *, const aclTensor *, const aclTensor *)

// The parameters of an operator's two phases.
#define ACLNN_PLAN(...) (__VA_ARGS__, uint64_t *, aclOpExecutor **)
#define ACLNN_EXECUTE (void *, uint64_t, aclOpExecutor *, aclrtStream)

#ifndef SHEAF_CANN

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
typedef struct aclTensor aclTensor;
typedef struct aclScalar aclScalar;
typedef struct aclIntArray aclIntArray;
typedef struct aclTensorList aclTensorList;
typedef struct aclOpExecutor aclOpExecutor;

typedef struct {
  struct {
    uint32_t id;
    int type;
  } location;
  uint32_t pageSize, rsv[4];
} aclrtPtrAttributes;

#endif
#endif

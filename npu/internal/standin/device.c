// The life cycle of the library, its devices and their contexts.

#include "standin.h"

// The real runtime takes over the process's fault handlers as it loads, unless told not to.
__attribute__((constructor)) static void load(void) {
  if (!getenv("ASCEND_COREDUMP_SIGNAL")) standin_record_trap("dlopen", "ASCEND_COREDUMP_SIGNAL is not set");
}

// The objects that describe a launch have no owner, so they must be gone with the last context.
static aclError check_nothing_left(void) {
  int live = standin_live();
  return live ? standin_trap("%d objects have leaked", live) : ACL_SUCCESS;
}

aclError aclInit(const char *config) {
  API(0);
  if (config) return standin_trap("the stand-in reads no configuration");
  if (standin.phase != FRESH) return standin_fail(ACL_ERROR_REPEAT_INITIALIZE, "ACL has been initialized before");
  standin.phase = INITIALIZED;
  return ACL_SUCCESS;
}

aclError aclFinalize(void) {
  API(0);
  if (standin.phase == FINALIZED) return standin_fail(ACL_ERROR_REPEAT_FINALIZE, "ACL has been finalized before");
  if (standin.phase != INITIALIZED) return standin_trap("the caller did not initialize ACL");
  standin.phase = FINALIZED;
  return check_nothing_left();
}

const char *aclGetRecentErrMsg(void) {
  ENTER(CANNOT_FAIL);
  return standin_take_message();
}

aclError aclrtGetDeviceCount(uint32_t *count) {
  API(NEEDS_INIT);
  *count = DEVICES;
  return ACL_SUCCESS;
}

const char *aclrtGetSocName(void) {
  static const char *const names[] = {"Ascend910A", "Ascend910B3", "Ascend310P3"};
  ENTER(NEEDS_CONTEXT | CANNOT_FAIL);
  return refusal ? NULL : names[standin.chip];
}

static aclError check_device(int32_t device) {
  return device < 0 || device >= DEVICES ? standin_fail(ACL_ERROR_RT_INVALID_DEVICEID, "there is no device %d", device)
                                         : ACL_SUCCESS;
}

// A context that is not the default one belongs to that, which must outlive it.
static void *new_context(int32_t device) {
  const context *owner = handle_find(standin.device[device].context, CONTEXT);
  return handle_new(CONTEXT, owner, &(context){.device = device}, sizeof(context));
}

static aclError delete_context(void *handle) {
  USE(context, c, handle, CONTEXT);
  int objects = handle_count(0, c), blocks = heap_count(c);
  if (objects || blocks)
    return standin_trap("%d streams, events or contexts and %d allocations have leaked", objects, blocks);
  handle_delete(handle);
  return ACL_SUCCESS;
}

aclError aclrtSetDevice(int32_t device) {
  API(NEEDS_INIT);
  TRY(check_device(device));
  if (standin.device[device].sets++ == 0) standin.device[device].context = new_context(device);
  standin_bind(standin.device[device].context);
  return ACL_SUCCESS;
}

aclError aclrtResetDevice(int32_t device) {
  API(NEEDS_INIT);
  TRY(check_device(device));
  if (standin.device[device].sets == 0) return standin_trap("device %d is reset more often than it is set", device);
  if (standin.device[device].sets == 1) TRY(delete_context(standin.device[device].context));
  standin.device[device].sets--;
  return handle_count(CONTEXT, NULL) ? ACL_SUCCESS : check_nothing_left();
}

aclError aclrtCreateContext(aclrtContext *handle, int32_t device) {
  API(NEEDS_INIT);
  TRY(check_device(device));
  standin_bind(*handle = new_context(device));
  return ACL_SUCCESS;
}

aclError aclrtDestroyContext(aclrtContext handle) {
  API(NEEDS_INIT);
  USE(context, c, handle, CONTEXT);
  if (handle == standin.device[c->device].context) return standin_trap("the default context is destroyed");
  return delete_context(handle);
}

aclError aclrtGetCurrentContext(aclrtContext *handle) {
  API(NEEDS_CONTEXT);
  *handle = standin_bound();
  return ACL_SUCCESS;
}

aclError aclrtSetCurrentContext(aclrtContext handle) {
  standin_bind(NULL);  // so that a caller who ignores a failure is not saved by luck
  API(NEEDS_INIT);
  USE(context, c, handle, CONTEXT);
  standin_bind(handle);
  return ACL_SUCCESS;
}

aclError aclrtCtxSetSysParamOpt(aclSysParamOpt option, int64_t value) {
  API(NEEDS_CONTEXT);
  if (option != ACL_OPT_DETERMINISTIC || (value != 0 && value != 1)) return standin_trap("unknown option or value");
  standin_context()->deterministic = value;
  return ACL_SUCCESS;
}

aclError aclrtSetSysParamOpt(aclSysParamOpt option, int64_t value) {
  API(NEEDS_INIT);
  if (option != ACL_OPT_DETERMINISTIC || (value != 0 && value != 1)) return standin_trap("unknown option or value");
  standin.process_deterministic = value;
  return ACL_SUCCESS;
}

static aclError check_modes(void) {
  return standin.chip == CHIP_910B ? ACL_SUCCESS
                                   : standin_fail(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "the chip has one mode");
}

aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode) {
  API(NEEDS_CONTEXT);
  TRY(check_modes());
  standin.saturates = mode == ACL_RT_OVERFLOW_MODE_SATURATION;
  return ACL_SUCCESS;
}

aclError aclrtGetDeviceSatMode(aclrtFloatOverflowMode *mode) {
  API(NEEDS_CONTEXT);
  TRY(check_modes());
  *mode = standin.saturates ? ACL_RT_OVERFLOW_MODE_SATURATION : ACL_RT_OVERFLOW_MODE_INFNAN;
  return ACL_SUCCESS;
}

// A function that CANN 9 deprecates, and that the stand-in for CANN 9 therefore lacks.

#include "standin.h"

aclError aclrtGetVersion(int32_t *major, int32_t *minor, int32_t *patch) {
  API(NEEDS_INIT);
  *major = 1, *minor = 0, *patch = 0;
  return ACL_SUCCESS;
}

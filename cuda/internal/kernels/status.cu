// Kernels that only tend a stream's Status.
#include "target.cuh"

struct RestartParams {
  Status* status;
  u64* arrivals;
};

// restart begins every graph. Its launches have the same numbers in every replay. So that none takes the failure of
// an earlier replay for its own, and adds to the report, that failure gets a number that no launch has.
DEVICE void restart(const RestartParams& p) {
  if (hasFailed(p.status)) p.status->launch = ~0ull;
  *p.arrivals = 0;
}

// inherit passes the failure of a Prepare on to its stream.
DEVICE void inherit(const Guard& guard) { guard.admits(); }

KERNEL(status_restart, RestartParams, 1, 1, restart)
KERNEL(status_inherit, Guard, 1, 1, inherit)

// The start of every graph.
#include "index.cuh"

struct RestartParams {
  Status* status;
  u64* arrivals;
};

// A graph's launches have the same numbers in every replay. So that none takes the failure of
// an earlier replay for its own, and adds to the report, that failure gets a number that no launch has.
DEVICE void restart(const RestartParams& p) {
  if (hasFailed(p.status)) p.status->launch = ~0ull;
  *p.arrivals = 0;
}

KERNEL(status_restart, RestartParams, 1, 1, restart)

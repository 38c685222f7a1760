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

struct PostParams {
  Status* status;
  volatile Status* mailbox;  // in the host's memory
};

// post moves a failure to where the host sees it without a wait, and so lets later kernels write in place again.
// The mailbox is the host's from when it has a launch until the host clears that.
DEVICE void post(const PostParams& p) {
  if (!hasFailed(p.status)) return;
  if (p.mailbox->launch == 0) {
    for (int i = 0; i < kFacts * kPiecesPerFact; i++) p.mailbox->pieces[i] = p.status->pieces[i];
    __threadfence_system();
    p.mailbox->launch = p.status->launch;
  }
  p.status->launch = 0;
  for (u64& piece : p.status->pieces) piece = 0;
}

KERNEL(status_post, PostParams, 1, 1, post)
KERNEL(status_restart, RestartParams, 1, 1, restart)
KERNEL(status_inherit, Guard, 1, 1, inherit)

"""Gathers, scatters and bags that give the same bits on every CPU and NVIDIA GPU.

The ops take NumPy arrays, PyTorch tensors and any other DLPack arrays, with no copy, and return
arrays of the first operand's kind. `sheaf.torch` puts PyTorch's own operators on them.
"""

import atexit as _atexit

from sheaf import _native
from sheaf._native import synchronize as synchronize
from sheaf._ops import *  # noqa: F403
from sheaf._types import BadIndexError as BadIndexError
from sheaf._types import Prepared as Prepared
from sheaf._types import UnavailableError as UnavailableError


@_atexit.register
def _report_at_exit() -> None:
    try:
        synchronize()
    except BadIndexError:
        _native.fail_at_exit()
        raise
    except UnavailableError:
        pass  # in the child of a fork, which has run nothing

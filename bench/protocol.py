"""What compare.py and the peers' processes share: the workloads, their indices and the clock.

A peer's process prints one line of JSON with its versions. It then answers each
line of its input, a workload as `sheaf bench --list --json` describes it, with a
line that maps each of its columns to microseconds or to the text of a failure.
"""

import json
import math
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

# The same method as in internal/workload/measure.go.
ROUNDS = 7
SLOW_ROUNDS = 3
ROUND_SECONDS = 0.03
MAX_CALLS = 2000

# glibc's heap grows through the first dozen or so calls that allocate a large result, and their
# page faults make them up to ten times slower. So rounds in which the process grew are run again.
GROWTH_KIB = 1024
MAX_RERUNS = 30

T = TypeVar("T")
Timings = Iterator[tuple[str, float | str]]


@dataclass(frozen=True)
class Workload:
    """A Spec of internal/workload."""

    name: str
    op: str
    dtype: str
    x: list[int]
    axis: int = 0
    dist: str = "uniform"
    index: list[int] = field(default_factory=list)
    full: list[int] = field(default_factory=list)
    shifts: list[int] = field(default_factory=list)
    axes: list[int] = field(default_factory=list)

    @property
    def read(self) -> str:
        """The op without its suffix."""
        return self.op.removesuffix("_grad")

    @property
    def grad(self) -> bool:
        """Whether the work is the read's gradient."""
        return self.op.endswith("_grad")

    @property
    def scatters(self) -> bool:
        """Whether the work is the gradient of a gather."""
        return self.grad and bool(self.index)

    @property
    def padded(self) -> list[int]:
        """The shape of x at the rank that it is broadcast to."""
        return [1] * (len(self.full) - len(self.x)) + self.x

    @property
    def repeated_axes(self) -> tuple[int, ...]:
        """The axes along which a broadcast repeats x."""
        return tuple(a for a, n in enumerate(self.padded) if n != self.full[a])

    def draw_index(self) -> NDArray[np.int64]:
        """Returns seeded values for the index."""
        rng = np.random.default_rng(1)
        if self.read == "gather_nd":
            entries, coords = self.index
            return np.stack([self._draw(rng, n, [entries]) for n in self.x[:coords]], axis=1)
        return self._draw(rng, self.x[1 if self.read == "index_sample" else self.axis], self.index)

    def _draw(self, rng: np.random.Generator, bound: int, shape: list[int]) -> NDArray[np.int64]:
        if self.dist == "same":
            return np.full(shape, bound // 2, np.int64)
        if self.dist == "zipf":
            ranks = np.exp(rng.random(shape) * math.log(bound + 1)).astype(np.int64) - 1
            return rng.permutation(bound).take(np.minimum(ranks, bound - 1))
        return rng.integers(0, bound, shape)


def microseconds(call: Callable[[], T], wait: Callable[[T], object] = id) -> float:
    """Times call. A round queues many calls, then waits once for the last result."""

    reruns = 0

    def one_round(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            result = call()
        wait(result)
        return (time.perf_counter() - start) / calls

    def steady_round(calls: int) -> float:
        nonlocal reruns
        while True:
            before = peak_kib()
            seconds = one_round(calls)
            if peak_kib() - before < GROWTH_KIB or reruns == MAX_RERUNS:
                return seconds
            reruns += 1

    one_round(1)
    once = steady_round(1)
    calls = max(1, min(MAX_CALLS, int(ROUND_SECONDS / once)))
    rounds = SLOW_ROUNDS if once > ROUNDS * ROUND_SECONDS else ROUNDS
    return 1e6 * statistics.median(steady_round(calls) for _ in range(rounds))


def peak_kib() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def attempt(timing: Callable[[], float]) -> float | str:
    """Returns the timing, or why it failed."""
    try:
        return timing()
    except Exception as error:  # noqa: BLE001 - each library has errors of its own
        return describe(error)


def describe(error: Exception) -> str:
    """Returns an error as one line."""
    return f"{type(error).__name__}: {error}".splitlines()[0]


def serve(versions: Mapping[str, str], measure: Callable[[Workload], Timings]) -> None:
    """Answers workloads until the input ends. A failure to set one up is the column "error"."""
    # Libraries may print, so the answers take over standard output and they get standard error.
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)
        print(json.dumps(versions), file=answers, flush=True)
        for line in sys.stdin:
            timings: dict[str, float | str] = {}
            try:
                timings.update(measure(Workload(**json.loads(line))))
            except Exception as error:  # noqa: BLE001 - the next workload may still work
                timings["error"] = describe(error)
            print(json.dumps(timings), file=answers, flush=True)

"""What compare.py and the peers' processes share: the workloads, their indices and the clock.

A peer's process prints one line of JSON with its versions. It then answers each
line of its input, a Request in JSON, with an Answer.
"""

import json
import math
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

# The same method as in cmd/sheaf/internal/workload/measure.go.
ROUNDS = 7
SLOW_ROUNDS = 3
MAX_CALLS = 2000

# glibc's heap grows through the first dozen or so calls that allocate a large result, and their
# page faults make them up to ten times slower. So rounds in which the process grew are run again.
GROWTH_KIB = 1024
MAX_RERUNS = 30

HOPELESS = 2  # a spelling whose best round is this many times another's time is dropped
SMALL = 24  # the longest axis at the size where spellings are checked
GGML_BLOCK = 256  # elements, in the largest

# Idle threads of OpenMP and ONNX Runtime spin for a while, which would slow the next contestant.
QUIET_SECONDS = 0.01
MAX_QUIET_WAITS = 50

T = TypeVar("T")


@dataclass(frozen=True)
class Workload:
    """A workload, as `sheaf bench --list --json` describes it."""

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
    format: str = ""
    tables: list[int] = field(default_factory=list)
    skew: list[float] = field(default_factory=list)
    experts: int = 0

    def shrunk(self) -> Self:
        """Returns the same work at a small size."""
        x, index, full, tables = (
            [min(n, SMALL) for n in shape] for shape in (self.x, self.index, self.full, self.tables)
        )
        if self.op == "serve_rows":
            x[1] = 2 * GGML_BLOCK
        return replace(self, x=x, index=index, full=full, tables=tables)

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
            return np.stack([self.draw(rng, n, [entries]) for n in self.x[:coords]], axis=1)
        return self.draw(rng, self.x[1 if self.read == "index_sample" else self.axis], self.index)

    def draw(self, rng: np.random.Generator, bound: int, shape: list[int]) -> NDArray[np.int64]:
        """Returns values below bound, from the workload's distribution."""
        if self.dist == "same":
            return np.full(shape, bound // 2, np.int64)
        if self.dist == "zipf":
            ranks = np.exp(rng.random(shape) * math.log(bound + 1)).astype(np.int64) - 1
            return rng.permutation(bound).take(np.minimum(ranks, bound - 1))
        uniform = rng.integers(0, bound, shape)
        return np.sort(uniform) if self.dist == "sorted" else uniform


@dataclass(frozen=True)
class Request:
    """What a peer is asked to time."""

    workload: Workload
    columns: list[str]
    seconds: float  # about how long one timing takes


@dataclass
class Answer:
    """A peer's microseconds, winning spellings and failures, each by column."""

    times: dict[str, float] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    last: bool = False  # the process cannot go on, and ends after this answer

    def fail(self, column: str, reason: str) -> None:
        """Notes a failure, unless the column has one already."""
        self.failures.setdefault(column, reason)


def microseconds(
    call: Callable[[], T], budget: float, wait: Callable[[T], object] = id, best: float = math.inf
) -> float:
    """Times call, in about budget seconds, or in less if it is far slower than best.

    A round queues many calls, then waits once for the last result.
    """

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
    calls = max(1, min(MAX_CALLS, int(budget / ROUNDS / once)))
    times: list[float] = []
    for _ in range(SLOW_ROUNDS if once > budget else ROUNDS):
        times.append(steady_round(calls))
        if 1e6 * min(once, *times) > HOPELESS * best:
            break
    return 1e6 * statistics.median(times)


def peak_kib() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def wait_until_quiet() -> None:
    """Returns once no thread of this process is busy."""
    for _ in range(MAX_QUIET_WAITS):
        before = time.process_time()
        time.sleep(QUIET_SECONDS)
        if time.process_time() - before < QUIET_SECONDS / 10:
            return


def describe(error: Exception) -> str:
    """Returns an error as one line."""
    return f"{type(error).__name__}: {error}".splitlines()[0][:200]


def serve(
    versions: Mapping[str, str],
    measure: Callable[[Request], Answer],
    clean_up: Callable[[], object] = lambda: None,
) -> None:
    """Answers requests until the input ends, or until clean_up fails after one."""
    # Libraries may print, so the answers take over standard output and they get standard error.
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)
        print(json.dumps(versions), file=answers, flush=True)
        for line in sys.stdin:
            fields = json.loads(line)
            request = Request(**fields | {"workload": Workload(**fields["workload"])})
            try:
                answer = measure(request)
            except Exception as error:  # noqa: BLE001 - the next workload may still work
                answer = Answer(failures={request.columns[0]: describe(error)})
            try:
                clean_up()
            except RuntimeError:
                answer.last = True
            wait_until_quiet()
            print(json.dumps(asdict(answer)), file=answers, flush=True)
            if answer.last:
                return

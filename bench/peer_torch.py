"""Times PyTorch, and NumPy, JAX and ggml, which share its operands.

usage: peer_torch.py DEVICE THREADS [compile]

Each column is credited with its fastest spelling, among those that agree with the
plainest at a small size. With "compile" it times nothing, and only fills
torch.compile's cache on disk for a later process.
"""

import contextlib
import gc
import importlib
import math
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from protocol import Answer, Request, describe, microseconds, serve
from results import COMPILED, DETERMINISTIC, JAX, TORCH
from search import Search
from spellings.builders import build
from spellings.work import Function, Spelling, Work

Choice = tuple[tuple[int, int], ...]
"""Spellings, as (step, position) so that they mean the same at every size."""
WHOLE = -1  # in place of a step

# Of the norm. PyTorch's atomics round a half after every term.
TOLERANCE = {"float32": 2e-3, "complex64": 2e-3, "float16": 1e-2, "bfloat16": 3e-2}


def spellings_of(work: Work, choice: Choice) -> list[Spelling]:
    return [(work.whole if step == WHOLE else work.steps[step])[n] for step, n in choice]


def name_of(work: Work, choice: Choice) -> str:
    return ", ".join(s.name for s in spellings_of(work, choice))


def bind(work: Work, choice: Choice) -> Function:
    """Returns the function that does the work."""
    calls = [s.call() if s.deferred else s.call for s in spellings_of(work, choice)]
    if choice[0][0] == WHOLE:
        return calls[0]
    assert work.by_steps
    return partial(work.by_steps, *calls)


def plainest(work: Work) -> Choice:
    return tuple((step, 0) for step in range(len(work.steps))) or ((WHOLE, 0),)


def offered(work: Work, step: int, column: str) -> list[tuple[int, int]]:
    """Lists a column's own spellings of a step."""
    return [
        (step, n)
        for n, s in enumerate(work.whole if step == WHOLE else work.steps[step])
        if s.column == column or (column == DETERMINISTIC and s.column == TORCH and s.repeatable)
    ]


@contextlib.contextmanager
def mode_of(column: str) -> Iterator[None]:
    """Turns on the deterministic mode for its column, without its filling of new memory."""
    if column != DETERMINISTIC:
        yield
        return
    settings: Any = torch.utils.deterministic
    settings.fill_uninitialized_memory = False
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def waiter(device: str, column: str) -> Function:
    """Returns the function that waits for a result."""
    if column == JAX:
        return lambda result: result.block_until_ready()
    return id if device == "cpu" else lambda _: torch.cuda.synchronize()


def flat(array: Any) -> Tensor:
    """Returns any library's array as a vector on the host, of a dtype that holds every value."""
    if isinstance(array, Tensor):
        return array.cpu().to(torch.complex64, copy=True).flatten()
    return torch.from_numpy(np.array(array).astype(np.complex64)).flatten()


class Contest:
    """One workload's operands, and the answer so far."""

    def __init__(self, device: str, request: Request) -> None:
        self.device, self.request, self.answer = device, request, Answer()
        self.work = build(request.workload, device, compiles=COMPILED in request.columns)
        self.expected: list[Tensor] = []
        self.best_eager = plainest(self.work)

    def outcome(self, choice: Choice, column: str) -> list[Tensor]:
        """Returns what a choice gives, and what it changes, on fresh operands of a small size."""
        work = build(self.request.workload.shrunk(), self.device, compiles=False)
        before = [flat(t) for t in work.updated]
        with mode_of(column):
            results = bind(work, choice)()
        results = results if isinstance(results, list) else [results]
        changes = [flat(t) - old for t, old in zip(work.updated, before, strict=True)]
        return [*map(flat, results), *changes]

    def check(self, choice: Choice, column: str) -> None:
        """Raises an error unless the choice does what the plainest does."""
        self.expected = self.expected or self.outcome(plainest(self.work), TORCH)
        tolerance = TOLERANCE[self.request.workload.dtype]
        for got, want in zip(self.outcome(choice, column), self.expected, strict=True):
            if got.shape != want.shape or not (got - want).norm() <= tolerance * want.norm():
                raise ValueError("it disagrees with the plainest spelling")

    def time(self, column: str, choice: Choice, best: float) -> float:
        """Checks a choice and times it. A failure is noted, and takes forever."""
        with self.noting_failure(column, choice):
            self.check(choice, column)
            with mode_of(column):
                call, wait = bind(self.work, choice), waiter(self.device, column)
                return microseconds(call, self.request.seconds, wait, best)
        return math.inf

    def enter(self, column: str) -> None:
        """Finds a column's best time. Compiled steps are tried among the best eager ones."""
        search = Search(partial(self.time, column))
        if column == COMPILED:
            self.explore(search, column, self.best_eager, self.answer.times.get(TORCH, math.inf))
        elif column == TORCH:
            self.best_eager = self.explore(search, column, plainest(self.work))
        else:
            self.explore(search, column, plainest(self.work))
        if best := search.best():
            self.answer.times[column] = search.cost(best)
            self.answer.spellings[column] = name_of(self.work, best)

    def compile(self) -> None:
        """Runs each compiled spelling once."""
        self.explore(Search(self.run_once), COMPILED, plainest(self.work))

    def run_once(self, choice: Choice, _: float) -> float:
        """Runs a choice, and gives it no time."""
        with self.noting_failure(COMPILED, choice):
            bind(self.work, choice)()
        return math.inf

    def explore(
        self, search: Search[tuple[int, int]], column: str, start: Choice, time: float = math.inf
    ) -> Choice:
        """Tries all of a column's spellings, and returns the best choice of steps."""
        steps = [offered(self.work, step, column) for step in range(len(self.work.steps))]
        best = search.descend(start, time, steps)
        for whole in offered(self.work, WHOLE, column):
            search.cost((whole,))
        return best

    @contextlib.contextmanager
    def noting_failure(self, column: str, choice: Choice) -> Iterator[None]:
        """Puts an error into the answer, so that the other spellings still get their turn."""
        try:
            yield
        except Exception as error:  # noqa: BLE001 - each library has errors of its own
            self.answer.fail(column, f"{name_of(self.work, choice)}: {describe(error)}")


def measure(device: str, only_compile: bool, request: Request) -> Answer:
    if COMPILED in request.columns:
        # Kernels are tuned where they are timed, not in the busy processes that compile them.
        config: Any = importlib.import_module("torch._inductor.config")
        config.autotune_local_cache = False
    contest = Contest(device, request)
    if only_compile:
        contest.compile()
    else:
        for column in request.columns:
            contest.enter(column)
    return contest.answer


def clean_up(device: str) -> None:
    """Drops a workload's compiled code and memory. It fails after a fault on the GPU."""
    if "torch._dynamo" in sys.modules:
        torch.compiler.reset()
    gc.collect()
    gc.freeze()  # so that the next collection skips the libraries' millions of objects
    if device != "cpu":
        torch.cuda.synchronize()
        torch.cuda.empty_cache()


def main() -> None:
    device, threads, only_compile = sys.argv[1], int(sys.argv[2]), sys.argv[3:] == ["compile"]
    warnings.simplefilter("ignore", UserWarning)  # that some operators are in beta
    torch.set_num_threads(threads)
    versions = {"PyTorch": str(torch.__version__), "NumPy": np.__version__}
    if device != "cpu":
        torch.cuda.set_device(int(device.partition(":")[2] or 0))
    if device != "cpu" and not only_compile:
        with contextlib.suppress(ImportError):  # then its column says so
            versions["JAX"] = importlib.import_module("jax.version").__version__
    serve(versions, partial(measure, device, only_compile), partial(clean_up, device))


if __name__ == "__main__":
    main()

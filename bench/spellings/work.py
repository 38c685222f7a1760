"""What a workload is to PyTorch: operands, and several spellings of the work on them."""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from protocol import Workload
from results import COMPILED, JAX, NUMPY, TORCH

Function = Callable[..., Any]

# Random data repeats after this prime number of elements, because a CPU draws them slowly.
PERIOD = 1_000_003


@dataclass(frozen=True)
class Spelling:
    """One way to do a workload, or one step of it."""

    name: str
    call: Function
    column: str = TORCH  # who is credited with its time
    repeatable: bool = True  # whether PyTorch's deterministic mode covers it
    deferred: bool = False  # call sets another library up, and returns the function to time


@dataclass(frozen=True)
class Work:
    """The spellings of a workload. The first of each list is the plainest."""

    whole: Sequence[Spelling] = ()
    steps: Sequence[Sequence[Spelling]] = ()
    by_steps: Function | None = None  # does the work, given a function for each step
    updated: Sequence[Tensor] = ()  # what the work changes in place


class Operands:
    """Makes the tensors of one workload, which are the same each time."""

    def __init__(self, w: Workload, device: str, compiles: bool) -> None:
        self.w, self.device, self.compiles = w, device, compiles
        self.on_cpu = device == "cpu"
        self.rng = np.random.default_rng(1)
        torch.manual_seed(1)

    def data(self, shape: Sequence[int]) -> Tensor:
        """Returns random values of the workload's dtype."""
        return self._repeat(torch.randn, getattr(torch, self.w.dtype), shape)

    def codes(self, shape: Sequence[int]) -> Tensor:
        """Returns random bytes."""
        return self._repeat(partial(torch.randint, 256), torch.uint8, shape)

    def index(self) -> Tensor:
        """Returns the workload's index."""
        return self.tensor(self.w.draw_index())

    def tensor(self, values: NDArray[Any]) -> Tensor:
        """Copies an array to the device."""
        return torch.from_numpy(values).to(self.device)

    def arange(self, n: int) -> Tensor:
        """Returns 0 to n-1."""
        return torch.arange(n, device=self.device)

    def jit(self, function: Function) -> Function:
        """Returns the function under torch.compile, which does nothing until the first call."""
        if not self.compiles:
            return function
        compiled: Function = torch.compile(function, dynamic=False, fullgraph=True)
        return compiled

    def compiled(self, name: str, function: Function) -> Spelling:
        """Returns a spelling that is compiled as a whole."""
        return Spelling(f"compiled {name}", self.jit(function), COMPILED)

    def _repeat(self, draw: Function, dtype: torch.dtype, shape: Sequence[int]) -> Tensor:
        result = torch.empty(tuple(shape), dtype=dtype, device=self.device)
        flat, rest = result.view(-1), result.numel() % PERIOD
        period = draw((min(len(flat), PERIOD),), dtype=dtype, device=self.device)
        flat[:rest] = period[:rest]
        if len(flat) >= PERIOD:
            flat[rest:].view(-1, PERIOD).copy_(period)
        return result


def by_numpy(function: Function, *tensors: Tensor) -> Spelling:
    """Returns a spelling that passes the tensors as NumPy's arrays."""
    return Spelling(
        "NumPy", lambda: partial(function, *(t.numpy() for t in tensors)), NUMPY, deferred=True
    )


def by_jax(function: Function, *tensors: Tensor) -> Spelling:
    """Returns a compiled spelling that passes jax.numpy, and then the tensors as JAX's arrays."""

    def bind() -> Function:
        jax = importlib.import_module("jax")  # only a GPU run needs it installed
        jax.config.update("jax_enable_x64", True)  # or it would refuse int64 indices
        arrays = [jax.numpy.from_dlpack(t.contiguous()) for t in tensors]
        return partial(jax.jit(partial(function, jax.numpy)), *arrays)

    return Spelling("JAX", bind, JAX, deferred=True)


def sum_bags(table: Tensor, ids: Tensor, offsets: Tensor, weights: Tensor | None = None) -> Tensor:
    """Calls embedding_bag without its Python wrapper. The offsets include the last."""
    return torch.embedding_bag(table, ids, offsets, False, 0, False, weights, True)[0]


def boundaries(counts: Tensor) -> Tensor:
    """Returns the int32 offsets of runs with the given lengths."""
    return torch.nn.functional.pad(counts.cumsum(0, dtype=torch.int32), (1, 0))


def csr(offsets: Tensor, ids: Tensor, values: Tensor, columns: int) -> Tensor:
    """Returns a sparse matrix, unchecked."""
    shape = (len(offsets) - 1, columns)
    return torch.sparse_csr_tensor(offsets, ids, values, shape, check_invariants=False)


def coo(coords: Tensor, values: Tensor, shape: tuple[int, int]) -> Tensor:
    """Returns a sparse matrix, unchecked."""
    return torch.sparse_coo_tensor(coords, values, shape, check_invariants=False)

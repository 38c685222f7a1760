"""Times PyTorch, with NumPy on a CPU and with JAX on a GPU, which share its operands.

usage: peer_torch.py DEVICE THREADS

Each library gets every spelling that is fastest for some workload, writes into an
existing output where it can, and is credited with its best time.
"""

import importlib
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from protocol import Timings, Workload, attempt, describe, microseconds, serve

Call = tuple[Callable[..., object], *tuple[Tensor, ...]]
"""A function of another library's arrays, and the tensors to pass as those."""


@dataclass(frozen=True)
class Spellings:
    """The ways to do one workload. JAX's function takes jax.numpy first."""

    torch: Sequence[Callable[[], object]]
    numpy: Call | None = None
    jax: Call | None = None


class Operands:
    """Makes the tensors of one workload."""

    def __init__(self, w: Workload, device: str) -> None:
        self.w, self.device = w, device

    def data(self, shape: Sequence[int]) -> Tensor:
        """Returns random values."""
        return torch.randn(tuple(shape), device=self.device, dtype=getattr(torch, self.w.dtype))

    def index(self) -> Tensor:
        """Returns the index."""
        return torch.from_numpy(self.w.draw_index()).to(self.device)


def gather(w: Workload, make: Operands) -> Spellings:
    axis, x, i = w.axis, make.data(w.x), make.index()
    y = make.data(w.x[:axis] + w.index + w.x[axis + 1 :])
    spread = i.view([-1 if a == axis else 1 for a in range(y.dim())]).expand(y.shape)
    if not w.grad:
        return Spellings(
            [
                lambda: torch.index_select(x, axis, i, out=y),
                lambda: torch.gather(x, axis, spread, out=y),
            ],
            # Mode "raise" would buffer the output.
            numpy=(lambda x, i, y: np.take(x, i, axis, y, "wrap"), x, i, y),
            jax=(lambda jnp, x, i: jnp.take(x, i, axis), x, i),
        )
    ways = [
        lambda: x.zero_().index_add_(axis, i, y),
        lambda: x.zero_().scatter_add_(axis, spread, y),
    ]
    if axis == 0:
        ways.append(lambda: torch.ops.aten.embedding_dense_backward(y, i, len(x), -1, False))
    before = (slice(None),) * axis
    return Spellings(
        ways, jax=(lambda jnp, y, i: jnp.zeros(w.x, y.dtype).at[(*before, i)].add(y), y, i)
    )


def gather_nd(w: Workload, make: Operands) -> Spellings:
    entries, k = w.index
    x, i, y = make.data(w.x), make.index(), make.data([entries, *w.x[k:]])
    rows = x.view(-1, *w.x[k:])

    def split(index: Any) -> tuple[Any, ...]:
        return tuple(index[:, c] for c in range(k))

    coords = split(i)

    def flat() -> Tensor:
        row: Tensor = coords[0]
        for c in range(1, k):
            row = torch.add(coords[c], row, alpha=w.x[c])
        return row

    if w.grad:
        return Spellings(
            [
                lambda: x.zero_().index_put_(coords, y, accumulate=True),
                lambda: rows.zero_().index_add_(0, flat(), y),
            ],
            jax=(lambda jnp, y, i: jnp.zeros(w.x, y.dtype).at[split(i)].add(y), y, i),
        )
    return Spellings(
        [lambda: x[coords], lambda: torch.index_select(rows, 0, flat(), out=y)],
        numpy=(lambda x, i: x[split(i)], x, i),
        jax=(lambda _, x, i: x[split(i)], x, i),
    )


def index_sample(w: Workload, make: Operands) -> Spellings:
    x, i, y = make.data(w.x), make.index(), make.data(w.index)
    if not w.grad:
        return Spellings(
            [lambda: torch.gather(x, 1, i, out=y)],
            numpy=(lambda x, i: np.take_along_axis(x, i, 1), x, i),
            jax=(lambda jnp, x, i: jnp.take_along_axis(x, i, 1), x, i),
        )

    def by_jax(jnp: Any, y: Any, i: Any) -> Any:
        return jnp.zeros(w.x, y.dtype).at[jnp.arange(len(i))[:, None], i].add(y)

    return Spellings([lambda: x.zero_().scatter_add_(1, i, y)], jax=(by_jax, y, i))


def embedding_bag(w: Workload, make: Operands) -> Spellings:
    x, i = make.data(w.x), make.index()
    return Spellings(
        [lambda: torch.nn.functional.embedding_bag(i, x, mode="sum")],
        jax=(lambda _, x, i: x[i].sum(1), x, i),
    )


def roll(w: Workload, make: Operands) -> Spellings:
    x, axes, shifts = make.data(w.x), w.axes, [-s if w.grad else s for s in w.shifts]
    return Spellings(
        [lambda: torch.roll(x, shifts, axes)],
        numpy=(lambda x: np.roll(x, shifts, axes), x),
        jax=(lambda jnp, x: jnp.roll(x, shifts, axes), x),
    )


def broadcast(w: Workload, make: Operands) -> Spellings:
    x, y, axes = make.data(w.x), make.data(w.full), w.repeated_axes
    if not w.grad:
        return Spellings(
            [lambda: y.copy_(x)],
            numpy=(np.copyto, y, x),
            jax=(lambda jnp, x: jnp.broadcast_to(x, w.full), x),
        )
    out = x.view(w.padded)
    return Spellings(
        [lambda: torch.sum(y, axes, keepdim=True, out=out)],
        numpy=(lambda y: y.sum(axes), y),
        jax=(lambda _, y: y.sum(axes), y),
    )


def transfer(w: Workload, make: Operands) -> Spellings:
    there = make.data(w.x)
    here = there.cpu()  # ordinary memory, not pinned
    dst, src = (there, here) if w.op == "upload" else (here, there)
    return Spellings([lambda: dst.copy_(src)])


SPELLINGS = {
    "gather": gather,
    "gather_nd": gather_nd,
    "index_sample": index_sample,
    "embedding_bag": embedding_bag,
    "roll": roll,
    "broadcast": broadcast,
    "upload": transfer,
    "download": transfer,
}


def time_torch(ways: Sequence[Callable[[], object]], device: str) -> float:
    """Returns the time of the fastest spelling."""
    if device == "cpu":
        return min(microseconds(way) for way in ways)
    return min(microseconds(way, lambda _: torch.cuda.synchronize(device)) for way in ways)


def time_deterministic(ways: Sequence[Callable[[], object]], device: str) -> float:
    """Like time_torch, in PyTorch's deterministic mode without its filling of new memory."""
    torch.use_deterministic_algorithms(True)
    settings: Any = torch.utils.deterministic
    settings.fill_uninitialized_memory = False
    try:
        return time_torch(ways, device)
    finally:
        torch.use_deterministic_algorithms(False)


def time_numpy(call: Call) -> float:
    function, *tensors = call
    return microseconds(partial(function, *(t.numpy() for t in tensors)))


def time_jax(call: Call) -> float:
    jax = importlib.import_module("jax")  # only a GPU run needs it installed
    jax.config.update("jax_enable_x64", True)  # or it would refuse int64 indices
    function, *tensors = call
    compiled = jax.jit(partial(function, jax.numpy))
    arrays = [jax.numpy.from_dlpack(t.contiguous()) for t in tensors]
    return microseconds(lambda: compiled(*arrays), lambda result: result.block_until_ready())


def measure(device: str, w: Workload) -> Timings:
    ways = SPELLINGS[w.read](w, Operands(w, device))
    yield "torch", attempt(partial(time_torch, ways.torch, device))
    if device == "cpu":
        if ways.numpy and w.dtype != "bfloat16":
            yield "numpy", attempt(partial(time_numpy, ways.numpy))
        return
    if w.scatters:
        yield "torch_deterministic", attempt(partial(time_deterministic, ways.torch, device))
    if ways.jax:
        yield "jax", attempt(partial(time_jax, ways.jax))


def version(module: str) -> str:
    try:
        return str(importlib.import_module(module).__version__)
    except ImportError as error:
        return f"({describe(error)})"


def main() -> None:
    device, threads = sys.argv[1], int(sys.argv[2])
    torch.set_num_threads(threads)
    torch.manual_seed(1)
    other = {"NumPy": version("numpy")} if device == "cpu" else {"JAX": version("jax")}
    serve({"PyTorch": version("torch"), **other}, partial(measure, device))


if __name__ == "__main__":
    main()

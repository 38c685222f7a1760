"""The workloads that are one call. A spelling writes into an existing output where it can."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from protocol import Workload

from .work import Operands, Spelling, Work, by_jax, by_numpy


def expanded(index: Tensor, axis: int, like: Tensor) -> Tensor:
    """Returns a view of a vector of positions with one for each element of like."""
    return index.view([-1 if a == axis else 1 for a in range(like.dim())]).expand(like.shape)


def gather(w: Workload, make: Operands) -> Work:
    axis, x, i = w.axis, make.data(w.x), make.index()
    y = make.data(w.x[:axis] + w.index + w.x[axis + 1 :])
    each = expanded(i, axis, y)
    if not w.grad:
        return Work(
            [
                Spelling("index_select", lambda: torch.index_select(x, axis, i, out=y)),
                Spelling("gather", lambda: torch.gather(x, axis, each, out=y)),
                make.compiled("index_select", lambda: x.index_select(axis, i)),
                # Mode "raise" would buffer the output.
                by_numpy(lambda x, i, y: np.take(x, i, axis, y, "wrap"), x, i, y),
                by_jax(lambda jnp, x, i: jnp.take(x, i, axis), x, i),
            ]
        )
    before, backward = (slice(None),) * axis, torch.ops.aten.embedding_dense_backward
    ways = [
        Spelling("index_add", lambda: x.zero_().index_add_(axis, i, y)),
        Spelling("scatter_add", lambda: x.zero_().scatter_add_(axis, each, y)),
        make.compiled("index_add", lambda: torch.zeros_like(x).index_add_(axis, i, y)),
        by_jax(lambda jnp, y, i: jnp.zeros(w.x, y.dtype).at[(*before, i)].add(y), y, i),
    ]
    if axis == 0:
        ways.append(Spelling("embedding backward", lambda: backward(y, i, len(x), -1, False)))
    return Work(ways)


def scatter(w: Workload, make: Operands) -> Work:
    x, i, y = make.data(w.x), make.index(), make.data(w.index + w.x[1:])
    each = expanded(i, 0, y)
    if w.op == "scatter_add":
        ways = [
            Spelling("index_add", lambda: x.index_add_(0, i, y)),
            Spelling("scatter_add", lambda: x.scatter_add_(0, each, y)),
        ]
    else:
        ways = [
            Spelling("scatter_reduce", lambda: x.scatter_reduce_(0, each, y, "amax")),
            Spelling("index_reduce", lambda: x.index_reduce_(0, i, y, "amax"), repeatable=False),
        ]
    return Work([*ways, make.compiled(ways[0].name, ways[0].call)], updated=[x])


def gather_nd(w: Workload, make: Operands) -> Work:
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
        return Work(
            [
                Spelling("index_put", lambda: x.zero_().index_put_(coords, y, True)),
                Spelling("index_add", lambda: rows.zero_().index_add_(0, flat(), y)),
                make.compiled(
                    "index_put", lambda: torch.zeros_like(x).index_put_(split(i), y, True)
                ),
                by_jax(lambda jnp, y, i: jnp.zeros(w.x, y.dtype).at[split(i)].add(y), y, i),
            ]
        )
    return Work(
        [
            Spelling("index", lambda: x[coords]),
            Spelling("index_select", lambda: torch.index_select(rows, 0, flat(), out=y)),
            make.compiled("index", lambda: x[split(i)]),
            by_numpy(lambda x, i: x[split(i)], x, i),
            by_jax(lambda _, x, i: x[split(i)], x, i),
        ]
    )


def index_sample(w: Workload, make: Operands) -> Work:
    x, i, y = make.data(w.x), make.index(), make.data(w.index)
    if not w.grad:
        return Work(
            [
                Spelling("gather", lambda: torch.gather(x, 1, i, out=y)),
                make.compiled("gather", lambda: x.gather(1, i)),
                by_numpy(lambda x, i: np.take_along_axis(x, i, 1), x, i),
                by_jax(lambda jnp, x, i: jnp.take_along_axis(x, i, 1), x, i),
            ]
        )

    def add_at(jnp: Any, y: Any, i: Any) -> Any:
        return jnp.zeros(w.x, y.dtype).at[jnp.arange(len(i))[:, None], i].add(y)

    return Work(
        [
            Spelling("scatter_add", lambda: x.zero_().scatter_add_(1, i, y)),
            make.compiled("scatter_add", lambda: torch.zeros_like(x).scatter_add_(1, i, y)),
            by_jax(add_at, y, i),
        ]
    )


def embedding_bag(w: Workload, make: Operands) -> Work:
    x, i = make.data(w.x), make.index()
    return Work(
        [
            Spelling("bag", lambda: torch.nn.functional.embedding_bag(i, x, mode="sum")),
            make.compiled("sum", lambda: x[i].sum(1)),
            by_jax(lambda _, x, i: x[i].sum(1), x, i),
        ]
    )


def roll(w: Workload, make: Operands) -> Work:
    x, axes, shifts = make.data(w.x), w.axes, [-s if w.grad else s for s in w.shifts]
    return Work(
        [
            Spelling("roll", lambda: torch.roll(x, shifts, axes)),
            make.compiled("roll", lambda: torch.roll(x, shifts, axes)),
            by_numpy(lambda x: np.roll(x, shifts, axes), x),
            by_jax(lambda jnp, x: jnp.roll(x, shifts, axes), x),
        ]
    )


def broadcast(w: Workload, make: Operands) -> Work:
    x, y, axes = make.data(w.x), make.data(w.full), w.repeated_axes
    if w.grad:
        out = x.view(w.padded)
        return Work(
            [
                Spelling("sum", lambda: torch.sum(y, axes, keepdim=True, out=out)),
                make.compiled("sum", lambda: y.sum(axes)),
                by_numpy(lambda y: y.sum(axes), y),
                by_jax(lambda _, y: y.sum(axes), y),
            ]
        )

    def copy_to(y: Any, x: Any) -> Any:
        np.copyto(y, x)
        return y

    return Work(
        [
            Spelling("copy", lambda: y.copy_(x)),
            make.compiled("expand", lambda: x.expand_as(y).contiguous()),
            by_numpy(copy_to, y, x),
            by_jax(lambda jnp, x: jnp.broadcast_to(x, w.full), x),
        ]
    )


def transfer(w: Workload, make: Operands) -> Work:
    there = make.data(w.x)
    here = there.cpu()  # ordinary memory, not pinned
    dst, src = (there, here) if w.op == "upload" else (here, there)
    return Work([Spelling("copy", lambda: dst.copy_(src))])

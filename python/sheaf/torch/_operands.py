"""What the operators share.

Each replaces PyTorch's checks along with its kernel, and Sheaf takes more than PyTorch does: it
broadcasts updates and mixes dtypes. So an operator declines such a call, or lets Sheaf refuse it,
before it writes. PyTorch's kernel then computes the result or raises its own error.
"""

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch._C._dynamo import guards

from sheaf._native import call

Operator = Callable[..., Tensor]

INDEX_DTYPES = (torch.int64, torch.int32)


class DeclinedError(Exception):
    """The call is left to PyTorch. `repeats` says that its kernel gives the same bits each time."""

    def __init__(self, reason: str = "its arguments are unusual", *, repeats: bool = False) -> None:
        super().__init__(reason)
        self.repeats = repeats


@functools.lru_cache(1024)
def _dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    strides, stride = [], 1
    for length in reversed(shape):
        strides.append(stride)
        stride *= length or 1
    return tuple(reversed(strides))


def empty(like: Tensor, shape: Sequence[int]) -> Tensor:
    """Return a contiguous tensor, without the pass that fills it in the deterministic mode."""
    shape = tuple(shape)
    if like.is_cpu:
        return guards._empty_strided_cpu(shape, _dense_strides(shape), like.dtype)
    if like.get_device() == torch._C._cuda_getDevice():
        return guards._empty_strided_cuda(shape, _dense_strides(shape), like.dtype)
    return like.new_empty(shape)


def result(like: Tensor, shape: Sequence[int], out: Tensor | None) -> Tensor:
    """Return where a result goes. Sheaf checks the dtype and the shape of `out`."""
    if out is None:
        return empty(like, shape)
    if not out.numel() and out.dtype is like.dtype and out.device == like.device:
        out.resize_(shape)
    return out


def vector(t: Tensor) -> Tensor:
    """Return t with at least one axis, as most operators read it."""
    return t if t.ndim else t.unsqueeze(0)


def axis_of(shape: list[int], dim: int) -> int:
    """Return an axis, counted from the front."""
    rank = len(shape)
    if not -rank <= dim < rank:
        raise DeclinedError
    return dim % rank


def write(
    op: str,
    x: Tensor,
    index: Tensor,
    updates: Tensor,
    axis: int | None,
    combine: str,
    out: Tensor,
    weights: Tensor | None = None,
    exclude_self: bool | None = None,
    from_end: bool | None = None,
) -> None:
    """Run one of Sheaf's scatters."""
    dtype = x.dtype
    if updates.dtype is not dtype or (out is not x and out.dtype is not dtype):
        raise DeclinedError
    if combine == "mean" and not dtype.is_floating_point:
        raise DeclinedError(repeats=not dtype.is_complex)
    if dtype is torch.bool:
        x, updates, out = (t.view(torch.uint8) for t in (x, updates, out))
        combine = {"add": "max", "mul": "min"}.get(combine, combine)
    call(
        op,
        x=x,
        index=index,
        updates=updates,
        axis=axis,
        combine=combine,
        out=out,
        weights=weights,
        exclude_self=exclude_self,
        from_end=from_end,
    )

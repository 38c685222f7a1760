"""Indexing by tensors: x[i, :, j], and assignment to that."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from sheaf._native import call
from sheaf.torch._operands import INDEX_DTYPES, DeclinedError, Operator, empty, write

Indices = Sequence[Tensor | None]


class _Selection(NamedTuple):
    axes: list[int]  # of x that are indexed
    index: Tensor  # for several axes, with their coordinates along its last
    shape: list[int]  # of the result
    entries: range  # the result's axes that are the index's


def _coordinates(x: Tensor, indices: Indices) -> dict[int, Tensor]:
    """Return the integers that index each axis, on the device of x."""
    found, axis = {}, 0
    for index in indices:
        if index is None:
            axis += 1
            continue
        if index.dtype in INDEX_DTYPES:
            parts: Sequence[Tensor] = (index,)
        elif index.dtype is torch.bool and index.shape == x.shape[axis : axis + (index.ndim or -1)]:
            parts = index.nonzero().unbind(1)
        else:
            raise DeclinedError
        for part in parts:
            found[axis] = part.to(x.device) if part.is_cpu and not x.is_cpu else part
            axis += 1
    if not found or axis > x.ndim:
        raise DeclinedError
    return found


def _select(x: Tensor, indices: Indices) -> _Selection:
    found, shape = _coordinates(x, indices), list(x.shape)
    axes = list(found)
    first = axes[0]
    if len(axes) == 1:
        index = found[first]
        shape[first : first + 1] = index.shape
        return _Selection(axes, index, shape, range(first, first + index.ndim))
    try:
        index = torch.stack(torch.broadcast_tensors(*found.values()), -1)
    except RuntimeError:
        raise DeclinedError from None
    # As in NumPy, the index's axes go first if the axes that it indexes lie apart.
    at = first if axes[-1] - first < len(axes) else 0
    shape = [length for axis, length in enumerate(shape) if axis not in found]
    shape[at:at] = index.shape[:-1]
    return _Selection(axes, index, shape, range(at, at + index.ndim - 1))


def _to_front(t: Tensor, axes: Sequence[int]) -> Tensor:
    return t.movedim(tuple(axes), tuple(range(len(axes))))


def _empty_result(x: Tensor, selection: _Selection) -> Tensor:
    """Return a tensor in which the axes that are not indexed lie in the order that they do in x."""
    axes, _, shape, entries = selection
    if x.is_contiguous() or 0 in x.stride():
        return empty(x, shape)
    strides = [stride for axis, stride in enumerate(x.stride()) if axis not in axes]
    kept = [axis for axis in range(len(shape)) if axis not in entries]
    order = sorted(kept, key=lambda axis: -strides[kept.index(axis)])
    order[entries.start : entries.start] = entries
    return empty(x, [shape[axis] for axis in order]).movedim(tuple(range(len(order))), order)


def _is_one_mask(indices: Indices) -> bool:
    return [index.dtype for index in indices if index is not None] == [torch.bool]


def index(x: Tensor, indices: Indices) -> Tensor:
    if _is_one_mask(indices):  # which holds no bad index
        raise DeclinedError(repeats=True)
    axes, ids, _, entries = selection = _select(x, indices)
    out = _empty_result(x, selection)
    if len(axes) == 1:
        call("gather", x=x, index=ids, axis=axes[0], from_end=True, out=out)
    else:
        into = _to_front(out, entries)
        call("gather_nd", x=_to_front(x, axes), index=ids, from_end=True, out=into)
    return out


def index_put(
    x: Tensor, indices: Indices, values: Tensor, accumulate: bool = False, _unsafe: bool = False
) -> Tensor:
    combine = "add" if accumulate else "assign"
    if not accumulate and _is_one_mask(indices):  # which holds no duplicate either
        raise DeclinedError(repeats=True)
    if values.is_cpu and not x.is_cpu and not values.ndim:
        values = x.new_full((), values.item())
    axes, ids, shape, entries = _select(x, indices)
    if len(axes) == 1:
        op, table, axis = "scatter", x, axes[0]
    else:
        op, table, axis = "scatter_nd", _to_front(x, axes), None
        try:
            values = _to_front(values.expand(shape), entries)
        except RuntimeError:
            raise DeclinedError from None
    write(op, table, ids, values, axis, combine, table, from_end=True)
    return x


OPERATORS: dict[str, Operator] = {"index.Tensor": index, "_index_put_impl_": index_put}

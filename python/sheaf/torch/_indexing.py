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
    parts: Sequence[Tensor]  # of the index, for each of the axes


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
        return _Selection(axes, index, shape, range(first, first + index.ndim), [index])
    try:
        parts = torch.broadcast_tensors(*found.values())
        index = torch.stack(parts, -1)
    except RuntimeError:
        raise DeclinedError from None
    # As in NumPy, the index's axes go first if the axes that it indexes lie apart.
    at = first if axes[-1] - first < len(axes) else 0
    shape = [length for axis, length in enumerate(shape) if axis not in found]
    shape[at:at] = index.shape[:-1]
    return _Selection(axes, index, shape, range(at, at + index.ndim - 1), parts)


def _to_front(t: Tensor, axes: Sequence[int]) -> Tensor:
    return t.movedim(tuple(axes), tuple(range(len(axes))))


def _axis_order(shape: list[int], operands: list[list[int]]) -> list[int]:
    """Return a result's axes, the outermost first, as PyTorch sorts them by operands' strides."""

    def swaps(inner: int, outer: int) -> bool | None:
        for strides in operands:
            a, b = strides[inner], strides[outer]
            if a and b and (a != b or shape[inner] > shape[outer]):
                return a >= b
        return None

    order = list(reversed(range(len(shape))))
    for start in range(1, len(order)):
        at = start
        for before in reversed(range(start)):
            if swap := swaps(order[before], order[at]):
                order[before], order[at], at = order[at], order[before], before
            elif swap is not None:
                break
    return order[::-1]


def _empty_result(x: Tensor, selection: _Selection) -> Tensor:
    """Return a tensor with the layout of PyTorch's result, on which later views may depend."""
    axes, _, shape, entries, parts = selection
    if x.is_contiguous() and (len(entries) <= 1 or all(part.is_contiguous() for part in parts)):
        return empty(x, shape)
    kept = [stride for axis, stride in enumerate(x.stride()) if axis not in axes]
    kept[entries.start : entries.start] = [0] * len(entries)
    before, after = [0] * entries.start, [0] * (len(shape) - entries.stop)
    order = _axis_order(shape, [kept] + [[*before, *part.stride(), *after] for part in parts])
    return empty(x, [shape[axis] for axis in order]).movedim(tuple(range(len(order))), order)


def _is_one_mask(indices: Indices) -> bool:
    return [index.dtype for index in indices if index is not None] == [torch.bool]


def _row_index(x: Tensor, indices: Indices) -> Tensor | None:
    """Return the index if it is one of integers, for the first axis. That needs no _select."""
    ids = indices[0] if len(indices) == 1 else None
    plain = ids is not None and ids.dtype in INDEX_DTYPES and ids.is_cpu is x.is_cpu
    return ids if plain else None


def index(x: Tensor, indices: Indices) -> Tensor:
    ids = _row_index(x, indices)
    if ids is not None and x.is_contiguous() and ids.is_contiguous():
        out = empty(x, (*ids.shape, *[*x.shape][1:]))
        call("gather", x=x, index=ids, from_end=True, out=out)
        return out
    if _is_one_mask(indices):  # which holds no bad index
        raise DeclinedError(repeats=True)
    axes, ids, _, entries, _ = selection = _select(x, indices)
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
    if (ids := _row_index(x, indices)) is not None:
        write("scatter", x, ids, values, 0, combine, x, from_end=True)
        return x
    axes, ids, shape, entries, _ = _select(x, indices)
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

"""The operators that take an index along one dimension."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from sheaf._native import call
from sheaf.torch._operands import (
    INDEX_DTYPES,
    DeclinedError,
    Operator,
    axis_of,
    empty,
    result,
    vector,
    write,
)

_REDUCTIONS = {"sum": "add", "prod": "mul", "mean": "mean", "amax": "max", "amin": "min"}
_OLD_REDUCTIONS = {None: "assign", "add": "add", "multiply": "mul"}


def index_select(x: Tensor, dim: int, index: Tensor, *, out: Tensor | None = None) -> Tensor:
    ids, shape = vector(index), [*x.shape]
    if not shape and ids.shape == (1,):
        out = result(x, shape, out)
        index_select(x.unsqueeze(0), dim, ids, out=out.unsqueeze(0))
        return out
    if ids.dtype not in INDEX_DTYPES or ids.ndim > 1:
        raise DeclinedError
    axis = axis_of(shape, dim)
    shape[axis] = ids.numel()
    out = result(x, shape, out)
    call("gather", x=x, index=ids, axis=axis, out=out)
    return out


def _write_slices(
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    out: Tensor | None,
    combine: str,
    weights: Tensor | None = None,
    exclude_self: bool | None = None,
) -> Tensor:
    table, updates = (x, source) if x.ndim else (x.unsqueeze(0), source.unsqueeze(0))
    ids, shape = vector(index), [*table.shape]
    axis = axis_of(shape, dim)
    shape[axis : axis + 1] = ids.shape
    if ids.dtype not in INDEX_DTYPES or ids.ndim > 1 or [*updates.shape] != shape:
        raise DeclinedError
    if out is not x:
        out = result(x, x.shape, out)
    into = out if table is x else out.unsqueeze(0)
    write("scatter", table, ids, updates, axis, combine, into, weights, exclude_self)
    return out


def index_add(
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    *,
    alpha: complex = 1,
    out: Tensor | None = None,
) -> Tensor:
    weights = None
    if alpha != 1:
        dtype = source.dtype
        if dtype.is_floating_point and abs(alpha) > torch.finfo(dtype).max:
            raise DeclinedError
        try:
            if dtype.is_floating_point:
                weights = x.new_full((), alpha, dtype=torch.promote_types(dtype, torch.float32))
            else:
                source = source * source.new_full((), alpha)
        except RuntimeError:  # the dtype cannot hold alpha
            raise DeclinedError from None
    return _write_slices(x, dim, index, source, out, "add", weights)


def index_copy(
    x: Tensor, dim: int, index: Tensor, source: Tensor, *, out: Tensor | None = None
) -> Tensor:
    if index.dtype is not torch.int64:
        raise DeclinedError
    return _write_slices(x, dim, index, source, out, "assign")


def index_reduce(
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
    out: Tensor | None = None,
) -> Tensor:
    if reduce not in _REDUCTIONS or reduce == "sum":
        raise DeclinedError
    combine = _REDUCTIONS[reduce]
    return _write_slices(x, dim, index, source, out, combine, exclude_self=not include_self)


def _corner(t: Tensor, shape: Sequence[int]) -> Tensor:
    """Return the leading part of t that has the given shape."""
    lengths = t.shape
    if len(lengths) != len(shape) or any(n > most for n, most in zip(shape, lengths, strict=True)):
        raise DeclinedError
    return t.as_strided(shape, t.stride())


def _elements(x: Tensor, dim: int, index: Tensor) -> tuple[int, Tensor, Tensor | None]:
    """Return the axis, the part of x that an index of elements reaches, and the vector that the
    index was expanded from, if it was. That vector picks whole slices."""
    whole, reach = [*x.shape], [*index.shape]
    if index.dtype not in INDEX_DTYPES or len(reach) != len(whole):
        raise DeclinedError
    axis = axis_of(whole, dim)
    if len(whole) == 1:
        return axis, x, index
    count, reach[axis], strides = reach[axis], whole[axis], index.stride()
    table = x if reach == whole else _corner(x, reach)
    for other, stride in enumerate(strides):
        if other != axis and reach[other] != 1 and (stride or not reach[other]):
            return axis, table, None
    return axis, table, index.as_strided((count,), (strides[axis],))


def gather(
    x: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False, out: Tensor | None = None
) -> Tensor:
    del sparse_grad  # it concerns only autograd
    ids = vector(index)
    axis, table, line = _elements(vector(x), dim, ids)
    out = result(x, index.shape, out)
    into = out if ids is index else out.unsqueeze(0)
    if line is None:
        call("take_along_axis", x=table, index=ids, axis=axis, out=into)
    else:
        call("gather", x=table, index=line, axis=axis, out=into)
    return out


def _write_elements(
    x: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    out: Tensor | None,
    combine: str | None,
    exclude_self: bool | None = None,
) -> Tensor:
    if combine is None:
        raise DeclinedError
    ids = vector(index)
    axis, table, line = _elements(vector(x), dim, ids)
    into, shape = table, ids.shape
    updates = src if src.shape == shape else _corner(vector(src), shape)
    if table is not x and 0 in x.stride() and out is x:  # Sheaf would check only the part in reach
        raise DeclinedError
    if out is not x and table is x:
        into = out = result(x, x.shape, out)
    elif out is not x:
        # Only part of x is in reach, so work on a copy, and leave out alone until that is done.
        copy = empty(x, x.shape).copy_(x)
        _write_elements(copy, dim, index, src, copy, combine, exclude_self)
        if out is None:
            return copy
        call("broadcast_to", x=copy, shape=x.shape, out=result(x, x.shape, out))
        return out
    op, ids = ("put_along_axis", ids) if line is None else ("scatter", line)
    write(op, table, ids, updates, axis, combine, into, None, exclude_self)
    return out


def scatter(
    x: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    *,
    reduce: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    return _write_elements(x, dim, index, src, out, _OLD_REDUCTIONS.get(reduce))


def scatter_add(
    x: Tensor, dim: int, index: Tensor, src: Tensor, *, out: Tensor | None = None
) -> Tensor:
    return _write_elements(x, dim, index, src, out, "add")


def scatter_reduce(
    x: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
    out: Tensor | None = None,
) -> Tensor:
    return _write_elements(x, dim, index, src, out, _REDUCTIONS.get(reduce), not include_self)


def _forms(write: Callable[..., Tensor], overload: str = "") -> dict[str, Operator]:
    """Return the functional, in-place and out forms of a write, which bypass one another."""
    name, suffix = write.__name__, overload and f".{overload}"
    return {
        name + suffix: write,
        f"{name}_{suffix}": lambda x, *args, **kwargs: write(x, *args, out=x, **kwargs),
        f"{name}{suffix}_out" if overload else f"{name}.out": write,
    }


OPERATORS: dict[str, Operator] = {
    "index_select": index_select,
    "index_select.out": index_select,
    "gather": gather,
    "gather.out": gather,
    **_forms(index_add),
    **_forms(index_copy),
    **_forms(index_reduce),
    **_forms(scatter_add),
    **_forms(scatter, "src"),
    **_forms(scatter, "reduce"),
    **_forms(scatter_reduce, "two"),
}

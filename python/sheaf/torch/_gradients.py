"""The gradients of embeddings and bags. Those of the other gathers are scatters."""

import torch
from torch import Tensor

from sheaf._native import call
from sheaf.torch._operands import INDEX_DTYPES, DeclinedError, Operator, empty

_SUM, _MEAN, _MAX = range(3)


def embedding_backward(
    grad: Tensor, index: Tensor, rows: int, padding: int, scale_by_frequency: bool
) -> Tensor:
    if scale_by_frequency:
        raise DeclinedError("Sheaf has no scale_grad_by_freq")
    if index.dtype not in INDEX_DTYPES or not grad.ndim or rows < 0:
        raise DeclinedError
    shape = (rows, grad.shape[-1])
    out, skip = empty(grad, shape), None if padding == -1 else padding
    call("gather_grad", shape=shape, index=index, grad=grad, skip=skip, out=out)
    return out


def bag_backward(
    grad: Tensor,
    index: Tensor,
    offsets: Tensor,
    bag_of_entry: Tensor,
    bag_sizes: Tensor,
    winners: Tensor,
    rows: int,
    scale_by_frequency: bool,
    mode: int,
    sparse: bool,
    weights: Tensor | None,
    padding: int = -1,
) -> Tensor:
    if sparse:
        raise DeclinedError(repeats=True)
    if scale_by_frequency:
        raise DeclinedError("Sheaf has no scale_grad_by_freq")
    bags, width = grad.shape
    shape = (rows, width)
    out = empty(grad, shape)
    if not grad.numel():
        return out.zero_()
    if mode == _MAX:
        # The winner of an empty bag is -1 on CUDA, but 0 on the CPU.
        winners = winners[:bags].masked_fill(bag_sizes[:bags, None] == 0, -1)
        call("take_along_axis_grad", shape=shape, index=winners, grad=grad, skip=-1, out=out)
        return out
    # A forward pass that finds each entry's bag ignores a closing offset. Only the CPU's
    # fastest sums do without.
    if len(offsets) == bags or bag_of_entry.numel():
        offsets = torch.cat([offsets[:bags], offsets.new_full((1,), len(index))])
    call(
        "embedding_bag_grad",
        x=grad.as_strided(shape, (0, 0)),  # of the table, only the shape is read
        index=index,
        offsets=offsets,
        grad=grad,
        mode="mean" if mode == _MEAN else "sum",
        weights=weights,
        skip=None if padding == -1 else padding,
        window=True,
        out=out,
    )
    return out


OPERATORS: dict[str, Operator] = {
    "embedding_dense_backward": embedding_backward,
    "_embedding_bag_backward": bag_backward,
}

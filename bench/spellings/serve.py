"""Lookups in quantised tables: bags of FBGEMM's rows, and rows of ggml's blocks."""

import numpy as np
import torch
from torch import Tensor

from protocol import Workload

from . import ggml
from .work import Operands, Spelling, Work


def bags(w: Workload, make: Operands) -> Work:
    (n, width), (batch, members) = w.x, w.index
    if w.format == "rowwise8":
        operator, dtype, code_bytes = "embedding_bag_byte_rowwise_offsets", torch.float32, width
    else:
        operator, dtype, code_bytes = "embedding_bag_4bit_rowwise_offsets", torch.half, width // 2
    factors = (make.data([n, 2]) / 16).to(dtype).view(torch.uint8)  # each row's scale and bias
    table, by_bag = torch.cat([make.codes([n, code_bytes]), factors], 1), make.index()
    ids, offsets = by_bag.flatten(), make.arange(batch + 1) * members
    tails, shifts = table.view(dtype)[:, -2:], make.tensor(np.array([0, 4], np.uint8))
    fused = getattr(torch.ops.quantized, operator)

    def decode(rows: Tensor) -> Tensor:
        codes, tail = table[:, :code_bytes][rows], tails[rows].float()
        if code_bytes < width:
            codes = ((codes.unsqueeze(-1) >> shifts) & 15).flatten(-2)
        return codes * tail[..., :1] + tail[..., 1:]

    return Work(
        [
            Spelling("decode and sum", lambda: decode(by_bag).sum(1)),
            Spelling(
                "FBGEMM", lambda: fused(table, ids, offsets, False, 0, False, None, None, True)
            ),
            make.compiled("sum", lambda: decode(by_bag).sum(1)),
            make.compiled("unrolled", lambda: sum(decode(by_bag[:, k]) for k in range(members))),
        ]
    )


def rows(w: Workload, make: Operands) -> Work:
    block = ggml.BLOCKS[w.format]
    shape = [w.x[0], w.x[1] // block.elements]
    table, ids, out = make.codes([*shape, block.size]), make.index(), make.data([*w.index, w.x[1]])
    signed, halves = table.view(torch.int8), table.view(torch.half)
    for offset in block.scales:
        halves[..., offset // 2] = make.data(shape) / 64
    by_ggml = ggml.spellings(block, table, ids, out)
    if w.format != "q8_0":
        return Work(by_ggml)
    by_block = out.view(len(ids), -1, block.elements)

    def pick() -> tuple[Tensor, Tensor]:
        picked = signed.index_select(0, ids)
        return picked[..., 2:], picked.view(torch.half)[..., :1].float()

    def copy_and_scale() -> Tensor:
        codes, scales = pick()
        return by_block.copy_(codes).mul_(scales)

    return Work(
        [
            Spelling("copy and mul", copy_and_scale),
            Spelling("mul", lambda: torch.mul(*pick(), out=by_block)),
            make.compiled("mul", lambda: signed[..., 2:][ids] * halves[..., :1][ids].float()),
            *by_ggml,
        ]
    )

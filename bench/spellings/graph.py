"""A layer of a graph network, both ways. CSR and its transpose are made beforehand."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from protocol import Workload

from .work import Operands, Spelling, Work, boundaries, csr, sum_bags

MEAN = 1  # of embedding_bag's modes


def draw_edges(w: Workload, make: Operands) -> tuple[Tensor, Tensor]:
    """Returns the sources and targets of distinct edges, by target and then source."""
    nodes, edges, rng = w.x[0], w.index[0], make.rng
    by_rank, keys = [rng.permutation(nodes) for _ in w.skew], np.empty(0, np.int64)
    while missing := edges - len(keys):
        source, target = (
            order[(nodes * rng.random(missing) ** skew).astype(np.int64)]
            for order, skew in zip(by_rank, w.skew, strict=True)
        )
        keys = np.sort(np.concatenate([keys, target * nodes + source]))
        keys = keys[np.diff(keys, prepend=-1) > 0]
    return make.tensor(keys % nodes), make.tensor(keys // nodes)


def products(
    make: Operands, offsets: Tensor, ids: Tensor, weights: Callable[[], Tensor], *, fixed: bool
) -> list[Spelling]:
    """Returns the ways to multiply by a square matrix, which is kept if its weights are fixed."""
    nodes, out = len(offsets) - 1, make.data(make.w.x)
    kept = csr(offsets, ids, weights(), nodes)

    def matrix() -> Tensor:
        return kept if fixed else csr(offsets, ids, weights(), nodes)

    ways = [
        Spelling("bag", lambda x: sum_bags(x, ids, offsets, weights())),
        Spelling("CSR", lambda x: torch.addmm(out, matrix(), x, beta=0, out=out), repeatable=False),
    ]
    if make.on_cpu:
        ways.append(Spelling("CSR reduce", lambda x: torch.sparse.mm(matrix(), x, "sum")))
    return ways


def layer(w: Workload, make: Operands) -> Work:
    nodes, mean = w.x[0], w.op == "graph_mean"
    (source, target), x, grad = draw_edges(w, make), make.data(w.x), make.data(w.x)
    degrees, by_source = target.bincount(minlength=nodes), source.argsort(stable=True)
    weights = 1 / degrees[target] if mean else make.data(w.index)
    offsets, ids, transposed = boundaries(degrees), source.int(), weights[by_source]

    forward = products(make, offsets, ids, lambda: weights, fixed=mean)
    backward = products(
        make,
        boundaries(source.bincount(minlength=nodes)),
        target[by_source].int(),
        lambda: transposed if mean else weights.index_select(0, by_source),
        fixed=mean,
    )

    def by_atomics() -> list[Tensor]:
        factors = weights.unsqueeze(1)
        return [
            torch.zeros_like(x).index_add_(0, target, x[source] * factors),
            torch.zeros_like(x).index_add_(0, source, grad[target] * factors),
        ]

    if mean:

        def means(x: Tensor) -> Tensor:
            return torch.embedding_bag(x, ids, offsets, False, MEAN, False, None, True)[0]

        steps = [[*forward, Spelling("mean bag", means)], backward]
        return Work([make.compiled("atomics", by_atomics)], steps, lambda f, b: [f(x), b(grad)])

    def dots() -> Tensor:
        return (x[source] * grad[target]).sum(1)

    pattern, long_offsets = csr(offsets, ids, weights.clone(), nodes), offsets.long()
    bag_backward = torch.ops.aten._embedding_bag_per_sample_weights_backward
    to_weights = [
        Spelling("bag backward", lambda: bag_backward(grad, x, source, long_offsets, target, 0)),
        Spelling(
            "sampled_addmm",
            lambda: torch.sparse.sampled_addmm(pattern, grad, x.T, beta=0).values(),
            repeatable=False,
        ),
        make.compiled("dots", dots),
    ]
    return Work(
        [make.compiled("atomics", lambda: [*by_atomics(), dots()])],
        [forward, backward, to_weights],
        lambda f, b, d: [f(x), b(grad), d()],
    )

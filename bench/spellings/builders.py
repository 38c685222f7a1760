"""The ways to do each workload in PyTorch, and in the libraries that share its operands."""

from collections.abc import Callable

from protocol import Workload

from . import calls, graph, moe, serve, train
from .work import Operands, Work

BUILDERS: dict[str, Callable[[Workload, Operands], Work]] = {
    "gather": calls.gather,
    "gather_nd": calls.gather_nd,
    "index_sample": calls.index_sample,
    "embedding_bag": calls.embedding_bag,
    "scatter_add": calls.scatter,
    "scatter_max": calls.scatter,
    "roll": calls.roll,
    "broadcast": calls.broadcast,
    "upload": calls.transfer,
    "download": calls.transfer,
    "train_bags": train.bags,
    "train_rows": train.rows,
    "train_tables": train.tables,
    "graph_mean": graph.layer,
    "graph_weighted": graph.layer,
    "moe": moe.layer,
    "moe_train": moe.layer,
    "serve_bags": serve.bags,
    "serve_rows": serve.rows,
}


def build(w: Workload, device: str, *, compiles: bool) -> Work:
    """Makes w's seeded operands. Unless it compiles, the compiled spellings run eagerly."""
    return BUILDERS[w.read](w, Operands(w, device, compiles))

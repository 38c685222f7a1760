"""Times PyTorch by default, in its deterministic mode, and in that mode with sheaf.torch.

    python timing.py [--device cuda] [--fill] [calls] [scatters] [models]

A time is the median of five batches, each of calls that are queued back to back and then waited
for. Where PyTorch has several ways to write a scatter, the fastest in each mode counts.
The models need PyTorch Geometric.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor

import sheaf
import sheaf.torch

Work = Callable[[], object]

MODES = ("default", "deterministic", "with Sheaf")

# The call, the table's shape, the index's shape and distribution, and the dtype.
SCATTERS = {
    "tokens": ("add", (50257, 768), (8192,), "zipf", torch.float32),
    "moe-decode": ("add", (64, 2048), (512,), "uniform", torch.bfloat16),
    "moe-prefill": ("add", (4096, 2048), (32768,), "uniform", torch.bfloat16),
    "cora": ("add", (2708, 64), (10556,), "uniform", torch.float32),
    "pubmed": ("add", (19717, 128), (88648,), "zipf", torch.float32),
    "recsys": ("add", (4000000, 64), (65536,), "zipf", torch.float32),
    "forces": ("add", (4096, 3), (100000,), "uniform", torch.float32),
    "degrees": ("add", (169343,), (1166243,), "uniform", torch.float32),
    "pooling": ("add", (256, 128), (8192,), "sorted", torch.float32),
    "pillars": ("max", (12000, 64), (120000,), "uniform", torch.float32),
    "positions": ("embedding", (512, 768), (16384,), "uniform", torch.float32),
    "token-types": ("embedding", (2, 768), (16384,), "uniform", torch.float32),
    "swin-bias": ("embedding", (169, 12), (2401,), "uniform", torch.float32),
    "router": ("columns", (4096, 128), (4096, 8), "uniform", torch.float32),
}

# The nodes, the edges and the distribution of their targets.
GRAPHS = {"pubmed": (19717, 88648, "zipf"), "arxiv": (169343, 1166243, "uniform")}


@contextmanager
def mode(name: str) -> Iterator[None]:
    torch.use_deterministic_algorithms(name != "default")
    with sheaf.torch.enable() if name == "with Sheaf" else nullcontext():
        yield
    torch.use_deterministic_algorithms(False)


def microseconds(work: Work, device: str) -> float:
    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        torch.get_device_module(device).synchronize()
        return (time.perf_counter() - start) / calls

    batch(3)
    calls = max(2, round(0.03 / batch(3)))
    return 1e6 * statistics.median(batch(calls) for _ in range(5))


def in_each_mode(work: Work, device: str) -> list[float]:
    times = []
    for name in MODES:
        with mode(name):
            times.append(microseconds(work, device))
    return times


def row(*cells: object) -> None:
    texts = [f"{cell:,.1f}" if isinstance(cell, float) else str(cell) for cell in cells]
    print("|", " | ".join(texts), "|", flush=True)


def draw(bound: int, shape: tuple[int, ...], distribution: str) -> Tensor:
    if distribution == "zipf":
        ranks = torch.multinomial(1 / torch.arange(1.0, bound + 1), shape[0], replacement=True)
        return torch.randperm(bound)[ranks]
    index = torch.randint(bound, shape)
    return index.sort().values if distribution == "sorted" else index


def time_calls(device: str) -> None:
    x, u = torch.zeros(2, 8, 16, device=device)
    i = torch.arange(8, device=device)
    expanded = i[:, None].expand(8, 16)
    row("µs", *MODES)
    for name, work in {
        "index_select": lambda: x.index_select(0, i),
        "x[i]": lambda: x[i],
        "index_add_": lambda: x.index_add_(0, i, u),
        "scatter_add_": lambda: x.scatter_add_(0, expanded, u),
    }.items():
        row(name, *in_each_mode(work, device))
    for name, work in {
        "sheaf.gather": lambda: sheaf.gather(x, i),
        "sheaf.scatter, in place": lambda: sheaf.scatter(x, i, u, combine="add", out=x),
    }.items():
        row(name, "", "", microseconds(work, device))


def spellings(name: str, device: str) -> list[Work]:
    call, shape, entries, distribution, dtype = SCATTERS[name]
    x = torch.zeros(shape, dtype=dtype, device=device)
    i = draw(shape[call == "columns"], entries, distribution).to(device)
    u = torch.randn(entries + shape[len(entries) :], dtype=dtype, device=device)
    expanded = i if i.shape == u.shape else i[:, None].expand_as(u)
    match call:
        case "add":
            return [lambda: x.index_add_(0, i, u), lambda: x.scatter_add_(0, expanded, u)]
        case "max":
            return [lambda: x.scatter_reduce_(0, expanded, u, "amax")]
        case "embedding":
            backward = torch.ops.aten.embedding_dense_backward.default
            return [
                lambda: backward(u, i, shape[0], -1, False),
                lambda: x.zero_().index_add_(0, i, u),
            ]
    return [lambda: x.zero_().scatter_add_(1, i, u)]


def time_scatters(device: str) -> None:
    row("µs", *MODES)
    rows = []
    for name in SCATTERS:
        times = [in_each_mode(work, device) for work in spellings(name, device)]
        rows.append([min(column) for column in zip(*times, strict=True)])
        row(name, *rows[-1])
    row("geometric mean", *map(statistics.geometric_mean, zip(*rows, strict=True)))


def training(model_name: str, graph: str, device: str) -> tuple[Work, list[Tensor]]:
    """Return a step, which is the same for the same arguments, and the weights that it trains."""
    from torch_geometric.nn import models  # noqa: PLC0415

    torch.manual_seed(0)
    nodes, edges, distribution = GRAPHS[graph]
    ends = torch.stack([draw(nodes, (edges,), d) for d in ("uniform", distribution)]).to(device)
    x, labels = torch.randn(nodes, 128, device=device), torch.randint(40, (nodes,), device=device)
    model = getattr(models, model_name)(128, 128, num_layers=3, out_channels=40).to(device)
    optimizer = torch.optim.Adam(model.parameters())

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x, ends), labels).backward()
        optimizer.step()

    return step, list(model.parameters())


def repeats(model: str, graph: str, device: str) -> bool:
    """Report whether two trainings of ten steps end with the same bits."""
    ends = []
    for _ in range(2):
        step, weights = training(model, graph, device)
        for _ in range(10):
            step()
        ends.append(torch.cat([w.detach().flatten() for w in weights]).view(torch.int32))
    return bool(torch.equal(*ends))


def time_models(device: str) -> None:
    row("ms a step", *MODES, "repeats by default", "repeats with Sheaf alone")
    for model in "GCN", "GraphSAGE", "GAT":
        for graph in GRAPHS:
            times = in_each_mode(training(model, graph, device)[0], device)
            with sheaf.torch.enable():
                ours = repeats(model, graph, device)
            cells = [f"{t / 1000:.2f}" for t in times]
            row(f"{model}, {graph}", *cells, repeats(model, graph, device), ours)


def main() -> None:
    parts = {"calls": time_calls, "scatters": time_scatters, "models": time_models}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--fill", action="store_true", help="leave fill_uninitialized_memory on")
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; all by default")
    args = parser.parse_args()
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # the deterministic mode needs it
    torch.utils.deterministic.fill_uninitialized_memory = args.fill
    torch.manual_seed(0)
    card = torch.cuda.get_device_name() if args.device == "cuda" else args.device
    print(f"PyTorch {torch.__version__} on {card}")
    for part in args.parts or parts:
        parts[part](args.device)
    print("left to PyTorch:", sheaf.torch.counts()["torch"])


if __name__ == "__main__":
    main()

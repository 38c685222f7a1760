"""The results of one comparison, and the ratios that follow from them."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

SHEAF = "sheaf"
GO_LOOP = "go_loop"
TORCH = "torch"
COMPILED = "torch_compiled"
DETERMINISTIC = "torch_deterministic"
NUMPY = "numpy"
ONNX_RUNTIME = "onnxruntime"
JAX = "jax"
GGML = "ggml"
PEERS = (TORCH, COMPILED, NUMPY, ONNX_RUNTIME, JAX, GGML)  # those that a ratio is taken against
TITLES = {
    SHEAF: "Sheaf",
    TORCH: "PyTorch",
    COMPILED: "torch.compile",
    NUMPY: "NumPy",
    ONNX_RUNTIME: "ONNX Runtime",
    JAX: "JAX",
    GGML: "ggml",
    DETERMINISTIC: "PyTorch, deterministic",
    GO_LOOP: "Go loop",
}
SETS = {  # as `sheaf bench --set` names them
    "large": "Large calls",
    "everyday": "Everyday calls",
    "prepared": "Prepared scatters",
    "jobs": "Whole jobs",
    "serve": "Quantised serving",
}
OTHER = "other"  # the group of the tiny calls and the transfers, which count in no mean


@dataclass
class Row:
    """One workload's times in microseconds, by contestant, and who failed at it and why."""

    name: str
    times: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    copy_share: float | None = None
    group: str = "large"  # one of SETS, or OTHER
    spellings: dict[str, str] = field(default_factory=dict)  # each peer's fastest

    def ratio(self, rivals: Sequence[str] = PEERS) -> float | None:
        """Returns the fastest rival's time over Sheaf's, if both were timed."""
        times = [self.times[r] for r in rivals if r in self.times]
        return min(times) / self.times[SHEAF] if times and SHEAF in self.times else None


@dataclass(frozen=True)
class Summary:
    """The ratios of a set of workloads against some rivals."""

    count: int
    mean: float  # geometric
    worst: float
    worst_name: str
    losses: int


@dataclass
class Results:
    """A whole run."""

    device: str
    hardware: str
    threads: int
    copy_gb_per_s: float
    date: str
    versions: dict[str, str]
    rows: list[Row] = field(default_factory=list)
    timing_ms: int = 210  # about how long each timing took

    @property
    def machine(self) -> str:
        """The hardware, as a table or a chart names it."""
        if self.device.startswith("cpu"):
            return f"{self.hardware}, {self.threads} threads"
        return self.hardware

    def group(self, name: str) -> list[Row]:
        """Lists the rows of a set."""
        return [row for row in self.rows if row.group == name]

    def summary(self, group: str, rivals: Sequence[str] = PEERS) -> Summary | None:
        """Sums up the workloads of a set that Sheaf and one of the rivals were timed on."""
        ratios = {r.name: ratio for r in self.group(group) if (ratio := r.ratio(rivals))}
        if not ratios:
            return None
        worst = min(ratios, key=ratios.__getitem__)
        mean = statistics.geometric_mean(ratios.values())
        return Summary(len(ratios), mean, ratios[worst], worst, sum(r < 1 for r in ratios.values()))

    def dump(self) -> str:
        """Returns the results as JSON."""
        return json.dumps(asdict(self), indent=1) + "\n"

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads what dump wrote."""
        fields = json.loads(path.read_text(encoding="utf-8"))
        return cls(**{**fields, "rows": [Row(**row) for row in fields["rows"]]})


def columns(rows: Sequence[Row]) -> list[str]:
    """Lists the contestants that took part in some rows."""
    return [c for c in TITLES if any(c in r.times or c in r.failures for r in rows)]

"""Publishes a run in docs/results, and rewrites the tables that quote that folder."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import report
from results import DETERMINISTIC, SETS, Results

ROOT = Path(__file__).resolve().parent.parent
MACHINES = {"two-cores": "Two cores", "sixteen-cores": "Sixteen cores", "gpu": "GPU"}


def merge(runs: Sequence[Results]) -> Results:
    """Joins runs of different workloads, which one build made on one kind of machine."""
    first = runs[0]
    if len({(run.machine, run.versions["Sheaf"], run.timing_ms) for run in runs}) > 1:
        sys.exit("the runs differ in their machine, their build of Sheaf or their timing")
    first.rows = [row for run in runs for row in run.rows]
    names = [row.name for row in first.rows]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        sys.exit(f"more than one run has {', '.join(repeated)}")
    return first


def overview(runs: Sequence[Results]) -> str:
    """Returns the README's table: each set's geometric mean, with its worst ratio."""
    rows, notes = [], []
    for run in runs:
        summaries = [run.summary(group) for group in SETS]
        cells = [f"**{s.mean:.2f}** ({s.worst:.2f})" if s else "" for s in summaries]
        rows.append([run.machine, *cells])
        strict = [
            f"{s.mean:.1f} for {title.lower()}"
            for group, title in SETS.items()
            if (s := run.summary(group, [DETERMINISTIC]))
        ]
        if strict:
            against = "Against PyTorch's deterministic mode, on the work that the mode changes,"
            notes.append(f"{against} the means on the {run.machine} are\n{', '.join(strict)}.")
    return "\n\n".join([report.table(["Machine", *SETS.values()], rows), *notes])


def sections(runs: dict[str, Results]) -> str:
    """Returns the results section of docs/performance.md."""
    return "\n\n".join(
        f"### {MACHINES[name]}\n\n{report.provenance(run)}\n\n{report.headline(run)}\n\n"
        f"[Every row, and a chart](results/{name}.md)"
        for name, run in runs.items()
    )


def rewrite(page: Path, block: str) -> None:
    """Replaces what lies between the page's two markers."""
    begin, end = "<!-- speed -->\n", "<!-- /speed -->"
    before, _, rest = page.read_text(encoding="utf-8").partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        sys.exit(f"{page} lacks the lines {begin.strip()} and {end}")
    page.write_text(f"{before}{begin}\n{block}\n\n{end}{after}", encoding="utf-8")


def publish(root: Path, new: dict[str, Results]) -> None:
    """Stores the new runs by machine, and writes every page from the stored ones."""
    paths = {name: root / "docs" / "results" / f"{name}.json" for name in MACHINES}
    runs = {
        name: new.get(name) or Results.load(path)
        for name, path in paths.items()
        if name in new or path.exists()
    }
    for name, run in runs.items():
        report.write(run, paths[name])
    rewrite(root / "docs" / "performance.md", sections(runs))
    rewrite(root / "README.md", overview(list(runs.values())))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("machine", choices=MACHINES)
    parser.add_argument("results", type=Path, nargs="+", help="the JSON that make bench wrote")
    args = parser.parse_args()
    publish(ROOT, {args.machine: merge([Results.load(path) for path in args.results])})

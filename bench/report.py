"""Writes a run as Markdown tables and, as a script, publishes it in the docs."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from chart import chart
from results import DETERMINISTIC, GO_LOOP, PEERS, TITLES, Results, Row

PAGE = Path(__file__).resolve().parent.parent / "docs" / "performance.md"
RIVALS = {
    "The fastest peer": PEERS,
    "PyTorch": ["torch"],
    "PyTorch's deterministic mode": [DETERMINISTIC],
    "The Go loop": [GO_LOOP],
}


def micros(time: float) -> str:
    """Returns a time with at least three significant digits."""
    return f"{time:,.0f}" if time >= 100 else f"{time:#.3g}".rstrip(".")  # noqa: PLR2004


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [head, ["---", *["---:"] * (len(head) - 1)], *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def cells(row: Row, columns: Sequence[str]) -> list[str]:
    ratio = row.ratio()
    return [
        row.name,
        f"**{ratio:.2f}**" if ratio else "",
        *(
            micros(row.times[c]) if c in row.times else "failed" if c in row.failures else ""
            for c in columns
        ),
        f"{row.copy_share:.0%}" if row.copy_share and row.large else "",
    ]


def headline(results: Results) -> str:
    """Returns the table of geometric means."""
    rows = [
        [title, str(s.count), f"**{s.mean:.2f}**", f"{s.worst:.2f} ({s.worst_name})", str(s.losses)]
        for title, rivals in RIVALS.items()
        if (s := results.summary(rivals))
    ]
    head = ["Against", "Large workloads", "Geometric mean", "Worst", "Losses"]
    return table(head, rows) if rows else ""


def markdown(results: Results) -> str:
    columns = results.columns()
    versions = ", ".join(f"{name} {version}" for name, version in results.versions.items())
    head = ["Workload", "Ratio", *(f"{TITLES[c]} µs" for c in columns), "Of copy rate"]
    failures = [
        f"- {TITLES[column]} failed at {row.name}: {reason}"
        for row in results.rows
        for column, reason in row.failures.items()
    ]
    parts = [
        f"{results.machine} (`{results.device}`), copying at {results.copy_gb_per_s:,.0f} GB/s.\n"
        f"Measured on {results.date} with {versions}.",
        headline(results),
        table(head, [cells(row, columns) for row in results.rows]),
        "\n".join(failures),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def write(results: Results, path: Path) -> None:
    """Writes the results to path, and the table and the chart beside it."""
    path.write_text(results.dump(), encoding="utf-8")
    path.with_suffix(".md").write_text(markdown(results), encoding="utf-8")
    if svg := chart(results):
        path.with_suffix(".svg").write_text(svg, encoding="utf-8")
    else:
        path.with_suffix(".svg").unlink(missing_ok=True)


def publish(results: Results, page: Path, name: str) -> None:
    """Puts the chart and the tables between the page's markers for name."""
    text, begin, end = page.read_text(encoding="utf-8"), f"<!-- {name} -->\n", f"<!-- /{name} -->"
    before, found, rest = text.partition(begin)
    svg = chart(results)
    if not found or end not in rest:
        sys.exit(f"{page} lacks the lines {begin.strip()} and {end}")
    if svg is None:
        sys.exit("the results have no large workload with a ratio")
    folder = page.parent / "results"
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.json").write_text(results.dump(), encoding="utf-8")
    (folder / f"{name}.svg").write_text(svg, encoding="utf-8")
    block = f"\n{markdown(results)}\n![The ratios as a chart](results/{name}.svg)\n\n"
    page.write_text(before + begin + block + rest[rest.index(end) :], encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Publishes a run in docs/performance.md.")
    parser.add_argument("results", type=Path, help="the JSON that make bench wrote")
    parser.add_argument("name", help="the section's marker, such as gpu")
    args = parser.parse_args()
    publish(Results.load(args.results), PAGE, args.name)

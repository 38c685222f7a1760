"""Writes a run as Markdown tables."""

from collections.abc import Sequence
from pathlib import Path

from chart import chart
from results import DETERMINISTIC, OTHER, SETS, TITLES, Results, Row, columns


def micros(time: float) -> str:
    """Returns a time with at least three significant digits."""
    return f"{time:,.0f}" if time >= 100 else f"{time:#.3g}".rstrip(".")  # noqa: PLR2004


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Returns a table without its empty columns."""
    kept = [n for n in range(len(head)) if any(row[n] for row in rows)]
    lines = [head, ["---", *["---:"] * (len(head) - 1)], *rows]
    return "\n".join(f"| {' | '.join(cells[n] for n in kept)} |" for cells in lines if rows)


def cells(row: Row, contestants: Sequence[str]) -> list[str]:
    ratio = row.ratio()
    return [
        row.name,
        f"**{ratio:.2f}**" if ratio else "",
        *(
            micros(row.times[c]) if c in row.times else "failed" if c in row.failures else ""
            for c in contestants
        ),
        f"{row.copy_share:.0%}" if row.copy_share and row.group != OTHER else "",
    ]


def provenance(results: Results) -> str:
    """Says on what, when and with which builds a run was made."""
    versions = ", ".join(f"{name} {version}" for name, version in results.versions.items())
    return (
        f"{results.machine} (`{results.device}`), copying at {results.copy_gb_per_s:,.0f} GB/s.\n"
        f"Measured on {results.date}, in timings of {results.timing_ms} ms, with {versions}."
    )


def headline(results: Results) -> str:
    """Returns the table of each set's geometric mean."""
    rows = []
    for group, title in SETS.items():
        if s := results.summary(group):
            tried, strict = len(results.group(group)), results.summary(group, [DETERMINISTIC])
            rows.append(
                [
                    title,
                    str(tried) if s.count == tried else f"{s.count} of {tried}",
                    f"**{s.mean:.2f}**",
                    f"{s.worst:.2f} ({s.worst_name})",
                    str(s.losses),
                    f"{strict.mean:.2f} on {strict.count}" if strict else "",
                ]
            )
    head = ["Set", "Workloads", "Geometric mean", "Worst", "Losses", "Over the deterministic mode"]
    return table(head, rows)


def markdown(results: Results, chart_file: str) -> str:
    """Returns the page that has every row."""
    parts = [f"# {results.machine}", provenance(results), headline(results)]
    if any(map(results.summary, SETS)):
        parts.append(f"![The ratios as a chart]({chart_file})")
    for group, title in {**SETS, OTHER: "Tiny calls and transfers"}.items():
        if rows := results.group(group):
            contestants = columns(rows)
            head = ["Workload", "Ratio", *(f"{TITLES[c]} µs" for c in contestants), "Of copy rate"]
            parts += [f"## {title}", table(head, [cells(row, contestants) for row in rows])]
    failures = [
        f"- {TITLES[column]} at {row.name}: {reason}"
        for row in results.rows
        for column, reason in row.failures.items()
    ]
    if failures:
        note = "A peer that also has a time got it by another spelling."
        parts += ["## Failures", note, "\n".join(failures)]
    return "\n\n".join(filter(None, parts)) + "\n"


def write(results: Results, path: Path) -> None:
    """Writes the results to path, and the tables and the chart beside it."""
    draft, picture = path.with_suffix(".part"), path.with_suffix(".svg")
    draft.write_text(results.dump(), encoding="utf-8")
    draft.replace(path)  # a run that is cut short keeps its earlier rows
    path.with_suffix(".md").write_text(markdown(results, picture.name), encoding="utf-8")
    if svg := chart(results):
        picture.write_text(svg, encoding="utf-8")
    else:
        picture.unlink(missing_ok=True)

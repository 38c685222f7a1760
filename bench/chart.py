"""Draws a run as an SVG chart: a bar for each large workload's ratio, on a logarithmic scale."""

import math
from html import escape

from results import PEERS, TITLES, Results

WIDTH, LEFT, RIGHT = 760, 215, 700  # the bars lie between LEFT and RIGHT
TOP, BOTTOM, ROW, BAR = 92, 16, 19, 13
MARGIN = 16
STYLE = """
text { font: 12px "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.title { font-size: 17px; font-weight: 600 }
.value { stroke: #ffffff; stroke-width: 4px; paint-order: stroke }
.quiet { fill: #59636e }
.paper { fill: #ffffff }
.grid { stroke: #d1d9e0 }
.level { stroke: #1f2328 }
.win { fill: #2f74c0 }
.loss { fill: #d1571a }
"""


def text(x: float, y: float, words: str, anchor: str = "start", style: str = "plain") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} class="{style}">{escape(words)}</text>'


def rect(x: float, y: float, width: float, height: float, style: str) -> str:
    size = f'width="{width:.1f}" height="{height:.1f}"'
    return f'<rect x="{x:.1f}" y="{y:.1f}" {size} rx="2" class="{style}"/>'


def rule(x: float, bottom: float, style: str) -> str:
    return f'<line x1="{x:.1f}" x2="{x:.1f}" y1="{TOP - 4}" y2="{bottom}" class="{style}"/>'


def chart(results: Results) -> str | None:
    """Returns the chart, or None if no large workload has a ratio."""
    summary = results.summary()
    if summary is None:
        return None
    bars = sorted(((r.ratio() or 0, r.name) for r in results.rows if r.large), reverse=True)
    low = min(0, math.floor(math.log2(summary.worst)))
    high = max(1, math.ceil(math.log2(bars[0][0])))
    bottom = TOP + ROW * len(bars)

    def at(ratio: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log2(ratio) - low) / (high - low)

    peers = ", ".join(TITLES[c] for c in results.columns() if c in PEERS)
    title = f"Sheaf's speed over the fastest of {peers}"
    mean = f"geometric mean {summary.mean:.2f}× over {summary.count} workloads"
    parts = [
        f"<title>{escape(title)}</title><style>{STYLE}</style>",
        rect(0, 0, WIDTH, bottom + BOTTOM, "paper"),
        text(MARGIN, 30, title, style="title"),
        text(MARGIN, 51, f"{results.machine}: {mean}", style="quiet"),
    ]
    for tick in (2.0**power for power in range(low, high + 1)):
        parts.append(rule(at(tick), bottom, "grid"))
        parts.append(text(at(tick), TOP - 10, f"{tick:g}×", "middle", "quiet"))
    for n, (ratio, name) in enumerate(bars):
        top, baseline = TOP + ROW * n + (ROW - BAR) / 2, TOP + ROW * n + BAR + 1
        start, end = sorted((at(1), at(ratio or 1)))
        parts.append(text(LEFT - 10, baseline, name, "end"))
        parts.append(rect(start, top, end - start, BAR, "win" if ratio >= 1 else "loss"))
        parts.append(text(end + 5, baseline, f"{ratio:.2f}" if ratio else "failed", style="value"))
    parts.append(rule(at(1), bottom, "level"))
    size = f'width="{WIDTH}" height="{bottom + BOTTOM}" viewBox="0 0 {WIDTH} {bottom + BOTTOM}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size}>'
    return "\n".join([head, *parts, "</svg>\n"])

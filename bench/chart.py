"""Draws a run as an SVG chart: a bar for each workload's ratio, on a logarithmic scale."""

import itertools
import math
from html import escape

from results import SETS, Results

WIDTH, LEFT, RIGHT = 820, 275, 760  # the bars lie between LEFT and RIGHT
TOP, BOTTOM, ROW, BAR = 92, 16, 19, 13
MARGIN = 16
STYLE = """
text { font: 12px "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.title { font-size: 17px; font-weight: 600 }
.set { font-weight: 600 }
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
    """Returns the chart, or None if no set has a ratio."""
    summaries = {group: s for group in SETS if (s := results.summary(group))}
    if not summaries:
        return None
    bars = {
        group: sorted(((r.ratio() or 0, r.name) for r in results.group(group)), reverse=True)
        for group in summaries
    }
    low = min(0, *(math.floor(math.log2(s.worst)) for s in summaries.values()))
    high = max(1, *(math.ceil(math.log2(ratios[0][0])) for ratios in bars.values()))
    bottom = TOP + ROW * sum(1 + len(ratios) for ratios in bars.values())

    def at(ratio: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log2(ratio) - low) / (high - low)

    title = "Sheaf's speed over the fastest peer"
    parts = [
        f"<title>{escape(title)}</title><style>{STYLE}</style>",
        rect(0, 0, WIDTH, bottom + BOTTOM, "paper"),
        text(MARGIN, 30, title, style="title"),
        text(MARGIN, 51, results.machine, style="quiet"),
    ]
    for tick in (2.0**power for power in range(low, high + 1)):
        parts.append(rule(at(tick), bottom, "grid"))
        parts.append(text(at(tick), TOP - 10, f"{tick:g}×", "middle", "quiet"))
    tops = itertools.count(TOP, ROW)
    for group, summary in summaries.items():
        heading = f"{SETS[group]}: geometric mean {summary.mean:.2f}×"
        parts.append(text(MARGIN, next(tops) + BAR + 1, heading, style="set"))
        for ratio, name in bars[group]:
            top, label = next(tops), f"{ratio:.2f}" if ratio else "failed"
            start, end = sorted((at(1), at(ratio or 1)))
            style = "win" if ratio >= 1 else "loss"
            parts.append(text(LEFT - 10, top + BAR + 1, name, "end"))
            parts.append(rect(start, top + (ROW - BAR) / 2, end - start, BAR, style))
            parts.append(text(end + 5, top + BAR + 1, label, style="value"))
    parts.append(rule(at(1), bottom, "level"))
    size = f'width="{WIDTH}" height="{bottom + BOTTOM}" viewBox="0 0 {WIDTH} {bottom + BOTTOM}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size}>'
    return "\n".join([head, *parts, "</svg>\n"])

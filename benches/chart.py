"""Draws the main ratios of docs/reference/performance.md, so that chart and table agree.

python3 benches/chart.py > docs/reference/performance.svg
"""

import math
import re
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).parent.parent / "docs/reference/performance.md"

# For each heading, the patterns of the rows to draw. A row's label is "work (peer)".
GROUPS = {
    "Launching, compiling and loading": [
        r"(Launch and sync|Per launch in a stream of 100,000) \((PoCL|Intel OpenCL)\)",
        r"Cold compile of .*",
        r"OpenCL C source to first result, cold .*",
        r"Warm load of 2 GiB of tensors .*",
    ],
    "Kernels and models": [
        r"OpenCL C: .*",
        r"OpenCL C, geometric mean .*",
        r"Matrix product in C, .*",
        r".* (F16|Q\w+), (generation|prompt) \(.*",
        r"ONNX.*, (two threads|start to output) .*",
        r".* bundle, (one image|decode a token|start to output) .*",
    ],
    "Against the machine's limits": [
        r".*, weights read .*",
        r"Cold load of 2 GiB of tensors .*",
        r"Replay of 1,000 kernels, each .*",
        r"Allocate and free 256 B .*",
        r"Signal round trip, two queues .*",
    ],
}

DECADES = range(-2, 4)
WIDTH, LEFT, DECADE, LINE, TOP = 940, 420, 92, 24, 56


class Bar(NamedTuple):
    """`speed` is a multiple of the peer's."""

    label: str
    speed: float


def speed_in(cell: str) -> float:
    """Returns the speed ratio in a table cell. A ratio of costs is inverted."""
    number = float(re.findall(r"[\d.]+", cell)[0])
    return 1 / number if "cost" in cell else number


def find_bars(page: str, patterns: list[str]) -> list[Bar]:
    lines = ([cell.strip() for cell in line.split("|")[1:-1]] for line in page.splitlines())
    rows = [cells for cells in lines if len(cells) == 5]
    ratios = {f"{work} ({peer.partition(':')[0]})": ratio for work, _, peer, ratio, _ in rows}
    chosen = [label for pattern in patterns for label in ratios if re.fullmatch(pattern, label)]
    return [Bar(label, speed_in(ratios[label])) for label in chosen]


def x_of(speed: float) -> float:
    return round(LEFT + DECADE * (math.log10(speed) - DECADES[0]), 1)


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}"{style and " " + style}>{escape(words)}</text>'


def draw_bar(y: int, bar: Bar) -> Iterator[str]:
    start, end = sorted([x_of(1), x_of(bar.speed)])
    colour = "#2b6cb0" if bar.speed >= 1 else "#c05621"
    yield text(LEFT - 12, y + 4, bar.label, 'text-anchor="end"')
    yield f'<path d="M{start} {y}H{end}" stroke="{colour}" stroke-width="14"/>'
    yield text(end + 6, y + 4, f"{float(f'{bar.speed:.3g}'):g}×")


def draw(page: str) -> Iterator[str]:
    groups = {heading: find_bars(page, patterns) for heading, patterns in GROUPS.items()}
    bottom = TOP + LINE * sum(len(bars) + 1 for bars in groups.values())
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 24}" '
        'font-family="sans-serif" font-size="13" fill="#111">'
    )
    yield '<rect width="100%" height="100%" fill="#fff"/>'
    title = "libtgrt's speed as a multiple of the peer's, on a log scale. Orange is slower."
    yield text(WIDTH / 2, 24, title, 'text-anchor="middle"')
    for speed in (10.0**decade for decade in DECADES):
        colour = "#777" if speed == 1 else "#ddd"
        yield f'<path d="M{x_of(speed)} {TOP - 12}V{bottom - 8}" stroke="{colour}"/>'
        yield text(x_of(speed), bottom + 10, f"{speed:,g}×", 'text-anchor="middle" fill="#555"')
    y = TOP
    for heading, bars in groups.items():
        yield text(LEFT - 12, y + 4, heading, 'text-anchor="end" font-weight="bold"')
        for bar in bars:
            y += LINE
            yield from draw_bar(y, bar)
        y += LINE
    yield "</svg>"


if __name__ == "__main__":
    print(*draw(PAGE.read_text()), sep="\n")

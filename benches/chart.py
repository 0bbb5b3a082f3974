"""Draws the main ratios of docs/performance.md, so that the chart cannot disagree with the table.

python3 benches/chart.py > docs/performance.svg
"""

import math
import re
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).parent.parent / "docs/performance.md"

# Under each heading, the work and the peer of the rows to draw.
GROUPS = {
    "Against other software": [
        ("Replay of 1,000 kernels, each", "tinygrad JIT"),
        ("Launch and sync", "PoCL"),
        ("Per launch in a stream of 100,000", "PoCL"),
        ("ResNet-18 bundle, start to output", "tinygrad"),
        ("Warm load of 2 GiB of tensors", "safetensors"),
        ("Cold compile of 20 kernels in one call", "20 of clang"),
        ("Cold compile of a small C kernel, after the first", "clang"),
        ("OpenCL C with no barriers, geometric mean", "PoCL"),
        ("GPT-2 decode, fp32", "llama.cpp"),
    ],
    "Against the machine's limits": [
        ("GPT-2 decode, weights read", "memory read"),
        ("Cold load of 2 GiB of tensors", "fio"),
        ("Replay of 1,000 kernels, each", "indirect call"),
        ("Allocate and free 256 B", "malloc"),
        ("Signal round trip, two queues", "two spinning cores"),
    ],
}

DECADES = range(-1, 5)
WIDTH, LEFT, DECADE, LINE, TOP = 940, 420, 92, 24, 56


class Bar(NamedTuple):
    """Speeds are multiples of the peer's."""

    speed: float
    target: float


def speed_in(cell: str) -> float:
    """A cost is the inverse of a speed."""
    number = float(re.findall(r"[\d.]+", cell)[0])
    return 1 / number if "cost" in cell or "≤" in cell else number


def find_bar(page: str, work: str, peer: str) -> Bar:
    for line in page.splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if len(cells) == 5 and cells[0] == work and cells[2].startswith(f"{peer}:"):
            return Bar(speed_in(cells[3]), speed_in(cells[4]))
    raise SystemExit(f"{PAGE.name} has no row for {work!r} against {peer}")


def place(speed: float) -> float:
    return round(LEFT + DECADE * (math.log10(speed) - DECADES[0]), 1)


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}"{style and " " + style}>{escape(words)}</text>'


def draw_bar(y: int, label: str, bar: Bar) -> Iterator[str]:
    start, end = sorted([place(1), place(bar.speed)])
    colour = "#2b6cb0" if bar.speed >= bar.target else "#c05621"
    yield text(LEFT - 12, y + 4, label, 'text-anchor="end"')
    yield f'<path d="M{start} {y}H{end}" stroke="{colour}" stroke-width="14"/>'
    yield f'<path d="M{place(bar.target)} {y - 10}v20" stroke="#111" stroke-width="2"/>'
    yield text(max(end, place(bar.target)) + 6, y + 4, f"{float(f'{bar.speed:.3g}'):g}×")


def draw(page: str) -> Iterator[str]:
    bottom = TOP + LINE * sum(len(rows) + 1 for rows in GROUPS.values())
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 24}" '
        'font-family="sans-serif" font-size="13" fill="#111">'
    )
    yield '<rect width="100%" height="100%" fill="#fff"/>'
    title = (
        "Speed as a multiple of the peer's, on a log scale. A tick is the target; orange misses it."
    )
    yield text(WIDTH / 2, 24, title, 'text-anchor="middle"')
    for speed in (10.0**decade for decade in DECADES):
        colour = "#777" if speed == 1 else "#ddd"
        yield f'<path d="M{place(speed)} {TOP - 12}V{bottom - 8}" stroke="{colour}"/>'
        yield text(place(speed), bottom + 10, f"{speed:,g}×", 'text-anchor="middle" fill="#555"')
    y = TOP
    for heading, rows in GROUPS.items():
        yield text(LEFT - 12, y + 4, heading, 'text-anchor="end" font-weight="bold"')
        for work, peer in rows:
            y += LINE
            yield from draw_bar(y, f"{work} ({peer})", find_bar(page, work, peer))
        y += LINE
    yield "</svg>"


if __name__ == "__main__":
    print(*draw(PAGE.read_text()), sep="\n")

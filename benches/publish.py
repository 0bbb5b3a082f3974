"""Puts the last results of `make bench` into the performance page, its chart and README.md.

published.json keeps each section's published results, so only the sections that were run again
change. Each table replaces what is between `<!-- bench: NAME -->` and the next `<!-- end -->`.
"""

import json
import re
from pathlib import Path
from typing import Any

import chart
from measurement import RESULTS, Peer, Row
from run import ON_REQUEST, SECTIONS

README = Path("README.md")
PUBLISHED = Path("benches/published.json")
KERNEL = "OpenCL C: "
# The README's rows. It also shows the best and the worst of the OpenCL C kernels.
HEADLINES = [
    "Launch and sync",
    "Per launch in a stream of 100,000",
    "Replay of 1,000 kernels, each",
    "Cold compile of a small C kernel, after the first",
    "Warm load of 2 GiB of tensors",
    "Matrix product in C, fp32",
    "SmolLM2 Q4_K_M, generation",
    "SmolLM2 Q4_K_M, prompt",
    "1.2B Q4_K_M, generation",
    "1.2B Q4_K_M, prompt",
    "ONNX MiniLM 1×128, two threads",
    "ONNX ResNet-50, two threads",
    "OpenCL C, geometric mean without the two best",
]


def replace(path: Path, **parts: list[str]) -> None:
    text = path.read_text()
    for name, lines in parts.items():
        before, start, rest = text.partition(f"<!-- bench: {name} -->\n")
        _, end, after = rest.partition("<!-- end -->")
        if not end:
            raise SystemExit(f"{path} has no part named {name}")
        text = before + start + "\n".join(["", *lines, "", ""]) + end + after
    path.write_text(text)


def headlines(rows: list[Row]) -> list[str]:
    first = {row.work: row for row in reversed(rows)}
    kernels = [row for row in rows if row.work.startswith(KERNEL)]
    kernels.sort(key=lambda row: -chart.speed_in(row.ratio))
    if missing := [work for work in HEADLINES if work not in first] + [KERNEL] * (not kernels):
        raise SystemExit(f"{missing[0]!r} was not measured; `make bench` says why")
    shown = [first[work] for work in HEADLINES] + [kernels[0], kernels[-1]]
    losses = sum(chart.speed_in(row.ratio) < 1 for row in kernels)
    return [
        "| Work | libtgrt | Peer | Ratio |",
        "|---|---|---|---|",
        *(f"| {row.work} | {row.ours} | {row.peer} | {row.ratio} |" for row in shown),
        "",
        f"The last two rows are the best and the worst of {len(kernels)} kernels. "
        f"libtgrt is slower than the peer on {losses} of them.",
    ]


def latest_results() -> dict[str, Any]:
    """Returns each section's new results, or its published ones if it has measured nothing."""
    results = json.loads(PUBLISHED.read_text())
    for path in RESULTS.glob("*.json"):
        if (new := json.loads(path.read_text()))["rows"] or path.stem not in results:
            results[path.stem] = new
    if missing := [name for name in SECTIONS if name not in {*results, *ON_REQUEST}]:
        raise SystemExit(f'first run: make bench ONLY="{" ".join(missing)}"')
    return {name: results[name] for name in SECTIONS if name in results}


def describe_machines(sections: dict[str, Any]) -> str:
    """Names the processor of most sections, and the sections that ran on another."""
    names: dict[str, list[str]] = {}
    for name, result in sections.items():
        if result["rows"]:
            names.setdefault(re.sub(r"\s+", " ", result["processor"]), []).append(f"`{name}`")
    usual, *others = sorted(names, key=lambda processor: -len(names[processor]))
    exceptions = [f"; {', '.join(names[other])} on {other}" for other in others]
    return f"Measured on {usual}{''.join(exceptions)}."


def save(sections: dict[str, Any]) -> None:
    """Writes each row on one line, which keeps the changes readable."""
    text = json.dumps(sections, indent=1, ensure_ascii=False)
    PUBLISHED.write_text(re.sub(r"\n {4}|\n {3}(?=\])", "", text) + "\n")


def main() -> None:
    sections = latest_results()
    results = sections.values()
    rows = [Row(*cells) for result in results for cells in result["rows"]]
    peers = dict.fromkeys(Peer(*cells) for result in results for cells in result["peers"])
    machine = [describe_machines(sections)]
    replace(README, headlines=[*machine, "", *headlines(rows)])
    replace(
        chart.PAGE,
        rows=[*machine, "", Row.HEADING, *map(str, rows)],
        peers=[Peer.HEADING, *map(str, peers)],
    )
    drawn = chart.draw(chart.PAGE.read_text())
    chart.PAGE.with_suffix(".svg").write_text("\n".join([*drawn, ""]))
    save(sections)


if __name__ == "__main__":
    main()

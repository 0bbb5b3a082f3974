"""Runs benchmark programs, and formats their figures as table rows that compare with a peer."""

import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

BUILD = Path("build")
RESULTS = BUILD / "bench/results"
THREADS = int(os.environ.get("TGRT_THREADS") or 0) or len(os.sched_getaffinity(0))

SCALES: dict[str, list[tuple[float, str]]] = {
    "ns": [(1e9, "s"), (1e6, "ms"), (1e3, "µs"), (1, "ns")],
    "B": [(2**20, "MiB"), (1, "B")],
}


class Unavailable(Exception):
    """A peer, tool or model is not on this machine."""


def run(command: Sequence[str | Path], **settings: str) -> subprocess.CompletedProcess[str]:
    """Runs a command with `settings` added to its environment, and exits if the command fails."""
    try:
        done = subprocess.run(
            command, env=os.environ | settings, capture_output=True, text=True, check=False
        )
    except FileNotFoundError as missing:
        raise Unavailable(f"{command[0]} is not installed") from missing
    if done.returncode != 0:
        raise SystemExit(f"{command[0]} failed with status {done.returncode}:\n{done.stderr}")
    return done


def peak_memory(
    command: Sequence[str | Path], **settings: str
) -> tuple[subprocess.CompletedProcess[str], int]:
    """Like `run`, but also returns the command's peak resident bytes."""
    # A forked child's peak starts at this process's size, so measure through GNU time.
    done = run(["time", "-f", "%M", *command], **settings)
    done.stderr, _, kibibytes = done.stderr.rstrip().rpartition("\n")
    return done, int(kibibytes) * 1024


def touch_memory(size: int) -> None:
    """Touches memory. A VM returns idle memory to its host, which makes the next touch slow."""
    np.ones(size, np.uint8)


def time_to_output(command: Sequence[str | Path], last: bool = False, **settings: str) -> float:
    """Returns the nanoseconds from starting a command to its first (or `last`) byte of output."""
    touch_memory(2**31)
    start = time.perf_counter_ns()
    with subprocess.Popen(
        command, env=os.environ | settings, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        assert child.stdout
        times = []
        while child.stdout.read1():  # type: ignore[attr-defined]
            times.append(time.perf_counter_ns() - start)
    if child.returncode != 0:
        raise SystemExit(f"{' '.join(map(str, command))} failed with status {child.returncode}")
    return times[-1 if last else 0]


def figures(command: Sequence[str | Path], **settings: str) -> dict[str, float]:
    """Runs a command, and returns the `name value` lines that it prints."""
    lines = run(command, **settings).stdout.splitlines()
    return {name: float(value) for name, value in map(str.split, lines)}


def program(name: str, *args: str | Path, **settings: str) -> dict[str, float]:
    return figures([BUILD / "bench" / name, *args], **settings)


def read_rate() -> float:
    """Returns the machine's memory read bandwidth in GB/s."""
    return 1 / program("bandwidth")["read_ns_per_byte"]


def machine() -> str:
    """Returns the devices that `tgrt devices` can open. It lists the others after a blank line."""
    return run([BUILD / "bin/tgrt", "devices"]).stdout.partition("\n\n")[0].strip()


def show(value: float, unit: str) -> str:
    scales = SCALES.get(unit, [(1, unit)])
    scale, name = next((pair for pair in scales if value >= pair[0]), scales[-1])
    return f"{float(f'{value / scale:.3g}'):g} {name}"


def show_ratio(ratio: float) -> str:
    return show(ratio, "×").replace(" ", "")


def show_goal(goal: str, met: bool) -> str:
    return goal if met else f"{goal} (missed)"


@dataclass(frozen=True)
class Row:
    """One line of the table, as Markdown."""

    HEADING: ClassVar[str] = "| Work | libtgrt | Peer | Ratio | Target |\n|---|---|---|---|---|"

    work: str
    ours: str
    peer: str
    ratio: str
    target: str

    @classmethod
    def faster(
        cls,
        work: str,
        ours: float,
        peer: str,
        theirs: float,
        target: float | None = None,
        unit: str = "ns",
    ) -> "Row":
        """A row whose goal is at least `target` times the peer's speed. Non-ns units are rates."""
        ratio = theirs / ours if unit == "ns" else ours / theirs
        goal = "" if target is None else show_goal(f"≥ {target:g}×", ratio >= target)
        speed = f"{show_ratio(ratio)} as fast"
        return cls(work, show(ours, unit), f"{peer}: {show(theirs, unit)}", speed, goal)

    @classmethod
    def within(
        cls,
        work: str,
        ours: float,
        peer: str,
        theirs: float,
        target: float | None = None,
        unit: str = "ns",
    ) -> "Row":
        """A row whose goal is at most `target` times the peer's cost."""
        ratio = ours / theirs
        goal = "" if target is None else show_goal(f"≤ {target:g}×", ratio <= target)
        cost = f"{show_ratio(ratio)} the cost"
        return cls(work, show(ours, unit), f"{peer}: {show(theirs, unit)}", cost, goal)

    def __str__(self) -> str:
        return f"| {self.work} | {self.ours} | {self.peer} | {self.ratio} | {self.target} |"


@dataclass(frozen=True)
class Peer:
    """One line of the table of peers, as Markdown."""

    HEADING: ClassVar[str] = "| Peer | Version | Threads | Vectors in use |\n|---|---|---|---|"

    name: str
    version: str
    threads: int
    vectors: str

    def __str__(self) -> str:
        return f"| {self.name} | {self.version} | {self.threads} | {self.vectors} |"


Section = Iterator[Row | Peer]

"""Runs libtgrt beside its peers and the machine's limits, and prints a table of ratios.

`run.py [SECTION...]` runs only the named sections. A peer that is missing is reported.
"""

import os
import statistics
import sys
from collections.abc import Callable, Iterator

import bundling
import compiling
import decoding
import emulating
import footprint
import gpus
import loading
import portable
from measuring import BUILD, Row, Unavailable, figures, machine, program


def launching() -> Iterator[Row]:
    ours, pocl = program("launch"), program("pocl")
    yield Row.faster("Launch and sync", ours["tgrt_sync"], "PoCL", pocl["pocl_sync"], 50)
    yield Row.faster(
        "Per launch in a stream of 100,000", ours["tgrt_stream"], "PoCL", pocl["pocl_stream"], 40
    )
    yield Row.faster(
        "Launch and sync after 10 ms idle", ours["tgrt_idle"], "PoCL", pocl["pocl_idle"]
    )
    yield Row.within(
        "Per launch in a stream of 100,000",
        ours["tgrt_stream"],
        "a stream of 1,000",
        ours["direct_stream"],
        1.25,
    )
    yield Row.within(
        "Memory after 11 million launches",
        ours["rss_after_11m"] * 1024,
        "after 1 million",
        ours["rss_after_1m"] * 1024,
        1.05,
        unit="B",
    )


def crowded() -> Iterator[Row]:
    cores = os.sched_getaffinity(0)
    command = [str(BUILD / "bench/crowded")]
    for setting, got in [
        ("One core", figures(["taskset", "-c", str(min(cores)), *command, "0"])),
        (f"{2 * len(cores)} busy threads", figures([*command, str(2 * len(cores))])),
    ]:
        for work, name in [
            ("launch and sync", "sync"),
            ("per launch in a stream", "stream"),
            ("launch and wait for a signal", "signal"),
            ("a short grid", "short_grid"),
            ("a long grid", "long_grid"),
        ]:
            yield Row.faster(
                f"{setting}: {work}", got[f"tgrt_{name}"], "PoCL", got[f"direct_{name}"], 1
            )


def grids() -> Iterator[Row]:
    got = program("grid")
    yield Row.faster(
        "Two groups, launch and sync",
        got["tgrt_two_groups"],
        "OpenMP region",
        got["openmp_region"],
        1,
    )
    yield Row.faster(
        "Compute-bound grid, two threads",
        got["compute_two_threads"],
        "one thread",
        got["compute_one_thread"],
        1.8,
    )


def allocating() -> Iterator[Row]:
    got = program("alloc")
    for size, name in [("64 KiB", "large"), ("256 B", "small")]:
        yield Row.within(
            f"Allocate and free {size}", got[f"tgrt_{name}"], "malloc", got[f"direct_{name}"], 2
        )


def graphs() -> Iterator[Row]:
    got = program("graph")
    replay = got["tgrt_replay"]
    yield Row.within(
        "Replay of 1,000 kernels, each", replay, "indirect call", got["indirect_call"], 5
    )
    yield Row.within(
        "Replay of 100,000 kernels, each", got["tgrt_replay_100k"], "replay of 1,000", replay, 1.25
    )
    tinygrad = figures([sys.executable, "benches/tinygrad_replay.py"])["tinygrad_replay"]
    yield Row.faster("Replay of 1,000 kernels, each", replay, "tinygrad JIT", tinygrad, 300)


def plugin() -> Iterator[Row]:
    """The devices take turns, since the machine's speed drifts."""
    command = [sys.executable, "benches/tinygrad_replay.py"]
    turns = [
        [
            100 * figures([*command, device, "100", calls], PYTHONPATH="python")["tinygrad_replay"]
            for device, calls in [("TGRT", "4000"), ("CPU", "200")]
        ]
        for _ in range(3)
    ]
    ours, stock = map(statistics.median, zip(*turns, strict=True))
    yield Row.faster("TinyJit call of 100 kernels, plug-in", ours, "stock tinygrad", stock, 20)


def signals() -> Iterator[Row]:
    got = program("signal")
    if "cores_round_trip" not in got:
        raise Unavailable("a round trip between cores needs two of them")
    cores = got["cores_round_trip"]
    yield Row.within(
        "Signal round trip, two queues", got["tgrt_round_trip"], "two spinning cores", cores, 10
    )
    yield Row.within(
        "Signal round trip, host and queue",
        got["tgrt_host_round_trip"],
        "two spinning cores",
        cores,
    )


def opencl() -> Iterator[Row]:
    if "Portable Computing Language" not in machine():
        raise Unavailable("PoCL is not installed")
    got = program("opencl", TGRT_CL_PLATFORM="portable")
    for work, name in [
        ("launch and sync", "sync"),
        ("launch in a stream", "stream"),
        ("write of 256 MiB", "write"),
        ("read of 256 MiB", "read"),
    ]:
        yield Row.within(
            f"CL {work}", got[f"tgrt_{name}"], "direct calls", got[f"direct_{name}"], 1.1
        )
    yield compiling.opencl_row()


def python() -> Iterator[Row]:
    got = figures([sys.executable, "benches/python_launch.py"], PYTHONPATH="python")
    for count in 3, 8:
        yield Row.within(
            f"Python launch with {count} arguments",
            got[f"launch_{count}"],
            "bare ctypes call",
            got[f"ctypes_{count}"],
            3,
        )
    yield Row.within(
        "Python launch and sync", got["sync"], "uninterruptible, by ctypes", got["ctypes_sync"]
    )


SECTIONS: dict[str, Callable[[], Iterator[Row]]] = {
    "launch": launching,
    "crowded": crowded,
    "grid": grids,
    "alloc": allocating,
    "graph": graphs,
    "signal": signals,
    "opencl": opencl,
    "portable": portable.rows,
    "python": python,
    "tinygrad": plugin,
    "cuda-overhead": gpus.overhead_rows,
    "gpu": gpus.hardware_rows,
    "disk": loading.rows,
    "dsp": emulating.rows,
    "compile": compiling.rows,
    "footprint": footprint.rows,
    "gpt2": decoding.rows,
    "bundles": bundling.rows,
}


def main(chosen: list[str]) -> int:
    if unknown := [name for name in chosen if name not in SECTIONS]:
        print(f"no section {unknown[0]!r}; there are {', '.join(SECTIONS)}", file=sys.stderr)
        return 2
    print(f"{machine()}\n\n{Row.HEADING}", flush=True)
    skipped = []
    for name in chosen or SECTIONS:
        try:
            for row in SECTIONS[name]():
                print(row, flush=True)
        except Unavailable as reason:
            skipped.append(f"Not measured in {name}: {reason}")
    print("", *skipped, sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

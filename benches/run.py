"""Compares libtgrt with its peers and the machine's limits, and prints a table of ratios.

`run.py [SECTION...]` runs only the named sections. A peer that is missing or unfair is reported.
Each section's results are also saved, for publish.py.
"""

import json
import os
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import astuple
from pathlib import Path

import bundle_models
import compile_time
import disk_load
import dsp_launch
import footprint
import gpt2_decode
import gpus
import llama_backend
import matmul
import onnx_models
import portable
import portable_compile
from measurement import (
    BUILD,
    RESULTS,
    THREADS,
    Peer,
    Row,
    Section,
    Unavailable,
    figures,
    machine,
    program,
)
from peers import OPENCL, POCL, fastest


def launches() -> Section:
    yield from (runtime.peer for runtime in OPENCL)
    ours = program("launch")
    runs = {runtime.name: program("cl_peer", **runtime.settings()) for runtime in OPENCL}
    for work, name, target in [
        ("Launch and sync", "sync", 50),
        ("Per launch in a stream of 100,000", "stream", 40),
        ("Launch and sync after 10 ms idle", "idle", None),
    ]:
        peer, got = fastest(runs, name)
        yield Row.faster(work, ours[f"tgrt_{name}"], peer, got[name], target)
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


def crowded() -> Section:
    yield from (runtime.peer for runtime in OPENCL)
    cores = os.sched_getaffinity(0)
    path, busy = str(BUILD / "bench/crowded"), str(2 * len(cores))
    for setting, command, threads in [
        ("One core", ["taskset", "-c", str(min(cores)), path, "0"], 1),
        (f"{busy} busy threads", [path, busy], THREADS),
    ]:
        runs = {
            runtime.name: figures(command, TGRT_THREADS=str(threads), **runtime.settings(threads))
            for runtime in OPENCL
        }
        for work, name in [
            ("launch and sync", "sync"),
            ("per launch in a stream", "stream"),
            ("launch and wait for a signal", "signal"),
            ("a short grid", "short_grid"),
            ("a long grid", "long_grid"),
        ]:
            peer, got = fastest(runs, f"direct_{name}")
            yield Row.faster(
                f"{setting}: {work}", got[f"tgrt_{name}"], peer, got[f"direct_{name}"], 1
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


def allocations() -> Iterator[Row]:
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


def plugin() -> Iterator[Row]:
    """The two devices alternate, because the machine's speed drifts."""
    command = [sys.executable, "benches/tinygrad_replay.py"]
    turns = [
        [
            100 * figures([*command, device, "100", calls])["tinygrad_replay"]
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


def opencl() -> Section:
    yield POCL.peer
    got = program("opencl", **POCL.settings())
    for work, name in [
        ("launch and sync", "sync"),
        ("launch in a stream", "stream"),
        ("write of 256 MiB", "write"),
        ("read of 256 MiB", "read"),
    ]:
        yield Row.within(
            f"CL {work}", got[f"tgrt_{name}"], "direct calls", got[f"direct_{name}"], 1.1
        )
    yield compile_time.opencl_row()


def python() -> Iterator[Row]:
    got = figures([sys.executable, "benches/python_launch.py"])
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


SECTIONS: dict[str, Callable[[], Section]] = {
    "launch": launches,
    "crowded": crowded,
    "grid": grids,
    "alloc": allocations,
    "graph": graphs,
    "signal": signals,
    "opencl": opencl,
    "portable": portable.rows,
    "python": python,
    "tinygrad": plugin,
    "cuda-overhead": gpus.overhead_rows,
    "gpu": gpus.hardware_rows,
    "disk": disk_load.rows,
    "dsp": dsp_launch.rows,
    "compile": compile_time.rows,
    "footprint": footprint.rows,
    "matmul": matmul.rows,
    "llama": llama_backend.rows,
    "gpt2": gpt2_decode.rows,
    "onnx": onnx_models.rows,
    "bundles": bundle_models.rows,
    "hashcat": portable_compile.hashcat_rows,
}
# These take minutes, so they run only when named.
ON_REQUEST = {"hashcat"}


def processor() -> str:
    names = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return f"{THREADS} threads of {names[0] if names else os.uname().machine}"


def measure(name: str) -> tuple[list[Peer], str]:
    """Prints and saves a section's rows. Returns its peers and a line with its outcome."""
    rows, peers, start = [], [], time.monotonic()
    saved = RESULTS / f"{name}.json"
    saved.unlink(missing_ok=True)
    try:
        for result in SECTIONS[name]():
            if isinstance(result, Peer):
                peers.append(result)
            else:
                rows.append(astuple(result))
                print(result, flush=True)
        outcome = f"{name} took {time.monotonic() - start:.0f} s"
    except Unavailable as reason:
        outcome = f"Not measured in {name}: {reason}"
    results = {"processor": processor(), "rows": rows, "peers": list(map(astuple, peers))}
    saved.write_text(json.dumps(results, indent=1))
    return peers, outcome


def main(chosen: list[str]) -> int:
    if unknown := [name for name in chosen if name not in SECTIONS]:
        print(f"no section {unknown[0]!r}; there are {', '.join(SECTIONS)}", file=sys.stderr)
        return 2
    os.environ["PYTHONPATH"] = "python"
    # This would load a backend into llama.cpp where it is the peer.
    os.environ.pop("GGML_BACKEND_PATH", None)
    RESULTS.mkdir(parents=True, exist_ok=True)
    print(f"{machine()}\n\n{Row.HEADING}", flush=True)
    usual = [name for name in SECTIONS if name not in ON_REQUEST]
    measured = [measure(name) for name in chosen or usual]
    if peers := dict.fromkeys(peer for used, _ in measured for peer in used):
        print("", Peer.HEADING, *peers, sep="\n")
    print("", *(outcome for _, outcome in measured), sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

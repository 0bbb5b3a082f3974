"""Times loading a model file: cold against fio, warm against `safetensors`, and mapped."""

import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import numpy as np
from measurement import BUILD, Row, program, run, show, show_goal, touch_memory
from safetensors.numpy import load_file, save_file

# Must equal STEP in load.c, which checks the data.
STEP = 0x9E3779B97F4A7C15
# The tensors of one layer, in bytes: norms, attention and feed-forward, as in a real model.
LAYER = [8 << 10, 8 << 10, 8 << 20, 8 << 20, 8 << 20, 8 << 20, 32 << 20, 32 << 20, 32 << 20]
LAYERS = 16
TURNS = 5
ALLOWED_BYTES = 128 << 20


def make_model(path: Path) -> None:
    words = np.arange(1, LAYERS * sum(LAYER) // 8 + 1, dtype=np.uint64)
    words *= np.uint64(STEP)
    tensors = np.split(words.view(np.float16), np.cumsum(LAYER * LAYERS)[:-1] // 2)
    save_file({f"{index:04}": tensor for index, tensor in enumerate(tensors)}, path)


def evict(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def cache(path: Path) -> None:
    with path.open("rb", buffering=0) as file:
        while file.read(8 << 20):
            pass


def fio_rate(path: Path) -> float:
    flags = "--name=load --readonly --rw=read --ioengine=io_uring --direct=1 --bs=1M --iodepth=32"
    command = ["fio", *flags.split(), "--output-format=json", f"--filename={path}"]
    # libtgrt reads into huge pages. Without them, fio's requests are split and it is far slower.
    report = run(command, GLIBC_TUNABLES="glibc.malloc.hugetlb=1").stdout
    return float(json.loads(report)["jobs"][0]["read"]["bw_bytes"]) / 1e9


def package_rate(path: Path) -> float:
    start = time.perf_counter_ns()
    tensors = load_file(path)
    elapsed = time.perf_counter_ns() - start
    return sum(tensor.nbytes for tensor in tensors.values()) / elapsed


def take_turns(
    path: Path, prepare: Callable[[Path], None], peer: Callable[[Path], float], modes: list[str]
) -> tuple[float, dict[str, float], float]:
    """Returns the peer's median rate, each load.c mode's median rate, and the peak extra memory."""
    size, theirs = path.stat().st_size, []
    ours: dict[str, list[dict[str, float]]] = {mode: [] for mode in modes}
    for _ in range(TURNS):
        prepare(path)
        touch_memory(size)
        theirs.append(peer(path))
        for mode in modes:
            prepare(path)
            touch_memory(size)
            ours[mode].append(program("load", mode, path))
    rates = {mode: size / median(got["ns"] for got in ours[mode]) for mode in modes}
    return median(theirs), rates, max(got["extra_bytes"] for mode in modes for got in ours[mode])


def memory_row(load: str, extra: float) -> Row:
    goal = show_goal(f"< {show(ALLOWED_BYTES, 'B')}", extra < ALLOWED_BYTES)
    return Row(f"{load}, peak memory beyond the destination", show(extra, "B"), "", "", goal)


def warm_rows(path: Path) -> Iterator[Row]:
    package, rates, extra = take_turns(path, cache, package_rate, ["tensors"])
    work = "Warm load of 2 GiB of tensors"
    yield Row.faster(work, rates["tensors"], "safetensors", package, 2, unit="GB/s")
    yield memory_row("Warm load", extra)
    got = program("load", "map", path)
    yield Row.within("Map and free 2 GiB of a file", got["whole"], "4 MiB", got["small"], 2)


def cold_rows(path: Path) -> Iterator[Row]:
    fio, rates, extra = take_turns(path, evict, fio_rate, ["tensors", "copy", "recopy"])
    for work, mode in [
        ("Cold load of 2 GiB of tensors", "tensors"),
        ("Cold copy of 2 GiB to new memory", "copy"),
        ("Cold copy of 2 GiB to memory in use", "recopy"),
    ]:
        yield Row.faster(work, rates[mode], "fio", fio, 0.9, unit="GB/s")
    yield memory_row("Cold load", extra)


def rows() -> Iterator[Row]:
    # Not the system's temporary folder, which may be in memory.
    with tempfile.TemporaryDirectory(dir=BUILD, prefix="loading-") as folder:
        path = Path(folder) / "model.safetensors"
        make_model(path)
        # Flush the file now, so that write-back does not compete with a timed load.
        evict(path)
        yield from warm_rows(path)
        yield from cold_rows(path)

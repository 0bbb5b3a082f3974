"""How soon a kernel is ready, beside running the compiler."""

import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from measuring import Row, Unavailable, program, run

KERNELS = Path("benches/kernels")
RUNS = 21


def clang_time(source: Path) -> float:
    """The median nanoseconds that clang takes to make an object of `source`."""
    clang = shutil.which("clang-19") or shutil.which("clang")
    if clang is None:
        raise Unavailable("clang is not installed")
    times = []
    for _ in range(RUNS):
        start = time.perf_counter_ns()
        run([clang, "-O3", "-march=native", "-c", source, "-o", "/dev/null"])
        times.append(time.perf_counter_ns() - start)
    return statistics.median(times)


def cached_time(device: str, source: Path) -> float:
    """The median nanoseconds of a new process's first compile, with the disk cache warm."""
    with tempfile.TemporaryDirectory() as cache:
        runs = [
            program("first_compile", device, source, TGRT_CACHE_DIR=cache) for _ in range(RUNS + 1)
        ]
    return statistics.median(got["first_compile"] for got in runs[1:])


def rows() -> Iterator[Row]:
    source = KERNELS / "saxpy.c"
    yield Row.faster(
        "Disk-cache hit in a new process",
        cached_time("CPU", source),
        "clang",
        clang_time(source),
        50,
    )

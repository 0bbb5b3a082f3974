"""Compile times and cache hits, compared with running clang directly."""

import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from measurement import Row, Unavailable, machine, program, run
from peers import POCL

KERNELS = Path("benches/kernels")
RUNS = 21


def find_clang() -> str:
    clang = shutil.which("clang-19") or shutil.which("clang")
    if clang is None:
        raise Unavailable("clang is not installed")
    return clang


def clang_time(source: Path, level: str = "-O3") -> float:
    """The median nanoseconds that clang takes to make an object of `source`."""
    clang = find_clang()
    times = []
    for _ in range(RUNS):
        start = time.perf_counter_ns()
        run([clang, level, "-march=native", "-c", source, "-o", "/dev/null"])
        times.append(time.perf_counter_ns() - start)
    return statistics.median(times)


def cached_time(device: str, source: Path) -> float:
    """The median nanoseconds of a new process's first compile, with the disk cache warm."""
    with tempfile.TemporaryDirectory() as cache:
        runs = [
            program("first_compile", device, source, TGRT_CACHE_DIR=cache) for _ in range(RUNS + 1)
        ]
    return statistics.median(got["first_compile"] for got in runs[1:])


def opencl_row() -> Row:
    def first(cache: str) -> float:
        settings = POCL.settings() | {"TGRT_CACHE_DIR": cache, "POCL_CACHE_DIR": cache}
        return program("first_compile", "CL", KERNELS / "saxpy.cl", **settings)["first_result"]

    cold, warm = [], []
    for _ in range(5):
        with tempfile.TemporaryDirectory() as cache:
            cold.append(first(cache))
            warm.append(first(cache))
    return Row.faster(
        "CL source to first result, cached",
        statistics.median(warm),
        "cold",
        statistics.median(cold),
        20,
    )


def c_rows(source: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as cache:
        got = program("compile_c", find_clang(), source, TGRT_CACHE_DIR=cache)
    one, twenty = ("clang", got["spawn"]), ("20 of clang", got["spawns"])
    yield Row.faster("Cold compile of a small C kernel, after the first", got["later"], *one, 2)
    yield Row.faster("The same with clang yet to be started", got["first"], *one)
    yield Row.faster("Cold compile of 20 kernels in one call", got["together"], *twenty, 3)
    yield Row.faster("The same with a source for each", got["apart"], *twenty)


def ir_rows() -> Iterator[Row]:
    if "\nLLVM " not in machine():
        raise Unavailable("libLLVM is not installed")
    source = KERNELS / "saxpy.ll"
    runs = []
    for _ in range(5):
        with tempfile.TemporaryDirectory() as cache:
            runs.append(program("compile_ir", source, TGRT_CACHE_DIR=cache))
    first, later = (statistics.median(got[name] for got in runs) for name in ["first", "later"])
    clang = clang_time(source, "-O2")
    yield Row.faster("Compile of a small IR kernel", later, "clang", clang, 3)
    yield Row.faster("The same with LLVM yet to be loaded", first, "clang", clang)


def rows() -> Iterator[Row]:
    source = KERNELS / "saxpy.c"
    yield Row.faster(
        "Disk-cache hit in a new process",
        cached_time("CPU", source),
        "clang",
        clang_time(source),
        50,
    )
    yield from c_rows(source)
    yield from ir_rows()

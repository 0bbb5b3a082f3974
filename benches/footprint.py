"""Measures the library's size, and the time from loading it to a first result."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from compile_time import KERNELS, RUNS, clang_time
from measurement import BUILD, Row, program, run

LIBRARY = BUILD / "lib/libtgrt.so"


def rows() -> Iterator[Row]:
    source = KERNELS / "saxpy.c"
    with tempfile.TemporaryDirectory() as folder:
        stripped = Path(folder, "stripped.so")
        run(["strip", LIBRARY, "-o", stripped])
        yield Row.within("Stripped library", stripped.stat().st_size, "budget", 5 << 20, 1, "B")
        # The first run fills the cache.
        runs = [
            program("first_result", LIBRARY, source, TGRT_CACHE_DIR=folder) for _ in range(RUNS + 1)
        ]
    ours = statistics.median(got["first_result"] for got in runs[1:])
    yield Row.within("dlopen to first cached result", ours, "clang", clang_time(source), 0.05)

"""Compares the matrix product of `make demo` with OpenBLAS's."""

import os
import re
import statistics
import sys

from measurement import BUILD, THREADS, Row, Section, figures, run
from peers import describe_peer

OPENBLAS = [sys.executable, "benches/openblas.py"]
TURNS = 5


def rows() -> Section:
    # These settings would restrict OpenBLAS to an older processor's kernels.
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
        os.environ.pop(name, None)
    threads = {"OPENBLAS_NUM_THREADS": str(THREADS)}
    yield describe_peer("OpenBLAS", [*OPENBLAS, "describe"], **threads)
    turns = []
    for _ in range(TURNS):
        printed = run([BUILD / "examples/demo"]).stdout
        ((side, ms),) = re.findall(r"(\d+) matrix product .*: ([\d.]+) ms", printed)
        times = float(ms) * 1e6, figures([*OPENBLAS, side], **threads)["product"]
        turns.append([2 * int(side) ** 3 / time for time in times])
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    yield Row.faster("Matrix product in C, fp32", ours, "OpenBLAS", theirs, unit="GFLOP/s")

"""Compares a launch on DSP:SIM with starting qemu for each launch, as tinygrad does."""

import shutil
import statistics
import struct
import subprocess
import time
from collections.abc import Iterator

from measurement import BUILD, Row, Unavailable, program, run

HEXAGON = ["--target=hexagon", "-mcpu=hexagonv65", "-O2", "-nostdlib", "-fuse-ld=lld", "-static"]


def qemu_start_time() -> float:
    executable = BUILD / "bench/hexagon_process"
    run(["clang-19", *HEXAGON, "benches/kernels/hexagon_process.c", "-o", executable])
    samples = []
    for _ in range(31):
        start = time.perf_counter_ns()
        output = subprocess.check_output(
            ["qemu-hexagon", executable], input=struct.pack("3I", 1, 2, 4)
        )
        samples.append(time.perf_counter_ns() - start)
        if output != struct.pack("I", 7):
            raise SystemExit(f"the Hexagon program wrote {output!r}")
    return statistics.median(samples)


def rows() -> Iterator[Row]:
    if not shutil.which("qemu-hexagon"):
        raise Unavailable("qemu-hexagon is not installed")
    spawned, got = qemu_start_time(), program("dsp")
    large, small = got["tgrt_launch"], got["direct_launch"]
    yield Row.faster("DSP:SIM launch and sync", small, "starting qemu", spawned, 100)
    yield Row.faster("The same after 10 ms idle", got["idle"], "starting qemu", spawned)
    yield Row.within("The same with a 256 MiB buffer", large, "4 bytes", small, 1.25)

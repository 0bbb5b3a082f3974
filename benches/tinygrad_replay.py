"""Prints the nanoseconds per kernel of tinygrad's JIT, replaying tiny kernels.

tinygrad_replay.py DEVICE KERNELS CALLS
"""

import os
import shutil
import statistics
import sys
import time

DEVICE, KERNELS, CALLS = sys.argv[1:]
os.environ["DEV"] = DEVICE
os.environ.setdefault("CC", shutil.which("clang-19") or "clang")

if DEVICE == "TGRT":
    import tgrt.tinygrad  # noqa: F401

from tinygrad import Device, GlobalCounters, Tensor, TinyJit  # noqa: E402


def chain(x: Tensor, a: Tensor) -> Tensor:
    for _ in range(int(KERNELS)):
        x = (x + a).contiguous().realize()
    return x


def main() -> None:
    replay, x, a = TinyJit(chain), Tensor([0]).realize(), Tensor([1]).realize()
    device, kernels, times = Device[DEVICE], int(KERNELS), []
    # The first two calls compile and capture.
    for _ in range(2 + int(CALLS)):
        before, start = GlobalCounters.kernel_count, time.perf_counter_ns()
        result = replay(x, a)
        device.synchronize()
        times.append(time.perf_counter_ns() - start)
        # tinygrad counts a graph as one.
        if GlobalCounters.kernel_count - before not in (kernels, 1):
            raise SystemExit("tinygrad did not run the expected kernels")
    if result.item() != kernels or replay(a + 6, a).item() != kernels + 7:
        raise SystemExit("tinygrad's replay gave the wrong sum")
    print("tinygrad_replay", statistics.median(times[2:]) / kernels)


if __name__ == "__main__":
    main()

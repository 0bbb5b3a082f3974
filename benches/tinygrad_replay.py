"""Prints the nanoseconds per kernel of stock tinygrad's JIT, replaying 1,000 tiny kernels."""

import os
import shutil
import statistics
import time

os.environ["DEV"] = "CPU"
os.environ.setdefault("CC", shutil.which("clang-19") or "clang")

from tinygrad import Device, GlobalCounters, Tensor, TinyJit

KERNELS = 1000


def chain(x: Tensor, a: Tensor) -> Tensor:
    for _ in range(KERNELS):
        x = (x + a).contiguous().realize()
    return x


def main() -> None:
    replay, x, a = TinyJit(chain), Tensor([0]).realize(), Tensor([1]).realize()
    times = []
    for _ in range(13):
        GlobalCounters.reset()
        start = time.perf_counter_ns()
        result = replay(x, a)
        Device["CPU"].synchronize()
        times.append(time.perf_counter_ns() - start)
        if GlobalCounters.kernel_count != KERNELS or result.item() != KERNELS:
            raise SystemExit("tinygrad did not run the expected kernels")
    # The first two calls compile and capture.
    print("tinygrad_replay", statistics.median(times[2:]) / KERNELS)


if __name__ == "__main__":
    main()

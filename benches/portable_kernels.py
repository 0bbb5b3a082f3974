"""Times each kernel of kernels/portable on CPU and on CL, and checks that they agree.

`portable_kernels.py [NAME...]` prints nanoseconds per launch. The devices alternate, so that a
temporary slowdown of the machine affects both.
"""

import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tgrt

KERNELS = Path(__file__).parent / "kernels/portable"
TURNS, TURN_NS = 15, 10e6
N, SIDE, SMALL, BODIES = 1 << 20, 1024, 256, 2048
LINE, SQUARE = (256,), (16, 16)


@dataclass(frozen=True)
class Work:
    """A kernel's parameters are its outputs, then its inputs, then its numbers."""

    items: tuple[int, ...]
    local: tuple[int, ...]
    outputs: int
    inputs: int
    numbers: tuple[int, ...] = ()


WORK = {
    "axpy": Work((N,), LINE, 1, 2, (N,)),
    "stencil": Work((SIDE, SIDE), SQUARE, 1, 1, (SIDE, SIDE)),
    "transpose": Work((SIDE, SIDE), SQUARE, 1, 1, (SIDE,)),
    "product": Work((SMALL, SMALL), SQUARE, 1, 2, (SMALL,)),
    "gelu": Work((N,), LINE, 1, 1),
    "black_scholes": Work((N,), LINE, 1, 2),
    "gravity": Work((BODIES,), (64,), 1, 1, (BODIES,)),
    "mandelbrot": Work((512, 512), SQUARE, 1, 0, (512, 256)),
    "reduce": Work((N,), LINE, 1, 1, (N,)),
    "scan": Work((N,), LINE, 2, 1, (N,)),
    "tiled_product": Work((SMALL, SMALL), SQUARE, 1, 2, (SMALL, SMALL, SMALL)),
}


class Side:
    """One kernel, compiled and given its arguments on one device."""

    def __init__(self, device: tgrt.Device, name: str) -> None:
        work, random = WORK[name], np.random.default_rng(0)
        source = (KERNELS / f"{name}.cl").read_text()
        self.device, self.kernel = device, device.compile(source, name, language="opencl")
        groups = [items // local for items, local in zip(work.items, work.local, strict=True)]
        self.grid = tgrt.Grid(groups, work.local)
        self.outputs = [device.zeros(N, "float32") for _ in range(work.outputs)]
        inputs = [device.array(x) for x in random.random((work.inputs, N), np.float32)]
        self.args = [*self.outputs, *inputs, *work.numbers]
        # PoCL finishes compiling at the first launch.
        self.time(1)
        self.launches = max(1, int(TURN_NS / self.time(1)))

    def time(self, launches: int) -> float:
        start = time.perf_counter_ns()
        for _ in range(launches):
            self.kernel(*self.args, grid=self.grid)
        self.device.sync()
        return (time.perf_counter_ns() - start) / launches

    def turn(self) -> float:
        # Lets the other side's spinning threads go to sleep.
        time.sleep(0.003)
        return self.time(self.launches)


def main(names: list[str]) -> None:
    cpu, peer = tgrt.Device("CPU"), tgrt.Device("CL")
    for name in names or WORK:
        ours, theirs = Side(cpu, name), Side(peer, name)
        turns = [(ours.turn(), theirs.turn()) for _ in range(TURNS)]
        for got, expected in zip(ours.outputs, theirs.outputs, strict=True):
            assert expected.numpy().any(), f"{name} wrote nothing"
            np.testing.assert_allclose(got.numpy(), expected.numpy(), 1e-4, 1e-5, err_msg=name)
        for side, times in zip(["tgrt", "peer"], zip(*turns, strict=True), strict=True):
            print(f"{side}_{name} {statistics.median(times):.0f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

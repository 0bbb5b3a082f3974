"""Compares OpenCL C on the CPU device with the fastest OpenCL runtime: run and compile times."""

import statistics
import sys
import tempfile

from compile_time import KERNELS, find_clang
from measurement import Row, Section, figures, program
from peers import OPENCL, OpenCL, fastest

# Each kernel's description, and its target speed as a multiple of the peer's.
WORK = {
    "axpy": ("axpy", 0.7),
    "stencil": ("stencil", 0.7),
    "transpose": ("transpose", 0.7),
    "gelu": ("GELU (tanh)", 0.7),
    "black_scholes": ("Black-Scholes (erf, exp, log)", 0.7),
    "product": ("plain matrix product", 0.7),
    "gravity": ("n-body (float3, rsqrt)", 0.7),
    "mandelbrot": ("Mandelbrot", 0.7),
    "reduce": ("reduction", 0.5),
    "scan": ("scan", 0.5),
    "tiled_product": ("tiled matrix product", 0.5),
}


def kernel_times(runtime: OpenCL) -> dict[str, float]:
    # NumPy would load the system's libstdc++, which is too old for the runtime.
    preload = str(runtime.prefix.resolve() / "lib/libstdc++.so.6")
    command = [sys.executable, "benches/portable_kernels.py"]
    return figures(command, LD_PRELOAD=preload, **runtime.settings())


def cold_time(device: str, **settings: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        settings |= {"TGRT_CACHE_DIR": cache, "POCL_CACHE_DIR": cache}
        return program("first_compile", device, KERNELS / "saxpy.cl", **settings)["first_result"]


def rows() -> Section:
    find_clang()
    yield from (runtime.peer for runtime in OPENCL)
    runs = {runtime.name: kernel_times(runtime) for runtime in OPENCL}
    for name, (work, target) in WORK.items():
        peer, got = fastest(runs, f"peer_{name}")
        yield Row.faster(
            f"OpenCL C: {work}", got[f"tgrt_{name}"], peer, got[f"peer_{name}"], target
        )
    turns = [
        [cold_time("CPU"), *(cold_time("CL", **runtime.settings()) for runtime in OPENCL)]
        for _ in range(5)
    ]
    ours, *times = map(statistics.median, zip(*turns, strict=True))
    theirs, peer = min(zip(times, runs, strict=True))
    yield Row.faster("OpenCL C source to first result, cold", ours, peer, theirs, 5)

"""The same OpenCL C on CPU and on PoCL: how fast it runs, and how soon."""

import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator

from compiling import KERNELS
from measuring import Row, Unavailable, figures, machine, program

BARRIER_FREE = {
    "axpy": "axpy",
    "stencil": "stencil",
    "transpose": "transpose",
    "product": "plain matrix product",
    "gelu": "GELU (tanh)",
    "black_scholes": "Black-Scholes (erf, exp, log)",
    "gravity": "n-body (float3, rsqrt)",
}
WITH_BARRIERS = {"reduce": "reduction", "scan": "scan", "tiled_product": "tiled matrix product"}


def cold_time(device: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        settings = {
            "TGRT_CACHE_DIR": cache,
            "POCL_CACHE_DIR": cache,
            "TGRT_CL_PLATFORM": "portable",
        }
        return program("first_compile", device, KERNELS / "saxpy.cl", **settings)["first_result"]


def rows() -> Iterator[Row]:
    if "Portable Computing Language" not in machine():
        raise Unavailable("PoCL is not installed")
    if not (shutil.which("clang-19") or shutil.which("clang")):
        raise Unavailable("clang is not installed")
    command = [sys.executable, "benches/portable_kernels.py"]
    got = figures(command, PYTHONPATH="python", TGRT_CL_PLATFORM="portable")
    for name, work in BARRIER_FREE.items():
        yield Row.faster(f"OpenCL C {work}", got[f"tgrt_{name}"], "PoCL", got[f"pocl_{name}"], 0.7)
    ours, pocl = (
        statistics.geometric_mean(got[f"{side}_{name}"] for name in BARRIER_FREE)
        for side in ["tgrt", "pocl"]
    )
    yield Row.faster("OpenCL C with no barriers, geometric mean", ours, "PoCL", pocl, 1)
    for name, work in WITH_BARRIERS.items():
        yield Row.within(f"OpenCL C {work}", got[f"tgrt_{name}"], "PoCL", got[f"pocl_{name}"], 2)
    turns = [(cold_time("CPU"), cold_time("CL")) for _ in range(5)]
    ours, pocl = map(statistics.median, zip(*turns, strict=True))
    yield Row.faster("OpenCL C source to first result, cold", ours, "PoCL", pocl, 5)

"""Writes what tinygrad renders for a few kernels, as NAME.cu, NAME.ptx and NAME.hip."""

from pathlib import Path
from typing import Any
from unittest.mock import patch

from tinygrad import Tensor, Variable, dtypes
from tinygrad.codegen import to_program
from tinygrad.helpers import Target
from tinygrad.renderer.cstyle import CUDARenderer, HIPRenderer
from tinygrad.renderer.ptx import PTXRenderer
from tinygrad.uop.ops import Ops


def kernels() -> dict[str, Tensor]:
    def empty(*shape: int, dtype: Any = dtypes.float) -> Tensor:
        return Tensor.empty(*shape, dtype=dtype, device="NULL")

    length = Variable("length", 1, 64).bind(5)
    return {
        "sum": (empty(64, 256) * empty(64, 256)).sum(1),
        "half": (empty(64, dtype=dtypes.half) + empty(64, dtype=dtypes.half)).exp(),
        "matmul": empty(64, 64, dtype=dtypes.half) @ empty(64, 64, dtype=dtypes.half),
        "variable": (empty(64) * empty(64))[:length].sum(),
    }


def main() -> None:
    target = Target("CUDA", arch="sm_89")
    # Only the source is wanted, so tinygrad need not find a compiler of its own.
    with (
        patch("tinygrad.runtime.support.compiler_cuda.NVRTCCompiler") as compiler,
        patch("tinygrad.runtime.support.compiler_amd.HIPCompiler", compiler),
    ):
        compiler.return_value.compile_cached.return_value = b""
        renderers = {
            "cu": CUDARenderer(target),
            "ptx": PTXRenderer(target),
            "hip": HIPRenderer(Target("HIP", arch="gfx1100")),
        }
    for name, tensor in kernels().items():
        linear, _ = tensor.linear_with_vars()
        for extension, renderer in renderers.items():
            program = to_program(linear.src[-1].src[0], renderer)
            source = next(part.arg for part in program.src if part.op is Ops.SOURCE)
            Path(f"{name}.{extension}").write_text(source)


if __name__ == "__main__":
    main()

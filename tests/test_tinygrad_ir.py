"""tinygrad's LLVM IR compiles, and the code computes what NumPy does."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

TOOL = Path(__file__).parent.parent / "build/bin/tgrt"

tinygrad = pytest.importorskip("tinygrad")
Tensor, dtypes = tinygrad.Tensor, tinygrad.dtypes

A, B = np.random.default_rng(0).standard_normal((2, 32, 32), dtype=np.float32)
WORK = {
    "matmul": (lambda a, b: (a @ b).relu(), np.maximum(A @ B, 0)),
    "softmax": (lambda a, b: a.softmax(), np.exp(A) / np.exp(A).sum(1, keepdims=True)),
    "argmax": (lambda a, b: (a * b).argmax(1), (A * B).argmax(1)),
    "sin": (lambda a, b: a.sin() + b.abs().sqrt(), np.sin(A) + np.sqrt(abs(B))),
    "division": (lambda a, b: (a * 99).cast(dtypes.int64) // 7, (A * 99).astype(np.int64) // 7),
}


@pytest.fixture(params=["libLLVM.so.19.1", "libLLVM-15.so.1"])
def compiled(request, monkeypatch, tmp_path):
    """Puts `tgrt compile` in the place of tinygrad's compiler, and lists what it has printed."""
    if request.param not in subprocess.check_output(["/sbin/ldconfig", "-p"], text=True):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"no {request.param}")
    from tinygrad.codegen import to_program_cache
    from tinygrad.runtime.support.compiler_llvm import LLVMCompiler

    printed = []

    def compile_with_tgrt(self, source):
        (tmp_path / "kernel.ll").write_text(source)
        command = [TOOL, "compile", tmp_path / "kernel.ll", "-o", tmp_path / "kernel"]
        printed.append(subprocess.check_output(command, text=True))
        binary = (tmp_path / "kernel").read_bytes()
        return binary[binary.index(b"\x7fELF") :]

    # tinygrad's own runtime is C.
    monkeypatch.setenv("CC", "clang-19")
    monkeypatch.setenv("TGRT_LLVM_LIB", request.param)
    monkeypatch.setenv("TGRT_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(LLVMCompiler, "compile", compile_with_tgrt)
    to_program_cache.clear()
    # Compiling must happen in this process, and must not be answered from tinygrad's own cache.
    with tinygrad.Context(DEV="CPU:LLVM", PARALLEL=0, CACHELEVEL=0):
        yield printed


@pytest.mark.parametrize("name", WORK)
def test_a_kernel_of_tinygrads_has_a_signature_and_the_right_result(compiled, name):
    compute, expected = WORK[name]
    np.testing.assert_allclose(compute(Tensor(A), Tensor(B)).numpy(), expected, atol=1e-4)
    assert compiled
    assert all("(ptr data0" in signature for signature in compiled)

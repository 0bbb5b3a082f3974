"""Vectorised kernels on the vector units that this machine's default target does not exercise."""

import re
from pathlib import Path

import numpy as np
import pytest
from conftest import NEWEST_CLANG, OLDEST_CLANG, ZIG, compiling_with, open_device

import tgrt

SOURCE = (Path(__file__).parent / "kernels/integers.cl").read_text()
KERNELS = {"scale_and_add": np.int32, "blur_bytes": np.uint8, "clamp_shorts": np.int16}
KERNELS |= {"hash": np.uint32, "collatz": np.uint32}


def compiled(target, *flags):
    [binary] = tgrt.compile_binaries([SOURCE], target, language="opencl", flags=flags)
    return binary


@pytest.mark.parametrize("compiler", ["clang-19", NEWEST_CLANG])
def test_hvx_gives_the_cpus_results_in_under_half_the_instructions(cpu, compiler):
    dsp, reference = open_device("DSP:SIM"), compiled(cpu, "-fno-vectorize")
    scalar = compiled(dsp, "-fno-vectorize")
    with compiling_with(compiler):
        vector = compiled(dsp)

    def run(device, binary, name, skipped):
        """The output starts `skipped` elements into its array, and has a margin after it."""
        values = np.random.default_rng(1).integers(0, 256, 4 * 1200, np.uint8).view(KERNELS[name])
        out, given = (device.array(values[:1200], copy=True) for _ in range(2))
        start = device.queue.timestamp()
        views = out.view(skipped * values.itemsize), given.view(3 * values.itemsize)
        device.kernel(binary, name)(*views, 1021, grid=tgrt.Grid(4, 256))
        end = device.queue.timestamp()
        return out.numpy().tolist(), end.instructions_since(start) if device is dsp else None

    for name in KERNELS:
        assert dsp.kernel(vector, name).vector_width == 32
        for skipped in [0, 1, 113]:
            found, instructions = run(dsp, vector, name, skipped)
            assert found == run(cpu, reference, name, skipped)[0], (name, skipped)
        assert 2 * instructions < run(dsp, scalar, name, 0)[1], name


def test_an_old_clang_gets_no_hvx():
    with compiling_with(OLDEST_CLANG):
        kernel = open_device("DSP:SIM").compile(SOURCE, "hash", language="opencl")
    assert kernel.vector_width == 1 and "version of clang" in kernel.scalar_reason


def test_a_kernel_is_scalar_if_clang_fails_on_its_hvx_code(tmp_path):
    """This clang damages the attribute that turns HVX on, in the IR that it is given."""
    compiler = tmp_path / "clang"
    compiler.write_text(
        '#!/bin/sh\ncase "$*" in *"-x ir"*) ;; *) exec clang-19 "$@";; esac\n'
        'sed s/+hvxv65,+hvx-length/\\"/ | clang-19 "$@"\n'
    )
    compiler.chmod(0o755)
    dsp = open_device("DSP:SIM")
    with compiling_with(str(compiler)):
        kernel = dsp.compile(SOURCE, "scale_and_add", language="opencl")
    out = dsp.zeros(64, np.int32)
    kernel(out, dsp.array(np.arange(64, dtype=np.int32)), 66, grid=tgrt.Grid(1, 64))
    assert out.numpy().tolist() == list(range(0, 128, 2))
    assert kernel.vector_width == 1 and "clang failed" in kernel.scalar_reason


def test_the_dsp_says_why_a_kernel_with_floats_is_scalar():
    source = "kernel void k(global float *x) { x[get_global_id(0)] *= 3; }"
    kernel = open_device("DSP:SIM").compile(source, "k", language="opencl")
    assert kernel.vector_width == 1 and "floating-point" in kernel.scalar_reason


@pytest.mark.parametrize("compiler", [OLDEST_CLANG, "clang-19", NEWEST_CLANG, ZIG])
def test_avx_512_code_has_full_vectors_and_masked_stores(compiler):
    with compiling_with(compiler):
        binary = compiled("x86-64-v4")
    assert re.search(r"vmovdqu32\s+%zmm\d+, .*\{%k[1-7]\}", binary.disassemble())


def test_aarch64_code_uses_neon():
    assert re.search(r"\bmul\s+v\d+\.4s", compiled("aarch64").disassemble())


def test_hvx_is_not_used_to_join_a_short_vector_from_each_lane():
    """LLVM would take minutes to compile this for HVX."""
    source = "kernel void k(global int *y, global int *x) { size_t i = get_global_id(0);"
    source += " vstore8(vload8(i, x) + vload8(i, y), i, y); }"
    kernel = open_device("DSP:SIM").compile(source, "k", language="opencl")
    assert kernel.vector_width == 1 and "short vector" in kernel.scalar_reason

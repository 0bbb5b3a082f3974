"""Plain C gives the same results on the DSP's emulator as on the CPU, and overflows safely."""

import os
import random
from pathlib import Path

import c_expressions
import numpy as np
import pytest
from conftest import open_device, run_over_fastrpc

import tgrt

KERNELS = Path(__file__).parent / "kernels"
STACK = (KERNELS / "stack.c").read_text()
DEVICE = os.environ.get("DSP_DEVICE", "DSP:SIM")
# A stack size that must fit, and a size that must overflow.
FITS, TOO_MUCH = (15 << 20, 17 << 20) if DEVICE == "DSP:SIM" else (8 << 10, 17 << 10)
# Each of these triggers a different clang miscompilation, so every sample includes them.
KNOWN_FAULTS = [
    "= (x < 0) ? 0 : x;",
    "= (x < y || x > y);",
    "= !(x >= y) ? x / 3 : y;",
    "= x << (y & 31) | x >> (-y & 31);",
    "= x >> (y & 63) | x << (-y & 63);",
    "= (T)(x * 7) >> 1;",
    "_BitInt(128)",
]


@pytest.fixture
def dsp():
    return open_device(DEVICE)


def results(device, kernels, flags):
    sources = [kernel.source(f"k{index}") for index, kernel in enumerate(kernels)]
    flags = ["-w", "-fwrapv", *flags]
    [binary] = tgrt.compile_binaries([c_expressions.HEADER + "".join(sources)], device, flags=flags)
    for index, kernel in enumerate(kernels):
        out = device.zeros(c_expressions.COUNT, kernel.dtype)
        operands = map(device.array, c_expressions.operands(kernel.dtype, index))
        device.kernel(binary, f"k{index}")(out, *operands)
        yield out.numpy()


@pytest.mark.parametrize(
    "family", [c_expressions.comparisons, c_expressions.rotations, c_expressions.integers]
)
def test_expressions_agree_with_the_cpu(dsp, cpu, family):
    kernels = list(family())
    known = [kernel for kernel in kernels if any(text in kernel.body for text in KNOWN_FAULTS)]
    assert known
    if not os.environ.get("PORTABLE_FULL"):
        kernels = known + random.Random(1).sample(kernels, 24)
    pairs = zip(kernels, results(dsp, kernels, []), results(cpu, kernels, ["-O0"]), strict=True)
    assert [it for it, ours, cpus in pairs if not np.array_equal(ours, cpus, equal_nan=True)] == []


@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_variable_length_arrays_agree_with_the_cpu(dsp, cpu, level):
    totals = [device.zeros(1, np.uint32) for device in [dsp, cpu]]
    for device, total in zip([dsp, cpu], totals, strict=True):
        kernel = device.compile((KERNELS / "arrays.c").read_text(), "k", flags=[level])
        kernel(total, device.array(np.arange(200, dtype=np.uint32)), 200, 3, 5)
    assert totals[0].numpy() == totals[1].numpy() != 0


@pytest.mark.parametrize("name", ["fixed", "called", "pointed_to", "variable", "in_loop", "deep"])
def test_a_stack_overflow_is_an_error(name):
    # The larger sizes reach past any guard page, and around the address space.
    for size in [FITS, TOO_MUCH, 240 << 20, (2 << 30) - 4096]:
        dsp = open_device(DEVICE)
        out = dsp.zeros(1, np.int32)
        kernel = dsp.compile(STACK, name, flags=[f"-DSIZE={size}"])
        if size == FITS:
            kernel(out, size)
            assert out.numpy()[0] == 3
            continue
        with pytest.raises(tgrt.Error, match="stack overflow"):
            kernel(out, size)
            dsp.sync()


def test_private_arrays_of_opencl_c_do_not_overflow_the_stack(dsp):
    source = "kernel void k(global int *x) { volatile int a[1 << 16]; a[*x] = 3; *x = a[*x]; }"
    kernel, x = dsp.compile(source, "k", language="opencl"), dsp.zeros(1, np.int32)
    kernel(x)
    assert x.numpy()[0] == 3


def test_the_small_stack_of_fastrpc_is_checked_too():
    assert "7 passed" in run_over_fastrpc(__file__, "overflow", 240, DSP_DEVICE="DSP")

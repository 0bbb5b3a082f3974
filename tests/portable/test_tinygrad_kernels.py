"""Kernels from tinygrad's OpenCL renderer give PoCL's results, from the same source and inputs.

PoCL compiles slowly, so this runs a seeded sample. PORTABLE_FULL=1 runs them all, and `-s` shows
how many that is.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tgrt

FULL = os.environ.get("PORTABLE_FULL") == "1"
SAMPLED_COMPUTATIONS = 20
KERNELS_IN_A_SOURCE = 32
TOLERANCES = {"f": 2e-5, "d": 1e-12}


@pytest.fixture(scope="module")
def kernels():
    command = [sys.executable, Path(__file__).with_name("tinygrad_kernels.py")]
    command += [] if FULL else [str(SAMPLED_COMPUTATIONS)]
    settings = {"DEV": "NULL", "CACHELEVEL": "0", "PARALLEL": "0"}
    made = json.loads(subprocess.check_output(command, env=os.environ | settings))
    assert len(made) >= (300 if FULL else SAMPLED_COMPUTATIONS)
    assert any("barrier(" in kernel["source"] for kernel in made)
    return [kernel | {"name": f"kernel_{index}"} for index, kernel in enumerate(made)]


def inputs_of(kernel):
    """Yields nonzero inputs. Floats are multiples of 1/8, so sums are exact and ties occur."""
    random = np.random.default_rng(list(kernel["name"].encode()))
    for code, count in kernel["buffers"]:
        kind = np.dtype(code).kind
        values = random.integers(1, 17 if kind == "f" else 100, count)
        if kind != "u":
            values *= random.choice([-1, 1], count)
        yield (values / 8 if kind == "f" else values > 0 if kind == "b" else values).astype(code)


def binaries(target, kernels):
    """Batches of kernels, each with the binary that holds them."""
    for first in range(0, len(kernels), KERNELS_IN_A_SOURCE):
        batch = kernels[first : first + KERNELS_IN_A_SOURCE]
        source = "\n".join(k["source"].replace("KERNEL_NAME", k["name"]) for k in batch)
        yield batch, tgrt.compile_binaries([source], target, language="opencl")[0]


def results(device, kernels):
    """Each kernel's buffers, inputs included, after one launch."""
    for batch, binary in binaries(device, kernels):
        for kernel in batch:
            arrays = [device.array(values, copy=True) for values in inputs_of(kernel)]
            grid = tgrt.Grid(kernel["groups"], kernel["local"])
            device.kernel(binary, kernel["name"])(*arrays, grid=grid)
            yield [array.numpy() for array in arrays]


@pytest.fixture(scope="module")
def expected(pocl, kernels):
    theirs = list(results(pocl, kernels))
    for kernel, buffers in zip(kernels, theirs, strict=True):
        assert not all(map(np.array_equal, buffers, inputs_of(kernel))), kernel["title"]
    return theirs


def agree(ours, theirs):
    if tolerance := TOLERANCES.get(theirs.dtype.char):
        # A sum's rounding error follows the size of its terms, not its own.
        scale = np.abs(theirs[np.isfinite(theirs)]).mean() if np.isfinite(theirs).any() else 0
        return np.allclose(ours, theirs, tolerance, tolerance * scale, equal_nan=True)
    return np.array_equal(ours, theirs)


def test_tinygrads_kernels_give_pocls_results(device, kernels, expected):
    wrong = [
        f"// {kernel['title']}\n{kernel['source']}"
        for kernel, ours, theirs in zip(kernels, results(device, kernels), expected, strict=True)
        if not all(map(agree, ours, theirs))
    ]
    print(f"\n{device.info.name}: {len(kernels) - len(wrong)} of {len(kernels)} kernels agree")
    assert not wrong, "\n\n".join(wrong)


def test_tinygrads_kernels_compile_for_hip_where_nothing_can_run_them(kernels):
    for batch, binary in binaries("gfx1100", kernels):
        assert sorted(binary.entries) == sorted(kernel["name"] for kernel in batch)

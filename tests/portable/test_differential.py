"""Random kernels give the same results when vectorised, when scalar, and on PoCL.

DIFFERENTIAL_SEEDS=100:500 runs those seeds instead of the sample, and at every width.
"""

import functools
import itertools
import os
import platform

import differential_kernels
import pytest
from conftest import open_device, skip
from differential_launch import POCL, difference, load, on_pocl, results
from differential_values import INTEGER_TYPES

CHOSEN = os.environ.get("DIFFERENTIAL_SEEDS")
SEEDS = range(*map(int, (CHOSEN or "0:16").split(":")))
# The kernels of a batch share a source.
BATCHES = [SEEDS[at : at + 4] for at in range(0, len(SEEDS), 4)]
WIDTHS = [4, 8, 16, 32]


def cases(sample):
    """Pairs of a batch and a width. In the sample, each batch has one width."""
    pairs = itertools.product(BATCHES, WIDTHS) if CHOSEN else sample
    return [
        pytest.param(batch, width, id=f"{name_of(batch)}-width{width}") for batch, width in pairs
    ]


def name_of(batch):
    return f"{batch.start}:{batch.stop}"


def kernels_of(batch):
    return list(map(differential_kernels.kernel, batch))


def run(device, batch, *flags):
    """Returns the loaded kernels, and their results."""
    kernels = kernels_of(batch)
    loaded = load(device, kernels, flags)
    return loaded, [results(device, *pair) for pair in zip(kernels, loaded, strict=True)]


@functools.lru_cache(4)
def scalar_results(cpu, batch):
    loaded, found = run(cpu, batch, "-fno-vectorize")
    assert {kernel.vector_width for kernel in loaded} == {1}
    return found


def fail(seed, problem):
    source = differential_kernels.source_of([differential_kernels.kernel(seed)])
    pytest.fail(f"{source}\nseed {seed}: {problem}", pytrace=False)


def compare(batch, found, expected):
    for seed, ours, theirs in zip(batch, found, expected, strict=True):
        if wrong := difference(ours, theirs):
            fail(seed, wrong)


@pytest.mark.parametrize("batch", BATCHES if CHOSEN else BATCHES[:2], ids=name_of)
def test_scalar_kernels_give_pocls_results(cpu, batch):
    if not (POCL / "installed").exists():
        skip("PoCL 7 is not installed")
    compare(batch, scalar_results(cpu, batch), on_pocl(kernels_of(batch)))


@pytest.mark.parametrize(("batch", "width"), cases(zip(BATCHES, WIDTHS, strict=False)))
def test_a_forced_width_gives_the_scalar_results(cpu, batch, width):
    loaded, found = run(cpu, batch, f"-fvectorize-width={width}")
    compare(batch, found, scalar_results(cpu, batch))
    for seed, kernel in zip(batch, loaded, strict=True):
        if kernel.vector_width != width:
            fail(seed, f"it has {kernel.vector_width} lanes: {kernel.scalar_reason}")


@pytest.mark.parametrize("name", ["CPU", "DSP:SIM"])
@pytest.mark.parametrize("batch", BATCHES if CHOSEN else BATCHES[:1], ids=name_of)
def test_the_default_width_gives_the_scalar_results(cpu, batch, name):
    compare(batch, run(open_device(name), batch)[1], scalar_results(cpu, batch))


@pytest.mark.parametrize("seed", SEEDS if CHOSEN else [8])
def test_hvx_gives_the_scalar_results(cpu, seed):
    dsp, kernel = open_device("DSP:SIM"), differential_kernels.kernel(seed, INTEGER_TYPES)
    [vector], [scalar] = (
        load(dsp, [kernel], ["-fvectorize-width=32"]),
        load(cpu, [kernel], ["-fno-vectorize"]),
    )
    wrong = difference(results(dsp, kernel, vector), results(cpu, kernel, scalar))
    assert vector.vector_width == 32 and not wrong, (
        f"{kernel.source}{wrong or vector.scalar_reason}"
    )


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs x86-64")
@pytest.mark.parametrize("target", ["x86-64", "x86-64-v2"] if CHOSEN else ["x86-64"])
@pytest.mark.parametrize("batch", BATCHES if CHOSEN else [range(1)], ids=name_of)
def test_sse_gives_the_scalar_results(cpu, batch, target):
    kernels = kernels_of(batch)
    pairs = zip(kernels, load(cpu, kernels, ["-fvectorize-width=4"], target), strict=True)
    compare(batch, [results(cpu, *pair) for pair in pairs], scalar_results(cpu, batch))

"""Random kernels give the same results as on PoCL.

DIFFERENTIAL_SEEDS=100:500 runs those seeds instead of the sample.
"""

import functools
import os

import differential_kernels
import pytest
from conftest import open_device, skip
from differential_launch import POCL, difference, load, on_pocl, results

CHOSEN = os.environ.get("DIFFERENTIAL_SEEDS")
SEEDS = range(*map(int, (CHOSEN or "0:12").split(":")))
# The kernels of a batch share a source.
BATCHES = [SEEDS[at : at + 4] for at in range(0, len(SEEDS), 4)]


@functools.lru_cache(4)
def expected(batch):
    if not (POCL / "installed").exists():
        skip("PoCL 7 is not installed")
    kernels = list(map(differential_kernels.kernel, batch))
    return kernels, on_pocl(kernels)


def check(device, batch, *flags):
    """Returns the loaded kernels, if their results are right."""
    kernels, theirs = expected(batch)
    loaded = load(device, kernels, flags)
    for seed, kernel, ours, wanted in zip(batch, kernels, loaded, theirs, strict=True):
        if wrong := difference(results(device, kernel, ours), wanted):
            source = differential_kernels.source_of([kernel])
            pytest.fail(f"{source}\nseed {seed} with flags {flags}: {wrong}", pytrace=False)
    return loaded


def name_of(batch):
    return f"{batch.start}:{batch.stop}"


@pytest.mark.parametrize("batch", BATCHES, ids=name_of)
def test_random_kernels_give_pocls_results_on_the_cpu(cpu, batch):
    check(cpu, batch)


@pytest.mark.parametrize("batch", BATCHES if CHOSEN else BATCHES[:1], ids=name_of)
def test_random_kernels_give_pocls_results_on_the_dsp(batch):
    check(open_device("DSP:SIM"), batch)

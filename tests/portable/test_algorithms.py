"""Whole algorithms give PoCL's results, from the same source and inputs.

PoCL is checked against NumPy, so that a kernel that is wrong everywhere cannot pass. Every size
leaves the last group partly empty.
"""

import functools
from pathlib import Path

import numpy as np
import pytest

import tgrt

KERNELS = Path(__file__).parents[2] / "benches/kernels/portable"


def compiled(device, file, entry=None, flags=()):
    source = (KERNELS / f"{file}.cl").read_text()
    return device.compile(source, entry or file, language="opencl", flags=flags)


def groups_for(count, local):
    return -(-count // local)


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


def reduction(device, local):
    values = floats(3001)
    reduce, left = compiled(device, "reduce"), device.array(values, copy=True)
    while (count := left.shape[0]) > 1:
        sums = device.empty(groups_for(count, local), "float32")
        reduce(sums, left, count, grid=tgrt.Grid(sums.shape, local))
        left = sums
    return left.numpy(), values.sum(dtype=float, keepdims=True)


def scan(device, local):
    within_groups, carry = compiled(device, "scan"), compiled(device, "scan", "carry")

    def running_sums(array):
        (count,) = array.shape
        groups = groups_for(count, local)
        out, totals = device.empty(count, "float32"), device.empty(groups, "float32")
        within_groups(out, totals, array, count, grid=tgrt.Grid(groups, local))
        if groups > 1:
            carry(out, running_sums(totals), count, grid=tgrt.Grid(groups, local))
        return out

    values = floats(2003)
    return running_sums(device.array(values, copy=True)).numpy(), values.cumsum(dtype=float)


def tiled_product(device, tile):
    rows, depth, columns = 21, 43, 37
    a, b, out = (
        floats(rows, depth),
        floats(depth, columns),
        device.empty((rows, columns), "float32"),
    )
    grid = tgrt.Grid((groups_for(columns, tile), groups_for(rows, tile)), (tile, tile))
    product = compiled(device, "tiled_product", flags=[f"-DTILE={tile}"])
    product(out, device.array(a), device.array(b), rows, depth, columns, grid=grid)
    return out.numpy(), a.astype(float) @ b


def stencil(device, local):
    height, width = 29, 45
    plate = floats(height, width)
    step = compiled(device, "stencil")
    grid = tgrt.Grid(tuple(map(groups_for, (width, height), local)), local)
    old, new = device.array(plate, copy=True), device.empty(plate.shape, "float32")
    for _ in range(4):
        step(new, old, width, height, grid=grid)
        old, new = new, old
        around = plate[:-2, 1:-1] + plate[2:, 1:-1] + plate[1:-1, :-2] + plate[1:-1, 2:]
        plate[1:-1, 1:-1] += 0.2 * (around - 4 * plate[1:-1, 1:-1])
    return old.numpy(), plate


def histogram(device, local):
    # Skewed, so that work-items often contend for one bin.
    data = np.random.default_rng(0).geometric(0.05, 10_007).astype(np.uint8)
    counts = device.zeros(256, "uint32")
    compiled(device, "histogram")(counts, device.array(data), data.size, grid=tgrt.Grid(7, local))
    return counts.numpy(), np.bincount(data, minlength=256)


def softmax(device, local):
    rows, width = 5, 301
    # Large enough to overflow unless each row's largest is found and subtracted.
    logits, out = 3 * floats(rows, width) + 200, device.empty((rows, width), "float32")
    arguments = out, device.array(logits), width, tgrt.Local(4 * local)
    compiled(device, "softmax")(*arguments, grid=tgrt.Grid(rows, local))
    powers = np.exp(logits.astype(float))
    return out.numpy(), powers / powers.sum(1, keepdims=True)


# Each with its absolute tolerance, and the group sizes to try.
ALGORITHMS = {
    reduction: (1e-4, [8, 256]),
    scan: (1e-4, [13, 256]),
    tiled_product: (1e-5, [16]),
    stencil: (1e-6, [(16, 4)]),
    histogram: (0, [100]),
    softmax: (0, [37]),
}


@functools.cache
def on_pocl(pocl, algorithm, local):
    return algorithm(pocl, local)


@pytest.mark.parametrize(
    ("algorithm", "local"),
    [(algorithm, local) for algorithm, (_, sizes) in ALGORITHMS.items() for local in sizes],
)
def test_an_algorithm_gives_pocls_result(device, pocl, algorithm, local):
    tolerance = {"rtol": 1e-5, "atol": ALGORITHMS[algorithm][0], "equal_nan": False}
    theirs, numpys = on_pocl(pocl, algorithm, local)
    np.testing.assert_allclose(theirs, numpys, **tolerance)
    np.testing.assert_allclose(algorithm(device, local)[0], theirs, **tolerance)

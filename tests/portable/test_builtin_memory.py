"""Loads, stores, copies and atomics, against NumPy. PoCL confirms what is expected."""

import functools
import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from builtin_calls import DTYPES, FULL, WIDTHS, inputs, padded, same
from conftest import NEWEST_CLANG, OLDEST_CLANG, STAND_IN, compiling_with, open_device

import tgrt
from tgrt import Grid


def load(device, file, entry, *options, **macros):
    source = (Path(__file__).parent / "kernels" / file).read_text()
    flags = [f"-D{name}={value}" for name, value in macros.items()]
    return device.compile(source, entry, language="opencl", flags=[*options, *flags])


def launch(kernel, grid, *arguments):
    """Launches the kernel, and returns the arrays' contents afterwards."""
    device = kernel.device
    given = [device.array(a, copy=True) if isinstance(a, np.ndarray) else a for a in arguments]
    kernel(*given, grid=grid)
    return [each.numpy(copy=True) for each in given if hasattr(each, "numpy")]


def moves(device, scalar, n):
    kernel = functools.partial(load, device, "moves.cl", T=scalar, N=n)
    x, table = np.random.default_rng(0).integers(1, 100, (2, 174 * 16)).astype(DTYPES[scalar])
    expected = np.zeros(48 * n + 1, x.dtype)
    out = launch(kernel("vectors"), Grid(1, 12), expected, x, table)[0]
    rows = expected[1:].reshape(12, 4, n)
    rows[:, 0] = x[1 : 12 * n + 1].reshape(12, n)[::-1]
    rows[:, 2] = table[1 : 12 * n + 1].reshape(12, n)
    np.testing.assert_array_equal(out, expected)

    x = x[: 174 * padded(n)].reshape(2, 87, -1)
    expected = np.zeros_like(x)
    out = launch(kernel("copies"), Grid((2, 1, 1), (3, 2, 2)), expected, x)[0]
    expected[:, :29], expected[:, 29::2] = x[:, 28::-1], x[:, 84::-3]
    np.testing.assert_array_equal(out[..., :n], expected[..., :n])


SHAPES = list(product(DTYPES, WIDTHS[1:])) if FULL else [("short", 3), ("double", 16)]


@pytest.mark.parametrize(("scalar", "n"), SHAPES)
def test_vectors_move_between_all_address_spaces(device, scalar, n):
    moves(device, scalar, n)


@pytest.mark.parametrize(("scalar", "n"), SHAPES[:: 7 if FULL else 2])
def test_pocl_moves_vectors_the_same_way(pocl, scalar, n):
    moves(pocl, scalar, n)


def halves(device, entry, n):
    # One half has no aligned form in clang's header.
    suffix, a = ("", "") if n == 1 else (n, "a")
    names = {"ALIGNED_LOAD": f"vload{a}_half", "ALIGNED_STORE": f"vstore{a}_half"}
    return load(device, "halves.cl", entry, N=suffix, **names)


@np.errstate(all="ignore")
def rounded_to_half(x):
    """With no suffix, then _rte, _rtz, _rtp and _rtn. NumPy rounds a double only once."""
    nearest = x.astype(np.float16)
    up = np.where(nearest < x, np.nextafter(nearest, np.float16(np.inf)), nearest)
    down = np.where(nearest > x, np.nextafter(nearest, np.float16(-np.inf)), nearest)
    return np.stack([nearest, nearest, np.where(x < 0, up, down), up, down])


HALF_WIDTHS = WIDTHS if FULL else [1, 3]


@pytest.mark.parametrize("n", HALF_WIDTHS)
def test_every_half_is_loaded_exactly_from_any_address_space(device, n):
    every = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    items = len(every) // padded(n)
    out = np.zeros((2, items, padded(n)), np.float32)
    packed, aligned = launch(halves(device, "widen", n), Grid(items // 64, 64), out, every)[0]
    with np.errstate(invalid="ignore"):
        exact = every.astype(np.float32)
    assert same(packed[:, :n], exact[: items * n].reshape(items, n)).all()
    assert same(aligned[:, :n], exact.reshape(items, -1)[:, :n]).all()
    some = every[1::2001].copy()
    out = launch(halves(device, "spaces", n), Grid(1, 1), np.zeros(n, np.float16), some)[0]
    assert same(out, some[n : 2 * n]).all()


@pytest.mark.parametrize(("scalar", "n"), list(product(["float", "double"], HALF_WIDTHS)))
def test_a_store_rounds_to_half_once_in_each_mode(device, scalar, n):
    bits = np.random.default_rng(0).integers(0, 0x7BFF, 1024, np.uint16)
    ties = (bits.view(np.float16).astype(DTYPES[scalar]) + (bits + 1).view(np.float16)) / 2
    near = [
        ties,
        np.nextafter(ties, 0),
        np.nextafter(ties, np.inf),
        inputs(scalar, False)[0, :1024],
    ]
    x = np.concatenate(near + [-each for each in near]).reshape(-1, padded(n))
    out, kernel = np.zeros((10, x.size), np.float16), halves(device, f"from_{scalar}", n)
    out = launch(kernel, Grid(len(x) // 64, 64), out, x, x.size)[0]
    expected, rounded = np.zeros_like(out), rounded_to_half(x[:, :n])
    expected[:5, : len(x) * n] = rounded.reshape(5, -1)
    expected[5:].reshape(5, len(x), -1)[..., :n] = rounded
    assert same(out, expected).all()


def check_cells(start, end, old, x):
    """Checks invariants that hold in whatever order the work-items ran."""
    total, count, mask = x.sum(dtype=x.dtype), x.dtype.type(len(x)), 0x0FF00FF0
    expected = start + np.array([total, 0, count] + [0] * 8, x.dtype)
    expected -= np.array([0, total, 0, count] + [0] * 7, x.dtype)
    expected[4:6] = min(start[4], x.min()), max(start[5], x.max())
    expected[6] &= np.bitwise_and.reduce(x | mask)
    expected[7] |= np.bitwise_or.reduce(x & mask)
    expected[[8, 10]] ^= np.bitwise_xor.reduce(x)
    expected[9] = end[9]
    np.testing.assert_array_equal(end, expected)
    # Each value of a cell was seen by one item and written by one, but for the first and last.
    o = old.T
    written = [o[0] + x, o[1] - x, o[2] + 1, o[3] - 1, np.minimum(o[4], x), np.maximum(o[5], x)]
    written += [o[6] & (x | mask), o[7] | (x & mask), o[8] ^ x, x, o[10] ^ x]
    np.testing.assert_array_equal(
        np.sort(np.column_stack([written, start])), np.sort(np.column_stack([o, end]))
    )


def atomics(device, scalar, prefix):
    kernel = functools.partial(load, device, "atomics.cl", T=scalar, **{"F(f)": f"{prefix}_##f"})
    groups, random = 256 if device.name == "CPU" else 4, np.random.default_rng(0)
    x = random.integers(0, 2**64, (groups, 64), np.uint64).astype(DTYPES[scalar])
    start = random.integers(0, 2**64, (groups, 11), np.uint64).astype(x.dtype)
    old = np.zeros((groups, 64, 11), x.dtype)
    end, seen, _ = launch(kernel("in_global"), Grid(groups, 64), start, old, x)
    check_cells(start[0], end[0], seen.reshape(-1, 11), x.reshape(-1))
    end, seen, _ = launch(kernel("in_local"), Grid(groups, 64), start, old, x)
    for group in zip(start, end, seen, x, strict=True):
        check_cells(*group)
    values = np.arange(66, dtype=np.float32) / 3
    passed = launch(kernel("pass_on"), Grid(1, 64), values)[0]
    assert sorted(passed) == sorted(values) and (passed != values).all()


ATOMICS = [("int", "atomic"), ("ulong", "atom"), ("uint", "atomic"), ("long", "atom")]


@pytest.mark.parametrize(("scalar", "prefix"), ATOMICS[: None if FULL else 2])
def test_no_atomic_update_is_lost(device, scalar, prefix):
    atomics(device, scalar, prefix)


def test_pocl_has_the_same_atomics(pocl):
    atomics(pocl, "int", "atomic")


def check_row(start, end, x, is_integer):
    total = x.sum(dtype=x.dtype)
    expected = [start[:1] + total, start[1:2] - total, min(start[2], x.min())]
    expected += [max(start[3], x.max()), start[4:5] + total]
    np.testing.assert_array_equal(end[:5], np.hstack(expected))
    assert end[5] in x and end[5] + end[6] == start[5] + start[6] + total
    if is_integer:
        assert end[7] == start[7] & np.bitwise_and.reduce(x | 0x5555)
        assert end[8] == start[8] | np.bitwise_or.reduce(x & 0x5555)
        assert end[9] == start[9] ^ np.bitwise_xor.reduce(x)


def c11_atomics(device, scalar):
    is_integer, dtype = scalar in ("int", "long"), DTYPES[scalar]
    kernel = functools.partial(load, device, "atomics_c11.cl", T=scalar, IS_INTEGER=+is_integer)
    groups, random = 64 if device.name == "CPU" else 2, np.random.default_rng(0)
    # Sums of floats are exact, and so do not depend on their order.
    most = 2**40 if dtype.itemsize == 8 else 2**10
    x = random.integers(-most, most, (groups, 32)).astype(dtype)
    start = random.integers(-most, most, (groups + 1, 10)).astype(dtype)
    end, _ = launch(kernel("update", "-cl-std=CL3.0"), Grid(groups, 32), start, x, 5)
    for row in zip(start, end, [x.ravel(), *x], strict=True):
        check_row(*row, is_integer)
    cells = np.zeros(1, np.int32), np.zeros(1, dtype)
    lock, total = launch(kernel("count", "-cl-std=CL3.0"), Grid(groups, 1), *cells)
    assert (lock[0], total[0]) == (0, 100 * groups)


@pytest.mark.parametrize("scalar", ["long", "float", "int", "double"][: None if FULL else 2])
def test_no_c11_atomic_update_is_lost(device, scalar):
    c11_atomics(device, scalar)


def test_atomics_for_cuda_work_with_the_oldest_clang():
    """It compiles its usual atomic built-ins to calls of a library that does not exist."""
    cuda = open_device("CUDA", TGRT_CUDA_LIB=STAND_IN)
    with compiling_with(OLDEST_CLANG):
        atomics(cuda, "long", "atom")
        c11_atomics(cuda, "float")


ORDERED = {
    "sm_70": r"membar\.cta.*st\.\S*global.*ld\.\S*global.*membar\.gl",
    "gfx1030": r"s_waitcnt_vscnt.*global_store.*global_load.*buffer_gl1_inv",
    "aarch64": r"stlr.*ldap?r",
}


@pytest.mark.parametrize("compiler", [OLDEST_CLANG, NEWEST_CLANG])
@pytest.mark.parametrize("target", ORDERED)
def test_release_and_acquire_reach_the_code(compiler, target):
    """No device here would show a missing fence."""
    source = """kernel void k(global atomic_int *p, global int *q) {
        *q = 0;
        atomic_store_explicit(p, 1, memory_order_release, memory_scope_work_group);
        *q = atomic_load_explicit(p + 1, memory_order_acquire);
    }"""
    with compiling_with(compiler):
        [binary] = tgrt.compile_binaries(
            [source], target, language="opencl", flags=["-cl-std=CL2.0"]
        )
        assert re.search(ORDERED[target], binary.disassemble(), re.S)

"""Work-groups and barriers on the CPU, where the compiler has to emulate both."""

import itertools
import os
import re
import struct
from pathlib import Path

import numpy as np
import pytest
import random_kernels

import tgrt
from tgrt import Grid, Local

SOURCE = (Path(__file__).parent / "kernels/groups.cl").read_text()


@pytest.fixture(scope="module")
def host():
    with tgrt.Device("CPU") as opened:
        yield opened


def result(host, name, cells, *args, grid):
    cells = host.array(cells, copy=True)
    host.compile(SOURCE, name, language="opencl")(cells, *args, grid=grid)
    return cells.numpy()


def test_barriers_work_at_every_group_size(host):
    assert host.info.max_local_size == 1024
    for size in range(1, 1025):
        cells = np.arange(3 * size, dtype=np.uint32) % 7
        totals = result(host, "running_total", cells, Local(4 * size), grid=Grid(3, size))
        assert np.array_equal(totals, cells.reshape(3, size).cumsum(axis=1).ravel()), size


@pytest.mark.parametrize("sizes", [(1,), (100_003,), (4096,), (3, 1009), (1031, 2, 5), (1, 1, 77)])
def test_a_count_of_items_runs_exactly_that_many(host, sizes):
    count = int(np.prod(sizes))
    for name, mark in [("mark", len(sizes) + 1), ("mark_by_group", 1)]:
        cells = result(host, name, np.zeros(count + 64, np.uint32), grid=Grid(sizes, items=True))
        assert cells.tolist() == [mark] * count + [0] * 64, name


def test_values_of_every_shape_cross_a_barrier(host):
    values, i = np.arange(1, 20, dtype=np.float32), np.arange(8)
    record = struct.pack("b15x4f3i4x", 9, 0, 0, 0, 0.5, 10, 20, 30)
    out = result(
        host, "keep_all", np.zeros(8, np.float32), host.array(values), record, grid=Grid(1, 8)
    )
    v = values[i]
    own = 10 * (i % 3 + 1) + i
    assert np.array_equal(
        out, v + (v + 1) * 2 + v / 2 + v + (v + 1) + 0.5 + own + 21 + 9 + 100 * (v > 2)
    )


def test_items_that_have_returned_are_not_waited_for(host):
    cells = result(host, "leave_early", np.zeros(8, np.uint32), 5, grid=Grid(1, 8))
    assert cells.tolist() == [5, 4, 3, 2, 1, 0, 0, 0]


def test_each_work_item_has_its_own_private_array(host):
    cells, i = np.arange(512, dtype=np.uint32) * 7 // 5, np.arange(512)
    expected = np.where(cells % 3 == i // 2 % 3, i + 1, 0)
    assert np.array_equal(result(host, "sort_three", cells, grid=Grid(2, 256)), expected)


def test_large_private_arrays_lower_the_size_of_a_group(host):
    most = host.compile(SOURCE, "large_private_array", language="opencl").max_local_size
    assert 64 <= most < 128
    cells = np.full(most, 16383, np.uint32)
    assert np.array_equal(
        result(host, "large_private_array", cells, grid=Grid(1, most)), np.arange(most) + 1
    )
    with pytest.raises(tgrt.InvalidArgumentError, match=f"limit is {most}"):
        result(host, "large_private_array", cells, grid=Grid(1, most + 1))


def test_a_required_group_beyond_the_limit_is_refused(host):
    source = "kernel __attribute__((reqd_work_group_size(2048, 1, 1))) void k(void) {}"
    with pytest.raises(tgrt.UnsupportedError, match="requires groups"):
        host.compile(source, "k", language="opencl")


def test_kernel_run_runs_only_the_requested_groups(host):
    cells = host.array(np.zeros(12, np.uint32))
    host.compile(SOURCE, "mark", language="opencl").run(cells, grid=Grid(4, 3), groups=range(1, 3))
    assert cells.numpy().tolist() == [0] * 3 + [2] * 6 + [0] * 3


def test_a_range_of_work_items_runs_the_required_groups_that_begin_in_it(host):
    source = SOURCE.replace("void mark(", "__attribute__((reqd_work_group_size(2, 3, 2))) void k(")
    kernel, grid = host.compile(source, "k", language="opencl"), Grid((4, 6, 4), items=True)
    numbers = np.arange(96).reshape(4, 6, 4)
    first = numbers[::2, ::3, ::2].repeat(2, 0).repeat(3, 1).repeat(2, 2)
    for start, end in itertools.combinations([0, 1, 2, 3, 5, 12, 13, 15, 30, 48, 51, 62, 96], 2):
        cells = host.zeros(numbers.shape, "uint32")
        kernel.run(cells, grid=grid, groups=range(start, end))
        assert np.array_equal(cells.numpy() != 0, (start <= first) & (first < end)), (start, end)


def test_the_loop_over_work_items_is_vectorised():
    saxpy = SOURCE[SOURCE.index("kernel void saxpy") :]
    [binary] = tgrt.compile_binaries([saxpy], target="x86-64-v3", language="opencl")
    assert re.search(r"vfmadd\d+ps.*ymm", binary.disassemble())


@pytest.mark.parametrize(
    ("source", "phrase"),
    [
        ("int f(int n) { return n < 2 ? n : f(n - 1) * f(n - 2); } K { *x = f(*x); }", "recursion"),
        ("K { volatile local int many[65537]; many[*x] = 1; }", "262144"),
        ("K { volatile int many[1 << 21]; many[*x] = 1; }", "private"),
        ("int absent(int); K { *x = absent(1); }", "absent"),
    ],
)
def test_what_cannot_run_is_a_compile_error(host, source, phrase):
    with pytest.raises(tgrt.CompileError, match=phrase):
        host.compile(source.replace("K", "kernel void k(global int *x)"), "k", language="opencl")


def test_random_kernels_with_barriers_match_a_python_model(host):
    seeds = range(600 if os.environ.get("PORTABLE_FULL") else 40)
    sources, runs = zip(*map(random_kernels.kernel, seeds), strict=True)
    files = [random_kernels.HELPERS + "".join(sources[at : at + 20]) for at in seeds[::20]]
    binaries = tgrt.compile_binaries(files, language="opencl")
    for seed in seeds:
        kernel = host.kernel(binaries[seed // 20], f"k{seed}")
        for local in [(1, 1), (7, 3), (64, 1)]:
            n = local[0] * local[1]
            out, zeros = (host.array(np.zeros(size, np.uint32)) for size in [2 * n, n])
            kernel(out, zeros, Local(4 * n), seed, grid=Grid((2, 1), local))
            assert out.numpy().tolist() == runs[seed](2, n, seed), sources[seed]

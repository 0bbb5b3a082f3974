"""OpenCL C on the GPUs' stand-ins and the DSP's emulator: arguments, grids and the code itself."""

import ctypes
import functools
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import random_kernels
from conftest import STAND_IN, open_device, run_over_fastrpc

import tgrt
from tgrt import Grid, Local

KERNELS = Path(__file__).parent / "kernels"
SOURCE = (KERNELS / "groups.cl").read_text() + (KERNELS / "targets.cl").read_text()
SIM = STAND_IN.parent


@pytest.fixture(scope="module", params=os.environ.get("TARGET_DEVICES", "CUDA DSP:SIM").split())
def target(request):
    return open_device(request.param, TGRT_CUDA_LIB=STAND_IN)


@pytest.fixture(autouse=True)
def stand_in_reports_no_violation(capfd):
    yield
    assert "stand-in:" not in capfd.readouterr().err


def load(target, name):
    return target.compile(SOURCE, name, language="opencl")


def result(target, name, cells, *args, grid):
    cells = target.array(cells, copy=True)
    load(target, name)(cells, *args, grid=grid)
    return cells.numpy()


def test_arguments_of_every_shape_arrive(target):
    out = target.zeros(12, np.float64)
    scalars = [65535, struct.pack("3b", -1, 2, -3), 0.25, struct.pack("i", -70000), -(1 << 40)]
    vectors = [struct.pack("2b", 5, -6), 1e300, struct.pack("4f", 1, 2, 3, 0)]
    load(target, "arguments")(-7, out, *scalars, *vectors, struct.pack("16d", *range(8, 24)), 0)
    expected = [-7, 65535, -1, -3, 0.25, -70000, -(1 << 40), -6, 1e300, 3, 8, 23]
    assert out.numpy().tolist() == expected


def test_arguments_are_checked(target):
    out = target.zeros(8, np.float32)
    with pytest.raises((TypeError, tgrt.InvalidArgumentError), match="record"):
        load(target, "keep_all")(out, out, bytes(47))


def test_each_item_changes_its_own_copy_of_a_struct_argument(target, cpu):
    values = np.arange(1, 20, dtype=np.float32)
    record = struct.pack("b15x4f3i4x", 9, 0, 0, 0, 0.5, 10, 20, 30)
    ours, expected = (
        result(dev, "keep_all", np.zeros(8, np.float32), dev.array(values), record, grid=Grid(1, 8))
        for dev in [target, cpu]
    )
    assert np.array_equal(ours, expected)


def test_constant_arguments_and_tables_share_a_pointer(target):
    given, copy = target.array(np.int32([5, 6, 7, 8])), target.zeros(15, np.int8)
    out = result(target, "look_up", np.zeros(15, np.int32), given, copy, grid=Grid(15))
    assert out.tolist() == ([0, 6, 4, 8] * 4)[:15]
    assert copy.numpy().tobytes() == b"addrspace(4) %1"


def test_local_arguments_are_aligned_and_apart_up_to_the_limit(target):
    most, i = target.info.max_shared_bytes, np.arange(5)
    run = functools.partial(result, target, "locals", np.zeros(5, np.uint32), grid=Grid(1, 5))
    for count in [5, (most - 260) // 4]:
        expected = 5 - i + 10 * (6 - i) + 100 * (count - 1 - i)
        assert np.array_equal(run(Local(5), Local(4 * count), count), expected)
    with pytest.raises(tgrt.InvalidArgumentError, match="local memory"):
        run(Local(5), Local(most), 5)


@pytest.mark.parametrize("size", [1, 7, 256, 1024])
def test_barriers_synchronise_a_group(target, size):
    cells = np.arange(2 * size, dtype=np.uint32) % 7
    totals = result(target, "running_total", cells, Local(4 * size), grid=Grid(2, size))
    assert np.array_equal(totals, cells.reshape(2, size).cumsum(axis=1).ravel())


# The last two are primes, longer than CUDA's grids are along those axes.
@pytest.mark.parametrize(
    "sizes", [(1,), (1009,), (3, 1009), (263, 2, 5), (1, 1, 512), (1, 65537), (1, 1, 65537)]
)
def test_a_count_of_items_runs_exactly_that_many(target, sizes):
    count = int(np.prod(sizes))
    for name, mark in [("mark", len(sizes) + 1), ("mark_by_group", 1)]:
        cells = result(target, name, np.zeros(count + 64, np.uint32), grid=Grid(sizes, items=True))
        assert cells.tolist() == [mark] * count + [0] * 64, name


def test_large_private_arrays_cross_a_barrier(target):
    cells = np.full(40, 16383, np.uint32)
    assert np.array_equal(
        result(target, "large_private_array", cells, grid=Grid(1, 40)), np.arange(40) + 1
    )


def test_a_required_group_size_is_enforced(target):
    x = np.arange(48) % 8
    run = functools.partial(result, target, "required", np.zeros(48, np.uint32))
    for grid in [Grid((2, 2), (4, 3)), Grid((8, 6), items=True)]:
        assert np.array_equal(run(grid=grid), x // 4 * 100 + 30 + x % 4)
    for grid in [Grid((2, 2), (3, 4)), Grid((8, 5), items=True)]:
        with pytest.raises(tgrt.InvalidArgumentError, match="requires groups"):
            run(grid=grid)
    with pytest.raises(tgrt.UnsupportedError, match="requires groups"):
        load(target, "oversized")


def test_a_graph_follows_a_grid_that_changes(target):
    cells, recorder = target.zeros(65600, np.uint32), target.record()
    grid = Grid((1, recorder.scalar()), items=True)
    for name in ["mark", "mark_by_group"]:
        load(target, name)(cells, grid=grid, queue=recorder)
    graph, expected = recorder.end(), np.zeros(65600, np.uint32)
    calls = ctypes.CDLL(STAND_IN).tgrt_sim_calls
    before = calls(b"cuGraphLaunch")
    for count in [300, 7, 0, 65537, 301]:
        graph(count)
        expected[:count] += 4
        assert np.array_equal(cells.numpy(), expected), count
    # The driver's graph cannot hold the empty grid, nor the one that takes two launches.
    assert calls(b"cuGraphLaunch") - before == (3 if target.info.gpu else 0)


def test_division_and_square_roots_are_exact_with_subnormals(target):
    bits = np.random.default_rng(1).integers(1, 0x7F800000, (2, 512), np.uint32)
    bits[0, :128] >>= 9
    bits[1, 64:192] >>= 9
    x, y = bits.view(np.float32)
    given = [target.array(x, copy=True), target.array(y, copy=True), target.zeros(512, np.float64)]
    load(target, "divide")(*given, grid=Grid(512, items=True))
    with np.errstate(over="ignore"):
        for ours, exact in zip(given, [x / y, np.sqrt(y), x.astype(np.float64) / y], strict=True):
            assert np.array_equal(ours.numpy(), exact)


def test_a_rotation_takes_any_count(target):
    def rotated(x, count, bits):
        return (x << count % bits | x >> -count % bits) % (1 << bits)

    low, high = 0x89ABCDEF, 0x01234567
    x = high << 32 | low
    out = result(
        target, "rotations", np.zeros((280, 3), np.uint64), x, -140, grid=Grid(280, items=True)
    )
    assert out.tolist() == [
        [rotated(low, n, 32), rotated(x, n, 64), rotated(high, -n, 32) << 32 | rotated(low, n, 32)]
        for n in range(-140, 140)
    ]


def test_a_nan_compares_false(target):
    for a, b, expected in [
        (np.nan, 1, [np.nan, np.nan, 0]),
        (1, np.nan, [1, 1, 0]),
        (2, 1, [1, 2, 1]),
    ]:
        out = result(target, "choose", np.zeros(3, np.float32), a, b, grid=Grid(1))
        assert np.array_equal(out, expected, equal_nan=True)


def test_random_kernels_with_barriers_match_a_python_model(target):
    # Seed 109 is miscompiled for the DSP if instruction packetisation is on.
    seeds = range(200) if os.environ.get("PORTABLE_FULL") else [*range(9), 109]
    sources, runs = zip(*map(random_kernels.kernel, seeds), strict=True)
    files = [
        random_kernels.HELPERS + "".join(sources[at : at + 10]) for at in range(0, len(seeds), 10)
    ]
    binaries = tgrt.compile_binaries(files, target, language="opencl")
    for index, seed in enumerate(seeds):
        out, zeros = (target.zeros(size, np.uint32) for size in [42, 21])
        kernel = target.kernel(binaries[index // 10], f"k{seed}")
        kernel(out, zeros, Local(4 * 21), seed, grid=Grid((2, 1), (7, 3)))
        assert out.numpy().tolist() == runs[index](2, 21, seed), sources[index]


def test_a_binary_made_with_no_device_is_stored_and_run(target):
    [made] = tgrt.compile_binaries([SOURCE], target.info.architecture, language="opencl")
    cells = target.zeros(6, np.uint32)
    target.kernel(tgrt.Binary.from_bytes(bytes(made)), "mark")(cells, grid=Grid(5, items=True))
    assert cells.numpy().tolist() == [2] * 5 + [0]


def test_fastrpc_passes_buffers_structs_and_local_sizes():
    report = run_over_fastrpc(__file__, "argument or required", 120, TARGET_DEVICES="DSP")
    assert "6 passed" in report


@pytest.mark.parametrize("sm", ["sm_75", "sm_90", "sm_120"])
def test_nvidias_assembler_takes_the_ptx(sm, tmp_path):
    [ptxas] = Path(sys.prefix).glob("lib/*/site-packages/nvidia/cu13/bin/ptxas")
    [binary] = tgrt.compile_binaries([SOURCE], sm, language="opencl")
    ptx = binary.disassemble()
    assert ".version 7.0" in ptx and "ld.const" not in ptx
    assert not re.search(r"\.(approx|ftz|full)\b", ptx)
    (tmp_path / "k.ptx").write_text(ptx)
    subprocess.run([ptxas, f"-arch={sm}", "k.ptx"], cwd=tmp_path, check=True, timeout=60)


@pytest.mark.parametrize("model", ["gfx90a", "gfx1100"])
def test_an_amd_code_object_takes_whole_words_and_then_the_geometry(model, tmp_path):
    [binary] = tgrt.compile_binaries([SOURCE], model, language="opencl")
    stored = bytes(binary)
    (tmp_path / "k").write_bytes(stored[stored.index(b"\x7fELF") :])
    notes = subprocess.check_output(["llvm-readelf-19", "--notes", tmp_path / "k"], text=True)
    kernels = {
        re.search(r"\.symbol: +(\w+)\.kd", text)[1]: text
        for text in re.split(r"\n  - (?=\.)", notes)[1:]
    }

    def numbers(kernel, key):
        declared = re.sub(r"- \.offset.*\n.*\n.*hidden_.*", "", kernels[kernel])
        return [int(number) for number in re.findall(rf" \.{key}: +(\d+)", declared)]

    sizes = [8] * 9 + [16, 128, 8] + [4] * 9 + [8] * 3 + [4] + [8] * 4
    offsets = [0]
    for size, following in zip(sizes, [*sizes[1:], 4], strict=True):
        offsets.append(offsets[-1] + size + -(offsets[-1] + size) % min(following, 8))
    assert numbers("arguments", "size") == sizes
    assert numbers("arguments", "offset") == offsets[:-1]
    assert numbers("arguments", "max_flat_workgroup_size") == [1024]
    assert numbers("required", "max_flat_workgroup_size") == [12]
    # The `__local` arguments start where the variables end.
    assert numbers("locals", "group_segment_fixed_size") == [128]
    assert re.search(f"amdgcn-amd-amdhsa-(unknown)?-{model}", notes)
    code = binary.disassemble()
    assert "s_barrier" in code and "v_div_fixup_f32" in code


def test_hip_is_given_the_words_that_its_code_object_declares():
    hip = open_device("HIP", TGRT_HIP_LIB=SIM / "libamdhip64.so")
    report = hip.compile((KERNELS / "twin.cl").read_text(), "report", language="opencl")
    out = hip.zeros(17, np.uint64)
    grid = Grid((2, 3), (5, 4), offset=(0, 6))
    report(out, 9, Local(20), Local(44), struct.pack("2Q", 1, 77), grid=grid)
    assert out.numpy().tolist() == [9, 20, 44, 77, 0, 2, 3, 1, 5, 4, 10, 12, 2, 2, 4, 6, 0]

"""Sub-group and work-group functions agree with a model, at any size and among any active lanes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import random_jumps
import sub_group_model as model
from conftest import NEWEST_CLANG, OLDEST_CLANG, STAND_IN, compiling_with, open_device

import tgrt
from tgrt import Grid

KERNELS = Path(__file__).parent / "kernels"
CALLS, FLOW = ((KERNELS / f"sub_group_{name}.cl").read_text() for name in ["calls", "flow"])
TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
TYPES |= {"long": "i8", "ulong": "u8", "half": "f2", "float": "f4", "double": "f8"}
OPTIONS = {"language": "opencl", "flags": ["-cl-std=CL3.0"]}
# Each is a global size and a local size. They have partial sub-groups, and lanes that span rows.
GRIDS = [((75, 1, 1), (75, 1, 1)), ((6, 1, 1), (3, 1, 1)), ((5, 6, 3), (5, 3, 3))]
IS_FULL = bool(os.environ.get("PORTABLE_FULL"))


def on(*choices):
    """Runs a test on each device at each required size, where None requires none. PORTABLE_FULL
    runs every size on every device."""
    if IS_FULL:
        sizes = [None, 1, 2, 4, 8, 16, 32, 64]
        choices = [(name, size) for name in ["CPU", "CUDA", "DSP:SIM"] for size in sizes]
        choices.remove(("CUDA", 64))
    return pytest.mark.parametrize(("target", "size"), choices, indirect=["target"])


@pytest.fixture(scope="module")
def target(request):
    return open_device(request.param, TGRT_CUDA_LIB=STAND_IN)


def requiring(size):
    attribute = f"__attribute__((intel_reqd_sub_group_size({size})))"
    return f"#define REQUIRED {attribute if size else ''}\n"


def source_of(kind, size, every, some):
    macros = {"T": kind, "VECTOR": f"{kind}3", "CLUSTER": min(4, size or 4)}
    for name, table in [("EVERY_ITEM", every), ("SOME_ITEMS", some)]:
        macros[name] = " ".join(f"PUT({call})" for call in table)
    return requiring(size) + "".join(f"#define {k} {v}\n" for k, v in macros.items()) + CALLS


def random_values(rng, dtype, shape):
    if dtype.kind == "f":
        # Sums and products of these are exact in any order.
        return rng.choice([-2, -1, -0.5, 0.5, 1, 1, 2], shape).astype(dtype)
    limits = np.iinfo(dtype)
    values = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True) | dtype.type(1)
    return values * (rng.random(shape) < 0.8)


def check(target, kind, size, every, some, grids=GRIDS):
    kernel = target.compile(source_of(kind, size, every, some), "calls", **OPTIONS)
    rng, dtype = np.random.default_rng(5), np.dtype(TYPES[kind])
    for total, local in grids:
        values = random_values(rng, dtype, total[::-1])
        is_chosen = rng.random(values.shape) < 0.6
        out, most = (
            target.zeros((len(every) + len(some), values.size), dtype),
            target.zeros(1, np.uint32),
        )
        given = [target.array(array, copy=True) for array in [values, is_chosen.astype("u1")]]
        kernel(out, most, *given, grid=Grid(total, local, nd_range=True))
        rows, most = iter(out.numpy()), int(most.numpy()[0])
        assert most == (size or most)
        for table, is_active in [(every, np.ones_like(is_chosen)), (some, is_chosen)]:
            items = list(model.items(values, is_active, local, most))
            for (call, function), row in zip(table.items(), rows, strict=False):
                expected = {at: x for at, item in items if (x := function(item)) is not None}
                assert {at: row[at] for at in expected} == expected, (call, total, local)


@on(("CPU", None), ("CPU", 64), ("CUDA", 8), ("DSP:SIM", None))
def test_ids_votes_and_ballots(target, size):
    logical = model.non_uniform(["logical_and", "logical_or", "logical_xor"])
    check(target, "ulong", size, model.IDS | model.VOTES, model.BALLOTS | logical)


def every_call(ops):
    """The tables of calls that take any type, for these operations."""
    basic = [op for op in ops if op in ("add", "min", "max")]
    every = model.BROADCASTS | model.ROTATIONS | model.uniform(basic)
    return every, model.SHUFFLES | model.non_uniform(ops)


@on(("CUDA", None))
@pytest.mark.parametrize(
    ("kind", "ops"),
    [(kind, "add mul min max" + " and or xor" * (TYPES[kind][0] != "f")) for kind in TYPES]
    if IS_FULL
    else [("char", "min xor"), ("half", "max"), ("uint", "and or"), ("long", "mul")],
)
def test_shuffles_reductions_and_scans_of_each_type(target, size, kind, ops):
    check(target, kind, size, *every_call(ops.split()))


@on(("CPU", 32), ("CUDA", 16), ("DSP:SIM", 4))
def test_shuffles_reductions_and_scans_at_a_required_size(target, size):
    every, some = every_call(["add"])
    check(target, "float", size, every | model.NANS, some)


@on(("CPU", None), ("CUDA", None))
def test_work_group_functions_in_groups_of_any_shape(target, size):
    enqueued = {"get_enqueued_num_sub_groups()": lambda it: -(-it.enqueued // it.most)}
    partial, largest = ((7, 5, 3), (4, 3, 2)), ((1024, 1, 1), (1024, 1, 1))
    calls = model.IDS | enqueued | model.GROUP_VOTES | model.work_group(["add", "max"])
    check(target, "int", size, calls, {}, [*GRIDS, partial, largest])


@on(("CPU", 16))
def test_work_group_functions_on_a_wide_type(target, size):
    check(target, "double", size, model.work_group(["min"]), {})


def in_nested_loops(x):
    seen, is_looping = np.zeros_like(x), np.ones(len(x), bool)
    for turn in range(5):
        is_looping &= turn < x % 4 + 2
        is_in = is_looping & (x >> turn & 3 != 0)
        is_looping &= ~(is_in & (x >> turn & 7 == 5))
        for active in [is_in & (x % 3 > 0), is_in & (x % 3 > 1), is_in & is_looping]:
            seen[active] = seen[active] * 31 + int(active.sum())
    return seen + x.max()


def after_a_loop(x):
    seen = np.zeros_like(x)
    for turn in range(4):
        active = turn < x % 5
        seen[active] = seen[active] * 100 + int(active.sum())
    return seen + x.sum()


def on_both_sides(x):
    side = np.where(x & 1, (x & 1).sum() + 100, (~x & 1).sum() * 3)
    return side + 1000 * side.cumsum()


def through_local_memory(x):
    for _ in range(2):
        x = 2 * x + np.roll(x, -1)
    return x


@on(("CPU", None), ("CUDA", None), ("DSP:SIM", 32))
def test_lanes_that_branch_apart_are_active_together_again_where_their_paths_join(target, size):
    [binary] = tgrt.compile_binaries([requiring(size) + FLOW], target, **OPTIONS)
    values = np.random.default_rng(3).integers(0, 64, 107, np.uint32)
    for flow in [after_a_loop, on_both_sides, in_nested_loops, through_local_memory]:
        cells, most = target.array(values, copy=True), target.zeros(1, np.uint32)
        target.kernel(binary, flow.__name__)(cells, most, grid=Grid(1, len(values)))
        parts = np.split(values, range(0, len(values), most.numpy()[0])[1:])
        expected = np.concatenate([flow(part) for part in parts]).astype(np.uint32)
        assert cells.numpy().tolist() == expected.tolist(), flow.__name__


@on(("CPU", 8), ("CUDA", 32))
def test_lanes_that_jump_at_random_vote_together(target, size):
    seeds = range(60 if IS_FULL else 6)
    source = requiring(size or 4) + "".join(map(random_jumps.source, seeds))
    [binary], size = tgrt.compile_binaries([source], target, **OPTIONS), size or 4
    for seed in seeds:
        values = np.random.default_rng(seed).integers(0, 2**32, 77, np.uint32)
        cells = target.array(values, copy=True)
        ballots = target.zeros((len(values), random_jumps.MOST_BLOCKS), np.uint64)
        target.kernel(binary, f"k{seed}")(cells, ballots, grid=Grid(1, len(values)))
        for first in range(0, len(values), size):
            lanes = slice(first, first + size)
            expected, reaches = random_jumps.model(seed, values[lanes])
            assert cells.numpy()[lanes].tolist() == expected.tolist(), seed
            own = reaches.astype(np.uint64) << np.arange(len(reaches), dtype=np.uint64)[:, None]
            everyone, seen = own.sum(axis=0) * reaches, ballots.numpy()[lanes]
            # In a loop, lanes may reach a ballot in different iterations.
            least = own if seed % 2 else everyone
            assert (seen & least == least).all() and (seen & everyone == seen).all(), seed


SUM = "kernel REQUIRED void k(global int *p) { p[get_global_id(0)] = sub_group_reduce_add(1); }"


def test_opencl_c_1_2_has_sub_groups(device):
    kernel = device.compile(requiring(8) + SUM, "k", language="opencl")
    cells = device.zeros(13, np.int32)
    kernel(cells, grid=Grid(1, 13))
    assert cells.numpy().tolist() == [8] * 8 + [5] * 5


@pytest.mark.parametrize(
    ("architecture", "size", "reason"),
    [
        ("sm_90", 64, "at most 32"),
        ("gfx1100", 64, "at most 32"),
        ("gfx90a", 128, "power of two up to 64"),
        ("x86_64", 12, "power of two up to 64"),
    ],
)
def test_a_size_that_the_processor_cannot_run_is_refused(architecture, size, reason):
    with pytest.raises(tgrt.CompileError, match=f'"k".* {size} .*{reason}'):
        tgrt.compile_binaries([requiring(size) + SUM], architecture, language="opencl")


@pytest.mark.parametrize(("compiler", "sm"), [(OLDEST_CLANG, "sm_52"), (NEWEST_CLANG, "sm_90")])
def test_nvidias_assembler_takes_the_warp_instructions(compiler, sm, tmp_path):
    [ptxas] = Path(sys.prefix).glob("lib/*/site-packages/nvidia/cu13/bin/ptxas")
    with compiling_with(compiler):
        [binary] = tgrt.compile_binaries([requiring(16) + FLOW], sm, **OPTIONS)
    ptx = binary.disassemble()
    assert all(name in ptx for name in ["shfl.sync.idx", "vote.sync.ballot", "bar.warp.sync"])
    (tmp_path / "k.ptx").write_text(ptx)
    subprocess.run([ptxas, "-arch=sm_90", "k.ptx"], cwd=tmp_path, check=True, timeout=60)


@pytest.mark.parametrize(
    ("compiler", "gpu", "lanes"), [(OLDEST_CLANG, "gfx90a", 64), (NEWEST_CLANG, "gfx1100", 32)]
)
def test_an_amd_sub_group_is_a_wavefront(compiler, gpu, lanes, tmp_path):
    source = source_of("int", None, model.work_group(["add"]), model.SHUFFLES)
    with compiling_with(compiler):
        [binary] = tgrt.compile_binaries([source], gpu, **OPTIONS)
    stored = bytes(binary)
    (tmp_path / "k").write_bytes(stored[stored.index(b"\x7fELF") :])
    notes = subprocess.check_output(["llvm-readelf-19", "--notes", tmp_path / "k"], text=True)
    assert re.search(rf"\.wavefront_size: +{lanes}\b", notes)
    assert re.search(r"\.group_segment_fixed_size: +512\b", notes)
    assert "ds_bpermute_b32" in binary.disassemble()
